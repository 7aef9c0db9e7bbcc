"""Exact tables to rounded ones, one group and horizon at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.curve.result import grain_of
from dca_surv.disclosure import rounded_curves, rounded_measures
from dca_surv.disclosure.grain import Grain
from dca_surv.disclosure.results import Analysis
from dca_surv.disclosure.rounding import Rounding
from dca_surv.disclosure.tables import Tables
from dca_surv.present.panels import by_panel

# What names a row. Every other column of a rounded table is made anew.
_LABELS = (
    *("first", "second", "model", "measure", "threshold", "variable", "level", "people"),
    *("risk_group", "risk_from", "risk_to", "from_category", "to_category", "horizon", "group"),
)
_HEAD_COUNTS = ("n", "n_positive", "events", "competing", "censored")


def grains_of(analysis: Analysis, tables: Tables, rounding: Rounding) -> list[tuple[Any, Grain]]:
    curve, sizes = analysis.curve, by_panel(grain_of(analysis.curve))
    grains = []
    for key, row in by_panel(tables["counts"]).items():
        own = rounding if key[1] is None else rounding.of(key[1])
        ((n, risk),) = row[["n", "observed_risk"]].to_numpy(float)
        grains.append((key, Grain(own, curve.settings, n, risk, sizes[key])))
    return grains


def rounded_tables(tables: Tables, grains: list[tuple[Any, Grain]]) -> Tables:
    panels = {name: by_panel(frame) for name, frame in tables.items() if len(frame)}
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
    own = exact.get("own_threshold_curve")
    ways: dict[str, tuple[Any, ...]] = {
        "counts": (rounded_curves.counts,),
        "differences": (rounded_curves.differences, *curves),
        "consequences": (rounded_curves.consequences, shown),
        "impact": (rounded_measures.impact, *curves),
        "calibration": (rounded_measures.calibration, bars),
        "smooth_calibration": (rounded_measures.smooth_calibration, bars),
        "risk_groups": (rounded_measures.risk_groups, bars),
        "risk_distribution": (rounded_measures.risk_distribution,),
        "discrimination": (rounded_measures.discrimination, bars),
        "reclassification": (rounded_measures.reclassification,),
        "reclassification_table": (rounded_measures.reclassification_table,),
        "follow_up": (rounded_measures.follow_up,),
        "own_threshold_curve": (rounded_measures.at_own_thresholds, own),
        "own_threshold_differences": (rounded_measures.at_own_thresholds, own),
        "characteristics": (rounded_measures.characteristics,),
    }
    for name, rows in exact.items():
        way, *others = ways.get(name, (None,))
        yield name, shown if name == "curve" else anew(rows, way(rows, grain, *others))
