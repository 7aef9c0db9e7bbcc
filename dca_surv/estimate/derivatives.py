"""Sums over people of the derivative of the risk with respect to their weights.

A step back in time multiplies each survivor's derivative by one number and adds another, so the
sums follow from the sums one slot later, and no person's own derivative is ever stored.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dca_surv.estimate.binned import EVENT
from dca_surv.estimate.compiled import Floats, Integers, kernel, part
from dca_surv.estimate.horizon import (
    AT_THRESHOLD,
    COUNT,
    DERIVATIVE,
    EVENT_FREE,
    FOLLOWED,
    RISK,
    SQUARE,
    SURVIVAL,
    SURVIVES,
    WEIGHT,
    admit,
    at_or_above,
    new_workspace,
    step_back,
    take_slot,
    unresolved,
)
from dca_surv.estimate.tally import Tally

_FIRST, _SECOND, _PRODUCT = range(3)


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
    work, other_work, both_work = (new_workspace(tally.thresholds) for _ in range(3))
    sums = np.zeros((3, tally.thresholds + 1))
    both = None if other_bins is None else np.minimum(bins, other_bins)
    amounts = tally.mass, tally.square, None if tally.weight is None else tally.count
    _walk(tally.starts, bins, other_bins, both, *amounts, work, other_work, both_work, sums)
    rows = [WEIGHT] * 3 if tally.weight is None else [WEIGHT, SQUARE, COUNT]
    totals = at_or_above((work if both is None else both_work)[rows])
    risk = np.where(unresolved(work) > 0, np.nan, work[RISK])
    return np.vstack([totals, sums, risk, work[EVENT_FREE], at_or_above(work[FOLLOWED])])


@kernel
def _walk(
    starts: Integers,
    bins: Integers,
    other_bins: Integers | None,
    both_bins: Any,
    weight: Floats | None,
    square: Floats | None,
    count: Integers | None,
    work: Floats,
    other_work: Floats,
    both_work: Floats,
    sums: Floats,
) -> None:
    for slot in range(len(starts) // 3):
        if other_bins is None:
            reach = admit(starts, slot, bins, weight, square, count, work)
            step_back(work, reach)
            if square is not None:
                take_slot(work, SQUARE, reach)
            _carry_sums(work, work, work, reach, sums)
        else:
            reach = max(
                admit(starts, slot, bins, weight, None, None, work),
                admit(starts, slot, other_bins, weight, None, None, other_work),
            )
            admit(starts, slot, both_bins, weight, square, count, both_work)
            step_back(work, reach)
            step_back(other_work, reach)
            take_slot(both_work, WEIGHT, reach)
            if square is not None:
                take_slot(both_work, SQUARE, reach)
            _carry_sums(work, other_work, both_work, reach, sums)


@part
def _carry_sums(a: Floats, b: Floats, both: Floats, reach: int, sums: Floats) -> None:
    for k in range(reach):
        first, second = a[SURVIVAL, k] * sums[_FIRST, k], b[SURVIVAL, k] * sums[_SECOND, k]
        product = (
            a[SURVIVAL, k] * b[SURVIVAL, k] * sums[_PRODUCT, k]
            + first * b[DERIVATIVE + SURVIVES, k]
            + second * a[DERIVATIVE + SURVIVES, k]
        )
        for fate in range(3):
            square = both[AT_THRESHOLD + fate, k]
            first += square * a[DERIVATIVE + fate, k]
            second += square * b[DERIVATIVE + fate, k]
            product += square * a[DERIVATIVE + fate, k] * b[DERIVATIVE + fate, k]
        sums[_FIRST, k], sums[_SECOND, k], sums[_PRODUCT, k] = first, second, product


def add_pooled(
    tally: Tally, bins: Integers, terms: Floats, multiplier: Floats, pool: Integers, total: Floats
) -> None:
    """Add to each row's pool `multiplier` x its derivative, whose `terms` are as in `Stratum`."""
    size = tally.thresholds
    by_bin, derivatives = np.zeros((2, len(total), size + 1))
    scale, shift = np.ones(size + 1), np.zeros(size + 1)
    rows = tally.starts, bins, tally.mass, multiplier, pool.astype(np.intp, copy=False)
    _pool(*rows, new_workspace(size), scale, shift, by_bin, derivatives)
    _add_terms(by_bin, derivatives, scale, shift, terms, total)


@kernel
def _add_terms(
    by_bin: Floats, derivatives: Floats, scale: Floats, shift: Floats, terms: Floats, total: Floats
) -> None:
    for into in range(len(total)):
        flagged = 0.0
        for k in range(by_bin.shape[1] - 1, -1, -1):
            by_bin[into, k] = flagged = flagged + by_bin[into, k]
        everyone = flagged
        for k in range(total.shape[1]):
            flagged = by_bin[into, k + 1]
            of_risk = scale[k + 1] * derivatives[into, k + 1] + shift[k + 1] * flagged
            negative, positive, slope = terms[0, k], terms[1, k], terms[2, k]
            total[into, k] += negative * (everyone - flagged) + positive * flagged + slope * of_risk


@kernel
def _pool(
    starts: Integers,
    bins: Integers,
    weight: Floats | None,
    multiplier: Floats,
    pool: Integers,
    work: Floats,
    scale: Floats,
    shift: Floats,
    by_bin: Floats,
    derivatives: Floats,
) -> None:
    # The steps so far amount to `scale * x + shift`. Each derivative is stored as the x that gives
    # it, so later steps change `scale` and `shift` and never the pools.
    for slot in range(len(starts) // 3):
        reach = admit(starts, slot, bins, weight, None, None, work)
        step_back(work, reach)
        for fate in range(3):
            if fate == EVENT:  # the censored outlast this slot's step; its events do not
                for k in range(reach):
                    survival = work[SURVIVAL, k]
                    scale[k] = survival * scale[k] if survival > 0 else 1.0
                    shift[k] = survival * shift[k] + work[DERIVATIVE + SURVIVES, k]
            for row in range(starts[3 * slot + fate], starts[3 * slot + fate + 1]):
                into, times = pool[row], multiplier[row]
                if not times:
                    continue
                by_bin[into, bins[row]] += times
                for k in range(bins[row] + 1):
                    own = 0.0 if fate == SURVIVES else work[DERIVATIVE + fate, k]
                    derivatives[into, k] += times * (own - shift[k]) / scale[k]
