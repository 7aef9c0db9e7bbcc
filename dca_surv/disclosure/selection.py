"""The small-count rule applied to a study's results: which rows of each table are shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np
import pandas as pd

from dca_surv.curve.result import DecisionCurve, panels_of
from dca_surv.disclosure.cuts import (
    PEOPLE,
    Counted,
    Mask,
    amounts,
    containment,
    count_cuts,
    upper_parts,
)
from dca_surv.disclosure.results import Results, refuse_mismatch
from dca_surv.disclosure.rule import (
    FEWEST_PEOPLE,
    Nesting,
    Rule,
    admitted,
    groups_shown,
    threshold_steps,
    without_extremes,
)
from dca_surv.errors import InputError
from dca_surv.estimate.compiled import Floats

_FEW_RISKS = 5


@dataclass(frozen=True)
class Selection:
    """Masks of thresholds are [horizon, ranking, threshold], with rankings as in `Counted`.

    Attributes:
        groups: The mask of each group that is shown, under the group's place in the curve.
        risk_groups, bars: For each row of those calibration tables, whether the cut at its lower
            end is shown.
    """

    overall: Mask
    groups: dict[int, Mask]
    risk_groups: Mask
    bars: Mask


def select(results: Results, rule: Rule) -> Selection:
    """Prefer the named thresholds, then the risk groups, the other thresholds and the histogram."""
    curve, pairs, thresholds = results.curve, results.model_pairs, results.settings.thresholds
    (whole,) = _counted(curve, results)
    _refuse_if_nothing_is_safe(whole, rule)
    named = [thresholds.index(threshold) for threshold in results.at]
    risk_groups, bars = _calibration_cuts(results)
    parts = [*risk_groups, *bars]
    nesting = Nesting(
        np.array([containment(panel, pairs) for panel in panels_of(curve)]),
        [(part.horizon, part.model) for part in parts for _ in part.rows],
    )
    grid = nesting.grid
    # Only a `min_count` guards the counts that could be solved from a paired standard error.
    models, guarded = len(results.settings.risks), pairs if rule.min_count else []
    tested = grid[:, : models + 2 * len(guarded)]
    first = list(threshold_steps(tested, guarded, named, models_first=True))
    later = list(threshold_steps(tested, guarded, _roundest_first(thresholds), models_first=False))
    first_bar = grid.size + sum(len(part.rows) for part in risk_groups)
    steps = chain(
        first,
        ([cut] for cut in range(grid.size, first_bar)),
        later,
        ([cut] for cut in range(first_bar, len(nesting.horizon))),
    )
    every = np.concatenate([_flat(whole)[0], *(part.amounts for part in parts)])
    shown = admitted(steps, [(every, whole.ends)], nesting, rule, np.ones(len(every), bool))

    def trimmed(mask: Mask, population: Counted) -> Mask:
        mask = mask[grid]
        for place in np.ndindex(grid.shape[:2]):
            people, everyone = population.cuts[place][:, PEOPLE], population.ends[0, 0, PEOPLE]
            wanted = mask[place][named]
            mask[place] = without_extremes(mask[place], people, everyone)
            mask[place][named] = wanted
        if not guarded:  # a difference describes the people whom just one of the two flags
            both, either = (population.cuts[:, models + k :: 2, :, [PEOPLE]] for k in (0, 1))
            mask[:, models:] = rule.allows(either - both).repeat(2, axis=1)
        return mask

    overall, groups = trimmed(shown, whole), {}
    if results.subgroups is not None:
        counted = _counted(results.subgroups, results)
        if (reduce(Counted.without, counted, whole).cuts < 0).any():
            refuse_mismatch("subgroups", "with `by` added")
        # Each group keeps to the thresholds of the one before. Subtracting groups from the total
        # then gives only steps of the remaining people, which are tested alongside.
        # The trimming is passed on too, or one group's rows would resume at another's extreme.
        eligible = overall.ravel()
        for index, rest in groups_shown(whole, counted, rule):
            populations = [_flat(counted[index]), _flat(rest)]
            eligible = admitted([*first, *later], populations, nesting, rule, eligible)
            groups[index] = trimmed(eligible, counted[index]) & trimmed(eligible, rest)
            eligible = groups[index].ravel()

    start = grid.size
    masks = [np.zeros(sum(len(part.rows) for part in kind), bool) for kind in (risk_groups, bars)]
    for mask, kind in zip(masks, (risk_groups, bars), strict=True):
        for part in kind:
            own = shown[start : start + len(part.rows)]
            mask[part.rows] = without_extremes(own, part.amounts[:, PEOPLE], curve.n)
            mask[part.rows[0]] = True  # the cut under the lowest is everyone
            start += len(part.rows)
    return Selection(overall, groups, *masks)


def means_shown(frame: pd.DataFrame, bars: pd.DataFrame, rule: Rule) -> Mask:
    """Which rows of a calibration table may keep their means.

    Where a model gives only a few different risks, as a yes/no test does, its mean risk, Brier
    score and AUC can be solved for the people and the events at each.
    """
    keys, shown = [key for key in ("model", "horizon") if key in bars], np.ones(len(frame), bool)
    for labels, own in bars[bars["n"] > 0].groupby(keys):
        counts = amounts(own["n"], own[["events"]].to_numpy(float))
        if len(own) <= _FEW_RISKS and not rule.allows(counts).all():
            shown &= (frame[keys] != list(labels)).any(axis=1).to_numpy()
    return shown


@dataclass(frozen=True)
class _Part:
    """One model's risk groups, or histogram bars, at one horizon."""

    horizon: int
    model: int
    rows: pd.Index
    amounts: Floats


def _calibration_cuts(results: Results) -> tuple[Sequence[_Part], Sequence[_Part]]:
    if results.calibration is None:
        return [], []

    def parts(frame: pd.DataFrame, with_events: bool) -> list[_Part]:
        return [
            _Part(horizon, model, *part)
            for model, name in enumerate(results.settings.risks)
            for horizon, part in enumerate(upper_parts(frame[frame["model"] == name], with_events))
        ]

    calibration = results.calibration
    return parts(calibration.groups(), True), parts(calibration.distribution(), False)


def _counted(curve: DecisionCurve, results: Results) -> list[Counted]:
    settings, panels = curve.settings, panels_of(curve)
    groups = len(panels) // max(len(settings.horizons), 1)
    unweighted = settings.weights is None and settings.prevalence is None
    return [count_cuts(panels[g::groups], results.model_pairs, unweighted) for g in range(groups)]


def _roundest_first(thresholds: Sequence[float]) -> list[int]:
    """Every fifth step of the grid comes first, so that no horizon uses up another's people."""
    step = 5 * np.median(np.diff(thresholds)) if len(thresholds) > 1 else 1
    multiple = np.divide(thresholds, step)
    return np.argsort(~np.isclose(multiple, multiple.round()), kind="stable").tolist()


def _flat(population: Counted) -> tuple[Floats, Floats]:
    return population.cuts.reshape(-1, population.cuts.shape[-1]), population.ends


def _refuse_if_nothing_is_safe(whole: Counted, rule: Rule) -> None:
    if rule.allows(whole.ends).all():
        return
    if rule.min_count is None:
        raise InputError(f"A report needs at least {FEWEST_PEOPLE} people. Pass a larger cohort.")
    raise InputError(
        f"Fewer than `min_count` = {rule.min_count} people had the event, did not have it, or had "
        "it between two horizons, so every result would give a small count away. Use a larger "
        "cohort, a broader outcome or other horizons."
    )
