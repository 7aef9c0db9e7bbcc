"""Results to the frames that may leave. Tables, figures and text are all made from these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from dca_surv.curve.printout import few_thresholds
from dca_surv.curve.result import DecisionCurve
from dca_surv.disclosure.cuts import Mask
from dca_surv.disclosure.results import Results
from dca_surv.disclosure.rule import WITHHELD, Rule
from dca_surv.disclosure.selection import Selection, means_shown, select
from dca_surv.disclosure.warning_texts import warning_texts
from dca_surv.performance.calibration import Calibration
from dca_surv.spec.settings import REFERENCES, Settings

_LABELS = ("model", "first", "second", "threshold", "risk_group", "horizon", "group", "status")
_MOST_UNNAMED_THRESHOLDS = 3


@dataclass(frozen=True)
class Release:
    """Everything that a report may show. A withheld row keeps only its labels.

    Attributes:
        tables: By the names of their files. Those that do not apply are absent.
        at: The thresholds of the text, which `named` says that the user chose.
        ungrouped: Whether some people are in the total and in no group.
        follow_up: The total and the median time, if they are known.
    """

    settings: Settings
    rule: Rule
    tables: dict[str, pd.DataFrame]
    at: tuple[float, ...]
    named: bool
    comparisons: tuple[tuple[str, str], ...]
    by: tuple[str, ...]
    groups_withheld: bool
    ungrouped: bool
    replicates: int | None
    bootstrap_seed: int | None
    band_seed: int | None
    follow_up: tuple[float, float] | None
    warnings: tuple[str, ...]


def release(results: Results, rule: Rule) -> Release:
    curve, subgroups, shown = results.curve, results.subgroups, select(results, rule)
    rows = _strategy_rows(shown.overall, results)
    tables = {
        "flow": _flow(results, rule),
        "counts": curve.counts(),
        "curve": _withheld(curve.to_frame(), rows),
        "differences": _differences(curve, shown.overall, results),
        "consequences": _withheld(curve.consequences(), rows),
        "ranges": _ranges(curve, shown.overall),
    }
    if results.calibration is not None:
        tables |= _calibration_tables(results.calibration, shown, rule)
    if subgroups is not None and shown.groups:
        tables |= _subgroup_tables(subgroups, shown, results)
    _withhold_small_outcomes(tables, rule)
    people = tables["subgroup_counts"]["n"].sum() if "subgroup_counts" in tables else 0
    horizons, times = len(shown.overall), results.times
    return Release(
        results.settings,
        rule,
        {name: frame for name, frame in tables.items() if len(frame)},
        results.at or _illustrative(tables["curve"]),
        bool(results.at),
        results.comparisons,
        () if subgroups is None else subgroups.settings.by,
        subgroups is not None and people < subgroups.n * horizons,
        subgroups is not None and subgroups.n < curve.n,
        curve.replicates,
        curve.bootstrap_seed,
        curve.band_seed,
        None if times is None else (float(np.sum(times)), float(np.median(times))),
        warning_texts(results.warnings, rule),
    )


def _withheld(frame: pd.DataFrame, shown: Mask) -> pd.DataFrame:
    """The frame with nothing but labels in the rows that are not shown."""
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "Int64"))
    for name in frame.columns.difference(_LABELS):
        frame[name] = frame[name].where(shown)
    return frame.assign(status=frame["status"].where(shown, WITHHELD))


def _by_strategy(shown: Mask, results: Results) -> Mask:
    """As [panel, strategy, threshold]. The references follow from the totals alone."""
    references = np.ones((len(shown), len(REFERENCES), shown.shape[-1]), bool)
    return np.hstack([shown[:, : len(results.settings.risks)], references])


def _strategy_rows(shown: Mask, results: Results) -> Mask:
    return _by_strategy(shown, results).ravel()


def _differences(curve: DecisionCurve, shown: Mask, results: Results) -> pd.DataFrame:
    names, strategies = results.settings.strategies, _by_strategy(shown, results)
    frames = []
    for first, second in results.comparisons:
        pair = names.index(first), names.index(second)
        rows = strategies[:, pair].all(axis=1)
        if pair in results.model_pairs:
            both = len(results.settings.risks) + 2 * results.model_pairs.index(pair)
            rows = rows & shown[:, both] & shown[:, both + 1]
        frame = _withheld(curve.compare(first, second).to_frame(), rows.ravel())
        frames.append(frame.assign(first=first, second=second)[["first", "second", *frame]])
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def _ranges(curve: DecisionCurve, shown: Mask) -> pd.DataFrame:
    """The curve's ranges, as they look from the thresholds at which every model is shown."""
    ranges, thresholds = curve.ranges(), np.array(curve.settings.thresholds)
    complete = np.asarray(shown[:, : len(curve.settings.risks)].all(axis=1))
    rows = []
    for horizon, mask in zip(curve.settings.horizons or [None], complete, strict=True):
        own = ranges if horizon is None else ranges[ranges["horizon"] == horizon]
        runs = own.iloc[np.searchsorted(own["threshold_to"], thresholds[mask])]
        leaders = zip(runs["model"].fillna(""), runs["status"], thresholds[mask], strict=True)
        for (model, status), run in groupby(leaders, lambda leader: leader[:2]):
            span = [threshold for *_, threshold in run]
            rows.append((model or None, span[0], span[-1], status, horizon)[: ranges.shape[1]])
    return pd.DataFrame(rows, columns=ranges.columns)


