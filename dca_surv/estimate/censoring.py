"""Inverse probability of censoring weights, from the Kaplan-Meier estimate of staying."""

import numpy as np

from dca_surv.estimate.compiled import Flags, Floats


class CensoringWeights:
    """The weight that each person carries once the censored pass theirs on."""

    def __init__(self, lost: Flags, time: Floats | None, weight: Floats) -> None:
        """`lost` marks those censored before the horizon."""
        self.lost = lost
        time = np.zeros(len(lost)) if time is None else time
        losses = np.unique(time[lost])
        # How many censoring times each person outlasts. At a tie, an event comes first.
        order = np.argsort(time)
        self.outlasted = np.empty(len(time), np.intp)
        self.outlasted[order] = np.searchsorted(losses, time[order])
        self.staying = self._beyond_each_loss(weight)
        leaving = np.bincount(self.outlasted[lost], weight[lost])
        self.censoring_hazard = leaving / (leaving + self.staying)
        followed = np.append(1, np.cumprod(1 - self.censoring_hazard))
        self.inflation = ~lost / followed[self.outlasted]
        self.weight = weight * self.inflation

    def _beyond_each_loss(self, amounts: Floats) -> Floats:
        return np.bincount(self.outlasted, amounts)[:0:-1].cumsum()[::-1]

    def derivative(self, by_known_weight: Floats) -> Floats:
        """From derivatives by `self.weight` to those by the sampling weights, which also move
        the estimated censoring."""
        passed_on = self._beyond_each_loss(by_known_weight * self.weight) / self.staying
        if_lost = np.append(passed_on * (1 - self.censoring_hazard), 0)
        while_at_risk = np.append(0, np.cumsum(passed_on * self.censoring_hazard))
        through_censoring = self.lost * if_lost[self.outlasted] - while_at_risk[self.outlasted]
        return np.asarray(by_known_weight * self.inflation + through_censoring)
