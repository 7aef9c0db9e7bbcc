"""Columns as a file holds them, to numbers, labels and IDs."""

import re
from decimal import Decimal
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.errors import InputError

Column = pa.ChunkedArray

MISSING = sorted(
    {"", ".", "<NA>", "#N/A", "NaT"}
    | {
        "".join(letters)
        for word in ("na", "n/a", "nan", "null")
        for letters in product(*zip(word, word.upper(), strict=True))
    }
)
PADDING = " \t\r\n\0\N{NO-BREAK SPACE}"
NUMBER = r"^[-+]?((\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_TRUTH = {"1": "^(true|yes)$", "0": "^(false|no)$"}
_COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# A whole number that has been through a float: pandas writes 12.0, and R writes 1e+06.
_FLOAT_SPELLING = r"^(\d+[.,]0+|\d([.,]\d+)?[eE]\+\d\d?)$"
_ROWS_PER_LOOK = 4096


class NumberReader:
    """Parses the number columns of one file, and holds them to one decimal mark.

    `1,234` is a decimal or a thousand. Another number in the file, such as `0,5`, settles it.
    Failing that it is a decimal only if its mark is the usual one for the kind of file.
    """

    def __init__(self, usual_mark: str = ".") -> None:
        self._usual_mark = usual_mark
        self._first_seen_in: dict[str, str] = {}
        self._settled: set[str] = set()

    def read(self, column: Column, name: str, rows_before: int = 0) -> Column:
        """Text as float64, and typed numbers as they are. NaN becomes null."""
        column = decoded(column)
        if pa.types.is_boolean(column.type):
            return column.cast(pa.int8())
        if not is_numeric(column):
            column = self._parse(column.cast(pa.string()), name, rows_before)
        if pa.types.is_floating(column.type) and pc.any(nan := pc.is_nan(column)).as_py():
            return pc.if_else(nan, None, column)
        return column

    def finish(self) -> None:
        """Refuse a file whose decimal mark is still in doubt once all of it has been read."""
        for mark, name in self._first_seen_in.items():
            if mark != self._usual_mark and mark not in self._settled:
                raise InputError(
                    f"Column {name!r} has numbers like 1{mark}234, and nothing in the file tells "
                    f"whether {mark!r} marks decimals or thousands. Save it as comma-separated "
                    "text with decimal points and no thousands separators."
                )

    def _parse(self, text: Column, name: str, rows_before: int) -> Column:
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:  # tidying costs several times the parse, so clean text skips it
            text = as_text(text)
            for digit, words in _TRUTH.items():
                text = pc.if_else(
                    pc.match_substring_regex(text, words, ignore_case=True), digit, text
                )
            if (stray := is_present(text) & ~matches(text, NUMBER)).any():
                raise InputError(
                    f"Column {name!r} should hold numbers, but has other text "
                    f"{place(stray, text, rows_before)}. Write plain numbers, without units or "
                    "thousands separators, and leave missing ones empty or NA."
                ) from None
            numbers = pc.replace_substring(text, ",", ".").cast(pa.float64())
        self._note_marks(text, name)
        return numbers

    def _note_marks(self, text: Column, name: str) -> None:
        for mark in ".,":
            if mark in self._settled or not may_contain(text, mark):
                continue
            for start in range(0, len(text), _ROWS_PER_LOOK):
                some = text.slice(start, _ROWS_PER_LOOK)
                marked = some.filter(pc.match_substring(some, mark))
                if len(marked):
                    self._first_seen_in.setdefault(mark, name)
                if not matches(marked, _COULD_BE_THOUSANDS).all():
                    self._settled.add(mark)
                    break
        if len(self._first_seen_in) > 1:
            raise InputError(
                f"Numbers are written with a point in column {self._first_seen_in['.']!r} and with "
                f"a comma in column {self._first_seen_in[',']!r}, so one may mark thousands. Save "
                "the file with one decimal mark and no thousands separators."
            )


def as_text(column: Column) -> Column:
    """Trimmed text, with null for every spelling of missing."""
    text = pc.utf8_trim(decoded(column).cast(pa.string()), PADDING)
    if may_contain(text, '"'):  # a space before a quote hides it from the parser
        text = pc.replace_substring_regex(text, r'^"\s*(.*?)\s*"$', r"\1")
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def as_labels(text: Column) -> Column:
    """Trimmed text in which a decimal comma has become a point."""
    text = as_text(text)
    if may_contain(text, ","):
        return pc.replace_substring_regex(text, r"^([-+]?\d+),(\d+)$", r"\1.\2")
    return text


def as_ids(column: Column, name: str) -> Column:
    """IDs as text. `007` stays `007`, and `12.0` is `12`."""
    column = decoded(column)
    if pa.types.is_floating(column.type):
        try:
            exact_up_to = 2 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1)
            whole = NumberReader().read(column, name).cast(pa.int64())
        except pa.ArrowInvalid:
            whole = None
        if whole is None or (pc.max(whole).as_py() or 0) > exact_up_to:
            raise InputError(
                f"Column {name!r} stores IDs as floating-point numbers that are not exact whole "
                "numbers. Export the IDs again, as text."
            )
        return whole.cast(pa.string())
    text = as_text(column)
    if not any(may_contain(text, sign) for sign in ".,+"):
        return text
    floats = matches(text, _FLOAT_SPELLING)
    spelt_out = [
        re.sub(r"\.0+$", "", value if "+" not in value else f"{Decimal(value):f}")
        for value in pc.replace_substring(text.filter(floats), ",", ".").to_pylist()
    ]
    plain = pc.replace_with_mask(text.combine_chunks(), floats, pa.array(spelt_out, pa.string()))
    return pa.chunked_array([plain])


def decoded(column: Column) -> Column:
    """A categorical column as its values."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def is_numeric(column: Column) -> bool:
    """Whether the column is stored as integers or floats."""
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def is_present(column: Column) -> NDArray[np.bool_]:
    """Which rows are not null."""
    return np.asarray(column.is_valid(), dtype=bool)


def matches(text: Column, pattern: str) -> NDArray[np.bool_]:
    """Which rows match a regular expression. A null does not."""
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False), dtype=bool)


def may_contain(text: Column, character: str) -> bool:
    """False if no value has this ASCII character. Far quicker than a search value by value."""
    stores = (chunk.buffers()[2] for chunk in text.chunks)
    return any(character.encode() in store.to_pybytes() for store in stores if store)


def place(faulty: NDArray[np.bool_], values: Column | None = None, rows_before: int = 0) -> str:
    """Say how many rows are at fault and which is first, with a hint of its value but no ID."""
    first, count = int(faulty.argmax()), int(faulty.sum())
    where = (
        f"in {count:,} of {rows_before + len(faulty):,} rows read; "
        f"the first is row {rows_before + first:,}, counting from 0"
    )
    if values is None:
        return where
    value = str(values[first].as_py())
    if count > len(faulty) / 2 and not re.search(r"\d", value):  # perhaps a column of names
        return where
    masked = re.sub(r"\w*\d\w*", lambda word: "#" * len(word[0]), value)
    return f"{where} ({masked[:40]!r})"
