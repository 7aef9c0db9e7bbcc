"""What replacing one strategy by another would do, given an effect of treatment."""

import numpy as np

from dca_surv.curve.panel import Columns, Panel
from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.intervals import critical_value
from dca_surv.estimate.uncertainty import status


def impact_columns(
    panel: Panel, a: int, b: int, risk_reduction: float, per: float, level: float
) -> Columns:
    treated, events = (panel.valued(1.0, cost).difference(a, b) for cost in (-1.0, 0.0))
    columns: Columns = {"threshold": panel.sample.thresholds}

    def add(name: str, *values: Floats) -> None:
        columns.update(zip([name, f"{name}_low", f"{name}_high"], values, strict=True))

    for name, estimate in [("extra_treated", treated), ("extra_events_flagged", events)]:
        add(name, *per * np.array([estimate.value, *estimate.interval(critical_value(level))]))
        columns[f"{name}_se"] = per * estimate.se
    columns["assumed_risk_reduction"] = risk_reduction
    prevented = risk_reduction * np.array([events.value, *events.interval(critical_value(level))])
    add("events_prevented", *per * prevented)
    # Where the interval reaches no benefit, no number of people is sure to be enough.
    gains = prevented[0] > 0
    with np.errstate(divide="ignore"):
        screened = np.where(gains, 1 / np.maximum(prevented, 0), np.nan)
    add("number_needed_to_screen", *screened[[0, 2, 1]])
    columns["number_needed_to_treat"] = np.where(
        treated.value > 0, treated.value * screened[0], np.nan
    )
    return columns | {"per": per, "status": status(events.value, events.sparse)}
