"""Absolute risk from a fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from dca_surv.errors import InputError, warn
from dca_surv.estimate.compiled import Floats
from dca_surv.models.adapters.libraries import library_errors, require
from dca_surv.models.hazards import Hazard, Predictors, in_blocks
from dca_surv.models.predictors import predictor_frame
from dca_surv.read.faults import refuse_rows
from dca_surv.read.frames import offers
from dca_surv.read.labels import meaning_of
from dca_surv.read.table import Table
from dca_surv.spec.values import listed, number


def predict_risk(model: Any, X: Any, *, horizon: float | None = None, cause: Any = None) -> Floats:
    """Each person's absolute risk of the event, from a model that is already fitted.

    A step-function baseline is read at its last step up to the horizon. Memory does not grow with
    people x event times. A survival model knows one cause, so it overstates risk where there are
    competing events: `cross_fit` combines two.

    Args:
        model: A lifelines regression fitter, a scikit-survival estimator or a scikit-learn
            classifier. The last two may be inside a pipeline or a parameter search.
        X: A frame, mapping or file with the model's columns; others are ignored. For a model
            fitted to an array, an array with the same columns in the same order.
        horizon: For a survival model, the time by which the event happens, in the model's unit.
        cause: For a classifier, the class or classes that are the event. Not needed for
            0/1, False/True or No/Yes.

    Returns:
        An array with one risk per row of `X`.

    Raises:
        InputError: The model gives no absolute risk or has a baseline known to be wrong, the
            horizon is past its training follow-up, or `X` does not suit it.

    >>> from lifelines import CoxPHFitter
    >>> import dca_surv as dca
    >>> training, people = (dca.simulate_cohort(2000, deaths=0, seed=seed) for seed in (0, 1))
    >>> model = CoxPHFitter().fit(training, "time", "event", formula="age + sex + prs")
    >>> dca.predict_risk(model, people, horizon=10).shape
    (2000,)
    """
    people = _for_lifelines(model, X) if is_lifelines(model) else _for_sklearn(model, X)
    if is_classifier(model):
        if horizon is not None:
            raise InputError(
                "A classifier's probability is not for a chosen time. Leave `horizon` out, or use "
                "a survival model."
            )
    elif cause is not None:
        raise InputError("`cause` is for a classifier: a survival model knows one event only.")
    elif horizon is None or number(horizon, "horizon") <= 0:
        raise InputError("A survival model needs a `horizon` above 0, in the unit of its times.")
    if not people.shape[0]:
        return np.empty(0)
    with library_errors(f"{type(model).__name__} could not predict from these columns"):
        risk = risk_of(
            model, people, None if horizon is None else number(horizon, "horizon"), cause
        )
    return checked(risk, type(model).__name__)


def is_lifelines(model: Any) -> bool:
    return any(kind.__module__.startswith("lifelines.") for kind in type(model).__mro__)


def is_classifier(model: Any) -> bool:
    if is_lifelines(model):
        return False
    from dca_surv.models.adapters.sklearn import is_survival_model

    return not is_survival_model(model)


def hazard_of(model: Any, times: Floats) -> Hazard:
    if is_lifelines(model):
        from dca_surv.models.adapters.lifelines import lifelines_hazard

        return lifelines_hazard(model, times)
    from dca_surv.models.adapters.sklearn import survival_hazard

    return survival_hazard(model, times)


def risk_of(model: Any, people: Predictors, horizon: float | None, cause: Any = None) -> Floats:
    if horizon is None:
        events = _event_classes(model, cause)

        def probability(block: Predictors) -> Floats:
            by_class: Floats = model.predict_proba(block.copy())  # a step may work in place
            return np.asarray(by_class[:, events].sum(axis=1))

        return in_blocks(probability, people, 1)
    hazard = hazard_of(model, np.array([horizon]))
    return in_blocks(lambda block: -np.expm1(-hazard(block)[:, 0]), people, 1)


def checked(risk: Floats, name: str) -> Floats:
    """Risks between 0 and 1, without the rounding error of a sum of probabilities."""
    bad = ~((risk >= 0) & (risk <= 1 + 1e-6))
    if bad.any():
        raise InputError(
            f"{name} gives no valid risk for {bad.sum():,} of {len(bad):,} rows; the first is row "
            f"{bad.argmax():,}, counting from 0. Check that its fit converged, and that those "
            "people's predictors lie within the range that it was fitted to."
        )
    return np.minimum(risk, 1, dtype=float)


def _event_classes(model: Any, cause: Any) -> list[int]:
    classes = [meaning_of(each) for each in model.classes_]
    events = [meaning_of(each) for each in listed(cause)] or [1.0]
    if (cause is None and set(classes) != {0, 1}) or not set(events) <= set(classes):
        shown = f": {np.asarray(model.classes_).tolist()}" if len(classes) <= 5 else ""
        raise InputError(
            f"Pass as `cause` the one of the model's classes that is the event{shown}."
        )
    return [index for index, label in enumerate(classes) if label in events]


def _is_array(X: Any) -> bool:
    return isinstance(X, np.ndarray | list) or offers(X, "tocsr")


def _named(X: Any, names: list[Any] | None, complete: bool = False) -> pd.DataFrame:
    """The model's columns under its own names for them, or without `names` every column."""
    with Table(X) as table:
        columns = table.read(
            table.names if names is None else [*map(str, names)] or table.names[:1]
        )
        for name, column in columns.items() if complete and names else ():
            unknown = ~np.isfinite(column.numbers) if column.is_number else column.missing
            remedy = "Fill them in, or leave those people out."
            refuse_rows(unknown, name, "has a missing or infinite value", remedy)
        frame = predictor_frame(columns.values())
    return frame.rename(columns={str(name): name for name in names or ()})


def _for_lifelines(model: Any, X: Any) -> pd.DataFrame:
    from dca_surv.models.adapters.lifelines import lifelines_columns

    columns = lifelines_columns(model)
    if _is_array(X):
        raise InputError("A lifelines model needs column names. Pass a frame, not an array.")
    return _named(X, columns, complete=True)


def _for_sklearn(model: Any, X: Any) -> Predictors:
    require("sklearn")
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    from dca_surv.models.adapters.sklearn import check_sklearn

    check_sklearn(model)
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted. Fit it first.") from None
    if _is_array(X):
        with library_errors("`X` is not a table with a row per person"):
            return X.tocsr() if offers(X, "tocsr") else np.asarray(X)[:]
    if hasattr(model, "feature_names_in_"):
        return _named(X, list(model.feature_names_in_))
    people = _named(X, None)
    # A pipeline may pick columns by name in a step that does not record them.
    if hasattr(model, "steps") and not hasattr(model, "n_features_in_"):
        return people
    if people.shape[1] > 1 and not all(name.isdigit() for name in people):
        warn(
            "This {model} was fitted without column names, so the columns are matched by "
            "position. Check their order, and pass them as an array.",
            model=type(model).__name__,
        )
    return people.to_numpy()
