"""The sets of people that a report's numbers describe, and what can be counted in each.

A cut is the set of people whose risk reaches some value: the positives at a threshold, or the top
few risk groups of a calibration. Its `amounts` are every count that the report's numbers about it
could give away, with NaN for those that they could not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.curve.panel import Panel
from dca_surv.estimate.binned import EVENT
from dca_surv.estimate.compiled import Floats, Integers
from dca_surv.estimate.horizon import at_or_above
from dca_surv.estimate.stratum import TREAT_ALL, TREAT_NONE

Mask: TypeAlias = NDArray[np.bool_]
Pair: TypeAlias = tuple[int, int]
PEOPLE = 0  # the first of the amounts


@dataclass(frozen=True)
class Counted:
    """A population's amounts: `cuts` as [horizon, ranking, threshold, amount], and `ends` as
    [horizon, everyone or nobody, amount].

    The rankings are the models and then, for each compared pair, the lower and the higher of its
    two risks. A paired standard error tells how many people both, or either, of them flag.
    """

    cuts: Floats
    ends: Floats

    def without(self, part: "Counted") -> "Counted":
        """The other people. Estimates do not add up over groups, so theirs are left out."""
        rest = Counted(self.cuts - part.cuts, self.ends - part.ends)
        observed = 1 + 3 * len(self.ends)
        rest.cuts[..., observed:] = rest.ends[..., observed:] = np.nan
        return rest


def amounts(people: Any, events: Floats, estimates: Floats | None = None) -> Floats:
    """People; at each horizon those with, without and newly with the event; then the estimates.

    `events` is [..., horizon] and `estimates` is [..., 4 x horizon].
    """
    people = np.asarray(people, float)[..., None]
    if estimates is None:
        estimates = np.full((*events.shape[:-1], 4 * events.shape[-1]), np.nan)
    new = np.diff(events, prepend=0, axis=-1)
    return np.concatenate([people, events, people - events, new, estimates], axis=-1)


def count_cuts(panels: Sequence[Panel], pairs: Sequence[Pair], unweighted: bool) -> Counted:
    """The amounts of one population, from its panel at each horizon."""
    totals = [panel.outcomes[EVENT] for panel in panels]
    cuts, ends = [], []
    for horizon, panel in enumerate(panels):
        rankings, count = _rankings(panel, pairs), len(panel.sample.thresholds)
        rankings += [np.full_like(rankings[0], count), np.zeros_like(rankings[0])]
        rows, event_rows = _rows(panel)
        events = np.full((len(rankings), count, len(panels)), np.nan)
        for earlier, total in enumerate(totals[: horizon + 1]):
            # The events by an earlier horizon are the earliest of those by this one.
            early = event_rows[rows[event_rows].cumsum() <= total]
            events[..., earlier] = [_reaching(bins[early], rows[early], count) for bins in rankings]
        estimates = np.full((len(rankings), count, 4 * len(panels)), np.nan)
        if unweighted:  # n times a rate then reads as a count, even though it is an estimate
            sample = panel.sample
            rates = np.stack([sample.tp_rate, sample.fp_rate, *sample.missed()], axis=-1)
            strategies = [*range(len(rates) - 2), TREAT_ALL, TREAT_NONE]
            estimates[strategies, :, 4 * horizon : 4 * horizon + 4] = rows.sum() * rates
        people = [_reaching(bins, rows, count) for bins in rankings]
        every = amounts(people, events, estimates)
        cuts.append(every[:-2])
        ends.append(every[-2:, 0])
    return Counted(np.array(cuts), np.array(ends))


def containment(panel: Panel, pairs: Sequence[Pair]) -> Integers:
    """As [a, b, t]: how many of b's thresholds are reached by all who reach a's threshold t."""
    rankings, count = _rankings(panel, pairs), len(panel.sample.thresholds)
    least = np.full((len(rankings), len(rankings), count + 1), count, rankings[0].dtype)
    for a, bins in enumerate(rankings):
        places = bins.astype(np.intp)
        for b, others in enumerate(rankings):
            np.minimum.at(least[a, b], places, others)
    return np.minimum.accumulate(least[..., ::-1], axis=-1)[..., -2::-1]


def upper_parts(frame: pd.DataFrame, with_events: bool) -> list[tuple[pd.Index, Floats]]:
    """For each horizon of one model's risk groups or bars: their rows, and the amounts of the cut
    at the lower end of each."""
    parts = [part for _, part in frame.groupby("horizon")] if "horizon" in frame else [frame]
    above = [part[["n", "events"]][::-1].cumsum()[::-1].to_numpy(float).T for part in parts]
    result = []
    for horizon, (people, _) in enumerate(above):
        events = np.full((len(people), len(parts)), np.nan)
        for earlier, (same_people, by_then) in enumerate(above[: horizon + 1]):
            if with_events and np.array_equal(people, same_people):
                events[:, earlier] = by_then
        result.append((parts[horizon].index, amounts(people, events)))
    return result


def _rankings(panel: Panel, pairs: Sequence[Pair]) -> list[Integers]:
    by_stratum = (stratum.tally.bins for stratum in panel.sample.strata)
    models = [np.concatenate(bins) for bins in zip(*by_stratum, strict=True)]
    joint = [join(models[a], models[b]) for a, b in pairs for join in (np.minimum, np.maximum)]
    return models + joint


def _rows(panel: Panel) -> tuple[Floats, Integers]:
    """The people in each row, and the rows with the event from the earliest to the latest."""
    tallies = [stratum.tally for stratum in panel.sample.strata]
    people = [np.ones(each.rows) if each.count is None else each.count for each in tallies]
    status = [np.repeat(np.arange(len(t.starts) - 1) % 3, np.diff(t.starts)) for t in tallies]
    return np.concatenate(people), np.flatnonzero(np.concatenate(status) == EVENT)[::-1]


def _reaching(bins: Integers, people: Floats, thresholds: int) -> Floats:
    return at_or_above(np.bincount(bins, people, thresholds + 1).astype(float))[1:]
