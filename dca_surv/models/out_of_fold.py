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

from dca_surv.errors import DataWarning, InputError
from dca_surv.estimate.people import COMPETING, EVENT
from dca_surv.inputs.options import Settings
from dca_surv.inputs.rows import needed_columns, read_rows
from dca_surv.models.design import Design
from dca_surv.models.extra import library_errors
from dca_surv.models.fitting import Target
from dca_surv.models.folds import Indexes, Splitting
from dca_surv.models.hazards import check_follow_up
from dca_surv.models.predict import checked
from dca_surv.models.predictors import is_missing, read_predictors, refuse_rows
from dca_surv.models.recipes import Recipe, held_out_risk
from dca_surv.models.sampling import population_weights
from dca_surv.progress import track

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
    others = needed_columns(settings)
    if splitting.groups is not None:
        others.setdefault(splitting.groups, "label")
    frame = read_predictors(data, [name for r in recipes.values() for name in r.columns], others)
    cohort = _Cohort(frame, recipes, settings, splitting)
    designs = {
        label: Design(recipe.formula, frame, uncorrelated=recipe.estimator is None)
        for label, recipe in recipes.items()
        if recipe.formula
    }
    for fold in cohort.folds():
        _check_training(fold.event)
        for design in designs.values():
            design.check_levels(fold.training, fold.held_out)

    totals = {label: np.zeros(len(frame)) for label in recipes}
    doubts: dict[str, str] = {}
    for fold in track(cohort.folds(), "Cross-fitting", splitting.folds * splitting.repeats):
        happened = fold.event.happened
        kinds = [happened] if settings.horizons else [happened, ~happened]
        for label, recipe in recipes.items():
            if label in designs:
                *matrices, terms = designs[label].matrices(fold.training, fold.held_out, kinds)
                training, held_out = (pd.DataFrame(each).add_prefix("x") for each in matrices)
                if terms:
                    doubts[label] = _UNSUPPORTED.format(terms[0])
            else:
                columns = frame[recipe.columns].reset_index(drop=True)
                training, held_out = columns.iloc[fold.training], columns.iloc[fold.held_out]
            with _fitting(label, doubts):
                totals[label][fold.held_out] += held_out_risk(
                    recipe, training, held_out, fold.event, fold.competing, splitting.seed
                )
    for label, doubt in doubts.items():
        warnings.warn(f"Model {label!r} {doubt}", DataWarning, stacklevel=3)
    risks = {
        label: checked(total / splitting.repeats, f"Model {label!r}")
        for label, total in totals.items()
    }
    kept_risks = pd.DataFrame(risks).iloc[cohort.kept]
    return kept_risks.reindex(range(len(frame))).set_axis(frame.index)


class _Cohort:
    """The people who have every value, and their split into folds."""

    def __init__(
        self,
        frame: pd.DataFrame,
        recipes: Mapping[str, Recipe],
        settings: Settings,
        splitting: Splitting,
    ) -> None:
        # Blanking their outcome lets the one gate drop people with a missing predictor.
        outcome = frame[list(needed_columns(settings))].copy(deep=False)
        incomplete = _incomplete(frame, recipes, settings)
        if incomplete.any():
            outcome[settings.event] = outcome[settings.event].astype(object).mask(incomplete)
        rows = read_rows(outcome, settings)
        self.kept = np.arange(len(frame)) if rows.kept is None else np.flatnonzero(rows.kept)
        horizon = settings.horizons[0] if settings.horizons else None
        weight = population_weights(rows, settings)
        self.event = Target(rows.status == EVENT, rows.time, weight, horizon)
        self.competing = rows.status == COMPETING
        self.splitting, self.group = splitting, splitting.group_of(frame, self.kept)

    def folds(self) -> Iterator[_Fold]:
        happened, time, weight = self.event.happened, self.event.time, self.event.weight
        teaches = np.ones(len(happened), bool) if weight is None else weight > 0
        outcomes = happened & teaches, self.competing & teaches, time
        for held_out in self.splitting.held_out(self.group, *outcomes):
            training = ~held_out & teaches
            event = replace(self.event, happened=happened[training])
            if time is not None:
                event = replace(event, time=time[training])
            if weight is not None and training.any():
                # Tolerances and penalties assume that a typical person weighs 1.
                event = replace(event, weight=weight[training] / weight[training].mean())
            yield _Fold(self.kept[training], self.kept[held_out], event, self.competing[training])


def _incomplete(
    frame: pd.DataFrame, recipes: Mapping[str, Recipe], settings: Settings
) -> NDArray[np.bool_]:
    incomplete = np.zeros(len(frame), bool)
    for recipe in recipes.values():
        for name in recipe.columns:
            if settings.missing == "drop":
                incomplete |= is_missing(frame[name])
            elif not recipe.may_impute:
                remedy = "Fill them in, or pass missing='drop' to give those people no risk."
                refuse_rows(is_missing(frame[name]), name, "has a missing value", remedy)
    return incomplete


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
