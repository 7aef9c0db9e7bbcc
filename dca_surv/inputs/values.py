"""A column of any dtype as numbers or as labels."""

from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.errors import InputError

Label: TypeAlias = float | str
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def label_of(value: Any) -> Label:
    """What a value means, however it is spelt: 1, 1.0, "1", True and " Yes" are one label."""
    if isinstance(value, np.floating):  # a float32 0.35 means 0.35
        return float(str(value))
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    text = str(value).strip().casefold()
    try:
        return float(text or "nan")
    except ValueError:
        return _WORDS.get(text, text)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def as_labels(column: pd.Series) -> tuple[NDArray[np.integer[Any]], pd.Index]:
    """The distinct values, and each row's index among them; -1 where it is missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(f"Column {column.name!r} must hold one plain value per row.") from None
    return codes, values


def as_numbers(column: pd.Series) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The column's numbers, NaN where missing, and which rows hold something else, if any do.

    Floats keep their precision, and nothing is copied that need not be.
    """
    dtype = column.dtype
    if dtype.kind in "mM":
        raise InputError(
            f"Column {column.name!r} holds dates or durations. Pass plain numbers, such as years "
            "of follow-up; `build_cohort` makes them from dates."
        )
    if is_numeric(column):
        if isinstance(dtype, np.dtype | pd.SparseDtype):
            return column.to_numpy(getattr(dtype, "subtype", None)), None
        plain = getattr(dtype, "numpy_dtype", np.float64) if dtype.kind == "f" else np.float64
        return column.to_numpy(plain, na_value=np.nan), None
    codes, values = as_labels(column)
    if values.dtype.kind == "f":
        numbers = as_numbers(pd.Series(values))[0]
        return np.append(numbers, numbers.dtype.type(np.nan))[codes], None
    labels = [*map(label_of, values), np.nan]
    text = np.array([isinstance(label, str) for label in labels])[codes]
    numbers = np.array([np.nan if isinstance(label, str) else label for label in labels])
    return numbers[codes], text if text.any() else None
