"""Short ways to call the package, shared by the tests."""

from pathlib import Path

import pandas as pd
from oracle import HORIZON, THRESHOLDS

import dca_surv as dca

ROOT = Path(__file__).parents[1]


def curve_of(data, **options):
    """The curve of a cohort from `oracle.random_cohort`."""
    binary = isinstance(data, pd.DataFrame) and "time" not in data
    timed = {} if binary else {"time": "time", "horizon": HORIZON}
    defaults = {"risks": ["a", "b"], "event": "event", "competing": 2, "thresholds": THRESHOLDS}
    return dca.decision_curve(data, **(defaults | timed | options))


def column(curve, model, name="net_benefit"):
    frame = curve.to_frame()
    return frame.loc[frame["model"] == model, name].to_numpy()
