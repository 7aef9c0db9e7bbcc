"""Intervals that hold in small samples (see "Intervals" in docs/methods.md).

Estimate +/- z se fails where a few people decide the result, since the se cannot reflect people who
by chance were not seen. Each stratum therefore gains two notional people: the best and the worst
that it could hold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.binned import EVENT
from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.net_benefit import gap, net_benefit, odds, ratio
from dca_surv.estimate.sample import Sample
from dca_surv.estimate.stratum import TREAT_ALL, TREAT_NONE, Stratum

SPARSE_BELOW = 20  # effective positives
_STATUSES = np.array(["ok", "sparse", "not_estimable"], object)


def status(value: Floats, sparse: NDArray[np.bool_]) -> NDArray[np.object_]:
    return _STATUSES[np.where(np.isnan(value), 2, sparse)]


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


_ONE_NOTIONAL_PERSON_AT = critical_value(0.95)


@dataclass(frozen=True)
class Estimate:
    """Net benefits, or differences between them, with what their intervals need.

    `shift` and `notional_variance` are what one notional person of each kind adds to the centre
    and to the variance. `least` and `most` are the bounds that no data can pass.
    """

    value: Floats
    variance: Floats
    shift: Floats
    notional_variance: Floats
    least: Floats
    most: Floats
    sparse: NDArray[np.bool_]

    @staticmethod
    def of_copies(copies: Sequence["Estimate"]) -> "Estimate":
        """Rubin's rules over imputed copies."""
        if len(copies) == 1:
            return copies[0]
        fields = zip(*(vars(copy).values() for copy in copies), strict=True)
        value, within, *others, sparse = map(np.array, fields)
        variance = within.mean(axis=0) + (1 + 1 / len(copies)) * value.var(axis=0, ddof=1)
        shift, notional, least, most = (each.mean(axis=0) for each in others)
        return Estimate(
            value.mean(axis=0), variance, shift, notional, least, most, sparse.sum(axis=0) > 0
        )

    def row(self, index: int) -> "Estimate":
        return Estimate(*(field[index] for field in vars(self).values()))

    def spread(self, people: float | Floats = 1) -> Floats:
        """The standard error with that many notional people of each kind."""
        return np.sqrt(self.variance + people * self.notional_variance)

    def interval(self, z: float | Floats) -> tuple[Floats, Floats]:
        # As in Wilson's interval, the notional people grow with the square of z.
        people = (z / _ONE_NOTIONAL_PERSON_AT) ** 2
        centre = self.value + people * self.shift
        half_width = z * self.spread(people)
        low = np.minimum(np.maximum(centre - half_width, self.least), self.value)
        high = np.maximum(np.minimum(centre + half_width, self.most), self.value)
        return low, high

    def above_zero(self) -> Floats:
        """A probability: a half at a value of 0, and 2.5% where the 95% interval ends at 0."""
        towards_zero = self.spread() - np.sign(self.value) * self.shift / _ONE_NOTIONAL_PERSON_AT
        z = ratio(self.value, towards_zero)
        return np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in z.tolist()])

    def rests_on_few(self) -> NDArray[np.bool_]:
        return self.sparse | (self.variance < self.notional_variance)


def curve_estimates(sample: Sample) -> Estimate:
    """Every strategy's net benefit."""
    cost = odds(sample.thresholds)
    # What one person can add to net benefit. Controls never add and cases never take away.
    case_control = len(sample.strata) == 2
    extremes: list[tuple[Floats | float, float]]
    extremes = [(-cost, 0.0), (0.0, 1.0)] if case_control else [(-cost, 1.0)]
    shift, notional_variance, least, most, effective = np.zeros((5, *sample.net_benefit.shape))
    for share, stratum, (worst, best) in zip(sample.shares, sample.strata, extremes, strict=True):
        mean = net_benefit(stratum.tp_rate, stratum.fp_rate, sample.thresholds)
        inflation = _censoring_inflation(stratum)
        event, other = (share * np.minimum(size * inflation, 1) for size in _person_sizes(stratum))
        gain, loss = event * (best - mean), other * (mean - worst)
        shift += gain - loss
        notional_variance += gain**2 + loss**2
        least += share * worst
        most += share * best
        effective += _effective_positives(stratum) / inflation
    sparse = effective < SPARSE_BELOW
    least, most = least - sample.harm, most - sample.harm
    for exact in (TREAT_NONE, TREAT_ALL) if case_control else (TREAT_NONE,):
        shift[exact] = notional_variance[exact] = sparse[exact] = 0
        least[exact] = most[exact] = sample.net_benefit[exact]
    value, variance = sample.net_benefit, sample.variance
    return Estimate(value, variance, shift, notional_variance, least, most, sparse)


def difference_estimate(sample: Sample, curves: Estimate, a: int, b: int) -> Estimate:
    """Strategy `a` minus strategy `b`."""
    first, second = curves.row(a), curves.row(b)
    # Against a constant, a difference has the curve's own interval. Otherwise either strategy
    # might have flagged a person, of either kind, whom the other did not.
    if not (first.notional_variance.any() and second.notional_variance.any()):
        variance, shift = first.variance + second.variance, first.shift - second.shift
        notional_variance = first.notional_variance + second.notional_variance
    else:
        variance, shift = sample.paired_variance(a, b), np.zeros_like(first.shift)
        notional_variance = 2 * np.maximum(first.notional_variance, second.notional_variance)
    bounds = first.least - second.most, first.most - second.least
    value = gap(first.value, second.value)
    return Estimate(
        value, variance, shift, notional_variance, *bounds, first.sparse | second.sparse
    )


def _person_sizes(stratum: Stratum) -> Floats:
    """The share of the stratum that one more event, and one more non-event, would stand for."""
    tally = stratum.tally
    if tally.weight is None:
        return np.full(2, 1 / stratum.weight)
    by_outcome = np.array([tally.by_outcome(tally.weight), tally.by_outcome(tally.square)])
    everyone, events = by_outcome.sum(axis=1), by_outcome[:, EVENT]
    others = np.delete(by_outcome, EVENT, axis=1).sum(axis=1)
    # The mean weight, by weight: heavy people matter most. A kind never seen is like the rest.
    kinds = [kind if kind[0] else everyone for kind in (events, others)]
    return np.array([square / (weight or np.nan) for weight, square in kinds]) / stratum.weight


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
