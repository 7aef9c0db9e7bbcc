"""The bootstrap: the same estimator, on weights that say how often each row was drawn."""

from dataclasses import dataclass

import numpy as np

from dca_surv.estimate.compiled import Floats, Integers, kernel
from dca_surv.estimate.horizon import risk_by_horizon
from dca_surv.estimate.net_benefit import gap, net_benefit
from dca_surv.estimate.sample import Sample
from dca_surv.estimate.stratum import with_references
from dca_surv.estimate.tally import Tally

# Drawing a row's count at once costs about as much as drawing this many people one by one.
_CROWD = 16


class _Urn:
    """Draws as many people as a tally has, with replacement, and returns the rows' new weights."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        count = np.asarray(tally.count, np.intp)
        self.people = int(count.sum())
        self.crowds = np.flatnonzero(count >= _CROWD)
        self.row_of_person = np.arange(tally.rows, dtype=np.uint32).repeat(count * (count < _CROWD))
        self.shares = np.append(count[self.crowds], len(self.row_of_person)) / max(self.people, 1)
        self.mean = np.asarray(tally.mass) / count
        variance = tally.squared_mass() / count - self.mean**2
        self.uneven = np.flatnonzero(variance > 1e-9 * self.mean**2)
        self.scale = variance[self.uneven] / self.mean[self.uneven]

    def draw(self, rng: np.random.Generator) -> Floats:
        *_, singly = counts = rng.multinomial(self.people, self.shares)
        drawn = np.zeros(self.tally.rows, np.uint32)
        _draw(rng.bit_generator.random_raw(singly), self.row_of_person, drawn)
        drawn[self.crowds] = counts[:-1]
        weight = drawn * self.mean
        # A merged row keeps only the mean and variance of its weights, which a gamma matches.
        weight[self.uneven] = rng.gamma(weight[self.uneven] / self.scale, self.scale)
        return weight


@kernel
def _draw(bits: Integers, row_of_person: Integers, drawn: Integers) -> None:
    for each in bits:
        share = np.int64(each >> np.uint64(11)) * 2.0**-53
        drawn[row_of_person[np.uint32(share * len(row_of_person))]] += 1


class Resampler:
    """Makes replicates of a sample, each stratum drawn apart and all models on the same draw."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.urns = [_Urn(stratum.tally.canonical) for stratum in sample.strata]

    def replicate(self, rng: np.random.Generator) -> Floats:
        """The least and the most that each net benefit can be: the same, where it is estimable."""
        sample = self.sample
        bounds = np.zeros((2, *sample.net_benefit.shape)) - sample.fixed_harm
        for share, urn in zip(sample.shares, self.urns, strict=True):
            weight = urn.draw(rng)
            tp_rate, fp_rate = _rates(urn.tally, weight)
            benefit = net_benefit(tp_rate, fp_rate, sample.thresholds)
            bounds += share * (benefit - urn.tally.mean_harms(weight))
        return bounds


def _rates(tally: Tally, weight: Floats) -> Floats:
    """TP and FP rates, each if those censored last had no event and if they all had one."""
    walks = [risk_by_horizon(tally, bins, weight) for bins in tally.bins]
    positive, *bounds = with_references(np.stack(walks, axis=1))
    return positive * np.array([bounds, 1 - np.array(bounds)])


@dataclass(frozen=True)
class Replicates:
    """Bounds on each replicate's value, with the replicates along the first axis."""

    least: Floats
    most: Floats

    def difference(self, a: int, b: int) -> "Replicates":
        return Replicates(
            gap(self.least[:, a], self.most[:, b]), gap(self.most[:, a], self.least[:, b])
        )

    def not_estimable(self) -> Floats:
        count: Floats = np.count_nonzero(self.least != self.most, axis=0)
        return count

    def se(self) -> Floats:
        se: Floats = ((self.least + self.most) / 2).std(axis=0, ddof=1)
        return se

    def interval(self, level: float) -> tuple[Floats, Floats]:
        tail = (1 - level) / 2
        return np.quantile(self.least, tail, axis=0), np.quantile(self.most, 1 - tail, axis=0)

    def above_zero(self) -> Floats:
        """The share of replicates above 0. Those that tie, or could be either side, count half."""
        share: Floats = 0.5 + ((self.least > 0).mean(axis=0) - (self.most < 0).mean(axis=0)) / 2
        return share
