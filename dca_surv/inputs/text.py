"""Delimited text, plain or compressed, parsed block by block in bounded memory."""

import codecs
import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dca_surv.errors import InputError
from dca_surv.inputs.cells import MISSING, PADDING, Column, is_ascii
from dca_surv.inputs.layout import ROWS_SAMPLED, find_header, find_separator
from dca_surv.threads import in_threads, thread_count

COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
_BLOCK_BYTES = 4 << 20
_NARROW_ENCODINGS = ["utf-8", "cp1252"]
_ENCODINGS = ["ascii", *_NARROW_ENCODINGS, "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_HEAD_BYTES = 1 << 16
_NOT_TEXT = (
    "It is not UTF-8, UTF-16 or Windows text. If it is compressed or in another format, give it "
    "the suffix of that format."
)


class TextFile:
    """A table of delimited text. Every column comes as text."""

    is_typed = False

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = first_lines(path, ROWS_SAMPLED)
        self._separator = find_separator(lines)
        rows, ends = [], []
        reader = split_cells(lines, self._separator)
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        header = find_header(rows)
        self.names = header.names
        self.usual_mark = "," if self._separator == ";" else "."
        self._lines_above_data = ends[header.row]

    def batches(self, names: Sequence[str], rows: int) -> Iterator[pa.Table]:
        """These columns, a block of the file at a time."""
        positions = [str(self.names.index(name)) for name in names]
        blocks = self._data_blocks()
        parsed = 0
        while group := list(islice(blocks, thread_count())):
            tables = in_threads(lambda block: self._parse(block, positions), group, rows)
            try:
                for table in tables:
                    parsed += 1
                    yield table.rename_columns(list(names))
            except pa.ArrowInvalid:  # its text quotes the row, and so an ID
                raise self._fault_in_block(parsed) from None

    def _data_blocks(self) -> Iterator[bytes]:
        blocks = _whole_rows(_blocks(self._path))
        to_skip = self._lines_above_data
        for block in blocks:
            for line_end in islice(re.finditer(rb"\r\n?|\n|\Z", block), to_skip):
                start = line_end.end()
                to_skip -= bool(line_end[0])
            if not to_skip:
                return chain([block[start:]], blocks)
        return iter([])

    def _parse(self, block: bytes, positions: list[str]) -> pa.Table:
        # Tidying costs more than parsing, so only a block that shows the need gets it.
        try:
            table = self._parse_as_is(block, positions)
            if not _has_blank_row(table):
                return table
        except pa.ArrowInvalid:
            pass
        return self._parse_as_is(self._tidy(block), positions)

    def _parse_as_is(self, block: bytes, positions: list[str]) -> pa.Table:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.names))],
                use_threads=False,
                block_size=len(block) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=positions,
                column_types=dict.fromkeys(positions, pa.binary()),
                null_values=MISSING,
                strings_can_be_null=True,
            ),
        )
        if self._has_swallowed_rows(block, table.num_rows):
            raise pa.ArrowInvalid
        return pa.table([_as_unicode(column) for column in table.columns], names=positions)

    def _has_swallowed_rows(self, block: bytes, rows: int) -> bool:
        """The parser lets a stray quote take in later rows, so check any cell that spans lines."""
        if b'"' not in block or rows > block.count(_line_end(block), 0, -1):
            return False
        tidy = self._tidy(block)
        return rows <= tidy.count(b"\n") and self._fault(tidy, 0) is not None

    def _tidy(self, block: bytes) -> bytes:
        """The block without blank rows, or the spaces that line up columns."""
        lines = [line for line in block.splitlines() if line.strip(b' \t,;"\0\x1a')]
        if self._separator == " ":
            lines = [b" ".join(line.split()) for line in lines]
        return b"\n".join(lines)

    def _fault_in_block(self, number: int) -> InputError:
        blocks = self._data_blocks()
        before = self._lines_above_data + sum(len(b.splitlines()) for b in islice(blocks, number))
        return InputError(
            self._fault(next(blocks), before)
            or f"A row after line {before:,} has unclear quoting. Save the file again as plain CSV."
        )

    def _fault(self, block: bytes, before: int) -> str | None:
        """What is wrong with the block's first bad row, found the slow way."""
        lines = [line.decode("latin-1") for line in block.splitlines()]
        reader = split_cells(lines, self._separator, strict=True)
        line = before + 1
        try:
            for row in reader:
                if len(row) != len(self.names) and "".join(row).strip(PADDING + ",;"):
                    return (
                        f"Line {line:,} has {len(row)} cells, where the header has "
                        f"{len(self.names)}. Check that the file is whole, that no note follows "
                        "the table, and that text with a separator in it is quoted."
                    )
                line = before + reader.line_num + 1
        except csv.Error:
            return f"Line {line:,} has a stray quotation mark. Close or remove it."
        return None


