"""Tables in formats that store each value's type: Parquet, Excel, Stata, SAS and SPSS."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from dca_surv.errors import InputError
from dca_surv.inputs.cells import PADDING, as_text
from dca_surv.inputs.layout import ROWS_SAMPLED, find_header
from dca_surv.inputs.names import find_column

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
READSTAT_READERS = {
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
}
DAMAGED = "It is cut off, damaged or not in the format that its suffix says. Export it again."


class ParquetFiles:
    """A Parquet file, or a folder of them whose `key=value` subfolders give more columns."""

    is_typed = True
    usual_mark = "."

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        if (path / "_delta_log").exists():
            raise InputError("It is a Delta table, which keeps deleted rows. Export it as Parquet.")
        self._root = path
        self._files = [path] if path.is_file() else _data_files(path)
        with self._files[0].open("rb") as first:
            stored = pyarrow.parquet.read_schema(first).names
        self.names: list[str] = stored + [k for k in self._keys(self._files[0]) if k not in stored]

    def batches(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """These columns, at most `rows` at a time."""
        from pyarrow.parquet import ParquetFile

        for path in self._files:
            keys = self._keys(path)
            # Without these two settings a whole row group is held in memory, however large.
            with pa.OSFile(str(path)) as handle:
                file = ParquetFile(handle, pre_buffer=False, buffer_size=1 << 20)
                stored = file.schema_arrow.names
                found = [
                    find_column(name, stored + [k for k in keys if k not in stored])
                    for name in names
                ]
                for batch in file.iter_batches(rows, columns=[n for n in found if n in stored]):
                    columns = [
                        batch[name] if name in stored else pa.repeat(keys[name], batch.num_rows)
                        for name in found
                    ]
                    yield pa.table(columns, names=list(names))

    def _keys(self, file: Path) -> dict[str, pa.Scalar]:
        folders = [part.partition("=") for part in file.relative_to(self._root).parts[:-1]]
        return {
            unquote(key): pa.scalar(
                None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pa.string()
            )
            for key, equals, value in folders
            if equals
        }


class Workbook:
    """The first visible sheet that holds anything. Its cells come as text, like a CSV's."""

    is_typed = False
    usual_mark = "."

    def __init__(self, path: Path) -> None:
        self._sheet = first_sheet(path)
        sample = [
            list(map(cell_text, row)) for row in islice(sheet_rows(self._sheet), ROWS_SAMPLED)
        ]
        self._header = find_header(sample)
        self.names = self._header.names

    def batches(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """These columns, at most `rows` at a time."""
        positions = [self.names.index(name) for name in names]
        body = (
            [cell_text(row[position]) for position in positions]
            for row in islice(sheet_rows(self._sheet), self._header.row + 1, None)
            if any(str(cell).strip(PADDING) for cell in row)
        )
        while some := list(islice(body, rows)):
            columns = [pa.array(cells, pa.string()) for cells in zip(*some, strict=True)]
            yield pa.table(columns, names=list(names))


class StatisticsFile:
    """A Stata, SAS or SPSS data set. A labelled variable gives its codes."""

    is_typed = True
    usual_mark = "."

    def __init__(self, path: Path) -> None:
        # SAS transport files state no row count, but are whole 80-byte records.
        if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
            raise InputError(DAMAGED)
        self._path = path
        self.names: list[str] = self._read(metadataonly=True)[1].column_names

    def batches(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """These columns in one piece: the library would start over for each further piece."""
        frame, about = self._read(usecols=list(names))
        columns = []
        for name in names:
            column = pa.chunked_array([pa.array(frame[name], from_pandas=True)])
            stored_as = about.readstat_variable_types[name]
            if stored_as == "string":
                column = as_text(column)
            elif stored_as == "float" and pa.types.is_floating(column.type):
                column = column.cast(pa.float32())  # widened, a risk of 0.35 falls short of 0.35
            columns.append(column)
        yield pa.table(columns, names=list(names))

    def _read(self, **options: object) -> Any:
        import pyreadstat

        read = getattr(pyreadstat, READSTAT_READERS[self._path.suffix.lower()])
        try:
            return read(str(self._path), **options)
        except pyreadstat.ReadstatError:
            raise InputError(DAMAGED) from None


def first_sheet(path: Path) -> Any:
    """The first visible sheet of a workbook that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as handle:
            book = CalamineWorkbook.from_filelike(handle)
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                if sheet.height:
                    return sheet
    except CalamineError:
        raise InputError(DAMAGED) from None
    raise InputError("It is empty. Check that the export finished.")


def sheet_rows(sheet: Any) -> Iterator[list[object]]:
    """A sheet's rows. An error such as #VALUE! is kept, so that it does not pass for missing."""
    yield from sheet.iter_rows(preserve_errors=True)


def cell_text(cell: object) -> str:
    """A sheet's cell as a CSV would hold it. A sheet stores every number as a float."""
    cell = getattr(cell, "value", cell)  # an error's text
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _data_files(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part[0] in "._" and "=" not in part for part in path.relative_to(folder).parts)
    )
    # Hive leaves its files without a suffix. Anything else may be data, so it is not skipped.
    others = [path.name for path in files if path.suffix.lower() not in ("", *PARQUET_SUFFIXES)]
    if others or not files:
        found = f"holds {others[0]!r}" if others else "is empty"
        raise InputError(f"The folder {found}. Pass one file, or a folder of Parquet files only.")
    return files
