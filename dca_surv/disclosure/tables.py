"""Results as exact tables, under the names of their files."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import pandas as pd

from dca_surv.curve.comparison import Comparison
from dca_surv.disclosure.results import Analysis, Results
from dca_surv.spec.report_options import ReportSettings

Tables: TypeAlias = dict[str, pd.DataFrame]


def tables_of(analysis: Analysis, comparisons: list[Comparison]) -> Tables:
    """Those that everyone and the subgroups both have."""
    curve, calibration = analysis.curve, analysis.calibration
    tables = {"counts": curve.counts(), "curve": curve.to_frame()}
    tables["differences"] = _paired(comparisons, Comparison.to_frame)
    if calibration is not None:
        tables["calibration"] = calibration.to_frame()
        tables["risk_groups"] = calibration.groups()
        tables["risk_distribution"] = calibration.distribution()
        tables["smooth_calibration"] = calibration.smooth().drop(columns="knots")
    return tables


def tables_of_everyone(results: Results, report: ReportSettings) -> Tables:
    curve, calibration = results.overall.curve, results.overall.calibration
    comparisons = [curve.compare(*pair) for pair in report.compare]
    of_models = [
        each for each in comparisons if {each.first, each.second} <= set(curve.settings.risks)
    ]
    tables = tables_of(results.overall, comparisons) | {"consequences": curve.consequences()}
    tables["impact"] = _paired(
        comparisons, lambda each: each.impact(0.5, per=1).filter(regex="^(thr|extra|hor)")
    )
    if calibration is not None:
        measured = (calibration.compare(each.first, each.second) for each in of_models)
        tables["discrimination"] = _paired(measured, lambda each: each.to_frame())
    if report.cuts:
        moves = [each.reclassification(report.cuts) for each in of_models]
        tables["reclassification"] = _paired(moves, lambda each: each.to_frame())
        tables["reclassification_table"] = _paired(moves, lambda each: each.table())
    if curve.settings.horizons:
        tables["follow_up"] = curve.follow_up()
    if own := results.own_thresholds:
        tables["own_threshold_curve"] = own.to_frame().query("model != 'treat_none'")
        pairs = (own.compare(*pair) for pair in report.compare)
        tables["own_threshold_differences"] = _paired(pairs, Comparison.to_frame)
    if results.characteristics is not None:
        tables["characteristics"] = results.characteristics
    return tables


def _paired(comparisons: Iterable[Any], table: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    frames = [table(each).assign(first=each.first, second=each.second) for each in comparisons]
    if not frames:
        return pd.DataFrame()
    return pd.concat(frames, ignore_index=True)[["first", "second", *frames[0].columns[:-2]]]
