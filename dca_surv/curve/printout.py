"""What a curve and a comparison print."""

from typing import Any

import numpy as np
import pandas as pd

from dca_surv.present.numbers import ABSENT, number, percent, share, with_interval
from dca_surv.present.text import Printout, panels, panels_left_out, table
from dca_surv.spec.settings import REFERENCES, Settings

_THRESHOLDS_SHOWN = 5
_STRATEGIES_SHOWN = 12
_ROUND_THRESHOLDS = (0.05, 0.1, 0.2, 0.01, 0.02, 0.3, 0.5, 0.15, 0.4, 0.6, 0.7, 0.8)
_SPARSE_NOTE = "* Few positives{}: the estimate is unstable."


def curve_printout(
    frame: pd.DataFrame,
    totals: pd.DataFrame,
    settings: Settings,
    dropped: int,
    replicates: int | None,
    censoring: str,
    most_thresholds: int,
) -> Printout:
    names = settings.strategies
    shown = (
        names if len(names) <= _STRATEGIES_SHOWN else names[: _STRATEGIES_SHOWN - 2] + names[-2:]
    )
    frame = frame[frame["model"].isin(shown)]
    frame = frame[frame["threshold"].isin(few_thresholds(frame, most_thresholds))]
    method = f", with {replicates:,} bootstrap replicates" if replicates else ""
    title = f"Decision curve{method}"
    if dropped:
        title += f"\n{_people(dropped)} dropped for missing values."
    if settings.cluster is not None:
        title += f"\nIntervals allow for clusters of {settings.cluster}."
    if settings.imputation is not None:
        title += "\nImputed copies are pooled by Rubin's rules."
    blocks: list[str | list[list[str]]] = [f"{title}\n{censoring}".strip()]
    for (label, rows), counts in zip(panels(frame), totals.itertuples(), strict=False):
        rows = rows[rows["model"] != "treat_none"].sort_values("threshold", kind="stable")
        decimals = max(3, _decimals(rows) + 2)
        columns = {
            "Threshold": rows["threshold"].map(_threshold).mask(rows["threshold"].duplicated(), ""),
            "Strategy": rows["model"],
            "Flagged": [percent(each, 1) for each in rows["test_pos_rate"]],
            "Net benefit": [number(each, decimals) for each in rows["net_benefit"]],
            f"Per 1,000 ({percent(settings.level)} interval)": _estimate_cells(rows, "net_benefit"),
        }
        blocks.append("\n".join(filter(None, [label, _cohort_line(counts, settings)])))
        blocks.append(table(columns))
    notes = ["treat_none is 0 at every threshold."]
    if len(shown) < len(names):
        notes.append(f"{len(names) - len(shown):,} more models are in the full table.")
    return Printout([*blocks, " ".join(notes + _notes(frame, settings))])


def comparison_printout(
    title: str, frame: pd.DataFrame, settings: Settings, most_thresholds: int
) -> Printout:
    frame = frame[frame["threshold"].isin(few_thresholds(frame, most_thresholds))]
    blocks: list[str | list[list[str]]] = [
        f"{title}: net benefit per 1,000 people ({percent(settings.level)} interval)"
    ]
    for label, rows in panels(frame):
        columns = {
            "Threshold": map(_threshold, rows["threshold"]),
            "Difference": _estimate_cells(rows, "difference"),
            "P(better)": map(_probability, rows["prob_better"]),
            "Tests per net true positive": [number(each, 0) for each in rows["test_tradeoff"]],
        }
        blocks += [label] if label else []
        blocks.append(table(columns))
    notes = _notes(frame, settings)
    return Printout([*blocks, " ".join(notes)] if notes else blocks)


def reclassification_printout(
    first: str, second: str, summary: pd.DataFrame, cells: pd.DataFrame, settings: Settings
) -> Printout:
    blocks: list[str | list[list[str]]] = [
        f"Reclassification from {second} (rows) to {first} (columns): people, and their risk"
    ]
    for (label, rows), (_, measures) in zip(panels(cells), panels(summary), strict=True):
        names = list(rows["from_category"].unique())
        texts = [
            f"{row.n:,} ({share(row.risk)}){'*' * (row.status == 'sparse')}" if row.n else "0"
            for row in rows.itertuples()
        ]
        grid = {"": names} | {name: texts[at :: len(names)] for at, name in enumerate(names)}
        values = 100 * measures[["estimate", "ci_low", "ci_high"]].to_numpy()
        nri = {
            "NRI": ["Events, net % up", "Non-events, net % down"],
            f"Estimate ({percent(settings.level)} interval)": [with_interval(v, 1) for v in values],
        }
        blocks += [*filter(None, [label]), table(grid), table(nri)]
    notes = [note.replace("positives", "people") for note in _notes(cells, settings)]
    return Printout([*blocks, " ".join(notes)] if notes else blocks)


