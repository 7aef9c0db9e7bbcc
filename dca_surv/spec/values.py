"""Checks on single values that several options share."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from dca_surv.errors import InputError


def listed(value: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if several and getattr(value, "ndim", 1) != 0 else [value]


def number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"`{name}` must be a finite number, not {_shown(value)}.")
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"`{name}` must be a whole number from {least} up, not {_shown(value)}.")
    return int(value)


def share(value: Any, name: str) -> float:
    if not 0 < number(value, name) < 1:
        raise InputError(
            f"`{name}` is {value}. Pass a proportion between 0 and 1, not a percentage."
        )
    return number(value, name)


def _shown(value: Any) -> str:
    # An array passed by mistake may hold participants' data.
    return repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"


def column_name(name: Any, option: str) -> str:
    if isinstance(name, bool) or not isinstance(name, str | int | np.integer):
        raise InputError(
            f"`{option}` takes column names, not {_shown(name)}. "
            "Put the values in `data` and pass the name of their column."
        )
    return str(name)
