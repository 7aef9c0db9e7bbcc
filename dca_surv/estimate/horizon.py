"""Risk by the horizon among the positives, at every threshold at once (see docs/methods.md).

The Aalen-Johansen estimate is built backwards in time. `risk[k]` is the risk, from the current
slot to the horizon, of the people in bin k or higher; `risk[0]` is everyone's. People are kept in a
table by bin, so admitting one costs the same however many thresholds they reach, and a slot
touches only the thresholds that its own events reach.
"""

import numpy as np

from dca_surv.estimate.compiled import Floats, Integers, kernel, part
from dca_surv.estimate.people import COMPETING, EVENT
from dca_surv.estimate.tally import Tally

# The table is [amount, fate, bin]. Its fates are the statuses, but the censored are survivors.
WEIGHT, SQUARE, COUNT = 0, 1, 2
SURVIVES = 0
# A step is [term, threshold]: a derivative for each fate, and the share that survives the slot.
SURVIVAL = 3


def new_table(thresholds: int) -> Floats:
    return np.zeros((3, 3, thresholds + 1))


def new_step(thresholds: int) -> Floats:
    return np.zeros((4, thresholds + 1))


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
    count: Floats | None,
    table: Floats,
) -> int:
    """Add a slot's people to the table. Return one more than the highest bin with an event."""
    reach = 0
    for fate in range(3):
        highest = -1
        for row in range(starts[3 * slot + fate], starts[3 * slot + fate + 1]):
            bin_ = bins[row]
            table[WEIGHT, fate, bin_] += 1.0 if weight is None else weight[row]
            table[SQUARE, fate, bin_] += 1.0 if square is None else square[row]
            table[COUNT, SURVIVES, bin_] += 1.0 if count is None else count[row]
            highest = max(highest, int(bin_))
        if fate != SURVIVES:
            reach = max(reach, highest + 1)
    return reach


@part
def start_at_horizon(table: Floats, unknown: float, risk: Floats) -> None:
    """No risk is left at the horizon, if anyone was followed that far to tell."""
    followed = 0.0
    for k in range(len(risk) - 1, -1, -1):
        followed += table[WEIGHT, SURVIVES, k]
        risk[k] = 0.0 if followed > 0 else unknown


@part
def survivors_above(table: Floats, amount: int, reach: int) -> float:
    total = 0.0
    for bin_ in range(np.uint64(reach), np.uint64(table.shape[2])):
        total += table[amount, SURVIVES, bin_]
    return total


@part
def step_back(table: Floats, reach: int, risk: Floats, step: Floats) -> None:
    """Move `risk` back over one event time, and note how it depends on each person's weight."""
    survivors = survivors_above(table, WEIGHT, reach)
    events = competing = 0.0
    for index in range(reach):
        k = np.uint64(reach - 1 - index)
        survivors += table[WEIGHT, SURVIVES, k]
        events += table[WEIGHT, EVENT, k]
        competing += table[WEIGHT, COMPETING, k]
        at_risk = survivors + events + competing
        if at_risk == 0:  # nobody yet: a step that changes nothing
            step[SURVIVES, k] = step[EVENT, k] = step[COMPETING, k] = 0.0
            step[SURVIVAL, k] = 1.0
            continue
        later_risk = risk[k] if survivors > 0 else 0.0  # unknown, but nobody is left to bear it
        per_person = 1 / at_risk
        hazard = events / at_risk
        survival = survivors / at_risk
        risk[k] = hazard + survival * later_risk
        step[SURVIVES, k] = (later_risk - risk[k]) * per_person
        step[EVENT, k] = (1 - risk[k]) * per_person
        step[COMPETING, k] = -risk[k] * per_person
        step[SURVIVAL, k] = survival


@part
def close_slot(table: Floats, reach: int) -> None:
    """Those who had an event in this slot survived every earlier one."""
    for amount in (WEIGHT, SQUARE):
        for k in range(reach):
            table[amount, SURVIVES, k] += table[amount, EVENT, k] + table[amount, COMPETING, k]
            table[amount, EVENT, k] = table[amount, COMPETING, k] = 0.0


@kernel
def _walk(
    starts: Integers,
    bins: Integers,
    weight: Floats | None,
    unknown: float,
    table: Floats,
    step: Floats,
    risk: Floats,
) -> None:
    for slot in range(len(starts) // 3):
        reach = admit(starts, slot, bins, weight, None, None, table)
        if slot == 0:
            start_at_horizon(table, unknown, risk)
        step_back(table, reach, risk, step)
        close_slot(table, reach)


def risk_by_horizon(
    tally: Tally, bins: Integers, weight: Floats | None, unknown: float = np.nan
) -> Floats:
    """The share of people in each bin or higher, and under it their risk by the horizon.

    Where the last of them was censored before the horizon, `unknown` is the risk from then on.
    """
    table, risk = new_table(tally.thresholds), np.empty(tally.thresholds + 1)
    _walk(tally.starts, bins, weight, unknown, table, new_step(tally.thresholds), risk)
    positive = at_or_above(table[WEIGHT, SURVIVES])
    if not positive[0]:  # nobody at all: any share of them may be positive
        return np.array([np.ones_like(risk), risk])
    return np.array([positive / positive[0], np.where(positive > 0, risk, 0.0)])