def _calibration_tables(
    calibration: Calibration, shown: Selection, rule: Rule
) -> dict[str, pd.DataFrame]:
    summary, groups, bars = calibration.to_frame(), calibration.groups(), calibration.distribution()
    # A model's last group is followed by the next model's first, whose lower cut is always shown.
    bounded = shown.risk_groups & np.append(shown.risk_groups[1:], True)
    return {
        "calibration": _withheld(summary.assign(status="ok"), means_shown(summary, bars, rule)),
        "risk_groups": _withheld(groups, bounded & means_shown(groups, bars, rule)),
        "risk_distribution": _merged_bars(bars, shown.bars),
    }


def _merged_bars(bars: pd.DataFrame, lower: Mask) -> pd.DataFrame:
    how = {"model": "first", "risk_from": "first", "risk_to": "last", "n": "sum", "share": "sum"}
    how |= {"horizon": "first"} if "horizon" in bars else {}
    return bars.groupby(lower.cumsum()).agg(how).reset_index(drop=True)


def _subgroup_tables(
    subgroups: DecisionCurve, shown: Selection, results: Results
) -> dict[str, pd.DataFrame]:
    counts = subgroups.counts()
    labels = counts["group"].iloc[: len(counts) // len(shown.overall)]
    nothing = np.zeros_like(shown.overall)
    masks = np.stack([shown.groups.get(index, nothing) for index in range(len(labels))], axis=1)
    masks = masks.reshape(-1, *masks.shape[2:])
    tables = {
        "subgroup_counts": counts,
        "subgroup_curve": _withheld(subgroups.to_frame(), _strategy_rows(masks, results)),
        "subgroup_differences": _differences(subgroups, masks, results),
    }
    kept = labels.iloc[list(shown.groups)]
    return {
        name: frame[frame["group"].isin(kept)].reset_index(drop=True)
        for name, frame in tables.items()
        if len(frame)
    }


def _withhold_small_outcomes(tables: dict[str, pd.DataFrame], rule: Rule) -> None:
    """How people without the event divide is shown only if every part of it is large enough."""
    columns = ["competing", "censored"]

    def parts(rows: pd.DataFrame) -> np.typing.NDArray[np.int64]:
        rest = rows["n"] - rows[["events", *columns]].sum(axis=1)
        counts = np.column_stack([rows[columns], rest]).astype(np.int64)
        return np.vstack([counts, np.diff(counts, axis=0)])

    rest = parts(tables["counts"])
    overall = rule.allows_counts(rest)
    for name in {"counts", "subgroup_counts"} & set(tables):
        counts = tables[name] = tables[name].astype(dict.fromkeys(columns, "Int64"))
        groups = counts.groupby("group", sort=False) if "group" in counts else []
        for _, rows in groups:
            if overall and rule.allows_counts(np.r_[parts(rows), rest - parts(rows)]):
                rest = rest - parts(rows)
            else:
                counts.loc[rows.index, columns] = pd.NA
        if not overall:
            counts.loc[:, columns] = pd.NA


def _flow(results: Results, rule: Rule) -> pd.DataFrame:
    curve = results.curve
    steps = [("In the data", curve.n + curve.n_dropped)]
    if results.flow is not None:
        steps = list(zip(results.flow["step"], results.flow["remaining"], strict=True))
    if curve.n_dropped:
        steps.append(("Missing values", curve.n))
    frame = pd.DataFrame(_merged_steps(steps, rule), columns=["step", "remaining"])
    remaining = frame["remaining"].astype("Int64")
    excluded = -remaining.diff()
    excluded.iloc[0] = 0
    return frame.assign(excluded=excluded, remaining=remaining)[["step", "excluded", "remaining"]]


def _merged_steps(steps: Sequence[tuple[str, int]], rule: Rule) -> Iterator[tuple[str, int | None]]:
    """The flow's own cuts: a step whose count would be small is joined to the next."""
    shown, waiting = [steps[-1][1]], []
    for index, (step, remaining) in enumerate(steps):
        waiting.append(step)
        safe = rule.allows_counts(np.array(shown) - remaining)
        if safe or not index:
            yield "; ".join(waiting), remaining if safe else None
            shown, waiting = shown + [remaining] * safe, []


def _illustrative(curve: pd.DataFrame) -> tuple[float, ...]:
    withheld = curve.loc[curve["status"] == WITHHELD, "threshold"]
    complete = curve[~curve["threshold"].isin(withheld)]
    few = few_thresholds(complete if len(complete) else curve, _MOST_UNNAMED_THRESHOLDS)
    return tuple(sorted(set(map(float, few[:_MOST_UNNAMED_THRESHOLDS]))))
