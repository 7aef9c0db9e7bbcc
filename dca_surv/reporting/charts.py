"""The report's figures, drawn from the released tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from dca_surv.disclosure.release import Release
from dca_surv.disclosure.rule import WITHHELD
from dca_surv.present.plots.calibration import plot_calibration
from dca_surv.present.plots.curves import plot_curve, plot_difference
from dca_surv.present.plots.render import render_each
from dca_surv.progress import track

MOST_PANELS = 24
# A line bridges a few steps of the grid, or thresholds in up to this ratio. More would mislead.
_MOST_STEPS_BRIDGED, _WIDEST_BRIDGE = 5, 1.35


def draw_figures(release: Release, formats: tuple[str, ...]) -> dict[str, bytes]:
    """Each figure in each format, under its file's name."""
    return {
        f"{name}.{format}": content
        for name, draw in track(list(_drawings(release).items()), "Drawing")
        for format, content in zip(formats, render_each(draw, formats), strict=True)
    }


def difference_name(index: int, prefix: str = "") -> str:
    # Numbered, since a model's name need not be safe as a file's.
    return f"{prefix}difference{f'_{index + 1}' * bool(index)}"


def _drawings(release: Release) -> dict[str, Callable[[], Any]]:
    tables, level = dict(release.tables), release.settings.level
    for name, frame in release.tables.items():
        if "group" in frame:  # a figure's file has no caption to say what "1" is
            tables[name] = frame.assign(
                group=f"{', '.join(release.by)}: " + frame["group"].map(str)
            )

    def curve(table: str, kind: str) -> Callable[[], Any]:
        return partial(plot_curve, _drawable(tables[table]), kind, level=level)

    def differences(prefix: str) -> dict[str, Callable[[], Any]]:
        drawings: dict[str, Callable[[], Any]] = {}
        for index, (first, second) in enumerate(release.comparisons):
            frame = tables[f"{prefix}differences"]
            rows = frame[(frame["first"] == first) & (frame["second"] == second)]
            if (rows["status"] != WITHHELD).any():
                draw = partial(plot_difference, _drawable(rows), first, second, level=level)
                drawings[difference_name(index, prefix)] = draw
        return drawings

    drawings = {
        "decision_curve": curve("curve", "net_benefit"),
        **differences(""),
        "interventions_avoided": curve("curve", "avoided"),
        "consequences": curve("consequences", "consequences"),
    }
    if "calibration" in tables:
        groups, bars = tables["risk_groups"], tables["risk_distribution"]
        drawings["calibration"] = partial(plot_calibration, groups, bars)
    if 0 < len(tables.get("subgroup_counts", ())) <= MOST_PANELS:
        drawings["subgroup_curves"] = curve("subgroup_curve", "net_benefit")
        drawings |= differences("subgroup_")
    return drawings


def _drawable(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the short runs of withheld rows, so that lines join up as on a coarser grid."""
    withheld, threshold = frame["status"] == WITHHELD, frame["threshold"]
    line = [frame[key] for key in ("horizon", "group", "model", "first") if key in frame]
    shown = threshold.mask(withheld).groupby(line, sort=False)
    below, above = shown.ffill(), shown.bfill()
    step = threshold.drop_duplicates().diff().dropna().median()
    short = (above - below < (_MOST_STEPS_BRIDGED + 0.5) * step) | (above < _WIDEST_BRIDGE * below)
    return frame[~(withheld & short)]
