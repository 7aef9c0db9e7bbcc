"""Short ways to call the package, shared by the tests."""

from pathlib import Path
from types import FunctionType

import pandas as pd
import pytest
from oracle import HORIZON, THRESHOLDS

import dca_surv as dca

ROOT = Path(__file__).parents[1]


def sksurv(name, *arguments, **options):
    """An estimator of scikit-survival. Without that library, only the calling test is skipped."""
    module, _, estimator = name.partition(".")
    return getattr(pytest.importorskip(f"sksurv.{module}"), estimator)(*arguments, **options)


def made(model):
    """A parameter of a test, which is a function where making it needs scikit-survival."""
    return model() if isinstance(model, FunctionType) else model


def curve_of(data, **options):
    """The curve of a cohort from `oracle.random_cohort`."""
    binary = isinstance(data, pd.DataFrame) and "time" not in data
    timed = {} if binary else {"time": "time", "horizon": HORIZON}
    defaults = {"risks": ["a", "b"], "event": "event", "competing": 2, "thresholds": THRESHOLDS}
    return dca.decision_curve(data, **(defaults | timed | options))


def column(curve, model, name="net_benefit"):
    frame = curve.to_frame()
    return frame.loc[frame["model"] == model, name].to_numpy()
