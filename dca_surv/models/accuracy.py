"""AUC and Brier score at the horizon, by inverse probability of censoring weights.

Cases had the event by the horizon. Controls are everyone else whose state at the horizon is
known, those with a competing event included. The weighted share of cases is the Aalen-Johansen
estimate. Each measure comes with its derivative by each person's weight, for a standard error.
"""

import numpy as np
from numpy.typing import NDArray

from dca_surv.models.transforms import Flags, Floats


class KnownOutcomes:
    """Who is a case, and the weight that each person carries once the censored pass theirs on."""

    def __init__(self, case: Flags, lost: Flags, time: Floats | None, weight: Floats) -> None:
        """`lost` marks those censored before the horizon."""
        self.case, self.lost = case, lost
        time = np.zeros(len(case)) if time is None else time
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


def brier(risk: Floats, known: KnownOutcomes) -> tuple[float, Floats]:
    """The mean squared difference between risk and outcome."""
    loss, total = (risk - known.case) ** 2, known.weight.sum()
    score = float((known.weight * loss).sum() / total)
    return score, known.derivative((loss - score) / total)


def auc(rank: NDArray[np.intp], known: KnownOutcomes) -> tuple[float, Floats]:
    """The chance that a case outranks a control, ties counting half. Equal risks share a rank."""
    cases = np.bincount(rank, known.weight * known.case)
    controls = np.bincount(rank, known.weight * ~known.case)
    all_cases, all_controls = cases.sum(), controls.sum()
    if not (all_cases and all_controls):
        return np.nan, np.full(len(rank), np.nan)
    controls_below = (controls.cumsum() - controls / 2) / all_controls
    cases_above = 1 - (cases.cumsum() - cases / 2) / all_cases
    area = float((cases * controls_below).sum() / all_cases)
    as_case, as_control = (controls_below - area) / all_cases, (cases_above - area) / all_controls
    return area, known.derivative(np.where(known.case, as_case[rank], as_control[rank]))
