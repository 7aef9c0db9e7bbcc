"""Risks from models that have not seen the person."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from dca_surv.errors import InputError
from dca_surv.models.adapters.libraries import require
from dca_surv.models.folds import Splitting
from dca_surv.spec.settings import check_settings


def cross_fit(
    data: Any,
    models: Mapping[str, Any],
    *,
    event: str,
    time: str | None = None,
    horizon: float | None = None,
    cause: Any = None,
    competing: Any = None,
    no_event: Any = None,
    weights: str | None = None,
    prevalence: float | None = None,
    groups: str | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    missing: Literal["raise", "drop"] = "raise",
) -> pd.DataFrame:
    """Out-of-fold absolute risks: each person's comes from a model fitted to the other folds.

    A formula gives logistic regression for a binary outcome, Cox regression with `time`, and with
    `competing` too a Cox model for each cause, combined into cumulative incidence. All models
    share the same folds, stratified by event. Scaling and spline knots are learned in the fold.

    Args:
        data: As for `decision_curve`.
        models: For each label, a formula such as `"spline(age) + sex + prs"`, or a pair of an
            unfitted estimator that `predict_risk` supports and a list of columns or a formula.
            The estimator is copied. A formula is data: columns joined by `+`, `:` and `*`, with
            `log`, `log1p`, `sqrt`, `logit`, `cloglog`, `scale`, `poly`, `spline` and `C`.
        event, time, horizon, cause, competing, no_event: The outcome, as for `decision_curve`.
        weights, prevalence: The sampling, as for `decision_curve`. Risks are the population's.
        groups: A column, such as a family ID, whose equal values stay in one fold.
        folds: From 2 to 100.
        repeats: How many different splits to average the risks over, up to 100.
        seed: Fixes the splits, and any estimator that has no seed of its own.
        missing: With `"drop"`, anyone who lacks a value in any model gets NaN in all of them.

    Returns:
        A frame with a column per model and a row per row of `data`, with its index.

    >>> import dca_surv as dca
    >>> data = dca.simulate_cohort(2000)
    >>> models = {"base": "age + sex", "extended": "age + sex + prs"}
    >>> risks = dca.cross_fit(data, models, event="event", time="time", horizon=10, competing=2)
    >>> list(risks), len(risks)
    (['base', 'extended'], 2000)
    """
    settings = check_settings(locals())
    if len(settings.horizons) > 1:
        raise InputError("`cross_fit` takes one horizon. Call it for each: the folds are the same.")
    splitting = Splitting(folds, repeats, seed, groups)
    require("sklearn", *(["lifelines"] if time is not None else []))
    from dca_surv.models.out_of_fold import out_of_fold_risks
    from dca_surv.models.recipes import check_recipes

    return out_of_fold_risks(data, check_recipes(models, settings), settings, splitting)
