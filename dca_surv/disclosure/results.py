"""The results that a report is made from, checked to be about the same people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dca_surv.curve.result import DecisionCurve
from dca_surv.errors import InputError
from dca_surv.performance.calibration import Calibration
from dca_surv.spec.settings import Settings
from dca_surv.spec.thresholds import check_thresholds
from dca_surv.spec.values import listed

if TYPE_CHECKING:
    import pandas as pd

_MOST_MODELS, _MOST_THRESHOLDS, _MOST_HORIZONS = 12, 1000, 12


@dataclass(frozen=True)
class Results:
    """Unprotected results. Only `release` may read them; every output is made from its frames.

    Attributes:
        at: The thresholds that the user named, if any.
        flow: The steps before the analysis, as `Cohort.flow` has them.
        times: The follow-up of the people analysed.
    """

    curve: DecisionCurve
    at: tuple[float, ...]
    comparisons: tuple[tuple[str, str], ...]
    subgroups: DecisionCurve | None = None
    calibration: Calibration | None = None
    flow: "pd.DataFrame | None" = None
    times: Any = None
    warnings: Sequence[Any] = ()
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        curve, subgroups, calibration = self.curve, self.subgroups, self.calibration
        if subgroups is not None:
            of_curve = {n: getattr(self.settings, n) for n in ("by", "prevalence", "missing")}
            same = replace(subgroups.settings, **of_curve) == self.settings
            if not (same and subgroups.settings.by and _manner(subgroups) == _manner(curve)):
                refuse_mismatch("subgroups", "bootstrap and bands included, with `by` added")
        if calibration is not None:
            of_curve = {n: getattr(self.settings, n) for n in ("thresholds", "harm")}
            same = replace(calibration.settings, **of_curve) == self.settings
            events = set(calibration.to_frame()["events"]) == set(curve.counts()["events"])
            if not (same and events and calibration.n == curve.n):
                refuse_mismatch("calibration", "wherever it takes them")
        if self.flow is not None and self.flow["remaining"].iloc[-1] != curve.n + curve.n_dropped:
            raise InputError(
                "`curve` was not made from all the people of `cohort`, so the participant flow "
                "would be wrong. Pass the curve of cohort.data, or leave `cohort` out."
            )

    @property
    def settings(self) -> Settings:
        return self.curve.settings

    @property
    def model_pairs(self) -> list[tuple[int, int]]:
        """The comparisons between two models. Those with a reference need no cuts of their own."""
        models = list(self.settings.risks)
        pairs = (pair for pair in self.comparisons if set(pair) <= set(models))
        return [(models.index(first), models.index(second)) for first, second in pairs]


def _manner(curve: DecisionCurve) -> tuple[Any, ...]:
    """What the methods paragraph says once, for the overall curve and the groups' alike."""
    rescaled = curve.settings.prevalence is not None
    return rescaled, curve.replicates, curve.bootstrap_seed, curve.band_seed


def refuse_mismatch(option: str, how: str) -> None:
    raise InputError(
        f"`{option}` is not of the same analysis as `curve`. Make it from the same data and with "
        f"the same options, {how}."
    )


def refuse_oversized_report(settings: Settings) -> None:
    sizes = map(len, (settings.risks, settings.thresholds, settings.horizons))
    if any(map(int.__gt__, sizes, (_MOST_MODELS, _MOST_THRESHOLDS, _MOST_HORIZONS))):
        raise InputError(
            f"A report holds up to {_MOST_MODELS} models, {_MOST_THRESHOLDS:,} thresholds and "
            f"{_MOST_HORIZONS} horizons. "
            "Pass fewer, or take the tables from `decision_curve`."
        )


def check_at(at: Any, settings: Settings | None = None) -> tuple[float, ...]:
    """The named thresholds, tidied as the curve's are. With `settings`, they must be on it."""
    if at is None:
        return ()
    named = check_thresholds(at, "at")
    for threshold in set(named) - set(settings.thresholds if settings else named):
        raise InputError(
            f"`at` names {threshold:g}, which is not a threshold of the curve. Add it to "
            "`thresholds`."
        )
    return named


def check_comparisons(compare: Any, settings: Settings) -> tuple[tuple[str, str], ...]:
    """A pair or several. By default each model minus the first, or a lone one minus treat-all."""
    first, *others = settings.risks
    if compare is None:
        return tuple((model, first) for model in others) or ((first, "treat_all"),)
    given = listed(compare)
    pairs = [given] if given and isinstance(given[0], str) else [listed(each) for each in given]
    for pair in pairs:
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(
                '`compare` takes two different strategies, as in ["new", "old"], or a list of '
                "such pairs."
            )
        for name in pair:
            settings.index(name)
    return tuple(dict.fromkeys((first, second) for first, second in pairs))
