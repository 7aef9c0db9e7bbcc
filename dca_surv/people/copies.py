"""Columns that say which rows belong together: clusters, and stacked imputed copies."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dca_surv.errors import InputError
from dca_surv.estimate.compiled import Integers
from dca_surv.estimate.ranks import sort_by_code
from dca_surv.read.column import Column
from dca_surv.read.faults import refuse_rows
from dca_surv.spec.limits import refuse_over_limit

ORIGINAL = -1  # the code of copy 0, in which mice and Stata keep the incomplete data
WHOLE_COPIES = (
    "Stack whole copies, as `complete(imp, 'long')` does in mice and `mi convert flong` in Stata."
)


def cluster_codes(column: Column) -> Integers:
    """From 0, in order of appearance; -1 where missing."""
    if isinstance(column.values, np.ndarray) and column.values.dtype.kind in "iub":
        return pd.factorize(column.values)[0]
    return np.asarray(pc.dictionary_encode(column.ids.combine_chunks()).indices.fill_null(-1))


def copy_codes(column: Column) -> tuple[Integers, Integers]:
    """Each row's copy, from 0 or `ORIGINAL`, and its place among that copy's rows."""
    numbers, name = column.numbers, column.name
    remedy = "Number the imputed copies 1, 2, 3 and so on, with 0 for any incomplete original."
    whole = np.isfinite(numbers) & (numbers >= 0) & (np.floor(numbers) == numbers)
    refuse_rows(~whole, name, "has a value that is not the number of a copy", remedy)
    codes, found = pd.factorize(numbers, sort=True)
    originals = int((found == 0).any())
    refuse_over_limit("imputed copies", len(found) - originals, remedy)
    if len(found) - originals < 2:
        raise InputError(
            f"`imputation` needs at least two imputed copies in column {name!r}. {remedy}",
            column=name,
        )
    places, starts = sort_by_code(codes.astype(np.uint32), len(found))
    sizes = np.diff(starts)
    if sizes[originals:].min() < sizes.max():
        raise InputError(
            f"The copies in column {name!r} differ in size, so they are not of the same people. "
            + WHOLE_COPIES,
            column=name,
        )
    return codes - originals, (places - starts[codes]).astype(np.intp)
