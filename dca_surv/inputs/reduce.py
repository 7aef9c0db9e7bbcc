"""Any source of data, checked and reduced batch by batch to `People`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.compiled import Floats, Integers
from dca_surv.estimate.people import People, concatenated, extended, merged
from dca_surv.estimate.ranks import distinct
from dca_surv.estimate.tally import risk_bins
from dca_surv.inputs.groups import (
    Group,
    as_typed,
    in_one_spelling,
    refuse_too_many_groups,
    stated_order,
)
from dca_surv.inputs.options import Settings
from dca_surv.inputs.problems import Problem, joined, refuse
from dca_surv.inputs.profile import Profile, profile
from dca_surv.inputs.rows import check_rows, extent, needed_columns, refuse_unusable
from dca_surv.inputs.table import Batch, batches, column_keys, is_dask, is_path, is_text_file
from dca_surv.progress import track
from dca_surv.threads import in_threads, read_ahead

# With more risk columns than this, hardly any two people are alike in all of them.
_MOST_COLUMNS_WORTH_MERGING = 6
_MOST_DAYS = 20_000
_PARTITIONS_PER_TASK = 8


@dataclass(frozen=True)
class Reduced:
    """What is kept of some consecutive rows.

    Attributes:
        groups: The groups that `people.group` counts through.
        orders: For each column in `by`, the order of its values, if it states one.
        length, kept: The rows read, and the people who stay.
        weight, longest: Their total weight and longest follow-up.
        profiles: A row for each risk column, with the fields of `Profile`.
        merge_at: How many rows `people` must grow to before merging them again pays.
    """

    people: People
    groups: tuple[Group, ...]
    orders: tuple[tuple[Hashable, ...], ...]
    length: int
    kept: int
    weight: float
    longest: float
    profiles: Floats
    problems: tuple[Problem, ...]
    merge_at: float = 0

    def group_sizes(self) -> NDArray[Any]:
        if self.people.group is None:
            return np.array([self.kept])
        return np.bincount(self.people.group, self.people.count, len(self.groups))


def read_people(data: Any, settings: Settings) -> Reduced:
    """Check and reduce `data`, or refuse it."""
    whole = _from_dask(data, settings) if is_dask(data) else _from_batches(data, settings)
    refuse(whole.problems, whole.length)
    refuse_unusable(settings, whole.length, whole.kept, whole.weight, whole.longest)
    return _with_tidy_groups(whole, is_text_file(data)) if settings.by else whole


def _with_tidy_groups(whole: Reduced, from_text: bool) -> Reduced:
    spelt = in_one_spelling(whole.groups, whole.group_sizes())
    groups = tuple(dict.fromkeys(spelt))
    people = _regrouped(replace(whole, groups=tuple(spelt)), groups)
    return replace(whole, people=people, groups=as_typed(groups) if from_text else groups)


def _from_batches(data: Any, settings: Settings) -> Reduced:
    source = batches(data, needed_columns(settings))
    if not is_path(data):
        return _reduce(next(source), settings)
    # A process's first kernel takes as long to load as a batch takes to read.
    source = read_ahead(source, meanwhile=lambda: risk_bins(np.zeros(0), np.ones(1)))
    parts = (_reduce(batch, settings) for batch in track(source, "Reading"))
    whole = next(parts)
    for part in parts:
        whole = _combine([whole, part], settings, in_place=True)
    return whole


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

    def describe(risk: NDArray[Any]) -> tuple[Integers, Profile]:
        if rows.problems:
            return np.empty(0, np.uint8), Profile()
        # A float32 0.35 is a little under 0.35, and still reaches that threshold.
        as_stored = edges.astype(risk.dtype).astype(float) if risk.dtype.kind == "f" else edges
        return risk_bins(risk, as_stored), profile(risk, rows)

    bins, profiles = zip(*in_threads(describe, rows.risks, rows.length), strict=True)
    return Reduced(
        People(rows.status, rows.time, rows.group, bins, rows.weight, harms=rows.harms),
        rows.groups,
        tuple(stated_order(batch[name]) for name in settings.by),
        rows.length,
        len(rows.status),
        *extent(rows),
        np.array(profiles),
        rows.problems,
    )


def _combine(parts: Sequence[Reduced], settings: Settings, in_place: bool = False) -> Reduced:
    problems = joined([(part.problems, part.length) for part in parts])
    groups = tuple(dict.fromkeys(group for part in parts for group in part.groups))
    refuse_too_many_groups(len(groups))
    people, merge_at = People(np.empty(0, np.int8)), parts[0].merge_at
    if not problems:  # nobody is needed to report a problem
        pieces = [_compact(_regrouped(part, groups), settings) for part in parts]
        # Until it has been combined once, the first part may still be a view of the input.
        people = extended(*pieces) if in_place and merge_at else concatenated(pieces)
        if people.count is None or _times_seldom_tie(pieces[-1], settings):
            merge_at = merge_at or 1
        elif len(people) >= merge_at or not in_place:
            people = merged(people) if len(parts) > 1 else people
            merge_at = 2 * len(people) + 1  # doubling keeps the merging linear in the file
    return Reduced(
        people,
        groups,
        parts[0].orders,
        sum(part.length for part in parts),
        sum(part.kept for part in parts),
        sum(part.weight for part in parts),
        max(part.longest for part in parts),
        np.sum([part.profiles for part in parts], axis=0),
        problems,
        merge_at,
    )


def _regrouped(part: Reduced, groups: tuple[Group, ...]) -> People:
    if part.people.group is None or part.groups == groups[: len(part.groups)]:
        return part.people
    place = {group: index for index, group in enumerate(groups)}
    codes = np.array([place[group] for group in part.groups], np.int16)
    return replace(part.people, group=codes[part.people.group])


def _compact(people: People, settings: Settings) -> People:
    if people.count is not None or len(settings.risk_columns) > _MOST_COLUMNS_WORTH_MERGING:
        return people
    if people.time is not None:  # what happens after the last horizon tells nobody apart
        last = settings.horizons[-1]
        status = people.status * (people.time <= last)
        people = replace(people, status=status, time=np.minimum(people.time, last))
    return merged(people)


def _times_seldom_tie(people: People, settings: Settings) -> bool:
    """Whether most rows have a time of their own, as they do unless it is in whole days."""
    if people.time is None:
        return False
    times = len(distinct(people.time[people.time < settings.horizons[-1]]))
    return times > max(_MOST_DAYS, len(people) // 2)
