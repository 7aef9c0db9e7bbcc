"""Results to the frames that may leave. Tables, figures and text are all made from these."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.curve.impact import under_treatment
from dca_surv.curve.printout import few_thresholds
from dca_surv.curve.result import grain_of
from dca_surv.curve.tables import leading_runs
from dca_surv.disclosure import rounded_curves, rounded_measures
from dca_surv.disclosure.grain import Grain
from dca_surv.disclosure.results import Analysis, Results
from dca_surv.disclosure.rounded_models import released_models
from dca_surv.disclosure.rounding import Rounding, significant
from dca_surv.disclosure.tables import Tables, tables_of, tables_of_everyone
from dca_surv.disclosure.warning_texts import warning_texts
from dca_surv.errors import InputError
from dca_surv.people.censoring import Censoring
from dca_surv.spec.report_options import ReportSettings
from dca_surv.spec.settings import Settings

# A group with fewer events, or non-events, tells nothing, and its label may be an ID.
FEWEST_IN_A_GROUP = 5
_MOST_UNNAMED_THRESHOLDS = 3
# What names a row. Every other column of a rounded table is made anew.
_LABELS = (
    *("first", "second", "model", "measure", "threshold", "variable", "level", "people"),
    *("risk_group", "risk_from", "risk_to", "from_category", "to_category", "horizon", "group"),
)
_HEAD_COUNTS = ("n", "n_positive", "events", "competing", "censored")


@dataclass(frozen=True)
class Release:
    """Everything that a report may show.

    Attributes:
        tables: By the names of their files. Those that do not apply are absent.
        models: The text of each final model's file.
        at: The thresholds of the text: the named ones, or else some examples.
        factors: The columns of each subgroup factor, under its name in the tables.
        unit: What counts are rounded to; None if the release is exact.
        left_out: The factors of which some groups are not shown.
        unsaved: The models whose files are not given.
    """

    settings: Settings
    report: ReportSettings
    tables: Tables
    models: dict[str, str]
    at: tuple[float, ...]
    factors: dict[str, tuple[str, ...]]
    unit: int | None
    left_out: tuple[str, ...]
    unsaved: tuple[str, ...]
    censoring: Censoring
    within_folds: bool
    replicates: int | None
    bootstrap_seed: int | None
    band_seed: int | None
    warnings: tuple[str, ...]

    @property
    def horizons(self) -> tuple[float | None, ...]:
        return self.settings.horizons or (None,)

    def part(self, table: str, factor: str | None = None) -> pd.DataFrame:
        """A table, or one factor's rows of it. It is empty if there is no such table."""
        frame = self.tables.get(table, pd.DataFrame(columns=["factor", "threshold"]))
        return frame if factor is None else frame[frame["factor"] == factor]


def release(results: Results, report: ReportSettings) -> Release:
    curve, calibration = results.overall.curve, results.overall.calibration
    tables, rounding, grain = tables_of_everyone(results, report), None, None
    if report.min_count:
        rounding = Rounding(report.min_count, grain_of(curve)["mean_risk"].to_numpy()[:1].tobytes())
        grains = _grains(results.overall, tables, rounding)
        _refuse_if_nothing_is_left(grains, rounding)
        tables, grain = _rounded(tables, grains), grains[-1][1]
    tables = {"flow": _flow(results, grain), **_derived(tables, curve.settings, report)}
    factors = {", ".join(each.curve.settings.by): each for each in results.subgroups}
    left_out = []
    for factor, analysis in factors.items():
        parts, is_whole = _subgroup_tables(analysis, report, rounding and rounding.of(factor))
        left_out += [] if is_whole else [factor]
        for name, frame in parts.items():
            earlier = [tables[f"subgroup_{name}"]] if f"subgroup_{name}" in tables else []
            tables[f"subgroup_{name}"] = pd.concat(
                [*earlier, frame.assign(factor=factor)], ignore_index=True
            )
    tables["coefficients"], models = released_models(results.models, rounding)
    examples = few_thresholds(tables["curve"], _MOST_UNNAMED_THRESHOLDS)[:_MOST_UNNAMED_THRESHOLDS]
    return Release(
        curve.settings,
        report,
        {name: frame for name, frame in tables.items() if len(frame)},
        models,
        report.at or tuple(sorted(set(map(float, examples)))),
        {factor: each.curve.settings.by for factor, each in factors.items()},
        rounding.unit if rounding else None,
        tuple(left_out),
        tuple(label for label in results.models if label not in models),
        _censoring(curve.censoring, grain),
        bool(calibration and calibration.within_folds),
        curve.replicates,
        curve.bootstrap_seed,
        curve.band_seed,
        warning_texts(results.warnings, grain),
    )


