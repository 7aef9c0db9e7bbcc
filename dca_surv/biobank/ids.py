"""Match people by ID across the extract, the score files and the withdrawal list."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.biobank.sources import Table
from dca_surv.errors import DataWarning, InputError
from dca_surv.inputs import cells, files
from dca_surv.inputs.cells import Column
from dca_surv.inputs.names import matching_columns
from dca_surv.inputs.table import is_path

_ALL_ROWS = slice(None)
_ROWS_IN_CACHE = 1 << 18


def refuse_repeats(
    numbers: NDArray[np.int32], name: str, remedy: str, rows: NDArray[np.intp] | slice = _ALL_ROWS
) -> None:
    """Raise if an ID's number occurs twice in the given rows."""
    counts = np.bincount(numbers[rows], minlength=1)
    if counts.max() > 1:
        repeated = np.zeros(len(numbers), dtype=bool)
        repeated[rows] = counts[numbers[rows]] > 1
        raise InputError(f"Column {name!r} has repeated IDs {cells.place(repeated)}. {remedy}")


def numbered(ids: Column) -> NDArray[np.int32]:
    """Number each ID by the row in which it first appears."""
    # One hash table of millions of IDs misses the cache at every step. Equal IDs end alike, so
    # each ending gets a small table of its own.
    by_ending = defaultdict(list)
    for start in range(0, len(ids), _ROWS_IN_CACHE):
        piece = ids.slice(start, _ROWS_IN_CACHE).cast(pa.binary()).combine_chunks()
        endings = pc.binary_slice(piece, -2, np.iinfo(np.int32).max).dictionary_encode()
        groups = rows_by_code(np.asarray(endings.indices), len(endings.dictionary))
        for ending, rows in zip(endings.dictionary.to_pylist(), groups, strict=True):
            by_ending[ending].append((piece.take(rows), (start + rows).astype(np.int32)))
    numbers = np.empty(len(ids), dtype=np.int32)
    for parts in by_ending.values():
        alike = pa.concat_arrays([some for some, _ in parts])
        rows = np.concatenate([rows for _, rows in parts])
        numbers[rows] = rows[pc.index_in(alike, alike)]
    return numbers


def rows_by_code(codes: NDArray[np.int32], count: int) -> list[NDArray[np.intp]]:
    """For each code below `count`, the rows that have it, in order."""
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
    return np.split(order, np.bincount(codes, minlength=count).cumsum())[:count]


def warn_of_near_misses(ours: Column, theirs: Column, what: str) -> None:
    """Given the IDs that found no partner on each side, say if some were surely meant to."""
    loose = [pc.utf8_ltrim(pc.utf8_lower(ids), "0") for ids in (ours, theirs)]
    if count := pc.sum(pc.is_in(loose[0], loose[1].combine_chunks())).as_py():
        warnings.warn(
            f"{count:,} of the extract's IDs match {what} only if leading zeros or letter case "
            "are ignored. IDs are text, so they were not matched.",
            DataWarning,
            stacklevel=2,
        )


def withdrawn_rows(withdrawn: Any, ids: Column, id_name: str) -> NDArray[np.bool_]:
    """Which of `ids` are in a list, a file, or any of several files."""
    entries = [withdrawn] if is_path(withdrawn) else withdrawn
    if hasattr(entries, "columns") or not isinstance(entries, Iterable):
        raise InputError("Pass `withdrawn` as the path of a file, or as a list or column of IDs.")
    entries = [entry.as_py() if isinstance(entry, pa.Scalar) else entry for entry in entries]
    if is_path(withdrawn) or (entries and all(map(_is_file, entries))):
        entries = [entry for path in entries for entry in _read_list(path, ids, id_name)]
    texts = pa.array([str(entry) for entry in entries if entry is not None], pa.string())
    listed = cells.as_ids(pa.chunked_array([texts]), "withdrawn").drop_null()
    if (odd := cells.matches(listed, _unlike(ids))).any():
        raise InputError(
            f"`withdrawn` has something unlike any of the extract's IDs {cells.place(odd)}. Pass "
            "IDs spelt as in the extract, or the paths of files that list them."
        )
    gone = pc.is_in(ids, listed.combine_chunks())
    unmatched = listed.filter(pc.invert(pc.is_in(listed, ids.filter(gone).combine_chunks())))
    if len(unmatched):
        warn_of_near_misses(ids.filter(pc.invert(gone)), unmatched, "the withdrawal list")
    if len(unmatched) == len(listed) > 0:
        warnings.warn(
            f"None of the {len(listed):,} withdrawn IDs is in the extract. That is right only if "
            "it was made after they withdrew; check that both are from the same application.",
            DataWarning,
            stacklevel=2,
        )
    return np.asarray(gone, dtype=np.bool_)


def _is_file(entry: object) -> bool:
    """A path, as opposed to an ID."""
    named_like_one = isinstance(entry, str) and re.search(r"\.[A-Za-z]\w{1,7}$", entry)
    return hasattr(entry, "__fspath__") or bool(named_like_one)


def _read_list(path: files.FilePath, ids: Column, id_name: str) -> list[str]:
    rows = [] if files.has_own_names(path) else files.read_rows(path)
    is_table = any(len(row) > 1 and matching_columns(id_name, row) for row in rows[:10])
    if is_table or files.has_own_names(path):
        source = Table(path)
        name = source.names[0] if len(source.names) == 1 else id_name
        return list(files.read_table(path, {name: "text"})[name].drop_null().to_pylist())

    unlike_an_id = re.compile(_unlike(ids))
    entries: list[str] = []
    for line, row in enumerate(rows, 1):
        # PLINK's lists give the ID twice.
        values = {cell.strip(cells.PADDING) for cell in row} - {""}
        text = " ".join(values)
        is_heading = not re.search(r"\d", text) or matching_columns(id_name, [text])
        odd = len(values) > 1 or unlike_an_id.search(cells.plain_id(text))
        if odd and (entries or not is_heading):
            raise InputError(
                f"{path}: Line {line:,} is not one ID like those in the extract. List one ID a "
                f"line, or head the column of IDs {id_name!r}."
            )
        if values and not odd:
            entries.append(text)
    if not entries:
        message = f"{path} lists nobody as withdrawn. Check that its export finished."
        warnings.warn(message, DataWarning, stacklevel=2)
    return entries


def _unlike(ids: Column) -> str:
    """A pattern for characters of a kind that none of `ids` has."""
    seen = np.zeros(256, dtype=bool)
    for store in cells.stored_bytes(ids):
        seen[np.frombuffer(store, np.uint8)] = True
    characters = [chr(code) for code in np.flatnonzero(seen)]
    if not "".join(characters).isascii():
        return r"\x00"
    letters = "A-Za-z" if any(map(str.isalpha, characters)) else ""
    signs = "".join(f"\\x{ord(sign):02x}" for sign in characters if not sign.isalnum())
    return f"[^0-9{letters}{signs}]"
