"""Sums over people of the derivative of the risk with respect to their weights.

A step back in time multiplies each survivor's derivative by one number and adds another, so the
sums follow from the sums one slot later, and no person's own derivative is ever stored.
"""

from dataclasses import dataclass

import numpy as np

from dca_surv.estimate.compiled import Floats, Integers, kernel, part
from dca_surv.estimate.horizon import (
    COUNT,
    SQUARE,
    SURVIVAL,
    SURVIVES,
    WEIGHT,
    admit,
    at_or_above,
    close_slot,
    new_step,
    new_table,
    start_at_horizon,
    step_back,
    survivors_above,
)
from dca_surv.estimate.people import COMPETING, EVENT
from dca_surv.estimate.tally import Tally

_FIRST, _SECOND, _PRODUCT, _EVENT_FREE, _FOLLOWED = range(5)


@dataclass(frozen=True)
class Overlap:
    """Sums over the people who are positive under both of two models, by threshold.

    With a and b the derivatives of the two models' risks and w a weight, `first`, `second` and
    `product` are the sums of w²a, w²b and w²ab. A model's overlap with itself gives its variance.
    """

    weight: Floats
    square: Floats
    count: Floats
    first: Floats
    second: Floats
    product: Floats
    # Of the first model alone: its risk, its survival free of either event, and the weight of
    # its positives who were followed to the horizon.
    risk: Floats
    event_free: Floats
    followed: Floats


def walk(tally: Tally, bins: Integers, other_bins: Integers | None = None) -> Floats:
    """The fields of `Overlap`, stacked, for everyone and then for each threshold."""
    size = tally.thresholds
    tables = np.array([new_table(size)] * 3)
    steps, risks = np.array([new_step(size)] * 2), np.empty((2, size + 1))
    sums = np.zeros((5, size + 1))
    sums[_EVENT_FREE] = 1
    both = None if other_bins is None else np.minimum(bins, other_bins)
    amounts = tally.weight, tally.square, tally.count
    _walk(tally.starts, bins, other_bins, both, *amounts, *tables, *steps, *risks, sums)
    totals = at_or_above(tables[0 if both is None else 2, (WEIGHT, SQUARE, COUNT), SURVIVES])
    risk = np.where(totals[WEIGHT] > 0, risks[0], 0.0)
    return np.vstack([totals, sums[:3], risk, sums[_EVENT_FREE], at_or_above(sums[_FOLLOWED])])


@kernel
def _walk(
    starts: Integers,
    bins: Integers,
    other_bins: Integers | None,
    both_bins: Integers | None,
    weight: Floats | None,
    square: Floats | None,
    count: Floats | None,
    table: Floats,
    other_table: Floats,
    both_table: Floats,
    step: Floats,
    other_step: Floats,
    risk: Floats,
    other_risk: Floats,
    sums: Floats,
) -> None:
    for slot in range(len(starts) // 3):
        reach = admit(starts, slot, bins, weight, square, count, table)
        if slot == 0:
            start_at_horizon(table, np.nan, risk)
            for k in range(len(risk)):
                sums[_FOLLOWED, k] = table[WEIGHT, SURVIVES, k]
        if other_bins is None:
            step_back(table, reach, risk, step)
            _carry_sums(table, reach, step, step, sums)
        else:
            reach = max(reach, admit(starts, slot, other_bins, weight, square, count, other_table))
            admit(starts, slot, both_bins, weight, square, count, both_table)  # type: ignore[arg-type]
            if slot == 0:
                start_at_horizon(other_table, np.nan, other_risk)
            step_back(table, reach, risk, step)
            step_back(other_table, reach, other_risk, other_step)
            _carry_sums(both_table, reach, step, other_step, sums)
            close_slot(other_table, reach)
            close_slot(both_table, reach)
        close_slot(table, reach)


@part
def _carry_sums(table: Floats, reach: int, a: Floats, b: Floats, sums: Floats) -> None:
    survivors = survivors_above(table, SQUARE, reach)
    events = competing = 0.0
    for index in range(reach):
        k = np.uint64(reach - 1 - index)
        survivors += table[SQUARE, SURVIVES, k]
        events += table[SQUARE, EVENT, k]
        competing += table[SQUARE, COMPETING, k]
        first, second = a[SURVIVAL, k] * sums[_FIRST, k], b[SURVIVAL, k] * sums[_SECOND, k]
        a_survivors, b_survivors = survivors * a[SURVIVES, k], survivors * b[SURVIVES, k]
        a_events, b_events = events * a[EVENT, k], events * b[EVENT, k]
        a_competing, b_competing = competing * a[COMPETING, k], competing * b[COMPETING, k]
        sums[_PRODUCT, k] = (
            a[SURVIVAL, k] * b[SURVIVAL, k] * sums[_PRODUCT, k]
            + (first + a_survivors) * b[SURVIVES, k]
            + second * a[SURVIVES, k]
            + a_events * b[EVENT, k]
            + a_competing * b[COMPETING, k]
        )
        sums[_FIRST, k] = first + a_survivors + a_events + a_competing
        sums[_SECOND, k] = second + b_survivors + b_events + b_competing
        sums[_EVENT_FREE, k] *= a[SURVIVAL, k]


def pooled(
    tally: Tally, bins: Integers, multiplier: Floats, pool: Integers, pools: int
) -> tuple[Floats, Floats]:
    """For each pool of rows, sums over its positives: of `multiplier`, and of it x derivative."""
    size = tally.thresholds
    by_bin, derivatives = np.zeros((2, pools, size + 1))
    scale, shift, risk = np.ones(size + 1), np.zeros(size + 1), np.empty(size + 1)
    rows = tally.starts, bins, tally.weight, multiplier, pool
    _pool(*rows, new_table(size), new_step(size), risk, scale, shift, by_bin, derivatives)
    totals = at_or_above(by_bin)
    return totals, scale * derivatives + shift * totals


@kernel
def _pool(
    starts: Integers,
    bins: Integers,
    weight: Floats | None,
    multiplier: Floats,
    pool: Integers,
    table: Floats,
    step: Floats,
    risk: Floats,
    scale: Floats,
    shift: Floats,
    by_bin: Floats,
    derivatives: Floats,
) -> None:
    # The steps so far amount to `scale * x + shift`. Each derivative is stored as the x that gives
    # it, so later steps change `scale` and `shift` and never the pools.
    for slot in range(len(starts) // 3):
        reach = admit(starts, slot, bins, weight, None, None, table)
        if slot == 0:
            start_at_horizon(table, np.nan, risk)
        step_back(table, reach, risk, step)
        close_slot(table, reach)
        for fate in range(3):
            if fate == EVENT:  # the censored outlast this slot's step; its events do not
                for k in range(reach):
                    survival = step[SURVIVAL, k]
                    scale[k] = survival * scale[k] if survival > 0 else 1.0
                    shift[k] = survival * shift[k] + step[SURVIVES, k]
            for row in range(starts[3 * slot + fate], starts[3 * slot + fate + 1]):
                into, times = pool[row], multiplier[row]
                by_bin[into, bins[row]] += times
                for k in range(bins[row] + 1):
                    own = 0.0 if fate == SURVIVES else step[fate, k]
                    derivatives[into, k] += times * (own - shift[k]) / scale[k]