def _panels(frame: pd.DataFrame) -> dict[tuple[Any, Any], pd.DataFrame]:
    """The rows of each horizon and group. Either is None where it does not apply."""
    keys = [key for key in ("horizon", "group") if key in frame]
    parts = frame.groupby(keys, sort=False) if keys else [((), frame)]
    named = ((dict(zip(keys, labels, strict=True)), rows) for labels, rows in parts)
    return {(each.get("horizon"), each.get("group")): rows for each, rows in named}


def _grains(analysis: Analysis, tables: Tables, rounding: Rounding) -> list[tuple[Any, Grain]]:
    curve, sizes = analysis.curve, _panels(grain_of(analysis.curve))
    return [
        (
            key,
            Grain(
                rounding if key[1] is None else rounding.of(key[1]),
                curve.settings,
                n,
                risk,
                sizes[key],
            ),
        )
        for key, row in _panels(tables["counts"]).items()
        for n, risk in row[["n", "observed_risk"]].to_numpy(float)
    ]


def _rounded(tables: Tables, grains: list[tuple[Any, Grain]]) -> Tables:
    panels = {name: _panels(frame) for name, frame in tables.items() if len(frame)}
    parts: dict[str, list[pd.DataFrame]] = {}
    for key, grain in grains:
        # A table with no horizon of its own goes with the last.
        keys = [key, (None, None)] if key == grains[-1][0] else [key]
        own = {name: each[k] for name, each in panels.items() for k in keys if k in each}
        for name, frame in _rounded_panel(own, grain):
            parts.setdefault(name, []).append(frame)
    joined = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    return {
        name: frame.astype(dict.fromkeys(frame.columns.intersection(_HEAD_COUNTS), np.int64))
        for name, frame in joined.items()
    }


