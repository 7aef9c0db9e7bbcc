"""Seeded folds that balance events and keep groups whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.errors import InputError
from dca_surv.inputs.options import whole_number
from dca_surv.models.predictors import is_missing, refuse_rows

Indexes = NDArray[np.intp]
_MOST = {"folds": 100, "repeats": 100, "seed": 2**32 - 1}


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

    def group_of(self, frame: pd.DataFrame, kept: Indexes) -> Indexes:
        """A number for each kept person, shared by those who must stay together."""
        group = np.arange(len(kept))
        if self.groups is not None:
            # Dropping these people would, as a rule, drop everyone who has no relatives.
            blank = is_missing(frame[self.groups]) & np.isin(np.arange(len(frame)), kept)
            remedy = "Give each person without relatives a value of their own."
            refuse_rows(blank, self.groups, "has a missing value", remedy)
            group = pd.factorize(frame[self.groups].iloc[kept])[0]
        if group.max() + 1 < self.folds:
            kind = "people" if self.groups is None else "groups"
            raise InputError(f"{group.max() + 1} {kind} cannot fill {self.folds} folds. Use fewer.")
        return group

    def held_out(
        self, group: Indexes, balanced: Sequence[NDArray[Any]]
    ) -> Iterator[NDArray[np.bool_]]:
        """Who is held out, in each fold of each repeat."""
        rng = np.random.default_rng(self.seed)
        for _ in range(self.repeats):
            fold = assign_folds(group, balanced, self.folds, rng)
            yield from (fold == each for each in range(self.folds))


def assign_folds(
    group: Indexes, balanced: Sequence[NDArray[Any]], folds: int, rng: np.random.Generator
) -> Indexes:
    """Each person's fold. `balanced` marks the kinds of people to spread evenly, by priority.

    Groups are shuffled, sorted by how many of each kind they hold, and dealt like cards.
    scikit-learn's StratifiedGroupKFold loops over groups in Python, too slowly for a biobank.
    """
    counts = [np.bincount(group, marked) for marked in balanced] + [np.bincount(group)]
    shuffled = rng.permutation(len(counts[0]))
    order = shuffled[np.lexsort([-count[shuffled] for count in reversed(counts)])]
    fold_of_group = np.empty(len(order), np.intp)
    fold_of_group[order] = np.arange(len(order)) % folds
    return fold_of_group[group]
