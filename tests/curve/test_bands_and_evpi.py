"""Results that rest on the joint distribution of the estimates."""

import numpy as np
import oracle
import pytest
from calls import column, curve_of
from numpy.testing import assert_allclose
from oracle import random_cohort
from pandas.testing import assert_frame_equal
from scipy import stats

import dca_surv as dca


@pytest.mark.parametrize("ties", [True, False])
@pytest.mark.parametrize("name", ["a", "b", "treat_all"])
def test_a_band_has_the_covariance_of_nudged_weights(ties, name):
    data = random_cohort(4, n=100, ties=ties)
    influence = oracle.influence(data, name, data["weight"].to_numpy())[:, :6]
    curve = curve_of(data, weights="weight", thresholds=oracle.THRESHOLDS[:6]).bands()
    band, interval = (
        column(curve, name, f"{kind}_high") - column(curve, name, f"{kind}_low")
        for kind in ("band", "ci")
    )
    z = stats.norm.ppf(0.975) * band / interval
    draws = np.random.default_rng(0).standard_normal((40_000, 100)) @ influence
    largest = np.abs(draws / np.linalg.norm(influence, axis=0)).max(axis=1)
    # Where few are flagged, the limits are not in proportion to the critical value.
    assert_allclose(z[:3], np.quantile(largest, 0.95), atol=0.05)


@pytest.mark.parametrize("other", ["treat_none", "b"])
def test_a_band_is_as_wide_as_the_largest_of_correlated_normals(other):
    data = random_cohort(5, n=40_000).drop(columns="time")
    t = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    frame = curve_of(data, thresholds=t).bands().compare("a", other).to_frame()
    flagged = 1.0 * (data[["a"]].to_numpy() >= t) - (other == "b") * (data[["b"]].to_numpy() >= t)
    each = flagged * np.where(data[["event"]] == 1, 1, -t / (1 - t))
    z = ((frame["band_high"] - frame["band_low"]) / 2 / frame["se"]).mean()
    joint = stats.multivariate_normal(cov=np.corrcoef(each.T), seed=0)
    assert joint.cdf([z] * 6, lower_limit=[-z] * 6) == pytest.approx(0.95, abs=0.008)


def test_bands_hold_the_intervals_and_ignore_row_order():
    data = random_cohort(6, n=300)
    frame = curve_of(data, weights="weight", by="site").bands(seed=3).to_frame()
    assert frame["band_low"].isna().equals(frame["net_benefit"].isna())
    known = frame.dropna(subset="net_benefit")
    assert (known["band_low"] <= known["ci_low"]).all()
    assert (known["band_high"] >= known["ci_high"]).all()
    assert_frame_equal(curve_of(data[::-1], weights="weight", by="site").bands(3).to_frame(), frame)


def test_a_band_holds_the_bootstrap_interval_too():
    frame = curve_of(random_cohort(6, n=300)).bootstrap(30).bands().to_frame().dropna()
    assert ((frame["band_low"] <= frame["ci_low"]) & (frame["ci_high"] <= frame["band_high"])).all()


def test_evpi_of_two_choices_is_the_normal_loss_integral():
    data = random_cohort(7, n=400).assign(a=0.0)  # a model that is treat-none again
    curve = curve_of(data, risks="a", thresholds=[0.26, 0.3, 0.34, 0.38])
    mean, se = column(curve, "treat_all"), column(curve, "treat_all", "se")
    z = np.abs(mean) / se
    expected = se * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    assert expected.max() > 0.003
    assert_allclose(curve.evpi()["evpi"], expected, atol=0.01 * se.min())


def test_evpi_agrees_with_resampling_people():
    data = random_cohort(8, n=1500).drop(columns="time")
    t = 0.35
    worth = np.where(data["event"] == 1, 1, -t / (1 - t))
    each = np.array([worth * (data["a"] >= t), worth * (data["b"] >= t), worth, 0 * worth])
    draws = each @ np.random.default_rng(0).dirichlet(np.ones(1500), 8000).T
    expected = (draws.max(axis=0) - draws[each.mean(axis=1).argmax()]).mean()
    assert expected > 2e-4
    assert curve_of(data, thresholds=t).evpi()["evpi"][0] == pytest.approx(expected, rel=0.15)


def test_oversized_requests_are_refused():
    data = random_cohort(0)
    with pytest.raises(dca.InputError, match="thresholds in a band"):
        curve_of(data, thresholds=np.linspace(0, 0.9, 2001)).bands()
    with pytest.raises(dca.InputError, match="models in an EVPI"):
        curve_of(data, risks=dict.fromkeys(map(str, range(31)), "a")).evpi()