def _rounded_panel(exact: Tables, grain: Grain) -> Iterator[tuple[str, pd.DataFrame]]:
    def anew(rows: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
        labels = {name: rows[name].to_numpy() for name in rows if name in _LABELS}
        every = labels | columns
        return pd.DataFrame({name: every[name] for name in rows if name in every}, range(len(rows)))

    shown = anew(exact["curve"], rounded_curves.curve(exact["curve"], grain))
    curves, bars = (exact["curve"], shown), exact.get("risk_distribution")
    ways: dict[str, tuple[Any, ...]] = {
        "counts": (rounded_curves.counts,),
        "differences": (rounded_curves.differences, *curves),
        "consequences": (rounded_curves.consequences, shown),
        "impact": (rounded_measures.impact, *curves),
        "calibration": (rounded_measures.calibration, bars),
        "smooth_calibration": (rounded_measures.smooth_calibration, bars),
        "risk_groups": (rounded_measures.risk_groups,),
        "risk_distribution": (rounded_measures.risk_distribution,),
        "discrimination": (rounded_measures.discrimination,),
        "reclassification": (rounded_measures.reclassification,),
        "reclassification_table": (rounded_measures.reclassification_table,),
        "follow_up": (rounded_measures.follow_up,),
        "own_threshold_curve": (rounded_measures.at_own_thresholds,),
        "own_threshold_differences": (rounded_measures.at_own_thresholds,),
        "characteristics": (rounded_measures.characteristics,),
    }
    for name, rows in exact.items():
        way, *others = ways.get(name, (None,))
        yield name, shown if name == "curve" else anew(rows, way(rows, grain, *others))


def _subgroup_tables(
    analysis: Analysis, report: ReportSettings, rounding: Rounding | None
) -> tuple[Tables, bool]:
    """Without the groups that are too small, and whether there were none."""
    tables = tables_of(analysis, [analysis.curve.compare(*pair) for pair in report.compare])
    sizes = grain_of(analysis.curve)
    small = set(sizes["group"][sizes[["events", "others"]].min(axis=1) < FEWEST_IN_A_GROUP])
    if rounding:
        grains = _grains(analysis, tables, rounding)
        small |= {group for (_, group), grain in grains if not grain.can_be_shown}
        tables = _rounded(tables, [each for each in grains if each[0][1] not in small])
    kept = {name: t[~t["group"].isin(small)] for name, t in tables.items() if len(t)}
    return {name: frame for name, frame in kept.items() if len(frame)}, not small


def _derived(tables: Tables, settings: Settings, report: ReportSettings) -> Tables:
    """Add what follows from released tables alone."""
    ranges = []
    for (horizon, _), rows in _panels(tables["curve"]).items():
        shape = len(settings.strategies), -1
        benefit, states = (
            rows[name].to_numpy().reshape(shape) for name in ("net_benefit", "status")
        )
        runs = pd.DataFrame(
            leading_runs(benefit, states == "sparse", np.array(settings.thresholds), settings)
        )
        ranges.append(runs if horizon is None else runs.assign(horizon=horizon))
    impact = tables.get("impact", pd.DataFrame())
    if len(impact):
        per_person = impact.filter(like="extra_")
        impact = impact.assign(**1000 * per_person, per=1000)
        if report.risk_reduction:
            events = per_person.filter(regex="flagged(_low|_high)?$").to_numpy().T
            treated = per_person["extra_treated"].to_numpy()
            impact = impact.assign(**under_treatment(treated, events, report.risk_reduction, 1000))
    if "characteristics" in tables:
        tables["characteristics"] = tables["characteristics"].drop(columns="range", errors="ignore")
    return tables | {"ranges": pd.concat(ranges, ignore_index=True), "impact": impact}


def _flow(results: Results, grain: Grain | None) -> pd.DataFrame:
    curve = results.overall.curve
    steps = [("In the data", curve.n + curve.n_dropped)]
    if results.flow is not None:
        steps = list(zip(results.flow["step"], results.flow["remaining"], strict=True))
    names, remaining = zip(
        *steps, *[("Missing values", curve.n)] * bool(curve.n_dropped), strict=True
    )
    excluded = -np.diff(remaining, prepend=remaining[0])
    counts = np.array([excluded, remaining])
    excluded, left = grain.rounding.count(counts).astype(np.int64) if grain else counts
    return pd.DataFrame({"step": names, "excluded": excluded, "remaining": left})


def _censoring(done: Censoring, grain: Grain | None) -> Censoring:
    if grain is None:
        return done
    risks = {
        name: float(grain.event(getattr(done, name))) for name in ("plain_risk", "weighted_risk")
    }
    weights = {
        n: float(significant(getattr(done, n), 2)) for n in ("lowest_weight", "highest_weight")
    }
    return replace(done, **risks, **weights)  # type: ignore[arg-type]


def _refuse_if_nothing_is_left(grains: list[tuple[Any, Grain]], rounding: Rounding) -> None:
    if not all(grain.can_be_shown for _, grain in grains):
        raise InputError(
            f"Too few people had the event, or did not have it, for anything to be left once "
            f"counts are rounded to {rounding.unit} by `min_count`. Use a larger cohort, a broader "
            "outcome or a later horizon; or for an exact report that stays inside, `min_count=1`."
        )
