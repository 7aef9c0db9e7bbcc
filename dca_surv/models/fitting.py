"""Fitting one model to one training set. lifelines, scikit-learn or scikit-survival does it."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from dca_surv.errors import InputError
from dca_surv.estimate.compiled import Floats
from dca_surv.models.adapters.sklearn import (
    check_sklearn,
    final_estimator,
    is_survival_model,
    layers,
)
from dca_surv.models.predict import is_lifelines

# They concern standard errors, median survival, a column's unit and lifelines' use of pandas.
_LIFELINES_WARNINGS_THAT_SPARE_RISKS = (
    "(?s).*(weights are not integers|Approximating using|very low variance"
    "|observed=False|lexsort depth)"
)


@dataclass(frozen=True)
class Target:
    """What a model learns: one cause, with any other counted as censoring."""

    happened: NDArray[np.bool_]
    time: Floats | None
    weight: Floats | None
    horizon: float | None


def check_estimator(estimator: Any, *, timed: bool, weighted: bool) -> None:
    """Refuse, before any fit, an estimator that cannot give out-of-fold risks of this outcome."""
    if is_lifelines(estimator):
        from dca_surv.models.adapters.lifelines import check_lifelines

        check_lifelines(estimator)
        learned, survival, takes_weights = hasattr(estimator, "params_"), True, True
    else:
        check_sklearn(estimator)
        parts = [estimator, *estimator.get_params().values()]
        learned = any(type(part).__name__ == "FrozenEstimator" for part in parts)
        final = final_estimator(estimator)
        survival = is_survival_model(final)
        # scikit-survival's boosting accepts weights, but leaves them out of its baseline.
        takes_weights = has_fit_parameter(final, "sample_weight") and not (
            survival and hasattr(final, "loss")
        )
    if learned:
        problem = "is already fitted. Pass a new one, to be fitted in each fold"
    elif survival and not timed:
        problem = "is a survival model. Pass time and horizon, or use a classifier"
    elif timed and not survival:
        problem = "is a classifier, which cannot handle censoring. Use a survival model"
    elif weighted and not takes_weights:
        problem = "cannot give weighted risks. Use a formula, a lifelines fitter or a forest"
    else:
        return
    raise InputError(f"{type(estimator).__name__} {problem}.")


def fit(estimator: Any, predictors: pd.DataFrame, target: Target, seed: int) -> Any:
    """A fitted copy of `estimator`; of a logistic or Cox model if it is None."""
    if estimator is None and target.time is None:
        estimator = LogisticRegression(solver="newton-cholesky", tol=1e-8)
        # No penalty, which scikit-learn spells with `alpha` from version 1.10.
        estimator.set_params(**{"alpha": 0.0} if hasattr(estimator, "alpha") else {"C": np.inf})
    if estimator is None or is_lifelines(estimator):
        return _fit_lifelines(estimator, predictors, target)
    model = clone(estimator)
    # An estimator left unseeded would draw from NumPy's global generator.
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded, seed))
    outcome: NDArray[Any] = target.happened
    if target.time is not None:
        outcome = np.empty(len(target.time), [("event", bool), ("time", float)])
        outcome["event"], outcome["time"] = target.happened, target.time
    route = [layer.steps[-1][0] for layer in layers(model) if isinstance(layer, Pipeline)]
    weights = {} if target.weight is None else {"__".join([*route, "sample_weight"]): target.weight}
    model.fit(predictors.copy(), outcome, **weights)  # a step may work in place
    check_sklearn(model)  # a search may have chosen settings that were not there to check before
    return model


def nelson_aalen(target: Target) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """Step times, the cumulative hazard at each, and the last step that each person reaches.

    The steps are 0, the horizon and the event times.
    """
    assert target.time is not None
    assert target.horizon is not None
    weight = np.ones(len(target.time)) if target.weight is None else target.weight
    steps = np.union1d(target.time[target.happened], [0, target.horizon])
    last = np.searchsorted(steps, target.time, side="right") - 1
    at_risk = np.bincount(last, weight)[::-1].cumsum()[::-1]
    hazard = np.bincount(last, weight * target.happened) / at_risk
    return steps[: len(hazard)], hazard.cumsum(), last


def _fit_lifelines(estimator: Any, predictors: pd.DataFrame, target: Target) -> Any:
    from lifelines import CoxPHFitter

    from dca_surv.models.adapters.lifelines import has_step_baseline

    model = CoxPHFitter() if estimator is None else deepcopy(estimator)
    time = target.time
    options: dict[str, Any] = {}
    if has_step_baseline(model):
        # Moving each censoring back to the step before it changes no risk set, and lets
        # lifelines loop over event times instead of people.
        steps, hazard, last = nelson_aalen(target)
        time, options["batch_mode"] = steps[last], True
        if estimator is None:
            options["initial_point"] = _near_the_cox_fit(predictors, target, hazard[last])
            options["fit_options"] = {"step_size": 1.0}
    columns = {"__time": time, "__event": target.happened}
    if target.weight is not None:
        columns["__weight"], options["weights_col"] = target.weight, "__weight"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _LIFELINES_WARNINGS_THAT_SPARE_RISKS)
        warnings.filterwarnings("error", "Newton-Raphson failed")
        return model.fit(predictors.assign(**columns), "__time", "__event", **options)


def _near_the_cox_fit(predictors: pd.DataFrame, target: Target, exposure: Floats) -> Floats:
    """A start that halves Cox's iterations: Poisson regression with the pooled hazard as offset."""
    exposed = exposure > 0
    weight = exposure if target.weight is None else exposure * target.weight
    # The slight ridge keeps the start finite when a category has no events.
    poisson = PoissonRegressor(alpha=1 / weight.sum(), solver="newton-cholesky")
    rate = target.happened[exposed] / exposure[exposed]
    return np.asarray(poisson.fit(predictors.to_numpy()[exposed], rate, weight[exposed]).coef_)
