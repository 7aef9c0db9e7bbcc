"""The tables of a calibration, for one horizon and one model at a time."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.influence import Measure
from dca_surv.estimate.population import Population
from dca_surv.estimate.uncertainty import critical_value, status
from dca_surv.people.precision import cuts_reached
from dca_surv.performance.accuracy import auc, brier

_MOST_BARS = 50
_BAR_WIDTHS = (1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 0.001, 0.002, 0.005, 0.01, 0.02)


def bar_edges(risks: Iterable[NDArray[Any]]) -> Floats:
    """Round edges, which give away nobody's risk, up to where 99% of every model's risks lie."""
    top = max(float(np.quantile(risk.astype(float), 0.99)) for risk in risks)
    width = next(width for width in _BAR_WIDTHS if top <= width * _MOST_BARS)
    even = (width * np.arange(int(top / width + 1e-6) + 2)).round(10)
    return np.append(even[even < 1], 1.0)


def summary(risk: Floats, rank: NDArray[np.intp], people: Population, level: float) -> pd.DataFrame:
    observed, expected = people.risk[1].value, people.mean(risk)
    row: dict[str, float] = {"n": len(risk), "events": int(people.case.sum())}
    row |= {"observed": observed, "expected": expected.value}
    measures = dict.fromkeys(["oe_ratio", "auc", "brier"], [math.nan] * 4)
    if not math.isnan(observed):
        z = critical_value(level)
        measures["oe_ratio"] = _ratio(expected, people, z)
        measures["auc"] = _share(auc(rank, people), people, level)
        measures["brier"] = _share(brier(risk, people), people, level)
    for name, values in measures.items():
        row |= zip([name, f"{name}_se", f"{name}_low", f"{name}_high"], values, strict=True)
    scaled = 1 - row["brier"] / (observed * (1 - observed)) if 0 < observed < 1 else math.nan
    return pd.DataFrame([row | {"scaled_brier": scaled}])


def _ratio(expected: Measure, people: Population, z: float) -> list[float]:
    """Observed over expected, its se, and an interval.

    The usual interval takes the expected risk as exact, and is far too narrow where few
    controls stand for many. The variance that it leaves out is added on the log scale.
    """
    if not expected.value:
        return [math.nan] * 4
    estimate, observed = people.risk
    usual = np.concatenate([estimate.value, np.sqrt(estimate.variance), *estimate.interval(z)])
    ratio, usual_se, *ends = usual / expected.value
    if not ratio:
        return [ratio, usual_se, *ends]
    if people.prevalence is not None:  # the observed risk is stated
        usual_se, ends = 0, [ratio, ratio]
    (se,) = people.se(observed / expected)
    left_out = math.sqrt(max(se**2 - usual_se**2, 0)) / ratio
    with np.errstate(divide="ignore", over="ignore"):
        margins = np.hypot(np.log(np.divide(ends, ratio)), z * left_out)
        return [ratio, se, *ratio * np.exp(margins * [-1, 1])]


def _share(measure: Measure, people: Population, level: float) -> list[float]:
    """A measure between 0 and 1, its se, and an interval formed on the logit scale."""
    value = measure.value
    if not 1e-12 < value < 1 - 1e-12:
        return [value, math.nan, math.nan, math.nan]
    uncertain = people.uncertain(measure)
    return [value, *map(float, (uncertain.se, *uncertain.interval(level, "logit")))]


def risk_group_table(
    risk: Floats, rank: NDArray[np.intp], people: Population, groups: int, level: float
) -> pd.DataFrame:
    # People of equal risk go together, to the group that holds their middle.
    tied = np.bincount(rank, people.weight)
    middle = (tied.cumsum() - tied / 2) / tied.sum()
    slot = np.minimum(middle * groups, groups - 1).astype(np.intp)
    group = np.maximum((np.bincount(slot, tied) > 0).cumsum() - 1, 0)[slot][rank]
    size = np.bincount(group, people.weight)
    rows = [
        (each.value, np.sqrt(each.variance), *each.interval(critical_value(level)), each.sparse)
        for each in people.risks(group, len(size))
    ]
    observed, se, low, high, sparse = map(np.concatenate, zip(*rows, strict=True))
    if people.prevalence is not None:
        # Those intervals allow for an error in the total share of cases, which is stated here.
        residual = (people.case - observed[group]) / size[group]
        measures = (
            Measure(observed[each], residual * (group == each)) for each in range(len(size))
        )
        usual_se, se = se, np.concatenate(list(map(people.se, measures)))
        # A notional case and control keep some width for a group that holds every case.
        case, control = (people.weight[kind].mean() / size for kind in (people.case, ~people.case))
        notional = np.hypot(case * (1 - observed), control * observed)
        kept = np.hypot(se, notional) / np.hypot(usual_se, notional)
        low, high = (observed + kept * (end - observed) for end in (low, high))
    columns = {"risk_group": np.arange(len(size)) + 1, **_counts(group, len(size), people)}
    columns["predicted"] = np.bincount(group, people.weight * risk) / size
    columns |= {"observed": observed, "se": se, "ci_low": low, "ci_high": high}
    return pd.DataFrame(columns | {"status": status(observed, sparse)})


def distribution(risk: NDArray[Any], people: Population, edges: Floats) -> pd.DataFrame:
    bar, bars = cuts_reached(risk, edges[:-1]) - 1, len(edges) - 1
    share = np.bincount(bar, people.weight, bars) / people.weight.sum()
    columns = {"risk_from": edges[:-1], "risk_to": edges[1:], **_counts(bar, bars, people)}
    return pd.DataFrame(columns | {"share": share})


def _counts(label: NDArray[Any], labels: int, people: Population) -> dict[str, Any]:
    events = np.bincount(label[people.case], minlength=labels)
    return {"n": np.bincount(label, minlength=labels), "events": events}
