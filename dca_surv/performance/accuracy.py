"""AUC and Brier score at the horizon, by inverse probability of censoring weights.

Cases had the event by the horizon. Controls are everyone else whose state at the horizon is
known, those with a competing event included. The weighted share of cases is the Aalen-Johansen
estimate.
"""

import numpy as np
from numpy.typing import NDArray

from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.influence import Measure
from dca_surv.estimate.population import Population


def brier(risk: Floats, population: Population) -> Measure:
    """The mean squared difference between risk and outcome."""
    return population.mean_of_known((risk - population.case) ** 2)


def auc(rank: NDArray[np.intp], population: Population) -> Measure:
    """The chance that a case outranks a control, ties counting half. Equal risks share a rank."""
    known, case = population.censoring, population.case
    cases, controls = (np.bincount(rank, known.weight * kind) for kind in (case, ~case))
    all_cases, all_controls = cases.sum(), controls.sum()
    if not (all_cases and all_controls):
        return Measure(np.nan, np.full(len(rank), np.nan))
    controls_below = (controls.cumsum() - controls / 2) / all_controls
    cases_above = 1 - (cases.cumsum() - cases / 2) / all_cases
    area = float((cases * controls_below).sum() / all_cases)
    as_case, as_control = (controls_below - area) / all_cases, (cases_above - area) / all_controls
    return Measure(area, known.derivative(np.where(case, as_case[rank], as_control[rank])))
