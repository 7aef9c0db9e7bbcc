"""The results that a report is made from, checked to be about the same people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.curve.result import DecisionCurve, grain_of
from dca_surv.errors import InputError
from dca_surv.performance.calibration import Calibration
from dca_surv.spec.settings import Settings


@dataclass(frozen=True)
class Analysis:
    """Of everyone, or of the groups of one factor."""

    curve: DecisionCurve
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Results:
    """Unprotected results. Only `release` may read them; every output is made from its frames.

    Attributes:
        own_thresholds: The curve at each person's own threshold.
        flow: The steps before the analysis, with `step` and `remaining`.
        characteristics: As `describe` gives them.
        models: The final fitted models, by label.
    """

    overall: Analysis
    subgroups: Sequence[Analysis] = ()
    own_thresholds: DecisionCurve | None = None
    flow: pd.DataFrame | None = None
    characteristics: pd.DataFrame | None = None
    models: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[Any] = ()
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        curve = self.overall.curve
        for each in self.subgroups:
            same = _alike(each.curve.settings, curve.settings, "by", "prevalence", "missing")
            same &= bool(each.curve.settings.by) and _manner(each.curve) == _manner(curve)
            if not (same and _is_part(each.curve, curve)):
                _refuse("subgroups", "bootstrap and bands included, with `by` added")
        for each in (self.overall, *self.subgroups):
            if each.calibration and not _is_of(each.calibration, each.curve):
                _refuse("calibration", "wherever it takes them")
        if own := self.own_thresholds:
            same = _alike(own.settings, curve.settings, "thresholds", "threshold_column")
            if not (same and own.settings.threshold_column and _same_risks(own, curve)):
                _refuse("own_thresholds", "with `threshold_column` in place of `thresholds`")
        if self.flow is not None and self.flow["remaining"].iloc[-1] != curve.n + curve.n_dropped:
            raise InputError(
                "`curve` was not made from all the people of `cohort`, so the participant flow "
                "would be wrong. Pass the curve of cohort.data, or leave `cohort` out."
            )

    @property
    def settings(self) -> Settings:
        return self.overall.curve.settings


def _alike(settings: Settings, model: Settings, *apart_from: str) -> bool:
    return replace(settings, **{name: getattr(model, name) for name in apart_from}) == model


def _manner(curve: DecisionCurve) -> tuple[Any, ...]:
    """What the methods paragraph says once, for the overall curve and the groups' alike."""
    rescaled = curve.settings.prevalence is not None
    return rescaled, curve.replicates, curve.bootstrap_seed, curve.band_seed


def _mean_risks(curve: DecisionCurve) -> pd.Series:
    grain = grain_of(curve)
    return grain.groupby([key for key in ("horizon", "model") if key in grain])["mean_risk"].first()


def _same_risks(one: DecisionCurve, other: DecisionCurve) -> bool:
    return one.n == other.n and np.allclose(_mean_risks(one), _mean_risks(other), 1e-9, 0)


def _is_part(groups: DecisionCurve, whole: DecisionCurve) -> bool:
    if groups.n == whole.n:
        return _same_risks(groups, whole)
    frames = groups.to_frame(), whole.to_frame()
    keys = [key for key in ("horizon", "model", "threshold") if key in frames[1]]
    some, every = (frame.groupby(keys)["n_positive"].sum() for frame in frames)
    return bool((some <= every).all())


def _is_of(calibration: Calibration, curve: DecisionCurve) -> bool:
    frame = calibration.to_frame()
    same = _alike(calibration.settings, curve.settings, "thresholds", "harm")
    if not (
        same and calibration.n == curve.n and set(frame["events"]) == set(curve.counts()["events"])
    ):
        return False
    # A mean over everyone lies between the groups' means, and with a stated prevalence between
    # those of the cases and the controls, which only the histogram can show.
    keys = [key for key in ("horizon", "model") if key in frame]
    if curve.settings.prevalence is None:
        expected, means = frame.groupby(keys)["expected"], _mean_risks(curve)
        return bool(means.between(expected.min() * (1 - 1e-6), expected.max() * (1 + 1e-6)).all())
    rows = curve.to_frame().merge(calibration.distribution(), on=[*keys, *frame.filter(["group"])])
    at = [*keys, *frame.filter(["group"]), "threshold"]
    surely = rows["n_y"].where(rows["risk_from"] >= rows["threshold"], 0)
    perhaps = rows["n_y"].where(rows["risk_to"] > rows["threshold"], 0)
    sums = rows.assign(surely=surely, perhaps=perhaps).groupby(at)
    return bool(
        sums["n_positive"].first().between(sums["surely"].sum(), sums["perhaps"].sum()).all()
    )


def _refuse(option: str, how: str) -> None:
    raise InputError(
        f"`{option}` is not of the same analysis as `curve`. Make it from the same data and with "
        f"the same options, {how}."
    )
