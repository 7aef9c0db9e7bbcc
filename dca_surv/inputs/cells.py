"""Columns as a file holds them, to numbers, labels and IDs."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import product
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.errors import InputError

Column: TypeAlias = pa.ChunkedArray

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
    """Parses the number columns of one file, with a decimal point or a decimal comma.

    `1,234` is a decimal or a thousand. A number such as `0,5` in its column settles that. So does
    one elsewhere, or the mark being the usual one for the kind of file, if no other mark is used.
    """

    def __init__(self, usual_mark: str = ".") -> None:
        self._usual_mark = usual_mark
        self._is_settled: dict[tuple[str, str], bool] = {}  # by column and mark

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
        used = {mark for _, mark in self._is_settled}
        trusted = {mark for (_, mark), settled in self._is_settled.items() if settled}
        for (name, mark), settled in sorted(self._is_settled.items()):
            if not settled and (len(used) > 1 or mark not in {self._usual_mark, *trusted}):
                raise InputError(
                    f"Column {name!r} has numbers like 1{mark}234, and the file does not settle "
                    f"whether {mark!r} marks decimals or thousands. Save it as comma-separated "
                    "text with decimal points and no thousands separators."
                )

    def _parse(self, text: Column, name: str, rows_before: int) -> Column:
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:  # tidying costs several times the parse, so clean text skips it
            text = pc.replace_substring(as_text(text), "\N{MINUS SIGN}", "-")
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
            if self._is_settled.get((name, mark)) or not may_contain(text, mark):
                continue
            for start in range(0, len(text), _ROWS_PER_LOOK):
                some = text.slice(start, _ROWS_PER_LOOK)
                marked = some.filter(pc.match_substring(some, mark))
                if len(marked):
                    self._is_settled[name, mark] = not matches(marked, _COULD_BE_THOUSANDS).all()
                if self._is_settled.get((name, mark)):
                    break


def as_text(column: Column) -> Column:
    """Trimmed text, with null for every spelling of missing."""
    text = pc.utf8_trim(decoded(column).cast(pa.string()), PADDING)
    if may_contain(text, '"'):  # a space before a quote hides it from the parser
        text = pc.replace_substring_regex(text, r'^"\s*(.*?)\s*"$', r"\1")
    if may_contain(text, "\r"):
        text = pc.replace_substring_regex(text, r"\r\n?", "\n")
    if not is_ascii(text):  # macOS can store an accent apart from its letter
        values = pc.unique(text).drop_null()
        composed = [unicodedata.normalize("NFC", value) for value in values.to_pylist()]
        text = pc.take(pa.array(composed, pa.string()), pc.index_in(text, values))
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
    if is_ascii(text) and not any(may_contain(text, sign) for sign in ".,+"):
        return text
    odd = matches(text, rf"{_FLOAT_SPELLING}|[^\x00-\x7f]")
    respelt = pa.array(map(plain_id, text.filter(odd).to_pylist()), pa.string())
    return pa.chunked_array([pc.replace_with_mask(text.combine_chunks(), odd, respelt)])


def plain_id(text: str) -> str:
    """One ID in the spelling by which IDs are compared."""
    text = unicodedata.normalize("NFKC", text)
    if not re.match(_FLOAT_SPELLING, text):
        return text
    text = text.replace(",", ".")
    return re.sub(r"\.0+$", "", f"{Decimal(text):f}" if "+" in text else text)


def decoded(column: Column) -> Column:
    """A categorical column as its values."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def is_numeric(column: Column) -> bool:
    """Whether the column is stored as integers or floats."""
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def is_present(column: Column) -> NDArray[np.bool_]:
    """Which rows are not null."""
    return np.asarray(column.is_valid(), dtype=np.bool_)


def matches(text: Column, pattern: str) -> NDArray[np.bool_]:
    """Which rows match a regular expression. A null does not."""
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False), dtype=np.bool_)


def may_contain(text: Column, character: str) -> bool:
    """False if no value has this ASCII character. Far quicker than a search value by value."""
    return any(character.encode() in store for store in stored_bytes(text))


def is_ascii(text: Column) -> bool:
    """True only if every value is ASCII."""
    return all(store.isascii() for store in stored_bytes(text))


def stored_bytes(text: Column) -> Iterator[bytes]:
    """The bytes of a text column's values, end to end."""
    for chunk in text.chunks:
        _, offsets, store = chunk.buffers()
        if store and len(chunk):
            ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            yield store[int(ends[0]) : int(ends[-1])].to_pybytes()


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
