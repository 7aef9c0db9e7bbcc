"""Match people by ID across the extract and the files that join it."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.errors import warn
from dca_surv.read.column import Column
from dca_surv.read.faults import refuse_rows
from dca_surv.read.strings import Text, is_present


def checked_ids(column: Column) -> Text:
    ids = column.ids
    refuse_rows(
        ~is_present(ids), column.name, "has no ID", "Fill in the IDs, or remove those rows."
    )
    return ids


def rows_in(ids: Text, among: Text) -> NDArray[np.int32]:
    """The first row of `among` that has each of `ids`, or -1."""
    return np.asarray(pc.index_in(ids, among.combine_chunks()).fill_null(-1))


def refuse_repeats(
    person: NDArray[np.int32], name: str, remedy: str, rows: NDArray[np.bool_] | None = None
) -> None:
    """Raise if a person's number occurs twice in the given rows."""
    counts = np.bincount(person if rows is None else person[rows], minlength=1)
    if counts.max() > 1:
        repeated = np.isin(person, np.flatnonzero(counts > 1))
        refuse_rows(repeated if rows is None else repeated & rows, name, "has repeated IDs", remedy)


def warn_of_near_misses(ours: Text, theirs: Text, what: str) -> None:
    """Given the IDs that found no partner on each side, say if some were surely meant to."""
    loose = [pc.utf8_ltrim(pc.utf8_lower(ids), "0") for ids in (ours, theirs)]
    if count := pc.sum(pc.is_in(loose[0], loose[1].combine_chunks())).as_py():
        warn(
            "{count:,} of the extract's IDs match {what} only if leading zeros or letter case "
            "are ignored. IDs are text, so they were not matched.",
            count=count,
            what=what,
        )
