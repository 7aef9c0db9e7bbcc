"""Numbers as people read them. Every printout, figure and page writes them through here."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

ABSENT = "-"


def number(value: Any, decimals: int = 1) -> str:
    return ABSENT if pd.isna(value) else f"{value:z,.{decimals}f}"


def figures(value: float, significant: int = 3) -> str:
    """To that many significant figures, or to the nearest whole number if that is finer."""
    size = math.floor(math.log10(abs(value))) if value and not pd.isna(value) else 0
    return number(value, max(significant - 1 - size, 0))


def share(value: float) -> str:
    """An estimated proportion."""
    if pd.isna(value):
        return "not estimable"
    return f"{figures(100 * value) if 0 < value < 1e-6 else format(100 * value, '.3g')}%"


def percent(value: float, decimals: int | None = None) -> str:
    """A proportion that was chosen, such as a threshold, in full; or any to some decimals."""
    if pd.isna(value):
        return ABSENT
    return f"{100 * value:z.6g}%" if decimals is None else f"{number(100 * value, decimals)}%"


def with_interval(estimate: Iterable[float], decimals: int) -> str:
    """An estimate and its two limits."""
    value, low, high = estimate
    ends = f" ({number(low, decimals)} to {number(high, decimals)})"
    return number(value, decimals) + ends * bool(pd.notna(low))
