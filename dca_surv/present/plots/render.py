"""Figures to bytes and files: without a display, and the same on every run."""

import io
import threading
import warnings
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from dca_surv.present.plots.sheet import figure_of, file_layout

_PRINT_DPI = 300
_REPORT_SETTINGS = {
    "font.size": 12,  # still legible when a figure is as wide as a phone
    "axes.titley": 1.0,  # else each title measures every tick label to find its place
}
_OMITTED_METADATA = {
    "png": ("Software",),
    "svg": ("Creator", "Date", "Format", "Type"),
    "pdf": ("Creator", "Producer", "CreationDate"),
}
_SETTINGS: Any = {
    "svg.hashsalt": "dca_surv",  # else the ids are random
    "svg.fonttype": "none",  # text stays text, for copy editors and screen readers
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
_one_at_a_time = threading.Lock()  # the settings are global while they last


def render_each(
    draw: Callable[[], Any], formats: Sequence[str], layout: str = "plain"
) -> list[bytes]:
    """The figure of the Axes that `draw` returns, in each of "png", "svg" and "pdf" asked for."""
    context = copy_context()
    context.run(file_layout.set, layout)
    settings = _SETTINGS | ({} if layout == "plain" else _REPORT_SETTINGS)
    with _one_at_a_time, matplotlib.rc_context(settings), warnings.catch_warnings():
        if set(formats) == {"svg"}:  # the viewer's fonts draw the letters, not Matplotlib's
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = figure_of(np.ravel(context.run(draw))[0])
        try:
            # With a layout engine, every save would first draw the figure and lay it out again.
            if engine := figure.get_layout_engine():
                for ax in figure.axes:  # a tick that came only after the layout would be cut off
                    ax.xaxis.set_major_locator(FixedLocator(ax.get_xticks().tolist()))
                engine.execute(figure)
                figure.set_layout_engine(None)
            return [_saved(figure, format) for format in formats]
        finally:
            pyplot.close(figure)


def _saved(figure: Figure, format: str) -> bytes:
    output, metadata = io.BytesIO(), dict.fromkeys(_OMITTED_METADATA[format])
    figure.savefig(output, format=format, dpi=_PRINT_DPI, metadata=metadata)
    return output.getvalue()
