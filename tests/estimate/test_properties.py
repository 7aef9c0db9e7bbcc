"""Changes to a cohort that must not change its curve."""

import numpy as np
import pytest
from calls import column, curve_of
from numpy.testing import assert_allclose
from oracle import HORIZON, THRESHOLDS, random_cohort
from pandas.testing import assert_frame_equal

RATES = ["net_benefit", "tp_rate", "fp_rate", "test_pos_rate", "prevalence"]


@pytest.fixture(params=range(12))
def data(request):
    return random_cohort(request.param, n=20 + 7 * request.param, ties=request.param % 3 > 0)


def assert_same(first, second, columns=None):
    frames = [
        curve.to_frame().drop(columns="horizon", errors="ignore") for curve in (first, second)
    ]
    assert_frame_equal(
        *(frame[columns or frame.columns] for frame in frames), rtol=1e-9, atol=1e-12
    )


def test_row_order(data):
    shuffled = data.sample(frac=1, random_state=0)
    assert_same(curve_of(data, weights="weight"), curve_of(shuffled, weights="weight"))


def test_time_unit(data):
    in_days = data.assign(time=data["time"] * 365.25)
    assert_same(curve_of(data), curve_of(in_days, horizon=HORIZON * 365.25))


def test_weight_scale(data):
    scaled = data.assign(weight=data["weight"] * 1234.5)
    assert_same(curve_of(data, weights="weight"), curve_of(scaled, weights="weight"))


def test_whole_weights_are_repeated_rows(data):
    data["weight"] = (data["weight"] * 1.5).astype(int)  # some are 0
    data.loc[0, "weight"] = 1
    repeated = data.loc[data.index.repeat(data["weight"])]
    assert_same(curve_of(data, weights="weight"), curve_of(repeated), RATES)


def test_no_censoring_is_a_binary_outcome(data):
    data.loc[data["event"] == 0, "time"] = HORIZON + 1
    binary = data.assign(event=data["event"] * (data["time"] <= HORIZON)).drop(columns="time")
    assert_same(curve_of(data, weights="weight"), curve_of(binary, weights="weight"))


def test_harm_shifts_one_model_and_its_interval(data):
    plain, harmed = curve_of(data), curve_of(data, harm={"b": 0.02})
    for name in ("net_benefit", "ci_low", "ci_high"):
        assert_allclose(column(harmed, "b", name), column(plain, "b", name) - 0.02, atol=1e-14)
        assert_allclose(column(harmed, "a", name), column(plain, "a", name))


def test_a_harm_column_charges_each_group_its_own_mean(data):
    data = data.drop(columns="time").assign(cost=0.01 * (data["a"] > 0.3), other=0.5)
    curve = curve_of(data, harm={"b": "cost", "a": "other"}, weights="weight", by="site")
    for site, rows in curve.to_frame().groupby("group"):
        people = data[data["site"] == site]
        expected = {"a": 0.5, "b": np.average(people["cost"], weights=people["weight"])}
        assert_allclose(rows["harm"], rows["model"].map(expected).fillna(0))


def test_intervals_hold_their_estimates_and_stay_possible(data):
    frame = curve_of(data, weights="weight").to_frame()
    unknown = frame["status"] == "not_estimable"
    for name in ("net_benefit", "se", "ci_low", "ci_high"):
        assert frame[name].isna().equals(unknown)
    frame = frame[~unknown]
    least = -frame["threshold"] / (1 - frame["threshold"])
    assert (least - 1e-12 <= frame["ci_low"]).all()
    assert (frame["ci_low"] <= frame["net_benefit"]).all()
    assert (frame["net_benefit"] <= frame["ci_high"]).all()
    assert (frame["ci_high"] <= 1 + 1e-12).all()
    none = frame.loc[frame["model"] == "treat_none", ["net_benefit", "se", "ci_low", "ci_high"]]
    assert none.shape == (len(THRESHOLDS), 4)
    assert (none == 0).all(axis=None)
