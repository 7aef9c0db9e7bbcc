"""Seeded folds that balance events and keep groups whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.errors import InputError, warn
from dca_surv.estimate.compiled import Flags, Floats
from dca_surv.people.gate import People
from dca_surv.read.faults import refuse_rows
from dca_surv.spec.values import whole_number

Indexes = NDArray[np.intp]
_MOST = {"folds": 100, "repeats": 100, "seed": 2**32 - 1}
_LARGEST_GROUP = 0.6


@dataclass(frozen=True)
class Splitting:
    """How people are split. The same people and settings give the same splits."""

    folds: int
    repeats: int
    seed: int
    groups: str | None

    def __post_init__(self) -> None:
        for name, least in [("folds", 2), ("repeats", 1), ("seed", 0)]:
            if whole_number(getattr(self, name), name, least) > _MOST[name]:
                raise InputError(f"`{name}` is over its limit. Pass at most {_MOST[name]:,}.")
        if not isinstance(self.groups, str | None):
            raise InputError("`groups` takes the name of a column, such as a family ID.")

    def group_of(self, people: People) -> Indexes:
        """A number for each kept person, shared by those who must stay together."""
        group = np.arange(len(people))
        if self.groups is not None:
            # Dropping these people would, as a rule, drop everyone who has no relatives.
            codes = people.columns[self.groups].distinct.codes
            blank = (codes < 0) & (True if people.kept is None else people.kept)
            remedy = "Give each person without relatives a value of their own."
            refuse_rows(blank, self.groups, "has a missing value", remedy)
            group = pd.factorize(codes[people.rows])[0]
        if group.max() + 1 < self.folds:
            kind = "people" if self.groups is None else "groups"
            raise InputError(f"{group.max() + 1} {kind} cannot fill {self.folds} folds. Use fewer.")
        largest = np.bincount(group).max() / len(group)
        if largest > _LARGEST_GROUP:
            warn(
                "One value of column {column!r} is shared by {share:.0%} of people, whose risks "
                "are learned from the rest alone. If it means 'no relatives', give each of those "
                "people a value of their own.",
                column=self.groups,
                share=float(largest),
            )
        return group

    def held_out(
        self, group: Indexes, event: Flags, competing: Flags, time: Floats | None
    ) -> Iterator[Flags]:
        """Who is held out, in each fold of each repeat.

        Groups are sorted by their events and dealt like cards, each round in a random order.
        Sorting by the time of the event balances every horizon at once, so that risks at several
        horizons share their folds. scikit-learn's StratifiedGroupKFold is too slow for a biobank.
        """
        size = np.bincount(group)
        first_event = np.full(len(size), np.inf)
        if time is not None:
            np.minimum.at(first_event, group[event], time[event])
        keys = [-size, -np.bincount(group, competing), first_event, -np.bincount(group, event)]
        rounds = np.tile(np.arange(self.folds), (len(size) // self.folds + 1, 1))
        rng = np.random.default_rng(self.seed)
        for _ in range(self.repeats):
            order = np.lexsort([rng.permutation(len(size)), *keys])  # the last key comes first
            fold = np.empty(len(size), np.intp)
            fold[order] = rng.permuted(rounds, axis=1).ravel()[: len(size)]
            yield from (fold[group] == each for each in range(self.folds))