def impact_printout(frame: pd.DataFrame, most_thresholds: int) -> Printout:
    frame = frame[frame["threshold"].isin(few_thresholds(frame, most_thresholds))]
    per, reduction = frame.iloc[0][["per", "assumed_risk_reduction"]]
    blocks: list[str | list[list[str]]] = [
        f"Impact per {per:,.0f} people. The last three columns assume that treatment cuts the "
        f"risk of everyone flagged by {percent(reduction)}."
    ]
    for label, rows in panels(frame):
        columns = {"Threshold": list(map(_threshold, rows["threshold"]))}
        for name in ("extra_treated", "extra_events_flagged", "events_prevented"):
            values = rows[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            heading = name.replace("_", " ").capitalize()
            columns[heading] = [with_interval(row, int(per < 10_000)) for row in values]
        for name in ("screen", "treat"):
            columns[f"Needed to {name}"] = [number(v, 0) for v in rows[f"number_needed_to_{name}"]]
        blocks += [*filter(None, [label]), table(columns)]
    return Printout(blocks)


def frame_printout(title: str, frame: pd.DataFrame, most_thresholds: int) -> Printout:
    """Any other frame of results, as it stands."""
    if "threshold" in frame:
        frame = frame[frame["threshold"].isin(few_thresholds(frame, most_thresholds))]

    def cell(name: str, value: Any) -> str:
        if name.startswith(("threshold", "risk_from", "risk_to")):
            return _threshold(value)
        if pd.isna(value):
            return ABSENT
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    # Limits and standard errors would make the lines too long to read. They are in the file.
    shown = [name for name in frame if not name.endswith(("_se", "_low", "_high")) or "ci_" in name]
    columns = {name: [cell(name, value) for value in frame[name]] for name in shown}
    return Printout([title, table(columns)])


def few_thresholds(frame: pd.DataFrame, most: int) -> Any:
    """All the thresholds if they are few; else round ones, where the models flag enough people
    and the strategies differ."""
    thresholds = frame["threshold"].unique()
    if len(thresholds) <= most:
        return thresholds  # in a list, the NaN of own thresholds would match nothing
    models = frame[~frame["model"].isin(REFERENCES)] if "model" in frame else frame
    reliable = models["status"] == "ok"
    choices = [
        models.loc[each, "threshold"].unique() for each in (reliable & _differs(models), reliable)
    ]
    candidates = np.sort(next((each for each in choices if len(each) >= 2), thresholds))
    chosen = [each for each in _ROUND_THRESHOLDS if each in candidates][:_THRESHOLDS_SHOWN]
    evenly = np.linspace(0, len(candidates) - 1, _THRESHOLDS_SHOWN).round().astype(int)
    return chosen if len(chosen) >= 4 else list(candidates[evenly])


def _differs(rows: pd.DataFrame) -> Any:
    """Where a model is not all but the same as treating everyone, or as its rival."""
    if "test_pos_rate" in rows:
        return rows["test_pos_rate"].between(1e-3, 0.9)
    if "flagged" in rows:
        return rows["flagged"].between(1, 900)
    return rows["se"] > 0.2 * rows["se"].median() if "se" in rows else True


def _estimate_cells(rows: pd.DataFrame, column: str) -> list[str]:
    """Each estimate per 1,000, with its interval."""
    values = 1000 * rows[[column, "ci_low", "ci_high"]].to_numpy()
    digits = _decimals(rows)
    return [
        "not estimable"
        if status == "not_estimable"
        else with_interval(row, digits) + "*" * (status == "sparse")
        for row, status in zip(values, rows["status"], strict=True)
    ]


def _decimals(rows: pd.DataFrame) -> int:
    """Decimals, per 1,000, that show the narrowest interval's width to about two figures."""
    widths = 1000 * (rows["ci_high"] - rows["ci_low"]).to_numpy()
    return int(np.clip(1 - np.floor(np.log10(widths[widths > 0].min(initial=1))), 1, 4))


def _cohort_line(counts: Any, settings: Settings) -> str:
    parts = [_people(counts.n), f"{counts.events:,} event{'s' * (counts.events != 1)}"]
    if settings.competing:
        parts.append(f"{counts.competing:,} competing")
    if settings.horizons:
        parts.append(f"{counts.censored:,} censored before the horizon")
    risk = share(counts.observed_risk)
    kind = "stated prevalence" if settings.prevalence else "observed risk"
    return f"{', '.join(parts)}; {kind} {risk}{' (weighted)' * bool(settings.weights)}"


def _notes(frame: pd.DataFrame, settings: Settings) -> list[str]:
    notes = (
        [_SPARSE_NOTE.format(" or clusters" * bool(settings.cluster))]
        if (frame["status"] == "sparse").any()
        else []
    )
    return notes + panels_left_out(frame)


def _threshold(value: float) -> str:
    return "Own" if np.isnan(value) else percent(value)


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def _probability(value: float) -> str:
    if np.isnan(value):
        return ABSENT
    return ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else f"{value:.2f}"
