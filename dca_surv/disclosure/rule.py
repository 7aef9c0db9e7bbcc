"""The small-count rule: which cuts a report may show (see "Small counts" in docs/report.md).

A cut is shown only if it differs, by nobody or by enough people, from each shown cut that contains
it or lies within it. Everyone and nobody are always shown, so that one test covers a count, its
complement and the step between two thresholds.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dca_surv.disclosure.cuts import PEOPLE, Counted, Mask, Pair
from dca_surv.estimate.compiled import Floats, Integers

WITHHELD = "withheld"
FEWEST_PEOPLE = 5  # whom any number describes when there is no `min_count`


@dataclass(frozen=True)
class Rule:
    """Without a `min_count`, only sets of people are limited, and not the outcomes within them."""

    min_count: int | None

    def allows(self, amounts: Floats) -> Mask:
        """Whether each set, or difference of sets, is free of small counts."""
        least = np.full(amounts.shape[-1], self.min_count or 1)
        least[PEOPLE] = self.min_count or FEWEST_PEOPLE
        size = np.abs(amounts)
        return np.asarray(~((size >= 0.5) & (size < least - 0.5)).any(axis=-1))

    def allows_counts(self, counts: Floats | Integers) -> bool:
        """The same for counts that say nothing of anyone's risk, such as exclusions."""
        return not ((counts != 0) & (np.abs(counts) < (self.min_count or 1))).any()


class Nesting:
    """Which cuts lie within which. Cuts are numbered through [horizon, ranking, threshold], and
    then through `others`, the horizon and model of each cut that is not at a threshold."""

    def __init__(self, contained: Integers, others: Sequence[Pair] = ()) -> None:
        self.contained = contained  # `containment` at each horizon
        horizons, rankings, _, thresholds = contained.shape
        self.grid = np.arange(horizons * rankings * thresholds).reshape(horizons, rankings, -1)
        places = np.indices(self.grid.shape).reshape(3, -1)
        more = np.array([(*other, -1) for other in others], int).reshape(-1, 3).T
        self.horizon, self.ranking, self.threshold = np.hstack([places, more])
        # Where people cannot be matched, two cuts are taken to nest if their rankings always do.
        self.alike = np.eye(rankings, dtype=bool)
        for horizon in self.grid:
            for a, b in zip(*np.triu_indices(rankings, 1), strict=True):
                self.alike[a, b] |= self._within(horizon[a][:, None], horizon[b]).all()
        self.alike |= self.alike.T

    def nested(self, cut: int, others: Integers) -> Mask:
        matched = (self.horizon[others] == self.horizon[cut]) & (self.threshold[others] >= 0)
        exact = matched & (self.threshold[cut] >= 0) & self._within(cut, others)
        return np.asarray(exact | self.alike[self.ranking[cut], self.ranking[others]])

    def _within(self, first: int | Integers, second: Integers) -> Mask:
        horizon, a, b = self.horizon[first], self.ranking[first], self.ranking[second]
        s, t = self.threshold[first], self.threshold[second]
        inside, around = self.contained[horizon, a, b, s] > t, self.contained[horizon, b, a, t] > s
        return np.asarray(inside | around)


def admitted(
    steps: Iterable[Sequence[int]],
    populations: Sequence[tuple[Floats, Floats]],
    nesting: Nesting,
    rule: Rule,
    eligible: Mask,
) -> Mask:
    """Which cuts are shown. Each step's are admitted together or not at all, in the order given.

    A cut must be safe in every population, given as its cuts' amounts and its `Counted.ends`.
    """
    if rule.min_count == 1:
        return eligible.copy()
    eligible, trivial = eligible.copy(), np.ones_like(eligible)
    for cuts, ends in populations:
        from_ends = cuts[:, None] - ends[nesting.horizon[: len(cuts)]]
        eligible &= rule.allows(from_ends).all(axis=1)
        trivial &= (from_ends[..., PEOPLE] == 0).any(axis=1)
    # A cut of everyone or nobody has been tested against all the others by now.
    shown = eligible & trivial

    def conflicts(cut: int) -> Integers:
        others = np.flatnonzero(eligible & ~shown)
        safe = [rule.allows(cuts[others] - cuts[cut]) for cuts, _ in populations]
        others = others[~np.all(safe, axis=0)]
        return others[nesting.nested(cut, others)]

    for step in steps:
        new = [cut for cut in step if not shown[cut]]
        if new and eligible[new].all():
            barred = np.concatenate([conflicts(cut) for cut in new])
            if not np.isin(new, barred).any():
                shown[new], eligible[barred] = True, False
    return shown


def threshold_steps(
    grid: Integers, pairs: Sequence[Pair], chosen: Sequence[int], models_first: bool
) -> Iterator[list[int]]:
    """The cuts at those thresholds, in order of preference.

    Trying all the models together first keeps them on the same thresholds, where they compare.
    """
    models = grid.shape[1] - 2 * len(pairs)
    singles = [[model] for model in range(models)]
    compared = [[*pair, models + 2 * k, models + 2 * k + 1] for k, pair in enumerate(pairs)]
    together = [list(range(grid.shape[1]))]
    for kind in (singles, compared) if models_first else (together, compared, singles):
        for threshold in chosen:
            for at_horizon in grid:
                for rankings in kind:
                    yield at_horizon[rankings, threshold].tolist()


def without_extremes(shown: Mask, people: Floats, everyone: float) -> Mask:
    """One ranking's shown cuts, less those of nobody or everyone that lie past a withheld cut.

    Where they start would give away the highest or the lowest risk of a single person.
    """
    shown = shown.copy()
    inner = np.flatnonzero((people > 0) & (people < everyone))
    if len(inner):
        shown[: inner[0]] &= shown[inner[0]]
        shown[inner[-1] :] &= shown[inner[-1]]
    return shown


def groups_shown(
    whole: Counted, groups: Sequence[Counted], rule: Rule
) -> Iterator[tuple[int, Counted]]:
    """The groups that may be named, largest first, each with the people who then remain.

    The total less the groups shown is a group too, so it has to be safe as well.
    """
    rest = whole
    sizes = [group.ends[0, 0, PEOPLE] for group in groups]
    for index in sorted(range(len(groups)), key=lambda index: -sizes[index]):
        group, remaining = groups[index], rest.without(groups[index])
        # The label of a very small group may be an ID, whatever `min_count` is.
        if sizes[index] >= FEWEST_PEOPLE and rule.allows(np.r_[group.ends, remaining.ends]).all():
            rest = remaining
            yield index, rest
