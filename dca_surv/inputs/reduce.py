"""Any source of data, checked and reduced batch by batch to `People`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.compiled import Floats, Integers
from dca_surv.estimate.people import People, concatenated, merged
from dca_surv.estimate.tally import risk_bins
from dca_surv.inputs.groups import Group, refuse_too_many_groups, stated_order
from dca_surv.inputs.options import Settings
from dca_surv.inputs.problems import Problem, joined, refuse
from dca_surv.inputs.rows import check_rows, extent, needed_columns, refuse_unusable
from dca_surv.inputs.table import Batch, batches, column_keys, is_dask, is_path
from dca_surv.progress import track
from dca_surv.threads import in_threads

# With more risk columns than this, hardly any two people are alike in all of them.
_MOST_COLUMNS_WORTH_MERGING = 6
_PARTITIONS_PER_TASK = 8


@dataclass(frozen=True)
class Reduced:
    """What is kept of some consecutive rows.

    Attributes:
        groups: The groups that `people.group` counts through.
        orders: For each column in `by`, the order of its values, if it states one.
        length, kept: The rows read, and the people who stay.
        weight, longest: Their total weight and longest follow-up.
        risk_totals: The weighted sum of each risk column.
        graded: Whether each risk column has any value but 0 and 1.
    """

    people: People
    groups: tuple[Group, ...]
    orders: tuple[tuple[Hashable, ...], ...]
    length: int
    kept: int
    weight: float
    longest: float
    risk_totals: Floats
    graded: NDArray[np.bool_]
    problems: tuple[Problem, ...]


def read_people(data: Any, settings: Settings) -> Reduced:
    """Check and reduce `data`, or refuse it."""
    whole = _from_dask(data, settings) if is_dask(data) else _from_batches(data, settings)
    refuse(whole.problems, whole.length)
    refuse_unusable(settings, whole.length, whole.kept, whole.weight, whole.longest)
    return whole


def _from_batches(data: Any, settings: Settings) -> Reduced:
    source = batches(data, needed_columns(settings))
    parts: list[Reduced] = []
    for batch in track(source, "Reading") if is_path(data) else source:
        parts.append(_reduce(batch, settings))
        # Waiting until the new rows outnumber the old keeps the merging linear in the file.
        if sum(len(part.people) for part in parts[1:]) >= max(len(parts[0].people), 1):
            parts = [_combine(parts, settings)]
    return parts[0] if len(parts) == 1 else _combine(parts, settings)


def _from_dask(frame: Any, settings: Settings) -> Reduced:
    from dask.delayed import delayed

    keys = column_keys(frame, needed_columns(settings))
    partitions = frame[list(dict.fromkeys(keys.values()))].to_delayed()
    parts = [delayed(partial(_reduce_partition, settings=settings))(p) for p in partitions]
    combine = delayed(partial(_combine, settings=settings))
    while len(parts) > 1:
        starts = range(0, len(parts), _PARTITIONS_PER_TASK)
        parts = [combine(parts[start : start + _PARTITIONS_PER_TASK]) for start in starts]
    whole: Reduced = parts[0].compute()
    return whole


def _reduce_partition(partition: Any, settings: Settings) -> Reduced:
    return _combine([_from_batches(partition, settings)], settings)


def _reduce(batch: Batch, settings: Settings) -> Reduced:
    rows = check_rows(batch, settings)
    settings.refuse_oversized_result(len(rows.groups))
    edges = np.array(settings.edges)

    def describe(risk: NDArray[Any]) -> tuple[Integers, float, bool]:
        if rows.problems:
            return np.empty(0, np.uint8), 0.0, False
        # A float32 0.35 is a little under 0.35, and still reaches that threshold.
        as_stored = edges.astype(risk.dtype).astype(float) if risk.dtype.kind == "f" else edges
        total = (
            risk.sum(dtype=float) if rows.weight is None else np.einsum("i,i", risk, rows.weight)
        )
        return risk_bins(risk, as_stored), float(total), _is_graded(risk[:100]) or _is_graded(risk)

    bins, totals, graded = zip(*in_threads(describe, rows.risks, rows.length), strict=True)
    harms = tuple(harm if rows.weight is None else harm * rows.weight for harm in rows.harms)
    return Reduced(
        People(rows.status, rows.time, rows.group, bins, rows.weight, harms=harms),
        rows.groups,
        tuple(stated_order(batch[name]) for name in settings.by),
        rows.length,
        len(rows.status),
        *extent(rows),
        np.array(totals),
        np.array(graded),
        rows.problems,
    )


def _is_graded(risk: NDArray[Any]) -> bool:
    return bool(((risk > 0) & (risk < 1)).any())


def _combine(parts: Sequence[Reduced], settings: Settings) -> Reduced:
    problems = joined([(part.problems, part.length) for part in parts])
    groups = tuple(dict.fromkeys(group for part in parts for group in part.groups))
    refuse_too_many_groups(len(groups))
    people = People(np.empty(0, np.int8))  # none are needed to report a problem
    if not problems:
        people = _together([_regrouped(part, groups) for part in parts], settings)
    return Reduced(
        people,
        groups,
        parts[0].orders,
        sum(part.length for part in parts),
        sum(part.kept for part in parts),
        sum(part.weight for part in parts),
        max(part.longest for part in parts),
        np.sum([part.risk_totals for part in parts], axis=0),
        np.any([part.graded for part in parts], axis=0),
        problems,
    )


def _regrouped(part: Reduced, groups: tuple[Group, ...]) -> People:
    if part.people.group is None:
        return part.people
    place = {group: index for index, group in enumerate(groups)}
    codes = np.array([place[group] for group in part.groups], np.int16)
    return replace(part.people, group=codes[part.people.group])


def _together(parts: list[People], settings: Settings) -> People:
    if len(settings.risk_columns) > _MOST_COLUMNS_WORTH_MERGING:
        return concatenated(parts)

    def merged_once(people: People) -> People:
        if people.count is not None:
            return people
        if people.time is not None:  # what happens after the last horizon tells nobody apart
            last = settings.horizons[-1]
            status = people.status * (people.time <= last)
            people = replace(people, status=status, time=np.minimum(people.time, last))
        return merged(people)

    parts = list(in_threads(merged_once, parts, len(parts[-1])))
    return parts[0] if len(parts) == 1 else merged(concatenated(parts))