def first_lines(path: Path, count: int | None = None) -> list[str]:
    """The first lines of a text file, or all of them."""
    lines: list[bytes] = []
    for block in _whole_rows(_blocks(path, _HEAD_BYTES)):
        lines += block.splitlines()
        if count is not None and len(lines) >= count:
            break
    texts = _decoded(lines[:count])
    if texts and re.search(r"[\0-\x08\x0e-\x19\x1c-\x1f]", texts[0]):
        raise InputError(_NOT_TEXT)
    return texts


def split_cells(lines: Sequence[str], separator: str, strict: bool = False) -> Any:
    """A reader of the cells in a few lines, for headers and messages."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _blocks(path: Path, size: int | None = None) -> Iterator[bytes]:
    """The file's bytes, with UTF-16 recoded, so that a separator or line end is one byte."""
    size = size or _BLOCK_BYTES
    compression = COMPRESSIONS.get(path.suffix.lower())
    with path.open("rb") as file, pa.input_stream(file, compression) as stream:
        head = stream.read(_HEAD_BYTES)
        blocks: Iterator[bytes]
        blocks = chain([head.removeprefix(codecs.BOM_UTF8)], iter(lambda: stream.read(size), b""))
        if b"\0" in head and (encoding := _encoding(head, _ENCODINGS)).startswith("utf-16"):
            blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
        yield from blocks


def _whole_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only where a row ends."""
    rest = b""
    for block in blocks:
        cut = _end_of_last_row(block, _quotes_are_odd(rest))
        if cut:
            yield b"".join([rest, memoryview(block)[:cut]])
            rest = b""
        rest += block[cut:]
    if rest:
        yield rest


def _end_of_last_row(block: bytes, starts_in_quotes: bool) -> int:
    line_end = _line_end(block)
    last = cut = block.rfind(line_end, 0, len(block) - (line_end == b"\r")) + 1
    in_quotes = starts_in_quotes ^ _quotes_are_odd(block) ^ _quotes_are_odd(block[cut:])
    for _ in range(1000):  # further back than any quoted text runs, the quote is a stray one
        if not in_quotes or not cut:
            break
        earlier = block.rfind(line_end, 0, cut - 1) + 1
        in_quotes ^= _quotes_are_odd(block[earlier:cut])
        cut = earlier
    return last if in_quotes or not cut else cut


def _line_end(block: bytes) -> bytes:
    return b"\n" if b"\n" in block else b"\r"


def _quotes_are_odd(data: bytes) -> bool:
    return b'"' in data and data.count(b'"') % 2 == 1


def _has_blank_row(table: pa.Table) -> bool:
    """Whether some row has nothing in the columns read."""
    for position in range(table.num_columns):
        column = table.column(position)
        blank = pc.or_kleene(column.is_null(), pc.ascii_is_space(column))
        if not pc.any(blank).as_py():
            return False
        table = table.filter(blank)
    return True


def _as_unicode(column: Column) -> Column:
    """Each block's text is decoded apart, since a file's first accent can come anywhere."""
    if is_ascii(column):
        return column.cast(pa.string(), safe=False)
    values = pc.unique(column).drop_null()
    return pa.array(_decoded(values.to_pylist()), pa.string()).take(pc.index_in(column, values))


def _decoded(texts: list[bytes]) -> list[str]:
    telling = b"\n".join(text for text in texts if not text.isascii())
    encoding = _encoding(telling.replace(b"\0", b""), _NARROW_ENCODINGS) if telling else "ascii"
    return [unicodedata.normalize("NFC", text.decode(encoding)) for text in texts]


def _encoding(data: bytes, among: list[str]) -> str:
    import chardet

    encoding = chardet.detect(data, include_encodings=among, max_bytes=len(data))["encoding"]
    if encoding is None:
        raise InputError(_NOT_TEXT)
    return encoding.lower()
