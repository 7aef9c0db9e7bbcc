"""Agreement with R's survival and riskRegression, whose results curves.R wrote."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dca_surv as dca

HERE = Path(__file__).parent
COHORTS = {
    "survival": {},
    "competing": {"competing": 2},
    "weighted": {"competing": 2, "weights": "weight"},
}
CLOSE = {"rtol": 0, "atol": 1e-9}


def from_r(table, cohort):
    rows = pd.read_csv(HERE / f"expected_{table}.csv")
    return rows[rows["cohort"] == cohort]


def analysed(function, cohort, horizon, **options):
    options |= COHORTS[cohort] | {"time": "time", "horizon": horizon}
    return function(HERE / f"cohort_{cohort}.csv", ["base", "extended"], "event", **options)


@pytest.mark.parametrize("model", ["base", "extended", "treat_all", "difference"])
@pytest.mark.parametrize("cohort", COHORTS)
def test_net_benefit_and_its_standard_error(cohort, model):
    expected = from_r("curves", cohort).query("model == @model")
    horizon, thresholds = expected["horizon"].iloc[0], expected["threshold"]
    curve = analysed(dca.decision_curve, cohort, horizon, thresholds=thresholds)
    if model == "difference":
        found = curve.compare("extended", "base").to_frame()[["difference", "se"]]
    else:
        found = curve.to_frame().query("model == @model")[["net_benefit", "se"]]
    assert_allclose(found, expected[["value", "se"]], equal_nan=False, **CLOSE)


@pytest.mark.parametrize("cohort", COHORTS)
def test_auc_and_brier_score(cohort):
    expected = from_r("accuracy", cohort)
    found = analysed(dca.calibration, cohort, expected["horizon"].iloc[0]).to_frame()
    assert list(found["model"]) == list(expected["model"])
    assert_allclose(found[["auc", "brier"]], expected[["auc", "brier"]], **CLOSE)
    if cohort != "weighted":  # Score divides by n - 1, and treats ties in the censoring otherwise
        errors = ["auc_se", "brier_se"]
        assert_allclose(found[errors], expected[errors], rtol=0.01)
