"""Values from algebra, from published tables and from R."""

import numpy as np
import pandas as pd
import pytest
from calls import ROOT, column
from numpy.testing import assert_allclose

import dca_surv as dca

REFERENCE = ROOT.parent / "shared" / "reference"


@pytest.mark.parametrize(
    ("model", "tp", "fp", "expected"),
    [
        ("polygenic", [80, 65, 40], [320, 185, 110], [0.06316, 0.04444, 0.01250]),
        ("clinical", [75, 60, 35], [325, 240, 165], [0.05789, 0.03333, -0.00625]),
        ("treat_all", [100] * 3, [900] * 3, [0.05263, 0, -0.125]),
        ("treat_none", [0] * 3, [0] * 3, [0, 0, 0]),
    ],
)
def test_worked_example(model, tp, fp, expected):
    thresholds = [0.05, 0.1, 0.2]
    path = ROOT / "data" / "worked_example.csv"
    curve = dca.decision_curve(path, ["polygenic", "clinical"], "event", thresholds=thresholds)
    assert_allclose(column(curve, model), expected, atol=5e-6)
    assert_allclose(1000 * column(curve, model, "tp_rate"), tp)
    assert_allclose(1000 * column(curve, model, "fp_rate"), fp)
    assert_allclose(
        dca.net_benefit(tp=tp, fp=fp, n=1000, threshold=thresholds), expected, atol=5e-6
    )


def test_every_kind_of_tie_solved_by_hand():
    # Ties: an event, a censoring and a death; two events; an event and a censoring at the horizon;
    # a censoring at time 0; risks with each other and with the thresholds.
    data = {
        "risk": [0.9, 0.8, 0.7, 0.6, 0.5, 0.5, 0.5, 0.4, 0.3, 0.1],
        "time": [1, 1, 1, 2, 2, 3, 4, 4, 5, 0],
        "event": [1, 0, 2, 1, 1, 0, 1, 0, 1, 0],
    }
    risk_among_positives = {
        0.1: 1 / 9 + 7 / 9 * 2 / 6 + 7 / 9 * 4 / 6 * 1 / 3,
        0.2: 1 / 9 + 7 / 9 * 2 / 6 + 7 / 9 * 4 / 6 * 1 / 3,
        0.5: 1 / 7 + 5 / 7 * 2 / 4 + 5 / 7 * 2 / 4 * 1 / 1,
        0.6: 1 / 4 + 2 / 4 * 1 / 1,
        0.7: np.nan,  # one of the last three to leave was censored
        0.9: 1,
    }
    t, risk = map(np.array, zip(*risk_among_positives.items(), strict=True))
    positive = np.array([10, 9, 7, 4, 3, 1]) / 10
    curve = dca.decision_curve(
        data, "risk", "event", time="time", horizon=4, competing=2, thresholds=t
    )
    benefit = positive * risk - positive * (1 - risk) * t / (1 - t)
    treat_all = risk[0] - (1 - risk[0]) * t / (1 - t)
    assert_allclose(benefit[1:4], [139 / 360, 0.5, 0.15])
    assert_allclose(column(curve, "risk"), benefit)
    assert_allclose(column(curve, "treat_all"), treat_all)
    assert_allclose(column(curve, "risk", "standardized_net_benefit"), benefit / risk[0])
    avoided = column(curve, "risk", "net_intervention_avoided")
    assert_allclose(avoided, (benefit - treat_all) * (1 - t) / t, atol=1e-14)
    assert list(column(curve, "risk", "status")) == ["sparse"] * 4 + ["not_estimable", "sparse"]
    assert list(column(curve, "risk", "n_positive")) == [10, 9, 7, 4, 3, 1]
    counts = curve.counts().iloc[0]
    assert list(counts[["n", "events", "competing", "censored"]]) == [10, 4, 1, 3]


@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference cohorts are not distributed")
@pytest.mark.parametrize(
    ("name", "options"),
    [("gbsg", {}), ("competing", {"competing": 2}), ("case_cohort", {"weights": "weight"})],
)
def test_agrees_with_r_survival(name, options):
    expected = pd.read_csv(REFERENCE / f"{name}_expected.csv")
    options = options | {"horizon": expected["horizon"][0], "thresholds": expected["threshold"]}
    path = REFERENCE / f"{name}.csv"
    curve = dca.decision_curve(path, ["base", "extended"], "event", time="time", **options)
    close = {"rtol": 0, "atol": 1e-9}
    for model in ("base", "extended", "treat_all"):
        assert_allclose(column(curve, model), expected[model], **close)
        assert_allclose(column(curve, model, "se"), expected[f"{model}_se"], **close)
    paired = curve.compare("extended", "base").to_frame()
    assert_allclose(paired["difference"], expected["difference"], **close)
    assert_allclose(paired["se"], expected["difference_se"], **close)


def test_implied_threshold_makes_acting_and_not_acting_equal():
    threshold = dca.implied_threshold(benefit=7, harm=2)
    assert threshold * 7 == pytest.approx((1 - threshold) * 2)


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": 10},
        {"tp": -1},
        {"n": 0},
        {"fp": 999},
        {"tp": "65"},
        {"tp": [1, 2], "fp": [1] * 3},
    ],
)
def test_an_impossible_published_table_is_refused(change):
    with pytest.raises(dca.InputError):
        dca.net_benefit(**({"tp": 65, "fp": 185, "n": 1000, "threshold": 0.1} | change))
