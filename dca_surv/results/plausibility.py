"""Warnings for risks that are valid numbers but cannot be the risks of this outcome."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dca_surv.errors import DataWarning
from dca_surv.estimate.stratum import TREAT_ALL
from dca_surv.inputs.options import Settings
from dca_surv.inputs.reduce import Reduced
from dca_surv.results.panel import Panel

_FEWEST_PEOPLE = 100
# Published models can be off by a factor of two or three in a healthy volunteer cohort.
_IMPLAUSIBLE_ODDS_RATIO = 4
_STANDARD_ERRORS = 3
_BACKWARDS_Z = -4.5
_MOST_WARNINGS = 5
_SURVIVAL = "It may hold survival rather than risk: pass 1 - survival."


def warn_if_implausible(cohort: Reduced, panels: Sequence[Panel], settings: Settings) -> None:
    models, groups = len(settings.risks), len(panels) // max(len(settings.horizons), 1)
    columns, messages = settings.risk_columns, []
    for start in range(0, len(panels), groups):
        at_horizon = panels[start : start + groups]
        observed, se = _observed_risk(at_horizon)
        backwards = np.any([_backwards(panel) for panel in at_horizon], axis=0)
        for model in range(models):
            column = start // groups * models + model
            predicted = cohort.risk_totals[column] / cohort.weight
            # A 0/1 test predicts nothing, and a case-control sample's mean is not the population's.
            comparable = cohort.graded[column] and settings.prevalence is None
            cause = _mismatch(predicted, observed, se, settings) if comparable else None
            if backwards[model]:
                cause = f"Higher values go with fewer events. {_SURVIVAL} Check `cause` too."
            if cause and cohort.kept >= _FEWEST_PEOPLE:
                messages.append(
                    f"Column {columns[column]!r} predicts a mean risk of {predicted:.2%}, and the "
                    f"observed risk is {observed:.2%}. {cause}"
                )
    if len(messages) > _MOST_WARNINGS:
        messages[_MOST_WARNINGS:] = [
            f"{len(messages) - _MOST_WARNINGS:,} more columns are as far off."
        ]
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=3)


def _observed_risk(panels: Sequence[Panel]) -> tuple[float, float]:
    """Over all groups, with its standard error; NaN if any group's is not estimable."""
    weights = np.array([sum(s.weight for s in panel.sample.strata) for panel in panels])
    shares = weights / weights.sum()
    risks = [panel.sample.prevalence for panel in panels]
    # Treat-all's net benefit is (risk - t) / (1 - t).
    errors = [
        panel.curves.spread()[TREAT_ALL, 0] * (1 - panel.sample.thresholds[0]) for panel in panels
    ]
    return float(shares @ risks), float(np.linalg.norm(shares * errors))


def _mismatch(predicted: float, observed: float, se: float, settings: Settings) -> str | None:
    def far(risk: float) -> bool:
        gap = max(abs(risk - observed) - _STANDARD_ERRORS * se, 0)
        low, high = sorted([risk, risk + math.copysign(gap, observed - risk)])
        return high * (1 - low) > _IMPLAUSIBLE_ODDS_RATIO * low * (1 - high)

    if not far(predicted):
        return None
    if not far(1 - predicted):
        return _SURVIVAL
    if settings.horizons and predicted > observed:
        return "`horizon` and `time` may be in different units, such as years and days."
    if settings.horizons:
        return "The risks may be for a shorter horizon, or a sampled cohort may need `weights`."
    if predicted < observed:
        return "If this is a case-control sample, pass `prevalence`."
    return "The column may be a score rather than an absolute risk, or `cause` may be wrong."


def _backwards(panel: Panel) -> NDArray[np.bool_]:
    """For each model: whether at some threshold its positives clearly have too few events."""
    sample, curves = panel.sample, panel.curves
    positive, risk, to_rate = sample.positive, sample.prevalence, (1 - sample.thresholds) ** 2
    overall = curves.variance[TREAT_ALL] * to_rate
    if len(sample.strata) == 2:
        sizes = [max(stratum.own.count[TREAT_ALL, 0], 1) for stratum in sample.strata]
        overall = (risk * (1 - risk)) ** 2 * sum(1 / size for size in sizes)
    # The variance if the model were noise; or its own, if its positives are few or censored more.
    if_noise = positive * (1 - positive) * overall
    own = (1 - positive) ** 2 * curves.variance * to_rate
    error = np.sqrt(np.maximum(if_noise, own) + curves.notional_variance * to_rate)
    excess = sample.tp_rate - positive * risk
    return np.asarray((excess < _BACKWARDS_Z * error - 1e-9).any(axis=1))
