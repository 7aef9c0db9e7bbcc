"""Faults in a column's values, counted over every batch before they are reported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.errors import InputError

MOST_VALUES_SHOWN = 12


@dataclass(frozen=True)
class Problem:
    """Rows of a column that cannot be used. `values` are all that it holds, if they help."""

    column: str
    fault: str
    remedy: str
    rows: int
    first: int
    values: frozenset[str] = frozenset()

    @staticmethod
    def at(where: NDArray[np.bool_], column: str, fault: str, remedy: str) -> "Problem":
        return Problem(column, fault, remedy, int(np.count_nonzero(where)), int(where.argmax()))

    def showing(self, values: Iterable[Any]) -> "Problem":
        def spelt(value: Any) -> str:
            return f"{value:.15g}" if isinstance(value, float | np.floating) else repr(value)

        return replace(self, values=frozenset(map(spelt, values)))


def joined(batches: Sequence[tuple[Sequence[Problem], int]]) -> tuple[Problem, ...]:
    """The problems of consecutive batches, each given with its length, as those of one table."""
    found: dict[tuple[str, str], Problem] = {}
    offset = 0
    for problems, length in batches:
        for problem in problems:
            key = problem.column, problem.fault
            known = found.get(key, replace(problem, rows=0, first=offset + problem.first))
            found[key] = replace(
                known, rows=known.rows + problem.rows, values=known.values | problem.values
            )
        offset += length
    return tuple(found.values())


def refuse(problems: Sequence[Problem], length: int) -> None:
    """Raise for the first problem, if there is one."""
    if not problems:
        return
    problem = problems[0]
    found = ""
    # Values that seldom repeat may be IDs, which a message must not show.
    if len(problem.values) > min(MOST_VALUES_SHOWN, max(4, length // 2)):
        found = " It holds too many different values to be an outcome."
    elif problem.values:
        found = f" The values found are {', '.join(sorted(problem.values))}."
    raise InputError(
        f"Column {problem.column!r} {problem.fault} in {problem.rows:,} of {length:,} rows; "
        f"the first is row {problem.first:,}, counting from 0.{found} {problem.remedy}"
    )
