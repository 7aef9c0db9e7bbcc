"""The tables of a calibration, for one horizon and one model at a time."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.estimate.people import CENSORED, COMPETING, EVENT
from dca_surv.estimate.tally import risk_bins
from dca_surv.estimate.uncertainty import critical_value
from dca_surv.inputs.options import Settings, check_settings
from dca_surv.inputs.reduce import read_people
from dca_surv.inputs.rows import Rows
from dca_surv.models.accuracy import KnownOutcomes, auc, brier
from dca_surv.models.sampling import population_weights
from dca_surv.models.transforms import Floats
from dca_surv.results.build import build_panels
from dca_surv.results.panel import long_frame
from dca_surv.results.tables import curve_columns

_MOST_BARS = 50
_BAR_WIDTHS = (1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 0.001, 0.002, 0.005, 0.01, 0.02)


def bar_edges(risks: Iterable[NDArray[Any]]) -> Floats:
    """Round edges, which give away nobody's risk, up to where 99% of every model's risks lie."""
    top = max(float(np.quantile(risk.astype(float), 0.99)) for risk in risks)
    width = next(width for width in _BAR_WIDTHS if top <= width * _MOST_BARS)
    even = (width * np.arange(int(top / width + 1e-6) + 2)).round(10)
    return np.append(even[even < 1], 1.0)


class Assessment:
    """What all models share at a horizon: the outcomes, and everyone's observed risk."""

    def __init__(self, rows: Rows, settings: Settings, horizon: float | None) -> None:
        self.settings, self.horizon = settings, horizon
        weight = population_weights(rows, settings)
        self.weight = np.ones(len(rows.status)) if weight is None else weight
        self.case, lost = rows.status == EVENT, np.zeros(len(rows.status), bool)
        if rows.time is not None and horizon is not None:
            self.case &= rows.time <= horizon
            lost = (rows.status == CENSORED) & (rows.time < horizon) & (self.weight > 0)
        columns = {"event": rows.status, "time": rows.time, "weights": weight}
        self.columns = {name: values for name, values in columns.items() if values is not None}
        self.overall = self._observed().iloc[0]
        estimable = not np.isnan(self.overall["observed"])
        self.known = KnownOutcomes(self.case, lost, rows.time, self.weight) if estimable else None

    def frames(
        self, model: str, risk: NDArray[Any], groups: int, edges: Floats
    ) -> list[pd.DataFrame]:
        """The summary, the risk groups and the distribution."""
        rank = np.unique(risk, return_inverse=True)[1]
        exact = risk.astype(float)
        frames = [
            pd.DataFrame([self._summary(exact, rank)]),
            self._groups(exact, rank, groups),
            self._distribution(risk, edges),
        ]
        for frame in frames:
            frame.insert(0, "model", model)
            if self.horizon is not None:
                frame["horizon"] = self.horizon
        return frames

    def _observed(self, group: NDArray[np.intp] | None = None) -> pd.DataFrame:
        """At threshold 0, the net benefit of treating everyone is the observed risk."""
        data: dict[str, Any] = {**self.columns, "nobody": np.zeros(len(self.case))}
        options: dict[str, Any] = {name: name for name in self.columns}
        if group is not None:
            data["by"], options["by"] = group, "by"
        options |= {"horizon": self.horizon, "competing": COMPETING, "level": self.settings.level}
        settings = check_settings(risks="nobody", thresholds=0, **options)
        panels = build_panels(read_people(data, settings), settings)
        curve = long_frame(panels, [curve_columns(panel, settings, None) for panel in panels])
        curve = curve[curve["model"] == "treat_all"].rename(columns={"net_benefit": "observed"})
        return curve[["observed", "se", "ci_low", "ci_high", "status"]].reset_index(drop=True)

    def _summary(self, risk: Floats, rank: NDArray[np.intp]) -> dict[str, float]:
        observed, total = float(self.overall["observed"]), self.weight.sum()
        expected = float((self.weight * risk).sum() / total)
        summary = {
            "n": len(risk),
            "events": int(self.case.sum()),
            "observed": observed,
            "expected": expected,
        }
        summary |= _named("oe_ratio", self._ratio(risk, expected))
        for name, measure in [("auc", partial(auc, rank)), ("brier", partial(brier, risk))]:
            found = self._share(*measure(self.known)) if self.known else [math.nan] * 4
            summary |= _named(name, found)
        varies = 0 < observed < 1
        scaled = 1 - summary["brier"] / (observed * (1 - observed)) if varies else math.nan
        return summary | {"scaled_brier": scaled}

    def _ratio(self, risk: Floats, expected: float) -> list[float]:
        """Observed over expected, its se, and an interval.

        The usual interval takes the expected risk as exact, and is far too narrow where few
        controls stand for many. The variance that it leaves out is added on the log scale.
        """
        if self.known is None or not expected:
            return [math.nan] * 4
        ratio, usual_se, *ends = self.overall[["observed", "se", "ci_low", "ci_high"]] / expected
        if not ratio:
            return [ratio, usual_se, *ends]
        if self.settings.prevalence is not None:  # the observed risk is stated
            usual_se, ends = 0, [ratio, ratio]
        by_observed = self.known.derivative(self.case - ratio * expected)
        se = self._se(by_observed - ratio * (risk - expected)) / self.weight.sum() / expected
        left_out = math.sqrt(max(se**2 - usual_se**2, 0)) / ratio
        with np.errstate(divide="ignore", over="ignore"):
            margins = np.log(np.divide(ends, ratio))
            margins = np.hypot(margins, critical_value(self.settings.level) * left_out)
            return [ratio, se, *ratio * np.exp(margins * [-1, 1])]

    def _se(self, derivative: Floats) -> float:
        """The infinitesimal jackknife. Cases and controls with a stated share vary apart."""
        if self.settings.prevalence is not None:
            means = np.bincount(self.case, self.weight * derivative)
            derivative = derivative - (means / np.bincount(self.case, self.weight))[self.case * 1]
        return math.sqrt(np.square(self.weight * derivative).sum())

    def _share(self, value: float, derivative: Floats) -> list[float]:
        """A measure between 0 and 1, its se, and an interval formed on the logit scale."""
        if not 1e-12 < value < 1 - 1e-12:
            return [value, math.nan, math.nan, math.nan]
        se = self._se(derivative)
        margin = min(critical_value(self.settings.level) * se / (value * (1 - value)), 700)
        ends = (value / (value + (1 - value) * math.exp(each)) for each in (margin, -margin))
        return [value, se, *ends]

    def _groups(self, risk: Floats, rank: NDArray[np.intp], groups: int) -> pd.DataFrame:
        # People of equal risk go together, to the group that holds their middle.
        tied = np.bincount(rank, self.weight)
        middle = (tied.cumsum() - tied / 2) / tied.sum()
        slot = np.minimum(middle * groups, groups - 1).astype(np.intp)
        group = np.maximum((np.bincount(slot, tied) > 0).cumsum() - 1, 0)[slot][rank]
        frame = self._counts(group, group.max() + 1)
        frame.insert(0, "risk_group", frame.index + 1)
        frame["predicted"] = np.bincount(group, self.weight * risk) / np.bincount(
            group, self.weight
        )
        frame = frame.join(self._observed(group))
        return frame if self.settings.prevalence is None else self._given_prevalence(frame, group)

    def _given_prevalence(self, frame: pd.DataFrame, group: NDArray[np.intp]) -> pd.DataFrame:
        """Narrow each group's interval, which allows for an error in the total share of cases."""
        observed, size = frame["observed"], np.bincount(group, self.weight)
        residual = self.case - observed.to_numpy()[group]
        se = np.array([self._se(residual * (group == each)) for each in frame.index]) / size
        # A notional case and control keep some width for a group that holds every case.
        case, control = (self.weight[kind].mean() / size for kind in (self.case, ~self.case))
        notional = np.hypot(case * (1 - observed), control * observed)
        kept = np.hypot(se, notional) / np.hypot(frame["se"], notional)
        ends = {end: observed + kept * (frame[end] - observed) for end in ("ci_low", "ci_high")}
        return frame.assign(se=se, **ends)

    def _distribution(self, risk: NDArray[Any], edges: Floats) -> pd.DataFrame:
        # In the risks' own precision, so that a float32 0.35 is in the bar that starts there.
        starts = edges[:-1].astype(risk.dtype if risk.dtype.kind == "f" else float)
        bar = risk_bins(risk, starts.astype(float)) - 1
        share = np.bincount(bar, self.weight, len(starts)) / self.weight.sum()
        bars = pd.DataFrame({"risk_from": edges[:-1], "risk_to": edges[1:]})
        return bars.join(self._counts(bar, len(starts))).assign(share=share)

    def _counts(self, label: NDArray[Any], labels: int) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "n": np.bincount(label, minlength=labels),
                "events": np.bincount(label[self.case], minlength=labels),
            }
        )


def _named(measure: str, values: Any) -> dict[str, float]:
    names = [measure + suffix for suffix in ("", "_se", "_low", "_high")]
    return dict(zip(names, map(float, values), strict=True))
