"""How many of a sorted set of edges each value reaches, and a counting sort by the answer.

Risks are ranked among thresholds, and times among event times, in the same way.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.compiled import Floats, Integers, kernel, read_only

_CELLS_PER_EDGE = 4
_SPARE_CELLS = 2048


def count_reached(values: NDArray[Any], edges: Floats, dtype: np.dtype[Any]) -> Integers:
    """`searchsorted(edges, values, "right")` for non-negative values, by a look-up table."""
    cells = _CELLS_PER_EDGE * len(edges) + _SPARE_CELLS
    scale = cells / max(edges[-1], 1e-300)
    edges_before_cell = np.zeros(cells + 2, np.uint32)
    per_cell = np.bincount((edges * scale).astype(np.intp), minlength=cells + 1)
    np.cumsum(per_cell, out=edges_before_cell[1:])
    reached = np.empty(len(values), dtype)
    _look_up(read_only(values), np.append(edges, np.nan), edges_before_cell, scale, reached)
    return reached


@kernel
def _look_up(
    values: Floats, edges: Floats, edges_before_cell: Integers, scale: float, reached: Integers
) -> None:
    last_cell = float(len(edges_before_cell) - 2)
    for row in range(len(values)):
        value = values[row]
        cell = np.uint32(min(value * scale, last_cell))
        count = edges_before_cell[cell]
        # Most cells hold one edge at most, and adding the comparison avoids a branch.
        count = np.uint32(count + (edges[count] <= value))
        if edges[count] <= value:
            beyond = edges_before_cell[cell + 1]
            while count < beyond:
                middle = np.uint32((np.int64(count) + beyond) >> 1)
                if edges[middle] <= value:
                    count = np.uint32(middle + 1)
                else:
                    beyond = middle
        reached[row] = count


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Sorted distinct values. `np.unique` is slower, and imports `numpy.ma` on first use."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def sort_by_code(codes: Integers, code_count: int) -> tuple[Integers, Integers]:
    """Each row's place in a stable sort, and the place at which each code starts."""
    starts = np.zeros(code_count + 2, np.uint32)
    places = codes.astype(np.uint32, copy=False)
    _codes_to_places(places, starts)
    return places, starts[:-1]


@kernel
def _codes_to_places(codes: Integers, starts: Integers) -> None:
    for code in codes:
        starts[code + np.uint32(2)] += 1
    for code in range(2, len(starts)):
        starts[code] += starts[code - 1]
    for row in range(len(codes)):
        following = codes[row] + np.uint32(1)
        codes[row] = starts[following]
        starts[following] += 1


def moved(values: NDArray[Any], places: Integers) -> NDArray[Any]:
    """`values`, each at its place."""
    result = np.empty(len(values), values.dtype)
    _move(read_only(values, values.dtype.type), places, result)
    return result


@kernel
def _move(values: NDArray[Any], places: Integers, result: NDArray[Any]) -> None:
    for row in range(len(values)):
        result[places[row]] = values[row]
