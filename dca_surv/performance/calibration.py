"""How well predicted risks agree with what happened by the horizon."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dca_surv.errors import DataWarning, collected_warnings
from dca_surv.people.gate import read_people
from dca_surv.performance import tables
from dca_surv.present import numbers
from dca_surv.present.text import Printable, Printout
from dca_surv.spec.limits import refuse_over_limit
from dca_surv.spec.settings import Settings, check_settings
from dca_surv.spec.values import whole_number

_ROWS_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Printable):
    """The calibration and accuracy of each model. It holds aggregates only.

    Every frame has `model`; `n` and `events`, the unweighted counts of people and of events by
    the horizon; and, for a time-to-event outcome, `horizon`.

    Attributes:
        settings: The options that gave this result.
        risk_groups: How many groups were asked for. Tied risks can leave fewer.
        n: People analysed.
        n_dropped: People left out by `missing="drop"`.
        warnings: Those raised on the way.

    >>> import dca_surv as dca
    >>> data = {"risk": [0.1, 0.1, 0.5, 0.5], "event": [0, 0, 0, 1]}
    >>> dca.calibration(data, "risk", "event").groups()[["n", "predicted", "observed"]]
       n  predicted  observed
    0  2        0.1       0.0
    1  2        0.5       0.5
    """

    settings: Settings
    risk_groups: int
    n: int
    n_dropped: int
    warnings: tuple[DataWarning, ...]
    _summary: pd.DataFrame
    _groups: pd.DataFrame
    _distribution: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row per model: `observed`, `expected`, `scaled_brier`, and `oe_ratio`, `auc` and
        `brier`, each of those three also with the suffixes `_se`, `_low` and `_high`."""
        return self._summary.copy()

    def groups(self) -> pd.DataFrame:
        """A row per `risk_group`, from 1 for the lowest: the mean `predicted` risk, and the
        `observed` risk with `se`, `ci_low`, `ci_high` and `status`."""
        return self._groups.copy()

    def distribution(self) -> pd.DataFrame:
        """A row per histogram bar: its `share` of the population, with risks from `risk_from` up
        to but not including `risk_to`. The last bar takes the rest, up to and including 1."""
        return self._distribution.copy()

    def plot(self, ax: Any = None) -> Any:
        """Observed against predicted risk by group, over the distribution of risks.

        Returns the Axes. Several horizons take, and return, an array of one Axes for each.
        """
        from dca_surv.present.plots.calibration import plot_calibration

        return plot_calibration(self._groups, self._distribution, ax)

    def _printout(self) -> Printout:
        level = numbers.percent(self.settings.level)
        title = f"Calibration in {self.n:,} people ({level} intervals)"
        if self.n_dropped:
            title += f"\n{self.n_dropped:,} dropped for missing values."
        header = ["Model", *["Horizon"] * bool(self.settings.horizons), "Observed", "Expected"]
        table = [[*header, "Observed / expected", "AUC", "Brier score"]]
        for _, row in self._summary.head(_ROWS_PRINTED).iterrows():
            horizon = [f"{row['horizon']:g}"] if self.settings.horizons else []
            risks = map(numbers.share, row[["observed", "expected"]])
            measures = (
                numbers.with_interval(row[[name, f"{name}_low", f"{name}_high"]], decimals)
                for name, decimals in [("oe_ratio", 2), ("auc", 3), ("brier", 4)]
            )
            table.append([row["model"], *horizon, *risks, *measures])
        hidden = len(self._summary) - _ROWS_PRINTED
        return Printout(
            [title, table, *[f"{hidden:,} more rows are in the full table."] * (hidden > 0)]
        )


def calibration(
    data: Any,
    risks: str | Iterable[str] | Mapping[str, str | Mapping[float, str]],
    event: str,
    *,
    time: str | None = None,
    horizon: float | Iterable[float] | None = None,
    cause: Any = None,
    competing: Any = None,
    no_event: Any = None,
    weights: str | None = None,
    prevalence: float | None = None,
    risk_groups: int = 10,
    missing: Literal["raise", "drop"] = "raise",
    level: float = 0.95,
) -> Calibration:
    """Compare predicted with observed risk, overall and by risk group, with AUC and Brier score.

    Observed risks come from `decision_curve`'s own estimator. AUC and Brier score weight people
    by the inverse of their chance of staying in follow-up, and count a competing event as no
    event. Intervals take the risks as given.

    Args:
        risk_groups: How many groups of about equal weight to form, up to 100. Equal risks share
            a group. The other arguments are as for `decision_curve`.

    >>> import dca_surv as dca
    >>> data = dca.simulate_cohort(20_000)
    >>> result = dca.calibration(data, "true_risk", "event", time="time", horizon=10, competing=2)
    >>> result.to_frame()["oe_ratio"].round(1).tolist()
    [1.0]
    """
    settings = check_settings(locals())
    risk_groups = whole_number(risk_groups, "risk_groups", 1)
    refuse_over_limit("risk groups", risk_groups, "Pass fewer as `risk_groups`.")
    with collected_warnings() as warnings:
        people = read_people(data, settings)
    columns, rows = iter(people.risks), []
    for each in settings.horizons or (None,):
        by_model = {model: next(columns) for model in settings.risks}
        population, edges = people.at(each, settings), tables.bar_edges(by_model.values())
        for model, risk in by_model.items():
            ranked = risk.astype(float), np.unique(risk, return_inverse=True)[1], population
            frames = [
                tables.summary(*ranked, settings.level),
                tables.risk_group_table(*ranked, risk_groups, settings.level),
                tables.distribution(risk, population, edges),
            ]
            for frame in frames:
                frame.insert(0, "model", model)
                if each is not None:
                    frame["horizon"] = each
            rows.append(frames)
    counts = len(people), people.totals.rows - len(people)
    joined = (pd.concat(kind, ignore_index=True) for kind in zip(*rows, strict=True))
    return Calibration(settings, risk_groups, *counts, tuple(warnings), *joined)
