"""Whether censoring depends on a predicted risk, from a coarse table that adds up over batches.

Risks fall in cells of a fixed grid, four to each doubling, and times in equal periods.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.binned import CENSORED
from dca_surv.estimate.compiled import BLOCK, Flags, Floats, Integers, kernel, read_only
from dca_surv.estimate.intervals import critical_value

_CELLS, _PERIODS = 72, 32
# A double's exponent and first two digits, which order risks as their logarithms do.
_SHIFT = 50
_LOWEST = (int(np.float64(1).view(np.int64)) >> _SHIFT) - _CELLS + 1
_TRENDS = 3
_SIGNIFICANCE = 0.001
_FOLLOWED_IN_A_STRATUM = 30


def follow_up_table(
    risk: NDArray[Any], time: Floats, status: Integers, weight: Floats | None, horizon: float
) -> Floats:
    """[weights, then any squares; cell; period, the last from the horizon on; censored or not]"""
    table = np.zeros((1 if weight is None else 2, _CELLS, _PERIODS + 1, 2))
    columns = read_only(risk).view(np.int64), read_only(time), read_only(status, np.int8)
    weight = None if weight is None else read_only(weight)
    _tabulate(*columns, weight, horizon, table.reshape(len(table), -1))
    return table


@kernel
def _tabulate(
    bits: Integers,
    time: Floats,
    status: Integers,
    weight: Floats | None,
    horizon: float,
    table: Floats,
) -> None:
    places, per_time = np.empty(BLOCK, np.uint32), _PERIODS / horizon * (1 + 1e-15)
    for start in range(0, len(time), BLOCK):
        size = min(BLOCK, len(time) - start)
        for index in range(size):
            row = np.uint64(start + index)
            cell = max(int(bits[row] >> _SHIFT) - _LOWEST, 0)
            period = np.int32(min(time[row] * per_time, _PERIODS))
            places[index] = 2 * (cell * (_PERIODS + 1) + period) + (status[row] != CENSORED)
        for index in range(size):
            own = 1.0 if weight is None else weight[start + index]
            table[0, places[index]] += own
            if weight is not None:
                table[1, places[index]] += own * own


def ranked_predictors(tables: Sequence[Floats] | Floats, groups: int = 1) -> list[int]:
    """The tables, from the one whose risk best predicts censoring; none, unless some risk does so
    beyond chance (Bonferroni, also for the number of `groups` that are tested in this way).

    A table does not say whether a period's events came before its losses, as at yearly visits, or
    after. A wrong guess mimics dependence, so it must show both ways.
    """
    needed = critical_value(1 - _SIGNIFICANCE / _TRENDS / (len(tables) or 1) / groups)
    scores, found = [], False
    for table in tables:
        z = _scores(table[0], table[-1], 0.0)
        scores.append(max(map(abs, z.tolist())))
        if scores[-1] >= needed and not found:
            other = _scores(table[0], table[-1], 1.0)
            found = bool((np.minimum(abs(z), other * np.sign(z)) >= needed).any())
    return sorted(range(len(scores)), key=lambda each: -scores[each]) if found else []


@kernel
def _scores(weight: Floats, square: Floats, before_event: float) -> Floats:
    """The z of three robust score tests: for a trend in the risk's rank, for a U shape, and for a
    change of the trend with time. Who is lost in a period is at risk for half of it, and who has an
    event for the share `before_event`."""
    size, rank, z = np.zeros(_CELLS), np.zeros(_CELLS), np.zeros(_TRENDS)
    total = losses = when = 0.0
    for cell in range(_CELLS):
        for period in range(_PERIODS + 1):
            size[cell] += weight[cell, period, 0] + weight[cell, period, 1]
            lost = weight[cell, period, 0] * (period < _PERIODS)
            losses, when = losses + lost, when + lost * period
        rank[cell], total = total + size[cell] / 2, total + size[cell]
    for trend in range(_TRENDS * (losses > 0)):
        staying, expected, value = size.copy(), np.zeros(_CELLS), np.zeros(_CELLS)
        score = variance = 0.0
        for period in range(_PERIODS):
            exposure = mean = lost = 0.0
            for cell in range(_CELLS):
                x = rank[cell] / total - 0.5
                value[cell] = x * (
                    1.0 if trend == 0 else x if trend == 1 else period - when / losses
                )
                losing, events = weight[cell, period, 0], weight[cell, period, 1]
                staying[cell] -= losing + events
                at_risk = staying[cell] + losing / 2 + events * before_event
                exposure, mean = exposure + at_risk, mean + at_risk * value[cell]
                lost += losing
            hazard, mean = (lost / exposure, mean / exposure) if lost else (0.0, 0.0)
            for cell in range(_CELLS):
                own = value[cell] - mean
                score += weight[cell, period, 0] * own
                if_lost = own * (1 - hazard / 2) - expected[cell]
                if_event = -own * hazard * before_event - expected[cell]
                variance += square[cell, period, 0] * if_lost**2
                variance += square[cell, period, 1] * if_event**2
                expected[cell] += own * hazard
        for cell in range(_CELLS):
            variance += (square[cell, _PERIODS, 0] + square[cell, _PERIODS, 1]) * expected[
                cell
            ] ** 2
        if score**2 > 1e-20 * losses**2:  # and not the rounding error of a constant risk
            z[trend] = score / np.sqrt(variance)
    return z


def risk_strata(risk: NDArray[Any], followed: Flags) -> Integers:
    """Cells of the grid, joined from the highest down until each has enough who were `followed`."""
    cell = np.maximum((read_only(risk).view(np.int64) >> _SHIFT) - _LOWEST, 0)
    counts, stratum = np.bincount(cell[followed], minlength=_CELLS), np.zeros(_CELLS, np.intp)
    current = held = 0
    for each in reversed(range(_CELLS)):
        stratum[each], held = current, held + counts[each]
        if min(held, counts[:each].sum()) >= _FOLLOWED_IN_A_STRATUM:
            current, held = current + 1, 0
    return stratum[cell]
