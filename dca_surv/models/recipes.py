"""What a user may give as a model, and the risks that it gives in one fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.errors import InputError
from dca_surv.estimate.compiled import Floats
from dca_surv.formula.parse import Formula, parse_formula
from dca_surv.models.fitting import Target, check_estimator, fit, nelson_aalen
from dca_surv.models.hazards import (
    Hazard,
    cumulative_incidence,
    in_blocks,
    incidence_grid,
    steps_at,
)
from dca_surv.models.predict import hazard_of, is_lifelines, risk_of
from dca_surv.spec.settings import REFERENCES, Settings
from dca_surv.spec.values import listed

# Fewer cannot support coefficients, and so rare a competing event hardly moves a risk.
_FEWEST_COMPETING_EVENTS_TO_MODEL = 10


@dataclass(frozen=True)
class Recipe:
    """An estimator, or None for logistic or Cox regression, and the columns that it is given."""

    estimator: Any
    formula: Formula | None
    columns: list[str]

    @property
    def may_impute(self) -> bool:
        return self.formula is None and not is_lifelines(self.estimator)


def check_recipes(models: Any, settings: Settings) -> dict[str, Recipe]:
    if not isinstance(models, Mapping) or not models:
        raise InputError('Pass `models` as {label: formula}, such as {"clinical": "age + sex"}.')
    recipes = {str(label): _recipe(str(label), model, settings) for label, model in models.items()}
    for label, recipe in recipes.items():
        if label in REFERENCES:
            raise InputError(f"{label!r} is a strategy of every curve. Label the model otherwise.")
        for column in {settings.event, settings.time}.intersection(recipe.columns):
            raise InputError(
                f"Model {label!r} uses the outcome column {column!r}. Leave it out.", column=column
            )
    return recipes


def _recipe(label: str, model: Any, settings: Settings) -> Recipe:
    if isinstance(model, str):
        estimator, predictors = None, model
    elif isinstance(model, tuple | list) and len(model) == 2 and _is_pair(*model):
        estimator, predictors = model
        weighted = settings.weights is not None or settings.prevalence is not None
        check_estimator(estimator, timed=settings.time is not None, weighted=weighted)
    else:
        # Giving an estimator every other column would let in IDs and records of the outcome.
        raise InputError(
            f"Model {label!r} must be a formula, or an estimator with its columns' names or a "
            'formula: (estimator, ["age", "sex"]) or (estimator, "age + sex").'
        )
    strata = listed(getattr(estimator, "strata", None))
    if isinstance(predictors, str):
        if strata:
            raise InputError(f"Model {label!r} has strata, so pass its columns as a list.")
        formula = parse_formula(predictors)
        return Recipe(estimator, formula, formula.columns)
    return Recipe(estimator, None, list(dict.fromkeys(map(str, [*predictors, *strata]))))


def _is_pair(estimator: Any, predictors: Any) -> bool:
    # A column's values, passed in place of its name, must not reach a message.
    values = isinstance(predictors, pd.Series | pd.DataFrame)
    return hasattr(estimator, "fit") and not values and bool(listed(predictors))


def held_out_risk(
    recipe: Recipe,
    training: pd.DataFrame,
    held_out: pd.DataFrame,
    event: Target,
    competing: NDArray[np.bool_],
    seed: int,
) -> Floats:
    """Fit to `training`, with a second model if anyone there had a competing event, and predict."""
    model = fit(recipe.estimator, training, event, seed)
    if event.time is None or event.horizon is None or not competing.any():
        return risk_of(model, held_out, event.horizon)

    times = incidence_grid(event.time[event.happened], event.time[competing], event.horizon)
    first = hazard_of(model, times)
    second = _competing_hazard(recipe, training, replace(event, happened=competing), times, seed)
    return in_blocks(
        lambda people: cumulative_incidence(first(people), second(people)), held_out, len(times)
    )


def _competing_hazard(
    recipe: Recipe, training: pd.DataFrame, target: Target, times: Floats, seed: int
) -> Hazard:
    if target.happened.sum() >= _FEWEST_COMPETING_EVENTS_TO_MODEL:
        return hazard_of(fit(recipe.estimator, training, target, seed), times)
    steps, hazard, _ = nelson_aalen(target)
    return lambda people: steps_at(steps, hazard, times)[None]
