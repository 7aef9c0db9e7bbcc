"""The one decision on how to allow for censoring, which every analysis of the same risks shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dca_surv.errors import InputError, warn
from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.dependence import follow_up_table, ranked_predictors
from dca_surv.estimate.net_benefit import gap
from dca_surv.formula.design import Design
from dca_surv.formula.parse import parse_formula
from dca_surv.people.design import Leaving
from dca_surv.people.gate import People
from dca_surv.people.precision import cuts_reached
from dca_surv.present.numbers import figures, share
from dca_surv.spec.limits import refuse_over_limit
from dca_surv.spec.settings import Settings
from dca_surv.threads import in_threads

_MOST_MODELS_IN_THE_WEIGHTS = 5
_QUANTILES_CHECKED = 0, 0.5, 0.9  # everyone, and the half and the tenth at highest risk
_STANDARD_ERRORS_THAT_MATTER = 0.5
_NEAREST_TO_CERTAIN = 1e-6
_LEAST_SPREAD = 1e-3  # any less is the rounding of the same risk
_FARTHEST = 4, 2.5  # standard deviations, for the leading model and for what another adds
# The share of people with under a 1% chance of being followed that is suspect, and that is refused.
_UNLIKELY, _SUSPECT, _TOO_MANY = 0.01, 0.02, 0.1


@dataclass(frozen=True)
class Censoring:
    """What was done about censoring. The figures are for everyone at the last horizon, in the
    first imputed copy, and are NaN unless `weighted`.

    Attributes:
        weighted: Whether people are weighted for censoring. If not, it is taken as independent.
        switched: Whether it was the default check that chose the weights.
        formula: What they depend on, if that was stated.
        plain_risk, weighted_risk: The overall risk without and with them.
        lowest_weight, highest_weight: Their range, among people whose outcome is known.
    """

    weighted: bool = False
    switched: bool = False
    formula: str | None = None
    plain_risk: float = math.nan
    weighted_risk: float = math.nan
    lowest_weight: float = math.nan
    highest_weight: float = math.nan

    @property
    def note(self) -> str:
        """For a printout; empty if there is nothing to say."""
        cause = "which depends on the risks" if self.switched else f"by {self.formula}"
        return self.weighted * (
            f"Weighted for censoring{', ' if self.switched else ' '}{cause} (weights "
            f"{figures(self.lowest_weight)} to {figures(self.highest_weight)}).\nThe overall risk "
            f"is {share(self.weighted_risk)}, and would be {share(self.plain_risk)} without that."
        )


def checked_columns(settings: Settings) -> range:
    """The risk columns that the default check looks at: every model's, at the last horizon."""
    if settings.censoring is not None or not settings.horizons:
        return range(0)
    return range(len(settings.risk_columns))[-len(settings.risks) :]


def check_table(people: People, column: int, settings: Settings) -> Floats:
    assert people.time is not None
    outcome = people.time, people.status, people.weight, settings.horizons[-1]
    return follow_up_table(people.risks[column], *outcome)


def with_censoring(people: People, settings: Settings) -> tuple[People, Censoring]:
    """The same people, weighted if a formula says so or if the default check finds the need."""
    formula, columns = settings.censoring_formula, checked_columns(settings)
    if formula is not None:
        leaving = _by_formula(formula, people)
    else:
        one = _first_copy(people)
        tables = list(in_threads(lambda each: check_table(one, each, settings), columns, len(one)))
        if not (ranked := [columns[each] for each in ranked_predictors(tables)]):
            return people, Censoring()
        leaving = _by_risks(people, ranked[:_MOST_MODELS_IN_THE_WEIGHTS])
    weighted, horizon = replace(people, leaving=leaving), settings.horizons[-1]
    before, after = _first_copy(people), _first_copy(weighted)
    estimate, population = before.at(horizon, settings).overall, after.at(horizon, settings)
    weights = population.censoring
    plain_risk, known = float(estimate.value[0]), weights.inflation[weights.weight > 0]
    risk = float(weights.weight[population.case].sum() / (weights.weight.sum() or math.nan))
    if formula is None:
        moves = abs(risk - plain_risk) > _STANDARD_ERRORS_THAT_MATTER * estimate.se[0]
        if not (moves or _moves_in_part(before, after, ranked[0], settings)):
            return people, Censoring()
        warn(
            "Censoring depends on the predicted risks, so people are weighted for it. The overall "
            "risk is {weighted:.2%}, and would be {plain:.2%} without that. To choose, "
            "pass `censoring='independent'` or a formula of what it depends on.",
            weighted=risk,
            plain=plain_risk,
        )
    unlikely = weights.inflation_if_followed > 1 / _UNLIKELY
    people_share = population.weight[unlikely].sum() / population.weight.sum()
    _doubt(
        float(max(people_share, weights.weight[unlikely].sum() / (weights.weight.sum() or 1))),
        formula,
    )
    ends = (float(known.min()), float(known.max())) if len(known) else (math.nan, math.nan)
    return weighted, Censoring(True, formula is None, formula, plain_risk, risk, *ends)


