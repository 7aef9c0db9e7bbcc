"""Risk by the horizon among the positives, at every threshold at once (see docs/methods.md).

The Aalen-Johansen estimate is built backwards in time. Column k of every array is about the people
in bin k or higher, so column 0 is about everyone. People are kept in a table by bin: admitting one
costs the same however many thresholds they reach, and a slot touches only the thresholds that its
own events reach.
"""

import numpy as np

from dca_surv.estimate.binned import COMPETING, EVENT
from dca_surv.estimate.compiled import Floats, Integers, part, total_from

# The rows of a walk's workspace. Those named for an amount are three each, one for each fate; the
# fates are the statuses, except that within a slot the censored are survivors.
SURVIVES = 0
WEIGHT, SQUARE, COUNT = 0, 3, 6  # the table: sums by bin
RISK, EVENT_FREE = 7, 8  # from the current slot to the horizon
FOLLOWED = 9  # by bin, the weight that reaches the horizon
DERIVATIVE, SURVIVAL = 10, 13  # of the last step back
AT_THRESHOLD = 14  # the table's current slot, summed over bins


def new_workspace(thresholds: int) -> Floats:
    work = np.zeros((17, thresholds + 1))
    work[EVENT_FREE] = 1
    return work


def at_or_above(by_bin: Floats) -> Floats:
    """Amounts by bin, summed into amounts among the positives at each threshold."""
    return by_bin[..., ::-1].cumsum(axis=-1)[..., ::-1]


@part
def admit(
    starts: Integers,
    slot: int,
    bins: Integers,
    weight: Floats | None,
    square: Floats | None,
    count: Integers | None,
    work: Floats,
) -> int:
    """Add a slot's people to the table. Return one more than the highest bin with an event.

    Without `weight` each row weighs 1. In an unweighted cohort, weights serve for all amounts.
    """
    reach = 0
    for fate in range(3):
        highest = -1
        for row in range(starts[3 * slot + fate], starts[3 * slot + fate + 1]):
            bin_ = bins[row]
            work[WEIGHT + fate, bin_] += 1.0 if weight is None else weight[row]
            if square is not None:
                work[SQUARE + fate, bin_] += square[row]
            if count is not None:
                work[COUNT, bin_] += count[row]
            highest = max(highest, int(bin_))
        if fate != SURVIVES:
            reach = max(reach, highest + 1)
    if slot == 0:
        for bin_ in range(work.shape[1]):
            work[FOLLOWED, bin_] = work[WEIGHT + SURVIVES, bin_]
    return reach


@part
def take_slot(work: Floats, amount: int, reach: int) -> None:
    """Sum an amount at each threshold below `reach`. The slot's events then become survivors."""
    survivors, events, competing = total_from(work, amount + SURVIVES, reach), 0.0, 0.0
    for index in range(reach):
        k = np.uint64(reach - 1 - index)
        survivors += work[amount + SURVIVES, k]
        events += work[amount + EVENT, k]
        competing += work[amount + COMPETING, k]
        work[AT_THRESHOLD + SURVIVES, k] = survivors
        work[AT_THRESHOLD + EVENT, k] = events
        work[AT_THRESHOLD + COMPETING, k] = competing
        work[amount + SURVIVES, k] += work[amount + EVENT, k] + work[amount + COMPETING, k]
        work[amount + EVENT, k] = work[amount + COMPETING, k] = 0.0


@part
def step_back(work: Floats, reach: int) -> None:
    """Move the risk back over one event time, and note how it depends on each person's weight."""
    take_slot(work, WEIGHT, reach)
    for k in range(reach):
        survivors, events = work[AT_THRESHOLD + SURVIVES, k], work[AT_THRESHOLD + EVENT, k]
        at_risk = survivors + events + work[AT_THRESHOLD + COMPETING, k]
        if at_risk == 0:  # nobody yet: a step that changes nothing
            at_risk = survivors = 1.0
        hazard = events / at_risk
        survival = survivors / at_risk
        later_risk = work[RISK, k]
        risk = hazard + survival * later_risk
        work[RISK, k] = risk
        work[EVENT_FREE, k] *= survival
        work[SURVIVAL, k] = survival
        per_person = 1 / at_risk
        work[DERIVATIVE + SURVIVES, k] = (later_risk - risk) * per_person
        work[DERIVATIVE + EVENT, k] = (1 - risk) * per_person
        work[DERIVATIVE + COMPETING, k] = -risk * per_person


def unresolved(work: Floats) -> Floats:
    """The share of the positives whose outcome cannot be estimated: they outlast all follow-up."""
    anyone = at_or_above(work[WEIGHT]) > 0
    return work[EVENT_FREE] * (anyone & (at_or_above(work[FOLLOWED]) == 0))
