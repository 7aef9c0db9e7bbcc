"""Agreement with independent implementations on random cohorts."""

from itertools import combinations

import numpy as np
import oracle
import pytest
from calls import column, curve_of
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose
from oracle import HORIZON, random_cohort

THRESHOLDS = [0.05, 0.2, 0.35, 0.5]


@pytest.mark.parametrize("ties", [True, False])
@pytest.mark.filterwarnings("ignore:It looks like your weights are not integers")
def test_kaplan_meier_of_lifelines(ties):
    data = random_cohort(1, n=600, ties=ties, competing=False)
    curve = curve_of(data, thresholds=THRESHOLDS, weights="weight")
    for threshold, tp_rate in zip(THRESHOLDS, column(curve, "a", "tp_rate"), strict=True):
        flagged = data[data["a"] >= threshold]
        fit = KaplanMeierFitter().fit(flagged["time"], flagged["event"], weights=flagged["weight"])
        share = flagged["weight"].sum() / data["weight"].sum()
        assert tp_rate == pytest.approx(share * (1 - fit.predict(HORIZON)), abs=1e-12)


@pytest.mark.parametrize("ties", [True, False])
def test_cumulative_incidence_of_scikit_survival(ties):
    fit = pytest.importorskip("sksurv.nonparametric").cumulative_incidence_competing_risks
    data = random_cohort(2, n=600, ties=ties)
    curve = curve_of(data, thresholds=THRESHOLDS)
    for threshold, tp_rate in zip(THRESHOLDS, column(curve, "b", "tp_rate"), strict=True):
        flagged = data[data["b"] >= threshold]
        times, incidence = fit(flagged["event"], flagged["time"])
        expected = len(flagged) / len(data) * incidence[1][times <= HORIZON][-1]
        assert tp_rate == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("design", ["ties", "distinct", "weighted", "binary", "case-control"])
@pytest.mark.parametrize("seed", range(3))
def test_standard_errors_against_nudged_weights(design, seed):
    data = random_cohort(seed, n=45, ties=design != "distinct")
    if design in ("binary", "case-control"):
        data = data.drop(columns="time")
    if design in ("ties", "distinct"):
        data["weight"] = 1.0
    prevalence = 0.2 if design == "case-control" else None
    weights = None if design in ("ties", "distinct") else "weight"
    curve = curve_of(data, weights=weights, prevalence=prevalence)

    weight, strategies = data["weight"].to_numpy(), ["a", "b", "treat_all", "treat_none"]
    influence = {name: oracle.influence(data, name, weight, prevalence) for name in strategies}
    for name in strategies:
        expected = oracle.net_benefits(data, name, weight, prevalence)
        assert_allclose(column(curve, name), expected, atol=1e-12)
        assert_allclose(
            column(curve, name, "se"), np.linalg.norm(influence[name], axis=0), atol=1e-11
        )
    for first, second in combinations(strategies, 2):
        expected = np.linalg.norm(influence[first] - influence[second], axis=0)
        assert_allclose(curve.compare(first, second).to_frame()["se"], expected, atol=1e-10)
        assert_allclose(curve.compare(second, first).to_frame()["se"], expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_clustered_thresholds_count_the_same_positives_as_a_comparison(seed):
    rng = np.random.default_rng(seed)
    data = random_cohort(seed, n=90).drop(columns="time").assign(a=rng.random(90) ** 12)
    thresholds = np.unique([*data["a"][:40], *rng.random(400) ** 12, 0.99])
    expected = (data["a"].to_numpy() >= thresholds[:, None]).sum(axis=1)
    assert list(column(curve_of(data, thresholds=thresholds), "a", "n_positive")) == list(expected)
