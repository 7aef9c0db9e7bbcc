"""Observed against predicted risk, over the distribution of risks, drawn from frames alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dca_surv.present.plots import style
from dca_surv.present.plots.sheet import sheet

_MARGIN = 1.04
_MOST_HEADROOM = 1.35
# The histograms lie under the zero line. These are shares of the height above it.
_ONE_STRIP, _ALL_STRIPS = 0.13, 0.45


def plot_calibration(groups: pd.DataFrame, distribution: pd.DataFrame, ax: Any = None) -> Any:
    """Draw `Calibration.groups()` and `Calibration.distribution()`.

    A row that is absent, or that has a missing value, is a gap and has no effect on the picture.
    Returns the Axes, or with several horizons a flat array of one for each.
    """
    both = pd.concat([frame.filter(["model", "horizon"]) for frame in (groups, distribution)])
    models = list(both["model"].unique())
    pens = dict(zip(models, style.model_pens(len(models)), strict=True))
    horizons = list(both["horizon"].dropna().unique()) if "horizon" in both else []
    page = sheet(ax, len(horizons) or 1, min(len(horizons), 3) or 1)
    for each, horizon in zip(page.axes, horizons or [None], strict=True):
        points, bars = (
            (frame if horizon is None else frame[frame["horizon"] == horizon]).dropna()
            for frame in (groups, distribution)
        )
        _draw_panel(each, points, bars, pens)
        if len(horizons) > 1:
            each.set_title(f"Horizon {horizon:g}", fontsize="medium")
    page.label("Predicted risk", "Observed risk")
    handles = [
        Line2D([], [], label=style.plain_text(model), **pen.line(markers=True))
        for model, pen in pens.items()
    ]
    page.legend(
        [*handles, Line2D([], [], label="Perfect calibration", **style.SOLID_REFERENCE.line())]
    )
    return page.result()


def _draw_panel(
    ax: Axes, points: pd.DataFrame, bars: pd.DataFrame, pens: Mapping[str, style.Pen]
) -> None:
    # The last bar runs to 1, which would squeeze a rare outcome into a corner.
    bars = bars[bars["share"] > 0]
    ends = bars["risk_to"].where(bars["risk_to"] < 1, bars["risk_from"])
    right = float(np.r_[points["predicted"], ends].max(initial=0) or 1) * _MARGIN
    # One wide interval must not flatten the rest, so it may run off the top.
    highest = np.r_[points["observed"], right / _MARGIN].max()
    reach = points["ci_high"].clip(upper=highest * _MOST_HEADROOM)
    top = float(np.r_[reach, highest].max()) * _MARGIN
    strip = top * min(_ONE_STRIP, _ALL_STRIPS / max(len(pens), 1))
    floor = -0.03 * top - strip * len(pens)

    ax.plot([0, 1], [0, 1], **style.SOLID_REFERENCE.line())
    density = bars["share"] / (bars["risk_to"] - bars["risk_from"])
    bars = bars.assign(height=0.85 * strip * density / density.max())
    for place, (model, pen) in enumerate(pens.items()):
        _draw_groups(ax, points[points["model"] == model], pen)
        own, bottom = bars[bars["model"] == model], floor + strip * (len(pens) - 1 - place)
        widths = own["risk_to"] - own["risk_from"]
        ax.bar(
            own["risk_from"],
            own["height"],
            widths,
            bottom,
            align="edge",
            color=pen.colour,
            alpha=0.55,
            linewidth=0,
        )
    if points.empty:
        ax.text(0.5, 0.6, "No risk group can be shown", ha="center", transform=ax.transAxes)

    style.style_axes(ax)
    ax.set(xlim=(0, right), ylim=(floor, top))
    for axis in (ax.xaxis, ax.yaxis):
        style.percent_axis(axis)
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= min(top, 1 + 1e-9)])
    ax.spines["left"].set_bounds(0, min(top, 1))
    ax.text(
        1,
        0,
        "Distribution of risks",
        transform=ax.get_yaxis_transform(),
        ha="right",
        va="top",
        fontsize="x-small",
        color="#555555",
    )


def _draw_groups(ax: Axes, points: pd.DataFrame, pen: style.Pen) -> None:
    if points.empty:
        return
    ax.vlines(points["predicted"], points["ci_low"], points["ci_high"], pen.colour, linewidth=0.9)
    numbers = points["risk_group"].astype(int)
    # Absent groups come back as NaN, so that the line does not bridge them.
    line = points.set_index(numbers).reindex(range(numbers.min(), numbers.max() + 1))
    look: dict[str, Any] = pen.line(markers=True) | {"linewidth": 1.1}
    ax.plot(line["predicted"], line["observed"], **look)