def _moves_in_part(plain: People, weighted: People, column: int, settings: Settings) -> bool:
    """Biases can cancel in the overall risk at the last horizon, and yet be there at an earlier
    one or among those at high risk. With several looks, a move must be a whole standard error."""
    risk, zeros = plain.risks[column], np.zeros(len(_QUANTILES_CHECKED))
    bins = [cuts_reached(risk, np.quantile(risk, _QUANTILES_CHECKED).astype(float))]
    for horizon in settings.horizons:
        # At a threshold of 0, net benefit is the share who are true positives.
        before, after = (
            each.at(horizon, settings).curves(bins, {}, zeros, [0.0]) for each in (plain, weighted)
        )
        move = np.abs(gap(after.net_benefit[0], before.net_benefit[0]))
        if (move**2 > before.variance[0]).any():
            return True
    return False


def _doubt(unlikely: float, formula: str | None) -> None:
    fault = (
        "People who had under a 1% chance of being followed to the horizon make up {share:.0%} of "
        "the cohort, or of its weights for censoring, which are then unreliable. Pass an earlier "
        "horizon"
    )
    if formula is not None and unlikely > _TOO_MANY:
        raise InputError(
            fault.format(share=unlikely) + ", or leave out of `censoring` whatever fixes the end "
            "of follow-up, such as the date of entry, and any column with wild values."
        )
    if unlikely > _SUSPECT:
        warn(fault + ".", share=unlikely)


def _first_copy(people: People) -> People:
    return people if people.copy is None else people.take(np.flatnonzero(people.copy == 0))


def _by_risks(people: People, columns: Sequence[int]) -> Leaving:
    """The first model's cloglog(risk), and what each other model adds to those before it.

    Where two models all but agree, the few people on whom they do not would otherwise be
    extrapolated to, and get weights that swamp the rest.
    """
    numbers: list[Floats] = []
    for column in columns:
        risk = people.risks[column].astype(float).clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
        own = np.log(-np.log1p(-risk))
        own -= own.mean()
        for earlier in numbers:
            own -= np.einsum("i,i", own, earlier) / len(own) * earlier
        if (spread := np.sqrt(np.einsum("i,i", own, own) / len(own))) > _LEAST_SPREAD:
            numbers.append(own / spread)
    matrix = np.array(numbers).reshape(-1, len(people))
    for index, own in enumerate(matrix):
        own.clip(-(farthest := _FARTHEST[index > 0]), farthest, out=own)
    return Leaving(matrix, people.risks[columns[0]])


def _by_formula(formula: str, people: People) -> Leaving:
    design = Design(parse_formula(formula), people.columns, people.kept)
    stratum, labels = np.zeros(len(people), np.intp), [""]
    for factor, levels in design.levels.items():
        stratum = stratum * len(levels) + design.values[factor]
        used = np.bincount(stratum) > 0
        remedy = "Each combination of the categories in `censoring` is one: use fewer."
        refuse_over_limit("censoring strata", int(used.sum()), remedy)
        pairs = (divmod(code, len(levels)) for code in np.flatnonzero(used).tolist())
        labels = [f"{labels[a]}, {factor.column} {levels[b]!r}".lstrip(", ") for a, b in pairs]
        stratum = (used.cumsum() - 1)[stratum]
    constants = design.learn()
    rows = zip(design.predictors(constants), design.rows(constants), strict=True)
    numbers = [row for each, row in rows if not set(each.term) <= set(design.levels)]
    return Leaving(np.array(numbers, float).reshape(-1, len(people)), stratum, tuple(labels))
