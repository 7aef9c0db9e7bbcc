"""Paired differences, and scans of many models."""

from statistics import NormalDist

import numpy as np
import oracle
import pytest
from calls import column, curve_of
from numpy.testing import assert_allclose
from oracle import random_cohort
from pandas.testing import assert_frame_equal

import dca_surv as dca


@pytest.fixture(scope="module")
def curve():
    return curve_of(random_cohort(0, n=900), weights="weight", harm={"a": 0.003})


def test_difference_and_tradeoff(curve):
    frame = curve.compare("a", "b").to_frame()
    difference = column(curve, "a") - column(curve, "b")
    assert_allclose(frame["difference"], difference, atol=1e-12)
    assert_allclose(frame["test_tradeoff"], np.where(difference > 0, 1 / difference, np.nan))
    assert (difference > 0).any()
    assert (difference < 0).any()


@pytest.mark.parametrize("other", ["b", "treat_all", "treat_none"])
def test_swapping_the_strategies_mirrors_the_result(curve, other):
    forward, back = curve.compare("a", other).to_frame(), curve.compare(other, "a").to_frame()
    assert_allclose(back["ci_low"], -forward["ci_high"], atol=1e-12)
    assert_allclose(back["prob_better"], 1 - forward["prob_better"], atol=1e-12)
    excludes_zero = (forward["ci_low"] > 0) | (forward["ci_high"] < 0)
    assert excludes_zero.equals((forward["prob_better"] - 0.5).abs() > 0.475)


def test_against_treat_none_a_difference_is_the_curve(curve):
    frame = curve.compare("b", "treat_none").to_frame()
    for name in ("se", "ci_low", "ci_high"):
        assert_allclose(frame[name], column(curve, "b", name))


def test_models_that_flag_the_same_people_differ_by_exactly_nothing():
    data = random_cohort(1, n=500)
    data["b"] = np.where(data["a"] >= 0.2, data["b"].clip(0.2), data["b"].clip(upper=0.19))
    frame = curve_of(data, weights="weight").compare("a", "b").to_frame().set_index("threshold")
    same = frame.loc[0.2]
    assert (same["difference"], same["se"], same["prob_better"]) == (0, 0, 0.5)
    assert same["ci_low"] < 0 < same["ci_high"]


def test_the_probability_follows_the_sign_where_few_are_flagged():
    data = {"a": [0.9] * 4 + [0.1] * 996, "b": [0.1] * 1000, "event": [1] * 100 + [0] * 900}
    curve = dca.decision_curve(data, ["a", "b"], "event", thresholds=0.9)
    for result in (curve, curve.bootstrap(200)):
        assert result.compare("b", "treat_none").to_frame()["prob_better"][0] == 0.5
        for other in ("b", "treat_none"):
            row = result.compare("a", other).to_frame().iloc[0]
            assert row["ci_low"] < 0 < row["difference"]
            assert 0.5 < row["prob_better"] < 0.975


def test_a_harm_column_is_part_of_the_uncertainty():
    data = random_cohort(3, n=50)
    data = data.assign(a_harm=0.3 * (data["a"] > 0.2), b_harm=data["b"] / 5)
    curve = curve_of(data, weights="weight", harm={"a": "a_harm", "b": "b_harm"})
    weight, influence = data["weight"].to_numpy(), {}
    for model in "ab":
        harm = data[f"{model}_harm"].to_numpy()
        of_mean = weight * (harm - np.average(harm, weights=weight)) / weight.sum()
        influence[model] = oracle.influence(data, model, weight) - of_mean[:, None]
        assert_allclose(column(curve, model, "se"), np.linalg.norm(influence[model], axis=0))
    paired = np.linalg.norm(influence["a"] - influence["b"], axis=0)
    assert_allclose(curve.compare("a", "b").to_frame()["se"], paired)


def test_the_bootstrap_resamples_a_harm_column():
    data = random_cohort(4, n=2000).assign(b=lambda each: each["a"], cost=[0.2, 0] * 1000)
    curve = curve_of(data, harm={"a": "cost"}, thresholds=0.3).bootstrap(1000)
    assert curve.compare("a", "b").to_frame()["se"][0] == pytest.approx(0.1 / 2000**0.5, rel=0.07)


def test_interval_of_a_small_binary_cohort_by_algebra():
    data = {"risk": [0.9] * 30 + [0.1] * 70, "event": [1] * 12 + [0] * 88}
    curve = dca.decision_curve(data, "risk", "event", thresholds=0.2)
    benefit = 0.12 - 0.18 / 4
    variance = (0.12 + 0.18 / 16 - benefit**2) / 100
    gain, loss = (1 - benefit) / 100, (0.25 + benefit) / 100
    half = NormalDist().inv_cdf(0.975) * (variance + gain**2 + loss**2) ** 0.5
    assert column(curve, "risk", "ci_low") == pytest.approx([benefit + gain - loss - half])
    assert column(curve, "risk", "ci_high") == pytest.approx([benefit + gain - loss + half])


def test_intervals_cover_the_truth_where_the_plain_one_fails():
    options = {"risk": 0.05, "censored": 0.5, "deaths": 0.1}
    everyone = dca.simulate_cohort(400_000, seed=10**6, **options)
    threshold, true_risk = 0.25, everyone["true_risk"]
    truth = ((true_risk >= threshold) * (true_risk - threshold)).mean() / (1 - threshold)
    default, plain = [], []
    for seed in range(200):
        data = dca.simulate_cohort(250, seed=seed, **options)
        found = curve_of(data, risks="polygenic", horizon=10, thresholds=threshold)
        row = found.to_frame().iloc[0]
        if row["status"] != "not_estimable":
            default.append(row["ci_low"] <= truth <= row["ci_high"])
            plain.append(abs(row["net_benefit"] - truth) <= 1.96 * row["se"])
    assert np.mean(plain) < 0.85 < 0.93 < np.mean(default)


def test_a_scan_is_each_comparison_and_adjusts_like_a_higher_level():
    data = random_cohort(2, n=400)
    data = data.assign(c=data["a"] * 0.9, d=data["b"] * 0.8)
    options = {"risks": ["a", "b", "c", "d"], "by": "site"}
    for adjust, level in [(False, 0.95), (True, 1 - 0.05 / 3)]:
        scan = curve_of(data, **options).scan("b", adjust=adjust)
        assert list(scan["model"].unique()) == ["a", "c", "d"]
        for model, rows in scan.groupby("model"):
            alone = curve_of(data, level=level, **options).compare(model, "b").to_frame()
            assert_frame_equal(rows.drop(columns="model").reset_index(drop=True), alone)


@pytest.mark.parametrize("reference", ["m3", "treat_all", "treat_none"])
def test_a_long_scan_of_a_bootstrap_is_each_comparison(reference):
    data = random_cohort(2, n=200)
    risks = {f"m{index}": data["a"] * (1 - index / 200) for index in range(120)}
    curve = curve_of(dict(data) | risks, risks=list(risks)).bootstrap(20)
    scan = curve.scan(reference)
    for model in ("m0", "m4", "m119"):
        rows = scan[scan["model"] == model].drop(columns="model").reset_index(drop=True)
        assert_frame_equal(rows, curve.compare(model, reference).to_frame())


@pytest.mark.parametrize(
    ("pair", "message"),
    [(("a", "treat_al"), "Did you mean 'treat_all'"), (("a", "a"), "different")],
)
def test_unknown_or_repeated_strategy(curve, pair, message):
    with pytest.raises(dca.InputError, match=message):
        curve.compare(*pair)
