"""Delimited text, plain or compressed, streamed in bounded memory."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from dca_surv.errors import InputError
from dca_surv.inputs.cells import MISSING, matches
from dca_surv.inputs.layout import FILLER, ROWS_SAMPLED, find_header, find_separator

COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
_BLOCK_BYTES = 2 << 20
_HEAD_BYTES = 4 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]
_NOT_TEXT = (
    "It is not UTF-8, UTF-16 or Windows text. If it is compressed or in another format, give it "
    "the suffix of that format."
)
_UNSPLIT = "A row has unclear quoting, or is over 2 MB long. Export fewer columns, as plain CSV."


class TextFile:
    """A table of delimited text. Every column comes as text."""

    is_typed = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._encoding = _encoding(path)
        lines = list(islice(_lines(path, self._encoding), ROWS_SAMPLED))
        if lines and re.search(r"[\0-\x08\x0e-\x19\x1c-\x1f]", lines[0]):
            raise InputError(_NOT_TEXT)
        self._separator = find_separator(lines)
        self.usual_mark = "," if self._separator == ";" else "."
        self._is_aligned = self._separator == " " and _is_aligned(lines)
        self.names, self._lines_above_data = _header(lines, self._separator, self._is_aligned)

    def batches(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """These columns, a block of the file at a time."""
        positions = [self.names.index(name) for name in names]
        # pyarrow cannot split on the runs of spaces that line up PLINK 1's columns.
        for table in self._aligned(positions) if self._is_aligned else self._delimited(positions):
            yield table.rename_columns(list(names))

    def _aligned(self, positions: list[int]) -> Iterator[pa.Table]:
        missing = set(MISSING)
        rows = (
            [None if row[position] in missing else row[position] for position in positions]
            for row in self._checked_rows()
        )
        while some := list(islice(rows, 10_000)):
            columns = [pa.array(cells, pa.string()) for cells in zip(*some, strict=True)]
            yield pa.table(columns, names=list(map(str, positions)))

    def _delimited(self, positions: list[int]) -> Iterator[pa.Table]:
        count = _LineCount()
        rows = self._lines_above_data
        # Only its other columns tell a row of bare separators from a person with missing values.
        # They are not parsed until such a row turns up.
        whole_blocks = enumerate(self._blocks(_open(self._path), [], pa.binary(), []))
        stream = pa.TransformInputStream(_open(self._path), count)
        try:
            for number, block in enumerate(self._blocks(stream, positions, pa.string(), MISSING)):
                rows += len(block)
                if _is_blank(block).any():
                    whole = next(other for place, other in whole_blocks if place == number)
                    block = block.filter(~_is_blank(whole))
                yield block
        except (pa.ArrowInvalid, UnicodeError):  # these quote the row, ID and all, but no line
            if sum(1 for _ in self._checked_rows()):  # no rows at all is the caller's to report
                raise InputError(_UNSPLIT) from None
        # pyarrow lets a stray quote take in the rows below it, without a word.
        if count.has_quotes and count.lines != rows:
            for _ in self._checked_rows():
                pass

    def _blocks(
        self, stream: pa.NativeFile, positions: list[int], kind: pa.DataType, missing: list[str]
    ) -> Iterator[pa.Table]:
        """The columns at `positions`, or all of them if there are none."""
        numbers = [str(position) for position in range(len(self.names))]
        reader = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                encoding=self._encoding,
                skip_rows=self._lines_above_data,
                column_names=numbers,
                block_size=_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(FILLER) else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[numbers[position] for position in positions],
                column_types=dict.fromkeys(numbers, kind),
                null_values=missing,
                strings_can_be_null=True,
            ),
        )
        for batch in reader:
            yield pa.Table.from_batches([batch])

    def _checked_rows(self) -> Iterator[list[str]]:
        """The rows of data, slowly, with an error that gives the line of the first bad one."""
        above, width = self._lines_above_data, len(self.names)
        lines = islice(_lines(self._path, self._encoding), above, None)
        reader = _split(lines, self._separator, self._is_aligned, strict=True)
        line = above + 1
        try:
            for row in reader:
                text = "".join(row)
                # Two lone quotes in one column make a well-formed cell of the rows between them.
                if 0 < text.count("\n") * (width - 1) == text.count(self._separator):
                    raise csv.Error
                if text.strip(FILLER):
                    if len(row) != width:
                        raise InputError(
                            f"Line {line:,} has {len(row)} cells, where the header has {width}. "
                            "Check that the file is whole, that no note follows the table, and "
                            "that text with a separator in it is quoted."
                        )
                    yield row
                line = above + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"Line {line:,} has a stray quotation mark. Close or remove it."
            ) from None


class _LineCount:
    """Counts line feeds as blocks pass by. Other line ends miscount, which only costs a check."""

    def __init__(self) -> None:
        self.has_quotes = False
        self._feeds = 0
        self._ends_open = False

    def __call__(self, block: pa.Buffer) -> pa.Buffer:
        if block.size:
            codes = np.frombuffer(block, np.uint8)
            self.has_quotes = self.has_quotes or bool((codes == ord('"')).any())
            self._feeds += int(np.count_nonzero(codes == ord("\n")))
            self._ends_open = codes[-1] != ord("\n")
        return block

    @property
    def lines(self) -> int:
        return self._feeds + self._ends_open


def all_rows(path: Path) -> list[list[str]]:
    """Every row of a short file."""
    lines = list(_lines(path, _encoding(path)))
    separator = find_separator(lines[:ROWS_SAMPLED])
    return list(_split(lines, separator, aligned=separator == " "))


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(pa.OSFile(str(path)), COMPRESSIONS.get(path.suffix.lower()))


def _encoding(path: Path) -> str:
    with _open(path) as stream:
        head = stream.read(_HEAD_BYTES)
    if head.isascii() and b"\0" not in head:  # spares most files the 50 ms that chardet takes
        return "utf-8"
    import chardet

    encoding = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=len(head))["encoding"]
    if encoding is None:
        raise InputError(_NOT_TEXT)
    return encoding


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(_open(path), encoding) as file:
            yield from file
    except UnicodeError:
        raise InputError(
            f"It starts as {encoding} text, but has other bytes further on. Check that it is "
            "whole, and save it as UTF-8."
        ) from None


def _split(lines: Iterable[str], separator: str, aligned: bool, strict: bool = False) -> Any:
    if aligned:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    elif strict and separator != " ":  # a space after a closing quote is no fault
        lines = (re.sub('" +', '"', line) for line in lines)
    loose = not strict and separator != " "  # a strict reading must split as pyarrow does
    return csv.reader(lines, delimiter=separator, skipinitialspace=loose, strict=strict)


def _header(lines: list[str], separator: str, aligned: bool) -> tuple[list[str], int]:
    """The column names, and the number of the line on which they end."""
    reader = _split(lines, separator, aligned)
    rows = [(row, reader.line_num) for row in reader]
    header = find_header([row for row, _ in rows])
    return header.names, rows[header.row][1]


def _is_aligned(lines: list[str]) -> bool:
    """Whether a run of spaces lines up columns, and does not stand for empty cells."""
    end = _header(lines, " ", aligned=True)[1]
    rows = [row for row in _split(lines[end:], " ", aligned=False) if any(row)]
    is_indented = not any(row[0] for row in rows)
    return is_indented or len(set(map(len, rows))) > 1 or "  " in lines[end - 1]


def _is_blank(table: pa.Table) -> NDArray[np.bool_]:
    """Which rows have nothing in any column."""
    blank = np.ones(len(table), dtype=bool)
    for column in table.columns:
        blank[blank] = ~matches(column.filter(blank), f"[^{FILLER}]")
        if not blank.any():
            break
    return blank
