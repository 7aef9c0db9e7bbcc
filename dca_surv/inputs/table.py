"""Frames of every kind, and files, as batches of pandas columns. The caller's data is only read."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from dca_surv.errors import InputError
from dca_surv.inputs.names import find_column

if TYPE_CHECKING:
    from dca_surv.inputs.files import Kind

Batch: TypeAlias = dict[str, pd.Series]


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_text_file(data: Any) -> bool:
    """Whether `data` is a file that does not say which of its values are numbers."""
    if not is_path(data):
        return False
    from dca_surv.inputs import files

    return not files.TableFile(data).is_typed


def offers(data: Any, *members: str) -> bool:
    """Asks the class, since pandas also answers to the names of its columns and labels."""
    return all(hasattr(type(data), member) for member in members)


def is_dask(data: Any) -> bool:
    return offers(data, "to_delayed", "columns")


def column_names(data: Any) -> list[str]:
    if is_path(data):
        from dca_surv.inputs import files

        return files.column_names(data)
    return [str(key) for key in _keys(data)]


def column_keys(data: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    """For each name, the key under which an in-memory or Dask frame holds that column."""
    keys = _keys(data)
    spelt = [str(key) for key in keys]
    key_of = dict(zip(spelt, keys, strict=True))
    distinct = len(key_of) == len(keys)
    return {
        name: key_of[name if distinct and name in key_of else find_column(name, spelt)]
        for name in names
    }


def batches(data: Any, columns: Mapping[str, "Kind"]) -> Iterator[Batch]:
    """The named columns: a file a part at a time, and anything else at once."""
    if is_path(data):
        from dca_surv.inputs import files

        for table in files.read_batches(data, columns):
            yield {name: _from_arrow(table[name], name) for name in columns}
        return
    keys = column_keys(data, columns)
    if offers(data, "collect") or is_dask(data):
        wanted = list(dict.fromkeys(keys.values()))
        data = data[wanted].compute() if is_dask(data) else data.select(wanted).collect()
    batch = {name: _series(data[key], name) for name, key in keys.items()}
    if isinstance(data, Mapping):
        _refuse_misaligned(batch, [data[key] for key in keys.values()])
    yield batch


def read_frame(data: Any, columns: Mapping[str, "Kind"]) -> pd.DataFrame:
    """The named columns, whole. A pandas frame keeps its index."""
    parts = [
        pd.DataFrame({name: column.array for name, column in batch.items()}, copy=False)
        for batch in batches(data, columns)
    ]
    frame = parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)
    if isinstance(data, pd.DataFrame):
        frame.index = data.index
    return frame


def _keys(data: Any) -> list[Any]:
    if isinstance(data, Mapping):
        return list(data)
    if offers(data, "collect_schema"):  # Polars
        return list(data.collect_schema().names())
    if isinstance(data, pd.DataFrame) or is_dask(data):
        return list(data.columns)
    if offers(data, "column_names"):  # Arrow
        return list(data.column_names)
    raise InputError(
        f"`data` is a {type(data).__name__}. Pass a pandas, Polars, Arrow or Dask frame, "
        "a mapping of column names to arrays, or the path of a file."
    )


def _series(column: Any, name: str) -> pd.Series:
    if isinstance(column, pd.Series):
        return column
    if hasattr(column, "to_arrow"):
        column = column.to_arrow()
    if hasattr(column, "dictionary_encode"):
        return _from_arrow(column, name)
    if np.ndim(column) != 1:
        raise InputError(f"Column {name!r} must be one-dimensional, with a value for each person.")
    return pd.Series(column, name=name, copy=False)


def _from_arrow(column: Any, name: str) -> pd.Series:
    import pyarrow as pa

    # Polars' text and categories, in forms that older pyarrow cannot hand to pandas.
    if pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    elif pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))
    # As categories, repeated text never becomes a Python object per row.
    return column.to_pandas(strings_to_categorical=True).rename(name)


def _refuse_misaligned(batch: Batch, originals: list[Any]) -> None:
    lengths = {len(column): name for name, column in batch.items()}
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise InputError(f"The columns differ in length: {found}. Give each a value per person.")
    indexes = [column.index for column in originals if isinstance(column, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "The pandas columns in `data` have different indexes, so their rows may not be the "
            "same people. Put them in one DataFrame, or pass arrays to match them by position."
        )
