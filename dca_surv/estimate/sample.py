"""One group at one horizon: its strata, combined in their shares of the population."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dca_surv.estimate.binned import EVENT, Binned
from dca_surv.estimate.compiled import Flags, Floats, Integers
from dca_surv.estimate.horizon import risk_by_horizon
from dca_surv.estimate.net_benefit import net_benefit
from dca_surv.estimate.ranks import moved
from dca_surv.estimate.stratum import TREAT_ALL, TREAT_NONE, Stratum, with_references
from dca_surv.estimate.tally import tally


@dataclass(frozen=True)
class Sample:
    """A cohort is one stratum. A case-control sample is two, whose shares are known.

    Arrays are [strategy, threshold], and harms are [strategy, 1]. With two strata, `case` says
    which rows went to the second.
    """

    strata: tuple[Stratum, ...]
    shares: tuple[float, ...]
    thresholds: Floats
    fixed_harm: Floats
    case: Flags | None = None

    @staticmethod
    def of(
        people: Binned,
        horizon: float,
        thresholds: Floats,
        prevalence: float | None,
        harms: Sequence[float],
    ) -> "Sample":
        """`harms` has an entry for each model, to which any of `people.harms` is added."""
        parts, shares, case = [people], [1.0], None
        if prevalence is not None:
            case = people.status == EVENT
            parts = people.split(case.view(np.int8), 2)
            shares = [1 - prevalence, prevalence]
        strata = [Stratum.of(tally(part, horizon, len(thresholds)), thresholds) for part in parts]
        fixed_harm = np.array([[*harms, 0.0, 0.0]]).T
        return Sample(tuple(strata), tuple(shares), thresholds, fixed_harm, case)

    def total(self, amount: Callable[[Stratum], Floats], power: int = 1) -> Floats:
        """The sum of the strata's amounts, each times its share (squared, for a variance)."""
        if len(self.strata) == 1:
            return amount(self.strata[0])
        pairs = zip(self.shares, self.strata, strict=True)
        return np.asarray(sum(share**power * amount(stratum) for share, stratum in pairs))

    @cached_property
    def harm(self) -> Floats:
        return self.fixed_harm + self.total(lambda stratum: stratum.mean_harm)

    @cached_property
    def positive(self) -> Floats:
        return self.total(lambda stratum: stratum.positive)

    @cached_property
    def tp_rate(self) -> Floats:
        return self.total(lambda stratum: stratum.tp_rate)

    @cached_property
    def fp_rate(self) -> Floats:
        return self.total(lambda stratum: stratum.fp_rate)

    @cached_property
    def count(self) -> Floats:
        """How many people are positive, unweighted."""
        return self.total(lambda stratum: stratum.own.count, power=0)

    @cached_property
    def net_benefit(self) -> Floats:
        return net_benefit(self.tp_rate, self.fp_rate, self.thresholds) - self.harm

    @cached_property
    def variance(self) -> Floats:
        return self.total(lambda stratum: stratum.variance, power=2)

    @property
    def prevalence(self) -> float:
        return float(self.tp_rate[TREAT_ALL, 0])

    def paired_variance(self, a: int, b: int) -> Floats:
        return self.total(lambda stratum: stratum.paired_variance(a, b), power=2)

    def missed(self) -> tuple[Floats, Floats]:
        """The rates of false and of true negatives, from the risk among the negatives alone."""

        def rates(stratum: Stratum) -> Floats:
            rows = stratum.tally
            walks = [risk_by_horizon(rows, rows.thresholds - b, rows.mass) for b in rows.bins]
            # With the bins upside down, the highest threshold's negatives come first.
            share, least, most = with_references(np.stack(walks, axis=1))[..., ::-1]
            risk = np.where(least == most, least, np.nan)
            both = np.array([share * risk, share * (1 - risk)])
            both[:, [TREAT_ALL, TREAT_NONE]] = both[:, [TREAT_NONE, TREAT_ALL]]
            return both

        false_negative, true_negative = self.total(rates)
        return false_negative, true_negative


@dataclass(frozen=True)
class CurveInfluence:
    """The `Influence`, at every threshold, of a sum of signed strategies in unmerged people."""

    sample: Sample
    signs: Mapping[int, int]

    def pooled(self, multiplier: Floats, pool: Integers, pools: int) -> Floats:
        sample, total = self.sample, np.zeros((pools, len(self.sample.thresholds)))
        members: list[Any] = [slice(None)] if sample.case is None else [~sample.case, sample.case]
        for share, stratum, own in zip(sample.shares, sample.strata, members, strict=True):
            tally = stratum.tally
            assert tally.places is not None
            times, into = (moved(each[own], tally.places) for each in (multiplier, pool))
            total += share * stratum.pooled_influence(tally, self.signs, times, into, pools)
        return total
