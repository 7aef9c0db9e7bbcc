"""The fitting libraries: they are optional, and they have errors of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from dca_surv.errors import InputError

FAILURES = (ValueError, TypeError, LookupError, ArithmeticError)


@contextmanager
def library_errors(problem: str) -> Iterator[None]:
    """A library's refusal as an InputError. Its text is left out: it may quote a participant."""
    try:
        yield
    except InputError:
        raise
    except FAILURES as error:
        raise InputError(
            f"{problem} ({type(error).__name__}). Look for missing values, text where numbers are "
            "needed, or a wrong number of columns."
        ) from error


def refuse_other_libraries(model: Any) -> None:
    """Say how to get risks from a model that is of no library read here."""
    name = type(model).__name__
    if type(model).__module__.startswith("statsmodels."):
        advice = (
            "is from statsmodels. For a logistic fit, its own `predict` gives the risks: put them "
            "in a column. For a Cox model, or to cross-fit, pass its formula to `fit_model` or "
            "`cross_fit`"
        )
    elif hasattr(model, "predict_cumulative_incidence"):
        advice = (
            "gives cumulative incidence itself. Fit it to other people, and put "
            "predict_cumulative_incidence(X, times=[horizon])[:, cause, 0] in a column"
        )
    elif str(getattr(model, "objective", "")).startswith("survival:"):
        advice = (
            "gives a hazard ratio or a time, and has no baseline. Fit it to other people, put its "
            "predictions in a column, and pass 'log(column)' to `cross_fit` or `fit_model`"
        )
    elif isinstance(model, type) or not hasattr(model, "get_params"):
        advice = (
            "cannot be read. Pass a model from `fit_model`, or an estimator object from lifelines, "
            "scikit-survival or scikit-learn. Or put its own risks in a column"
        )
    elif find_spec("sklearn") is None:
        advice = (
            "needs scikit-learn, which is not installed. In the project's folder, run: "
            'pip install ".[models]"'
        )
    else:
        return
    raise InputError(f"This {name} {advice}.")
