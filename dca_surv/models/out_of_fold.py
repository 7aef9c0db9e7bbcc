"""The loop over folds: every check first, then every fit."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from dca_surv.errors import InputError, warn
from dca_surv.estimate.binned import COMPETING, EVENT
from dca_surv.formula.design import Design
from dca_surv.models.adapters.libraries import library_errors
from dca_surv.models.fitting import Target
from dca_surv.models.folds import Indexes, Splitting
from dca_surv.models.hazards import check_follow_up
from dca_surv.models.predict import checked
from dca_surv.models.predictors import predictor_frame, standardised
from dca_surv.models.recipes import Recipe, held_out_risk
from dca_surv.people.gate import People, read_people
from dca_surv.progress import track
from dca_surv.spec.settings import Settings
from dca_surv.spec.values import listed

_UNSUPPORTED = (
    "has a category or value of {!r} with no events, or only events, in a training set. Those "
    "people's risks cannot be learned, and may come out near 0 or 1. Merge rare categories or "
    "leave the term out."
)
_UNSETTLED = (
    "did not converge in every fold. The usual cause is a category with no events or no competing "
    "events, or too many predictors for them. Merge rare categories or simplify the model."
)


@dataclass(frozen=True)
class _Fold:
    """Rows of the table, and the outcomes of the training rows."""

    training: Indexes
    held_out: Indexes
    event: Target
    competing: NDArray[np.bool_]


def out_of_fold_risks(
    data: Any, recipes: Mapping[str, Recipe], settings: Settings, splitting: Splitting
) -> pd.DataFrame:
    every = [name for recipe in recipes.values() for name in recipe.columns]
    complete = [name for r in recipes.values() if not r.may_impute for name in r.columns]
    needed = every if settings.missing == "drop" else complete
    people = read_people(data, settings, needed, [*every, *listed(splitting.groups)])
    folds = list(_folds(people, settings, splitting))
    designs = {
        label: Design(recipe.formula, people.columns, None)
        for label, recipe in recipes.items()
        if recipe.formula
    }
    for fold in folds:
        _check_training(fold.event)

    totals = {label: np.zeros(people.totals.rows) for label in recipes}
    doubts: dict[str, str] = {}
    for fold in track(folds, "Cross-fitting"):
        learners = np.isin(np.arange(people.totals.rows), fold.training)
        for label, recipe in recipes.items():
            if label in designs:
                columns = standardised(designs[label], learners)
            else:
                columns = predictor_frame(people.columns[name] for name in recipe.columns)
            training, held_out = columns.iloc[fold.training], columns.iloc[fold.held_out]
            with _fitting(label, doubts):
                totals[label][fold.held_out] += held_out_risk(
                    recipe, training, held_out, fold.event, fold.competing, splitting.seed
                )
    for label, doubt in doubts.items():
        warn("Model {label!r} {doubt}", label=label, doubt=doubt)
    risks = {
        label: checked(total / splitting.repeats, f"Model {label!r}")
        for label, total in totals.items()
    }
    kept_risks = pd.DataFrame(risks).iloc[people.rows].reindex(range(people.totals.rows))
    return kept_risks if people.index is None else kept_risks.set_axis(people.index)


def _folds(people: People, settings: Settings, splitting: Splitting) -> Iterator[_Fold]:
    horizon = settings.horizons[0] if settings.horizons else None
    population, rows, time = people.at(horizon, settings), people.rows, people.time
    weight, teaches = population.weight, population.weight > 0
    happened, competing = (teaches & (people.status == kind) for kind in (EVENT, COMPETING))
    for held_out in splitting.held_out(splitting.group_of(people), happened, competing, time):
        training = ~held_out & teaches
        event = Target(happened[training], None if time is None else time[training], None, horizon)
        if population.is_weighted and training.any():
            # Tolerances and penalties assume that a typical person weighs 1.
            event = replace(event, weight=weight[training] / weight[training].mean())
        yield _Fold(rows[training], rows[held_out], event, competing[training])


def _check_training(event: Target) -> None:
    if not event.happened.any() or (event.time is None and event.happened.all()):
        raise InputError(
            "There are too few events, or too few people without one, for every training set to "
            "have some. Check `cause`, and that the events are not all in one group."
        )
    if event.time is not None and event.horizon is not None:
        check_follow_up(event.time.max(), event.horizon, "one fold's training data")


@contextmanager
def _fitting(label: str, doubts: dict[str, str]) -> Iterator[None]:
    """Note a fit that did not converge, to warn once for all folds."""
    with (
        library_errors(f"Model {label!r} could not be fitted"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        yield
    for warning in caught:
        if issubclass(warning.category, RuntimeWarning | ConvergenceWarning):
            doubts.setdefault(label, _UNSETTLED)
        else:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
