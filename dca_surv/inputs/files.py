"""Read chosen columns of a table file, whatever its format."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal, Protocol

import pyarrow as pa

from dca_surv.errors import InputError
from dca_surv.inputs import typed
from dca_surv.inputs.cells import Column, NumberReader, as_ids, as_labels
from dca_surv.inputs.names import find_column, nearest
from dca_surv.inputs.text import COMPRESSIONS, TextFile, all_rows
from dca_surv.threads import in_threads

Kind = Literal["number", "label", "text", "raw"]
FilePath = str | PathLike[str]

_BATCH_ROWS = 1 << 19
_BATCH_CELLS = 1 << 23
_UNREAD_SUFFIXES = (
    *(".zip", ".7z", ".xz", ".tar", ".tgz"),
    *(".rds", ".rdata", ".feather", ".json", ".ods", ".xlsb"),
)


class Source(Protocol):
    """What each format offers."""

    names: list[str]
    is_typed: bool
    usual_mark: str

    def batches(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """The named columns as stored, in pieces. `rows` is a good length for a piece."""


class TableFile:
    """A file whose header has been read, for callers that choose columns by what is there."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser()
        with faults_of(self.path):
            self._source = _open(self.path)
        self.names = self._source.names
        self.is_typed = self._source.is_typed
        self.usual_mark = self._source.usual_mark

    def batches(self, columns: Mapping[str, Kind]) -> Iterator[pa.Table]:
        """See `read_batches`."""
        with faults_of(self.path):
            found = {asked: find_column(asked, self.names) for asked in columns}
            needed = list(dict.fromkeys(found.values()))
            rows = min(_BATCH_ROWS, _BATCH_CELLS // max(len(needed), 1))
            numbers = NumberReader(self.usual_mark)
            rows_before = 0

            def converted(task: tuple[str, Column]) -> Column:
                return self._convert(task[1], columns[task[0]], task[0], numbers, rows_before)

            for stored in _regrouped(self._source.batches(needed, rows), rows):
                tasks = [(asked, stored[name]) for asked, name in found.items()]
                yield pa.table(list(in_threads(converted, tasks, len(stored))), names=list(found))
                rows_before += stored.num_rows
            if not rows_before:
                raise InputError("It has column names but no rows. Check that the export finished.")
            numbers.finish()

    def table(self, columns: Mapping[str, Kind]) -> pa.Table:
        """See `read_table`."""
        batches = list(self.batches(columns))
        try:
            return pa.concat_tables(batches, promote_options="permissive")
        except pa.ArrowTypeError:
            raise InputError(
                f"The files in {self.path} store one column as different types. Export them again."
            ) from None

    def _convert(
        self, column: Column, kind: Kind, name: str, numbers: NumberReader, rows_before: int
    ) -> Column:
        if pa.types.is_nested(column.type):
            raise InputError(f"Column {name!r} holds lists. Export one value per cell.")
        if kind == "number":
            return numbers.read(column, name, rows_before)
        if kind == "text":
            return as_ids(column, name)
        return as_labels(column) if kind == "label" and not self.is_typed else column


def column_names(path: FilePath) -> list[str]:
    """The names in a file's header, in order. A column without a name has ""."""
    return TableFile(path).names


def read_batches(path: FilePath, columns: Mapping[str, Kind]) -> Iterator[pa.Table]:
    """Yield the columns, named as asked, about half a million rows at a time.

    The suffix gives the format, and a folder holds Parquet files. Missing is null. The kinds:

    - `number`: float64 from text, where True, False, Yes and No are 1 and 0. A typed format keeps
      its numeric type.
    - `label`: trimmed text from text, and the stored type from a typed format.
    - `text`: always text, as IDs need.
    - `raw`: as stored.

    Read to the end before trusting the numbers: a doubt about the decimal mark is raised last.
    """
    return TableFile(path).batches(columns)


def read_table(path: FilePath, columns: Mapping[str, Kind]) -> pa.Table:
    """All of `read_batches` as one table."""
    return TableFile(path).table(columns)


def read_rows(path: FilePath) -> list[list[str]]:
    """Every row of a short text file or sheet that may have no header."""
    path = Path(path).expanduser()
    with faults_of(path):
        if path.suffix.lower() in typed.WORKBOOK_SUFFIXES:
            rows = typed.sheet_rows(typed.first_sheet(path))
            return [list(map(typed.cell_text, row)) for row in rows]
        return all_rows(path)


def has_own_names(path: FilePath) -> bool:
    """Whether the format stores column names apart from its rows."""
    suffixes = (*typed.PARQUET_SUFFIXES, *typed.READSTAT_READERS)
    return Path(path).suffix.lower() in suffixes or Path(path).is_dir()


@contextmanager
def faults_of(path: Path) -> Iterator[None]:
    """Put the file's name on each fault. Libraries' own texts can quote data, so they go."""
    try:
        if not path.exists():
            beside = [other.name for other in path.parent.glob("*")]
            raise InputError(f"There is no such file. {nearest(path.name, beside)}".strip())
        if not (path.is_file() or path.is_dir()):
            raise InputError("It is a pipe or device, which cannot be read twice. Save it first.")
        yield
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except (OSError, UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or typed.DAMAGED}") from None


def _open(path: Path) -> Source:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in typed.PARQUET_SUFFIXES:
        return typed.ParquetFiles(path)
    if suffix in typed.WORKBOOK_SUFFIXES:
        return typed.Workbook(path)
    if suffix in typed.READSTAT_READERS:
        return typed.StatisticsFile(path)
    inner = Path(path.stem).suffix.lower() if suffix in COMPRESSIONS else suffix
    if inner in (*_UNREAD_SUFFIXES, *typed.WORKBOOK_SUFFIXES, *typed.READSTAT_READERS):
        raise InputError("This format is not read. Unpack it, or export it as CSV or Parquet.")
    return TextFile(path)


def _regrouped(pieces: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of at most `rows`, with short pieces of one schema joined."""
    held: list[pa.Table] = []
    count = 0
    for piece in pieces:
        for start in range(0, piece.num_rows, rows):
            part = piece.slice(start, rows)
            if held and (count + part.num_rows > rows or part.schema != held[0].schema):
                yield pa.concat_tables(held)
                held, count = [], 0
            held.append(part)
            count += part.num_rows
    if held:
        yield pa.concat_tables(held)
