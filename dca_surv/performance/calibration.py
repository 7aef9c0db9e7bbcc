"""How well predicted risks agree with what happened by the horizon, and how well they rank."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dca_surv.errors import DataWarning, InputError, collected_warnings, warn
from dca_surv.estimate.binned import CENSORED, EVENT
from dca_surv.people.censoring import Censoring, with_censoring
from dca_surv.people.gate import People, read_people
from dca_surv.performance.comparison import MeasureComparison, difference_frame, positions
from dca_surv.performance.folds import Folds
from dca_surv.performance.panel import Panel, build_panel
from dca_surv.performance.printout import calibration_printout
from dca_surv.present.numbers import percent
from dca_surv.present.text import Printable, Printout
from dca_surv.read.names import quoted_few
from dca_surv.spec.limits import refuse_over_limit
from dca_surv.spec.settings import Settings, check_settings
from dca_surv.spec.values import whole_number

_MOST_ROWS_OF_A_MODEL = 100


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Printable):
    """The calibration, discrimination and accuracy of each model. It holds aggregates only.

    Every frame has `model`, and `horizon` and `group` where they apply. `n` and `events` are the
    unweighted counts of people and of events by the horizon.

    Attributes:
        settings: The options that gave this result.
        risk_groups: How many groups were asked for. Tied risks can leave fewer.
        n: People analysed.
        n_dropped: People left out by `missing="drop"`.
        censoring: Whether, and by what, the result is weighted for censoring.
        within_folds: The cross-fitted models, whose AUC and C-index compare people only within a
            fold.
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
    censoring: Censoring
    within_folds: tuple[str, ...]
    warnings: tuple[DataWarning, ...]
    _panels: tuple[Panel, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row per model: `observed`, `expected`, `ici`, `e50` and `e90`; and `oe_ratio`, `auc`,
        `brier`, `scaled_brier`, `c_index`, `intercept` and `slope`, each of those also with the
        suffixes `_se`, `_low` and `_high`."""
        return self._frame("summary")

    def groups(self) -> pd.DataFrame:
        """A row per `risk_group`, from 1 for the lowest: the mean `predicted` risk, and the
        `observed` risk with `se`, `ci_low`, `ci_high` and `status`."""
        return self._frame("groups")

    def distribution(self) -> pd.DataFrame:
        """A row per histogram bar: its `share` of the population, with risks from `risk_from` up
        to but not including `risk_to`. The last bar takes the rest, up to and including 1."""
        return self._frame("distribution")

    def smooth(self) -> pd.DataFrame:
        """The smooth curve: at each round `predicted` risk, the `observed` risk with `ci_low` and
        `ci_high`. The spline has 4 or 3 `knots`, or 0 if only a straight line could be fitted."""
        return self._frame("smooth")

    def compare(self, first: str, second: str) -> MeasureComparison:
        """The paired differences in AUC, C-index and Brier score: `first` minus `second`."""
        pair = str(first), str(second)
        frame = difference_frame(self._panels, *positions(*pair, list(self.settings.risks)))
        return MeasureComparison(self.settings, *pair, frame, self._notes(pair))

    def plot(self, ax: Any = None, *, thresholds: Any = None, at: Any = ()) -> Any:
        """Observed against predicted risk, by group and smoothed, over the distribution of risks.

        The axes reach the highest of `thresholds`, and those of `at` are marked. Returns the Axes.
        Several horizons or groups take, and return, an array of one Axes for each.
        """
        from dca_surv.present.plots.calibration import plot_calibration

        frames = self.groups(), self.distribution(), self.smooth()
        return plot_calibration(*frames, ax, thresholds=thresholds, at=at)

    def _frame(self, name: str) -> pd.DataFrame:
        frames = [p.frames[name].assign(**p.labels) for p in self._panels if name in p.frames]
        frame = pd.concat([each for each in frames if len(each)] or frames[:1], ignore_index=True)
        return frame[sorted(frame, key=self._panels[0].labels.__contains__)]  # the labels last

    def _notes(self, models: Iterable[str]) -> tuple[str, ...]:
        notes = [self.censoring.note]
        if self.censoring.weighted:
            notes.append("The C-index is weighted too, so it is not Harrell's.")
        if folded := [model for model in models if model in self.within_folds]:
            notes.append(
                f"Cross-fitted: {quoted_few(folded)}. AUC and C-index compare people only "
                "within a fold."
            )
        return tuple(notes)

    def _printout(self) -> Printout:
        title = f"Calibration in {self.n:,} people ({percent(self.settings.level)} intervals)"
        if self.n_dropped:
            title += f"\n{self.n_dropped:,} dropped for missing values."
        if self.settings.cluster is not None:
            title += f"\nIntervals allow for clusters of {self.settings.cluster}."
        if self.settings.imputation is not None:
            title += "\nImputed copies are pooled by Rubin's rules."
        return calibration_printout(title, self.to_frame(), self._notes(self.settings.risks))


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
    prevalence: float | Mapping[Hashable, float] | None = None,
    censoring: str | None = None,
    cluster: str | None = None,
    imputation: str | None = None,
    by: str | Iterable[str] | None = None,
    risk_groups: int = 10,
    missing: Literal["raise", "drop"] = "raise",
    level: float = 0.95,
) -> Calibration:
    """Each model's calibration, discrimination and accuracy, with intervals.

    Observed risks come from `decision_curve`'s own estimator, and a competing event counts as no
    event. Intervals take the risks as given. Where a risk column has its folds beside it, as from
    `cross_fit`, the AUC and C-index compare people only within a fold.

    Args:
        risk_groups: How many groups of about equal weight to form, up to 100. Equal risks share
            a group. The other arguments are as for `decision_curve`.

    Warns:
        DataWarning: If a risk of exactly 0 or 1, which intercept and slope leave out, was wrong.

    >>> import dca_surv as dca
    >>> data = dca.simulate_cohort(20_000)
    >>> outcome = {"event": "event", "time": "time", "horizon": 10, "competing": 2}
    >>> result = dca.calibration(data, ["clinical", "polygenic"], **outcome)
    >>> result.to_frame()["oe_ratio"].round(1).tolist()
    [1.0, 1.0]
    >>> result.compare("polygenic", "clinical").to_frame()["measure"].tolist()
    ['auc', 'c_index', 'brier']
    """
    settings = check_settings(locals())
    risk_groups = whole_number(risk_groups, "risk_groups", 1)
    refuse_over_limit("risk groups", risk_groups, "Pass fewer as `risk_groups`.")
    with collected_warnings() as warnings:
        folds = Folds.find(data, settings)
        people = read_people(data, settings, others=folds.columns.values())
        folds.check(people)
        people, followed = with_censoring(people, settings)
        parts = people.parts(settings)
        refuse_over_limit(
            "result rows",
            len(parts) * len(people.risks) * _MOST_ROWS_OF_A_MODEL,
            "There is a curve for each model, group and horizon: ask for fewer.",
        )
        _warn_of_wrong_certainty(people, settings)
        panels = tuple(
            build_panel(copies, each, group, folds, settings, risk_groups)
            for each in settings.horizons or (None,)
            for group, copies in parts.items()
        )
    if not any("groups" in panel.frames for panel in panels):
        raise InputError("`prevalence` needs cases and controls, and no group of `by` has both.")
    folded = tuple(m for m, columns in settings.risks.items() if folds.columns.keys() & columns)
    counts = people.n, people.n_dropped
    return Calibration(settings, risk_groups, *counts, followed, folded, tuple(warnings), panels)


def _warn_of_wrong_certainty(people: People, settings: Settings) -> None:
    """Risks of 0 and 1 that came true add nothing to a fit, so leaving those out loses nothing."""
    horizons = np.repeat(settings.horizons or (np.inf,), len(settings.risks))
    for column, risk, horizon in zip(settings.risk_columns, people.risks, horizons, strict=True):
        certain = np.flatnonzero((risk == 0) | (risk == 1))
        if len(certain) == len(risk):  # a yes/no test has no slope
            continue
        status = people.status[certain]
        time = np.zeros(len(certain)) if people.time is None else people.time[certain]
        case = (status == EVENT) & (time <= horizon)
        lost = (status == CENSORED) & (time < horizon) & (people.time is not None)
        if wrong := int(np.count_nonzero((risk[certain] != case) & ~lost)):
            warn(
                "Column {column!r} gives a risk of exactly 0 or 1 to {people:,} people whose "
                "outcome was the opposite. The intercept, slope and smooth curve leave out such "
                "risks. If they were rounded, pass them unrounded.",
                column=column,
                people=-(-wrong // people.copies),
            )
