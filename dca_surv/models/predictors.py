"""Predictor columns from any source, in dtypes that the fitting libraries accept."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.inputs.files import Kind
from dca_surv.inputs.problems import Problem, refuse
from dca_surv.inputs.table import is_text_file, read_frame
from dca_surv.inputs.values import as_labels, as_numbers, is_numeric

# Decimals from a database, or numbers beside pd.NA, would otherwise count as categories.
_NUMBERS_AS_OBJECTS = {"decimal", "integer", "floating", "mixed-integer-float"}


def read_predictors(
    data: Any, predictors: Iterable[str], others: Mapping[str, Kind] | None = None
) -> pd.DataFrame:
    """`predictors` as plain numbers or categories, and `others` as they come."""
    kinds: dict[str, Kind] = dict.fromkeys(predictors, "label")
    frame = read_frame(data, {**kinds, **(others or {})})
    untyped = is_text_file(data)
    for name in kinds:
        frame[name] = _plain(frame[name], parse=untyped)
    return frame


def _plain(column: pd.Series, parse: bool) -> Any:
    column = column.infer_objects()
    if is_numeric(column) or pd.api.types.infer_dtype(column) in _NUMBERS_AS_OBJECTS:
        return as_numbers(column)[0]
    if not parse:
        return column.array
    # A text file has no types, so a column of nothing but numbers, or of True and False, is that.
    codes, values = as_labels(column)
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    if numbers.notna().all():
        return pd.api.extensions.take(numbers.to_numpy(), codes, allow_fill=True)
    if values.astype(str).str.lower().isin(["true", "false"]).all():
        return as_numbers(column)[0]
    return column.array


def is_missing(column: pd.Series) -> NDArray[np.bool_]:
    """Which rows are null, or blank text."""
    if is_numeric(column):
        return np.asarray(column.isna())
    codes, values = as_labels(column)
    blank: NDArray[np.bool_] = np.append(values.astype(str).str.strip() == "", True)
    return blank[codes]


def refuse_rows(where: NDArray[np.bool_], column: Any, fault: str, remedy: str) -> None:
    if where.any():
        refuse([Problem.at(where, str(column), fault, remedy)], len(where))
