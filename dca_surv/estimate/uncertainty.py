"""Intervals that hold in small samples (see "Intervals" in docs/methods.md).

Estimate +/- z se fails where a few people decide the result, since the se cannot reflect people who
by chance were not seen. The variance therefore gains a notional event and a notional non-event.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.net_benefit import gap, odds
from dca_surv.estimate.sample import Sample
from dca_surv.estimate.stratum import TREAT_ALL, TREAT_NONE, Stratum

SPARSE_BELOW = 20  # effective positives


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


_ONE_NOTIONAL_PERSON_AT = critical_value(0.95)


@dataclass(frozen=True)
class Estimate:
    """Net benefits, or differences between them, with what their intervals need.

    `gain` and `loss` are how far the notional people would move the value up and down, and
    `least` and `most` are the bounds that no data can pass.
    """

    value: Floats
    variance: Floats
    gain: Floats
    loss: Floats
    least: Floats
    most: Floats
    sparse: np.typing.NDArray[np.bool_]

    def row(self, index: int) -> "Estimate":
        return Estimate(*(field[index] for field in vars(self).values()))

    def negated(self) -> "Estimate":
        return Estimate(
            -self.value, self.variance, self.loss, self.gain, -self.most, -self.least, self.sparse
        )

    def spread(self, people: float | Floats = 1) -> Floats:
        """The standard error with that many notional people of each kind."""
        return np.sqrt(self.variance + people * (self.gain**2 + self.loss**2))

    def interval(self, z: float | Floats) -> tuple[Floats, Floats]:
        # As in Wilson's interval, the notional people grow with the square of z.
        people = (z / _ONE_NOTIONAL_PERSON_AT) ** 2
        centre = self.value + people * (self.gain - self.loss)
        half_width = z * self.spread(people)
        low = np.minimum(np.maximum(centre - half_width, self.least), self.value)
        high = np.maximum(np.minimum(centre + half_width, self.most), self.value)
        return low, high


@dataclass(frozen=True)
class Uncertainty:
    """The estimates of a sample."""

    sample: Sample

    @cached_property
    def _inflation(self) -> list[Floats]:
        return [_censoring_inflation(stratum) for stratum in self.sample.strata]

    @cached_property
    def curves(self) -> Estimate:
        sample = self.sample
        event_size, other_size = self._notional_sizes()
        cost = odds(sample.thresholds)
        # In a case-control sample the shares of events and of non-events are known.
        known = len(sample.strata) == 2
        others, events = sample.shares if known else (1.0, 1.0)
        exact = np.zeros_like(sample.harm, bool)
        exact[TREAT_NONE], exact[TREAT_ALL] = True, known
        effective = sum(
            _effective_positives(stratum) / inflation
            for stratum, inflation in zip(sample.strata, self._inflation, strict=True)
        )
        return Estimate(
            value=sample.net_benefit,
            variance=sample.variance,
            gain=np.where(exact, 0, event_size),
            loss=np.where(exact, 0, other_size * cost),
            least=-others * cost - sample.harm,
            most=np.broadcast_to(events - sample.harm, sample.net_benefit.shape),
            sparse=(np.asarray(effective) < SPARSE_BELOW) & ~exact,
        )

    def difference(self, a: int, b: int) -> Estimate:
        """Strategy `a` minus strategy `b`."""
        first, second = self.curves.row(a), self.curves.row(b)
        nobody = len(self.sample.harm) - 1
        if nobody in (a, b):
            return first if b == nobody else second.negated()
        variance = self.sample.paired_variance(a, b)
        # Either strategy might have flagged a person, of either kind, whom the other did not.
        swing = np.hypot(np.maximum(first.gain, second.gain), np.maximum(first.loss, second.loss))
        return Estimate(
            value=gap(first.value, second.value),
            variance=variance,
            gain=swing,
            loss=swing,
            least=first.least - second.most,
            most=first.most - second.least,
            sparse=first.sparse | second.sparse,
        )

    def _notional_sizes(self) -> tuple[Floats, Floats]:
        """The share of the population that one more event, and one more non-event, stands for."""
        sample = self.sample
        others, events = 0, -1  # the strata, which in a cohort are the same one
        sizes = []
        for index, outcomes in ((events, [1]), (others, [0, 2, 3])):
            stratum = sample.strata[index]
            share = sample.shares[index] * _typical_weight(stratum, outcomes) / stratum.weight
            sizes.append(np.minimum(share * self._inflation[index], 1))
        return sizes[0], sizes[1]


def _typical_weight(stratum: Stratum, outcomes: list[int]) -> float:
    """The mean weight, by weight, of people with those outcomes or, if there are none, of all."""
    tally = stratum.tally
    if tally.weight is None:
        return 1.0
    weight, square = tally.by_outcome(tally.weight), tally.by_outcome(tally.square)
    if not weight[outcomes].any():
        return float(square.sum() / stratum.weight)
    return float(square[outcomes].sum() / weight[outcomes].sum())


def _effective_positives(stratum: Stratum) -> Floats:
    own = stratum.own
    return own.weight**2 / np.where(own.square > 0, own.square, 1)


def _censoring_inflation(stratum: Stratum) -> Floats:
    """How many positives each one who is followed to the horizon stands for."""
    own = stratum.own
    person = own.square[TREAT_ALL, 0] / stratum.weight
    expected = own.weight * own.event_free
    overall = (expected[TREAT_ALL, 0] + person) / (own.followed[TREAT_ALL, 0] + person)
    inflation: Floats = (expected + person * overall) / (own.followed + person)
    return inflation
