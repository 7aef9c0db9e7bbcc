"""Match people by ID across the extract and the files that join it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.errors import InputError, warn
from dca_surv.read.column import Column
from dca_surv.read.faults import refuse_rows
from dca_surv.read.strings import Text, is_present, stored_bytes

_NEAR_MISSES = (
    "{count:,} of the extract's IDs match {what} only if leading zeros or letter case are ignored. "
)


def checked_ids(column: Column) -> Text:
    ids = column.without_dashes().ids
    refuse_rows(
        ~is_present(ids), column.name, "has no ID", "Fill in the IDs, or remove those rows."
    )
    return ids


def rows_in(ids: Text, among: Text) -> NDArray[np.int32]:
    """The first row of `among` that has each of `ids`, or -1."""
    ours, theirs = _comparable(ids, among)
    # pandas' table of numbers is a third the size of Arrow's.
    if ours.type == pa.int64() and (index := pd.Index(np.asarray(theirs))).is_unique:
        return index.get_indexer(np.asarray(ours)).astype(np.int32)
    return np.asarray(pc.index_in(ours, theirs.combine_chunks()).fill_null(-1))


class Lookup:
    """A column's different IDs, numbered, for batch after batch to be looked up in.

    Attributes:
        codes: The number of each row's ID, or -1.
    """

    def __init__(self, column: Column) -> None:
        codes, ids = _distinct_ids(column)
        numbers, distinct = pd.factorize(ids)
        self.codes, self._index = np.append(numbers, -1)[codes], pd.Index(distinct, object)

    def __len__(self) -> int:
        return len(self._index)

    def find(self, column: Column) -> NDArray[np.integer[Any]]:
        codes, ids = _distinct_ids(column)
        return np.append(self._index.get_indexer(pd.Index(ids, object)), -1)[codes]


def refuse_repeats(
    ids: Text, name: str, remedy: str, rows: NDArray[np.bool_] | None = None
) -> None:
    """Raise if an ID occurs twice in the given rows."""
    (some,) = _comparable(ids if rows is None else ids.filter(rows))
    if some.type == pa.int64() and np.diff(np.sort(some)).all():  # a sort needs no hash table
        return
    if len(pc.unique(some)) < len(some):
        first = rows_in(ids, ids)
        counts = np.bincount(first if rows is None else first[rows], minlength=len(ids))
        repeated = counts[first] > 1
        refuse_rows(repeated if rows is None else repeated & rows, name, "has repeated IDs", remedy)


def refuse_strangers(any_matches: bool, name: str) -> None:
    if not any_matches:
        raise InputError(
            f"No ID in column {name!r} is in the extract. IDs are compared as text, so "
            "check for leading zeros, prefixes, thousands separators and another study's IDs.",
            column=name,
        )


def warn_of_near_misses(ours: Text, theirs: Text, what: str) -> None:
    """Given the IDs that found no partner on each side, say if some were surely meant to."""
    if count := _near_misses(ours, theirs):
        warn(_NEAR_MISSES + "IDs are text, so they were not matched.", count=count, what=what)


def refuse_near_misses(ours: Text, theirs: Text, what: str) -> None:
    """The same, where a missed match would not show in the flow."""
    if count := _near_misses(ours, theirs):
        remedy = "IDs are text: export both again, with the IDs spelt alike."
        raise InputError(_NEAR_MISSES.format(count=count, what=what) + remedy)


def unlike(ids: Text) -> str:
    """A pattern for characters of a kind that none of `ids` has."""
    seen = np.zeros(256, dtype=bool)
    for store in stored_bytes(ids):
        seen[np.frombuffer(store, np.uint8)] = True
    characters = [chr(code) for code in np.flatnonzero(seen)]
    if not "".join(characters).isascii():
        return r"\x00"
    letters = "A-Za-z" if any(map(str.isalpha, characters)) else ""
    signs = "".join(f"\\x{ord(sign):02x}" for sign in characters if not sign.isalnum())
    return f"[^0-9{letters}{signs}]"


def _near_misses(ours: Text, theirs: Text) -> int:
    if not len(ours) or not len(theirs):
        return 0
    loose = [pc.utf8_ltrim(pc.utf8_lower(ids), "0") for ids in (ours, theirs)]
    return int(pc.sum(pc.is_in(loose[0], loose[1].combine_chunks())).as_py())


def _comparable(*several: Text) -> list[pa.ChunkedArray]:
    """As whole numbers if that loses nothing, since those match in less time and memory."""
    for ids in several:
        is_plain = pc.and_(pc.ascii_is_decimal(ids), pc.invert(pc.starts_with(ids, "0")))
        if (
            ids.null_count
            or not pc.all(is_plain).as_py()
            or pc.max(pc.binary_length(ids)).as_py() > 18
        ):
            return list(several)
    return [ids.cast(pa.int64()) for ids in several]


def _distinct_ids(column: Column) -> tuple[NDArray[np.int32], NDArray[np.object_]]:
    """Each row's place among the different values, and those as IDs."""
    encoded = pc.dictionary_encode(column.arrow).combine_chunks()
    distinct = replace(column, values=pa.chunked_array([encoded.dictionary]), original=None)
    return np.asarray(encoded.indices.fill_null(-1)), distinct.ids.to_numpy()
