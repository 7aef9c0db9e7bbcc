"""A file or a frame, as the Arrow columns that building a cohort works on."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.errors import DataWarning, InputError
from dca_surv.inputs import cells, table
from dca_surv.inputs.cells import Column, NumberReader
from dca_surv.inputs.files import TableFile, faults_of
from dca_surv.inputs.names import find_column, fold, quoted_few

# Digits that are no number: a leading zero, more than a float holds, or a date with dots.
_CODE = r"^(0\d+|\d{16,}|\d\d?\.\d\d?\.\d+)$"
_MOST_LABELS_COMPARED = 1000


class Table:
    """An extract or a score table. `load` reads columns once; the other methods interpret them."""

    def __init__(self, data: Any) -> None:
        self._data = data
        self._file = TableFile(data) if table.is_path(data) else None
        self.names = self._file.names if self._file else table.column_names(data)
        self._numbers = NumberReader(self._file.usual_mark if self._file else ".")
        self._columns: dict[str, Column] = {}
        self._series: dict[str, pd.Series] = {}
        self._how_rows_count = ""

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Add the file's name to each `InputError`."""
        try:
            with faults_of(self._file.path) if self._file else nullcontext():
                yield
        except InputError as error:
            raise InputError(f"{error}{self._how_rows_count}") from None

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """The named columns as stored, in bounded memory."""
        if self._file:
            yield from self._file.batches(dict.fromkeys(names, "raw"))
        else:
            frame = table.read_frame(self._data, dict.fromkeys(names, "raw"))
            yield pa.table({name: _to_arrow(frame[name]) for name in frame})

    def load(self, names: Sequence[str]) -> None:
        """Hold the named columns, and no others."""
        if self._file:
            loaded = self._file.table(dict.fromkeys(names, "raw"))
            self._columns = dict(zip(loaded.column_names, loaded.columns, strict=True))
            return
        frame = table.read_frame(self._data, dict.fromkeys(names, "raw"))
        if frame.empty:
            raise InputError("The frame has no rows.")
        self._series = dict(frame.items())

    def load_rows(self, names: Sequence[str], key: str, wanted: Sequence[str]) -> None:
        """As `load`, but a file's rows need be held only where column `key` is one of `wanted`."""
        if not self._file:
            self.load(names)
            return
        parts = [
            batch.filter(pc.is_in(cells.as_text(batch[key]), pa.array(wanted)))
            for batch in self.batches(names)
        ]
        loaded = pa.concat_tables(parts, promote_options="permissive")
        self._columns = dict(zip(loaded.column_names, loaded.columns, strict=True))
        self._how_rows_count = f" Only rows whose {key} is {quoted_few(wanted)} are counted."

    def hold_only(self, names: Collection[str]) -> None:
        """Free the other loaded columns."""
        self._columns = {name: column for name, column in self._columns.items() if name in names}

    def find(self, name: str) -> str:
        """The column's own spelling of `name`."""
        return find_column(name, self.names)

    def stored(self, name: str) -> Column:
        """A loaded column as it is stored."""
        return self._columns[name] if self._file else _to_arrow(self._series[name])

    def ids(self, name: str) -> Column:
        """A column of IDs, none of them missing."""
        ids = cells.as_ids(self.stored(name), name)
        if ids.null_count:
            raise InputError(
                f"Column {name!r} has no ID {cells.place(~cells.is_present(ids))}. "
                "Fill in the IDs, or remove those rows."
            )
        return ids

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column of numbers, NaN where missing."""
        column = self._numbers.read(self.stored(name), name)
        if column.type == pa.float32():  # by way of text, so that 62.3 equals a float64's 62.3
            column = column.cast(pa.string())
        return np.asarray(column.cast(pa.float64(), safe=False))

    def kept(self, name: str, rows: NDArray[np.intp]) -> Any:
        """Some rows of a column of any type. Text that is mostly numbers must all be numbers."""
        if not self._file:
            return self._series[name].array.take(rows)
        column = self.stored(name)
        if not self._file.is_typed:
            column = self._inferred(cells.as_text(column), name)
        return column.take(rows).to_pandas(date_as_object=False).array

    def finish(self) -> None:
        """Raise any doubt about the numbers that the whole table has not settled."""
        self._numbers.finish()

    def _inferred(self, text: Column, name: str) -> Column:
        values, counts = pc.value_counts(text.drop_null()).flatten()
        numeric = cells.matches(values, r"^[-+]?[.,]?\d[\d.,\s\x{a0}]*([eE][-+]?\d+)?$")
        mostly_numbers = 2 * np.asarray(counts)[numeric].sum() >= len(text) - text.null_count
        if mostly_numbers and not cells.matches(values, _CODE).any():
            numbers = self._numbers.read(text, name)
            whole = not numbers.null_count and cells.matches(values, r"^[-+]?\d+$").all()
            return numbers.cast(pa.int64()) if whole else numbers
        labels = values.to_pylist() if len(values) <= _MOST_LABELS_COMPARED else []
        if len(set(map(fold, labels))) < len(labels):
            warnings.warn(
                f"Column {name!r} has labels that differ only in letter case or spacing. They "
                "are kept as written, so a model may take them for different categories.",
                DataWarning,
                stacklevel=2,
            )
        return text


def _to_arrow(series: pd.Series) -> Column:
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # objects of several types
        array = pa.array(series.astype(object).map(str, na_action="ignore"), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
