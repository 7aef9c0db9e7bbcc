"""Subgroup columns to a code per person and a label per group."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.errors import InputError
from dca_surv.inputs.limits import LIMITS, refuse_over_limit
from dca_surv.inputs.values import as_labels

Group: TypeAlias = tuple[Hashable, ...]  # a value for each column in `by`
_FEW_VALUES = (
    "`by` takes columns with few values, such as sex or centre, not an ID or a measurement."
)
_GENOTYPE = re.compile(r"(([a-z])/?\2 ?)+")  # AA, Aa and aa are different groups
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.(0|\d*[1-9]))?")


def refuse_too_many_groups(count: int) -> None:
    refuse_over_limit("groups", count, _FEW_VALUES)


def refuse_groups_of_one(sizes: NDArray[Any]) -> None:
    """In a small cohort an ID column is under the limit, and its groups would be people."""
    alone, groups = int(np.count_nonzero(sizes == 1)), int(np.count_nonzero(sizes))
    if alone > max(2, groups // 2):
        raise InputError(f"{alone:,} of the {groups:,} groups hold one person. {_FEW_VALUES}")


def group_codes(
    columns: Mapping[str, pd.Series],
) -> tuple[NDArray[np.int16], tuple[Group, ...], dict[str, NDArray[np.bool_]]]:
    """Each row's index among the groups, the groups, and each column's missing rows."""
    combined: NDArray[Any] = np.zeros(1, np.intp)
    groups: list[Group] = [()]
    missing = {}
    for name, column in columns.items():
        codes, values = as_labels(column)
        if len(values) > LIMITS["groups"]:  # categories need not all be in use
            codes, used = _renumbered(codes.astype(np.intp) + 1, len(values) + 1)
            codes, values = codes - (used[0] == 0), values[used[used > 0] - 1]
        tidy = [_tidy(value) for value in values]
        distinct = {value: index for index, value in enumerate(dict.fromkeys([None, *tidy]))}
        codes = np.array([*(distinct[value] for value in tidy), 0])[codes]
        missing[name] = codes == 0
        combined, used = _renumbered(combined * len(distinct) + codes, len(groups) * len(distinct))
        levels = list(distinct)
        groups = [(*groups[each // len(levels)], levels[each % len(levels)]) for each in used]
    return combined.astype(np.int16), tuple(groups), missing


def _renumbered(codes: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Codes that leave no number unused, and the old code of each."""
    in_use = np.bincount(codes, minlength=count) > 0
    refuse_too_many_groups(int(np.count_nonzero(in_use)))
    return (codes if in_use.all() else (in_use.cumsum() - 1)[codes]), np.flatnonzero(in_use)


def _tidy(value: Any) -> Hashable:
    """A plain label: 3 for 3.0, as a column with gaps holds it, and None for a blank."""
    if isinstance(value, np.generic):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if isinstance(value, tuple):
        return group_label(value)
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float):
        return None if np.isnan(value) else int(value) if value.is_integer() else value
    return value


def group_label(group: Group) -> Hashable:
    """A single column's own value, or several columns' values joined."""
    tidy = tuple(map(_tidy, group))
    return tidy[0] if len(tidy) == 1 else ", ".join(map(str, tidy))


def in_one_spelling(groups: Sequence[Group], sizes: NDArray[Any]) -> list[Group]:
    """The groups, with labels that differ only in case or spacing spelt the commonest way."""

    def key(label: Hashable) -> Hashable:
        if not isinstance(label, str):
            return label
        folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        return label if _GENOTYPE.fullmatch(folded) else folded

    def respelt(labels: Sequence[Hashable]) -> list[Hashable]:
        people: Counter[Hashable] = Counter()
        for label, size in zip(labels, sizes.tolist(), strict=True):
            people[label] += size
        rarest_first = sorted(people, key=lambda label: (people[label], str(label)))
        usual = {key(label): label for label in rarest_first}
        return [usual[key(label)] for label in labels]

    return list(zip(*map(respelt, zip(*groups, strict=True)), strict=True))


def as_typed(groups: Sequence[Group]) -> tuple[Group, ...]:
    """Groups read as text, with the labels that a frame would have. A code like 007 stays text."""

    def typed(texts: Sequence[Hashable]) -> Sequence[Hashable]:
        value_of: dict[Hashable, Hashable] = {}
        for text in map(str, set(texts) - {None}):
            if text.title() in ("True", "False"):
                value_of[text] = text.title() == "True"
            elif _PLAIN_NUMBER.fullmatch(text):
                value_of[text] = _tidy(float(text))
        all_typed = len(set(value_of.values())) == len(set(texts) - {None})
        return [value_of.get(text) for text in texts] if all_typed else texts

    return tuple(zip(*map(typed, zip(*groups, strict=True)), strict=True))


def in_order(groups: Sequence[Group], orders: Sequence[Sequence[Hashable]]) -> list[int]:
    """Indexes that sort the groups: by each column's stated order, else numbers and then text."""
    places = [{_tidy(value): place for place, value in enumerate(order)} for order in orders]

    def rank(value: Hashable, place: Mapping[Hashable, int]) -> tuple[int, float, str]:
        number = float(str(value)) if _PLAIN_NUMBER.fullmatch(str(value)) else np.inf
        return place.get(value, len(place)), number, str(value)

    return sorted(range(len(groups)), key=lambda index: list(map(rank, groups[index], places)))


def stated_order(column: pd.Series) -> tuple[Hashable, ...]:
    """The categories of an ordered categorical, such as age bands."""
    return tuple(column.dtype.categories) if getattr(column.dtype, "ordered", False) else ()
