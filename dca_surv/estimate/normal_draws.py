"""What follows from the joint normal distribution of several estimates: bands, and the EVPI."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.net_benefit import gap
from dca_surv.estimate.sample import Sample
from dca_surv.estimate.uncertainty import Estimate, critical_value

_POOLS = 2048
_BAND_DRAWS = 10_000
_EVPI_DRAWS = 50_000


class Bands:
    """Finds the z at which intervals hold at all thresholds at once."""

    def __init__(self, level: float, thresholds: int, seed: int) -> None:
        self.level, self.seed = level, seed
        rng = np.random.default_rng([seed, 0])
        self.noise = rng.standard_normal((thresholds, _BAND_DRAWS), np.float32)

    def critical_value(
        self, copies: Sequence[Sample], signs: Mapping[int, int], estimate: Estimate
    ) -> float:
        """For `estimate`, the sum of some strategies with these signs in imputed `copies`."""
        pointwise = critical_value(self.level)
        in_use = estimate.spread() > 0  # neither exact nor not estimable
        if np.count_nonzero(in_use) < 2:
            return pointwise
        notional = np.sqrt(estimate.notional_variance)
        values = np.array(
            [sum(sign * c.net_benefit[s] for s, sign in signs.items()) for c in copies]
        )
        count = len(copies)
        between = (values - values.mean(axis=0)) * np.sqrt((1 + 1 / count) / max(count - 1, 1))
        within = [each / np.sqrt(count) for c in copies for each in self._influences(c, signs)]
        standard = np.vstack([notional, between, *within])[:, in_use]
        standard /= np.linalg.norm(standard, axis=0)
        # A threshold that moves exactly as its neighbour does adds nothing to the maximum.
        alike = np.einsum("ij,ij->j", standard[:, 1:], standard[:, :-1]) > 1 - 1e-9
        standard = standard[:, np.append(True, ~alike)]
        if standard.shape[1] < 2:
            return pointwise
        root = _root(standard.T @ standard).astype(np.float32)
        largest = np.abs(root @ self.noise[: len(root)]).max(axis=0)
        return max(float(np.quantile(largest, self.level)), pointwise)

    def _influences(self, sample: Sample, signs: Mapping[int, int]) -> Iterator[Floats]:
        # Rows pooled with random signs keep their covariance, at a cost per row that does not grow
        # with the square of the thresholds. Up to _POOLS rows, it is exact.
        rng = np.random.default_rng([self.seed, 1])
        if clusters := sample.clusters:
            flips, pools = (
                rng.integers(2, size=clusters.count) * 2.0 - 1,
                min(clusters.count, _POOLS),
            )
            multiplier = flips[clusters.codes] * clusters.weight
            yield sample.pooled(signs, multiplier, clusters.codes % pools, pools)
            return
        for share, stratum in zip(sample.shares, (s.canonical for s in sample.strata), strict=True):
            tally = stratum.tally
            pools = min(tally.rows, _POOLS)
            flips = rng.integers(2, size=tally.rows) * 2.0 - 1
            multiplier, pool = flips * np.sqrt(tally.squared_mass()), np.arange(tally.rows) % pools
            yield share * stratum.pooled_influence(signs, multiplier, pool, pools)


def expected_value_of_perfect_information(
    curves: Estimate, difference: Callable[[int, int], Estimate], seed: int
) -> Floats:
    """By threshold: the mean of the best strategy's net benefit, less the best mean."""
    (strategies, thresholds), variance = curves.value.shape, curves.variance
    covariance = np.zeros((thresholds, strategies, strategies))
    covariance[:, range(strategies), range(strategies)] = variance.T
    for a, b in combinations(range(strategies - 1), 2):
        covariance[:, a, b] = covariance[:, b, a] = (
            variance[a] + variance[b] - difference(a, b).variance
        ) / 2
    noise = np.random.default_rng(seed).standard_normal((strategies, _EVPI_DRAWS))
    evpi = np.full(thresholds, np.nan)
    for k in np.flatnonzero(~np.isnan(curves.value).any(axis=0)):
        means, root = curves.value[:, k], _root(covariance[k])
        # Measured from the present choice, so that every draw is a regret of 0 or more.
        best = means.argmax()
        behind, swings = (means - means[best])[:, None], (root - root[best]) @ noise
        evpi[k] = np.mean([(behind + sign * swings).max(axis=0).mean() for sign in (1, -1)])
    return gap(evpi, np.zeros(thresholds))


def _root(covariance: Floats) -> Floats:
    """The symmetric square root, which exists even when some estimates are the same."""
    values, vectors = np.linalg.eigh(covariance)
    values[values < 1e-13 * values[-1]] = 0
    root: Floats = (vectors * np.sqrt(values)) @ vectors.T
    return root
