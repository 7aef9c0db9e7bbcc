"""From cumulative hazards to absolute risk, a block of people at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dca_surv.errors import InputError
from dca_surv.estimate.compiled import Floats

# A frame or a matrix, with a row per person.
Predictors = Any
# Predictors to cumulative hazards: a row per person and a column per time.
Hazard = Callable[[Predictors], Floats]

_CELLS_PER_BLOCK = 1 << 20
_MOST_ROWS_PER_BLOCK = 1 << 16
_STEPS_PER_CAUSE = 100
_ROUNDING = 1e-12  # in the times that a user's own model was fitted to
# exp() of this is finite, and its product with any baseline above 0 is certain failure.
_LARGEST_LOG_RATIO = 500


def take(predictors: Predictors, rows: Any) -> Predictors:
    return predictors.iloc[rows] if hasattr(predictors, "iloc") else predictors[rows]


def in_blocks(work: Callable[[Predictors], Floats], predictors: Predictors, width: int) -> Floats:
    """`work` on every row, where it holds about `width` numbers for each."""
    size = min(max(_CELLS_PER_BLOCK // width, 1), _MOST_ROWS_PER_BLOCK)
    starts = range(0, predictors.shape[0], size)
    return np.concatenate([work(take(predictors, slice(at, at + size))) for at in starts])


def check_follow_up(longest: float, horizon: float, of: str = "the model's training data") -> None:
    if horizon > longest * (1 + _ROUNDING):
        raise InputError(
            f"The horizon is {horizon:g}, but the longest follow-up in {of} is {longest:g}. "
            "Pass an earlier horizon, in the same unit as the times."
        )


def steps_reached(step_times: Floats, times: Floats) -> Any:
    return np.searchsorted(step_times, times * (1 + _ROUNDING), side="right")


def steps_at(step_times: Floats, values: Floats, times: Floats) -> Floats:
    """A cumulative hazard's value at its last step up to each time, and 0 before the first."""
    reached = steps_reached(step_times, times)
    return np.where(reached > 0, values[..., reached - 1], 0.0)


def proportional(log_ratio: Floats, baseline: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(log_ratio, _LARGEST_LOG_RATIO))[:, None] * baseline)


def incidence_grid(event_times: Floats, competing_times: Floats, horizon: float) -> Floats:
    """The times between which the two hazards are taken to keep a fixed ratio.

    A step at every event would cost people x events, so a step holds 1% of each cause's events.
    """
    steps = [np.array([horizon], float)]
    for times in (event_times, competing_times):
        times = np.sort(times[times <= horizon])
        stride = max(-(-len(times) // _STEPS_PER_CAUSE), 1)
        steps.append(times[stride - 1 :: stride])
    return np.unique(np.concatenate(steps))


def cumulative_incidence(event: Floats, competing: Floats) -> Floats:
    """The chance of the event coming first by the last time, from two cumulative hazards."""
    either = event + competing
    leaving = -np.diff(np.expm1(-either), prepend=0.0)
    event_step, either_step = np.diff(event, prepend=0.0), np.diff(either, prepend=0.0)
    share = np.divide(event_step, either_step, out=np.zeros_like(event), where=either_step > 0)
    incidence: Floats = np.einsum("ij,ij->i", leaving, share)
    return incidence.clip(0, 1)
