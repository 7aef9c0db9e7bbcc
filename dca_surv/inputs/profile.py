"""Sums that tell whether a column of risks goes with the outcome. They add up over batches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.people import EVENT
from dca_surv.inputs.rows import Rows

_ROWS_SAMPLED = 8192


class Profile(NamedTuple):
    """`total` is everyone's weighted sum. The others are over evenly spaced rows, unweighted."""

    total: float = 0
    people: float = 0
    events: float = 0
    risk: float = 0
    squared_risk: float = 0
    risk_of_events: float = 0
    graded: float = 0  # how many risks are neither 0 nor 1


def profile(risk: NDArray[Any], rows: Rows) -> Profile:
    total = risk.sum(dtype=float) if rows.weight is None else np.einsum("i,i", risk, rows.weight)
    # An odd step, since matched sets often repeat every second or fourth row.
    step = len(risk) // _ROWS_SAMPLED | 1
    some, event = risk[::step].astype(float), rows.status[::step] == EVENT
    graded = np.count_nonzero((some > 0) & (some < 1))
    sums = some.sum(), (some * some).sum(), (some * event).sum()
    return Profile(float(total), len(some), int(np.count_nonzero(event)), *sums, int(graded))
