"""Each person at one horizon, weighted to stand for the population.

Measures that need a person's own risk, and not only the thresholds that it reaches, start here.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.binned import CENSORED, EVENT, Binned
from dca_surv.estimate.censoring import CensoringWeights
from dca_surv.estimate.compiled import Floats, Integers
from dca_surv.estimate.influence import Influence, Measure
from dca_surv.estimate.intervals import Uncertain
from dca_surv.estimate.sample import CurveInfluence, Sample
from dca_surv.estimate.stratum import TREAT_ALL
from dca_surv.estimate.uncertainty import Estimate, curve_estimates


class Population:
    """
    Attributes:
        case: Who had the event by the horizon.
        weight: The sampling weights, with cases and controls rescaled to any stated prevalence.
        is_weighted: False if everyone weighs 1.
    """

    def __init__(
        self,
        status: Integers,
        time: Floats | None,
        weight: Floats | None,
        horizon: float | None,
        prevalence: float | None,
    ) -> None:
        self.status, self.time, self.horizon, self.prevalence = status, time, horizon, prevalence
        self.case = status == EVENT
        if time is not None and horizon is not None:
            self.case &= time <= horizon
        self.is_weighted = weight is not None or prevalence is not None
        self.weight = np.ones(len(status)) if weight is None else weight
        if prevalence is not None:
            scale = np.array([1 - prevalence, prevalence]) / np.bincount(self.case, self.weight)
            self.weight = self.weight * scale[self.case.view(np.int8)]

    @cached_property
    def censoring(self) -> CensoringWeights:
        lost = np.zeros(len(self.case), bool)
        if self.time is not None and self.horizon is not None:
            lost = (self.status == CENSORED) & (self.time < self.horizon) & (self.weight > 0)
        return CensoringWeights(lost, self.time, self.weight)

    def mean(self, values: NDArray[Any]) -> Measure:
        """Of something that is known for everyone, such as their predicted risk."""
        total = self.weight.sum()
        mean = float((self.weight * values).sum() / total)
        return Measure(mean, (values - mean) / total)

    def mean_of_known(self, values: NDArray[Any]) -> Measure:
        """Of something that depends on the outcome, from those whose outcome is known."""
        known = self.censoring
        total = known.weight.sum()
        mean = float((known.weight * values).sum() / total)
        return Measure(mean, known.derivative((values - mean) / total))

    def risks(self, group: Integers, groups: int) -> list[Estimate]:
        """The risk by the horizon within each group, with the curve's own interval."""
        parts = self._binned.split(group, groups)
        return [curve_estimates(self._sample(part)).row(TREAT_ALL) for part in parts]

    @cached_property
    def risk(self) -> tuple[Estimate, Measure]:
        """Everyone's risk by the horizon: with its interval, and with its influence."""
        sample, people = self._sample(self._binned), len(self.case)
        estimate = curve_estimates(sample).row(TREAT_ALL)
        derivative = CurveInfluence(sample, {0: 1}).pooled(
            np.ones(people), np.arange(people), people
        )
        return estimate, Measure(float(estimate.value[0]), derivative[:, 0])

    @property
    def _binned(self) -> Binned:
        everyone, weight = (
            np.ones(len(self.case), np.uint8),
            self.weight if self.is_weighted else None,
        )
        return Binned(self.status, self.time, None, (everyone,), weight)

    def _sample(self, people: Binned) -> Sample:
        """At a threshold of 0, the net benefit of flagging everyone is their risk."""
        return Sample.of(people, self.horizon or 0.0, np.zeros(1), None, [0.0])

    def uncertain(self, measure: Measure) -> Uncertain:
        return Uncertain(np.asarray(measure.value), np.asarray(self.se(measure)[0] ** 2))

    def se(self, influence: Influence) -> Floats:
        """The infinitesimal jackknife. Cases and controls with a stated share vary apart."""
        weight, people = self.weight, len(self.weight)
        own = influence.pooled(weight, np.arange(people), people)
        if self.prevalence is not None:
            kind = self.case.view(np.int8)
            means = influence.pooled(weight, kind, 2) / np.bincount(kind, weight)[:, None]
            own -= weight[:, None] * means[kind]
        return np.sqrt(np.square(own).sum(axis=0))
