"""Whether censoring depends on a predicted risk, from a coarse table that adds up over batches.

Risks fall in cells of a fixed grid, four to each doubling, and times in equal periods.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.binned import CENSORED
from dca_surv.estimate.compiled import Flags, Floats, Integers, kernel, read_only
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
    # Places are found a block at a time, since that loop on its own is vectorised.
    places, per_time = np.empty(1024, np.uint32), _PERIODS / horizon * (1 + 1e-15)
    for start in range(0, len(time), len(places)):
        size = min(len(places), len(time) - start)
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


def strongest_predictor(tables: Sequence[Floats] | Floats) -> int | None:
    """Which table's risk best predicts censoring, if any does beyond chance (Bonferroni)."""
    scores = [_largest_score(table[0], table[-1]) for table in tables]
    if not scores or max(scores) < critical_value(1 - _SIGNIFICANCE / _TRENDS / len(scores)):
        return None
    return scores.index(max(scores))


@kernel
def _largest_score(weight: Floats, square: Floats) -> float:
    """The largest |z| of three robust score tests: for a trend in the risk's rank, for a change of
    that trend with time, and for a U shape. Who leaves in a period is at risk for half of it."""
    size, rank = np.zeros(_CELLS), np.zeros(_CELLS)
    total = losses = when = largest = 0.0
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
                leaving = weight[cell, period, 0] + weight[cell, period, 1]
                staying[cell] -= leaving
                at_risk = staying[cell] + leaving / 2
                exposure, mean = exposure + at_risk, mean + at_risk * value[cell]
                lost += weight[cell, period, 0]
            hazard, mean = (lost / exposure, mean / exposure) if lost else (0.0, 0.0)
            for cell in range(_CELLS):
                own = value[cell] - mean
                score += weight[cell, period, 0] * own
                residual = -expected[cell] - own * hazard / 2
                variance += square[cell, period, 0] * (residual + own) ** 2
                variance += square[cell, period, 1] * residual**2
                expected[cell] += own * hazard
        for cell in range(_CELLS):
            variance += (square[cell, _PERIODS, 0] + square[cell, _PERIODS, 1]) * expected[
                cell
            ] ** 2
        if score**2 > 1e-20 * losses**2:  # and not the rounding error of a constant risk
            largest = max(largest, abs(score) / np.sqrt(variance))
    return largest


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
