"""Axis limits, chosen from where the curves carry information."""

import numpy as np

from dca_surv.present.traces import FEW_THRESHOLDS, Mask, Trace, Values

_WHOLE_SCALE = 0.9  # thresholds that run past this were not chosen for a decision
_NEGLIGIBLE = 0.04  # of the largest signal
_RUN_OUT = 1.2  # to show the curves settling
_FEWEST_IN_VIEW = 5
_MARGIN = 0.05


def last_informative(thresholds: Values, signal: Values, sparse: Mask) -> float:
    """The highest threshold with a signal of some size, and a firm one if there is any."""
    signal = np.nan_to_num(np.abs(signal))
    firm = np.where(sparse, 0, signal)
    signal = firm if firm.any() else signal
    return float(thresholds[signal > _NEGLIGIBLE * signal.max()].max(initial=0))


def thresholds_in_view(thresholds: Values, informative: float) -> Values:
    """All of a range that the user chose; of the whole scale, the part that says something."""
    if thresholds[-1] <= _WHOLE_SCALE or len(thresholds) <= FEW_THRESHOLDS or not informative:
        return thresholds
    end = informative * _RUN_OUT
    step = 0.1 if end > 0.3 else 0.05 if end > 0.1 else 0.01
    count = int(np.searchsorted(thresholds, np.ceil(end / step) * step + 1e-9))
    return thresholds[: max(count, _FEWEST_IN_VIEW)]


def x_limits(shown: Values) -> tuple[float, float]:
    first, last = float(shown[0]), float(shown[-1])
    span = last - first or max(min(first, 1 - first), 0.01) * 4
    margin = _MARGIN * span * (len(shown) <= FEW_THRESHOLDS)  # so that markers are whole
    return (0 if 0 < first < 0.3 * span < last - first else first - margin), last + margin


def y_limits(traces: list[Trace], right: float, *, gains_first: bool) -> tuple[float, float]:
    """Limits that hold 0, the estimates and the firm intervals, up to the threshold `right`.

    With `gains_first`, losses get less room: it is enough to see that a strategy does harm.
    """
    highs, lines, ribbons, best = [0.0], [0.0], [0.0], [0.0]
    seen = [(trace, (trace.x <= right) & np.isfinite(trace.y)) for trace in traces]
    any_firm = any((at & ~trace.sparse).any() for trace, at in seen if not trace.reference)
    for trace, at in seen:
        if not at.any():
            continue
        highs.append(trace.y[at].max())
        if not trace.reference or len(trace.x) == 1:
            lines.append(trace.y[at].min())
            best.append(trace.y[at].max())
        if any_firm and len(trace.x) > FEW_THRESHOLDS:
            at = at & ~trace.sparse
        for low, high in trace.ribbons.values():
            ribbons.append(np.nanmin(low[at], initial=0))
            highs.append(np.nanmax(high[at], initial=0))
    top, bottom = max(highs), min(lines + ribbons)
    if gains_first and top > 0 and len(traces[0].x) > 1:
        bottom = min(
            -0.08 * top, max(min(ribbons), -0.25 * top), max(min(lines), -0.6 * top), *best
        )
    margin = _MARGIN * (top - bottom) or 0.01
    return bottom - margin, top + margin
