"""Every estimate under every design, against slow oracles with nudged weights."""

from functools import partial

import numpy as np
import oracle
import pytest
import weighting_oracle as slow
from calls import column, curve_of
from numpy.testing import assert_allclose
from oracle import HORIZON, THRESHOLDS

T = np.array(THRESHOLDS)
CUTS, COSTS = [0.2, 0.45], [0.01, 0.05]
CENSORING = {"independent": None, "site": ("site", ()), "b + x": (None, ("b", "x"))}
CENSORING["site + x"] = ("site", ("x",))


def cohort(ties=True):
    data, rng = oracle.random_cohort(3, n=60, ties=ties), np.random.default_rng(0)
    data.loc[data[["a", "b"]].min(axis=1).nlargest(2).index, "time"] = 9  # so that all is estimable
    data.loc[data[["a", "b"]].max(axis=1).nsmallest(2).index, "time"] = 9
    family = np.where(rng.random(60) < 0.5, rng.integers(10, size=60), 10 + np.arange(60))
    own = rng.choice([0.1, 0.3], 60)
    return data.assign(x=rng.normal(size=60), family=family, own=own, cost=rng.choice(COSTS, 60))


def rates_under(data, censoring, prevalence=None):
    """A function from weights to a function from a set of people to their two rates."""
    event = data["event"].to_numpy()
    time = data["time"].to_numpy() if "time" in data else np.full(len(data), HORIZON)

    def plain(weight, who):
        if prevalence:
            case = event == 1
            shares = prevalence / weight[case].sum(), (1 - prevalence) / weight[~case].sum()
            weight = weight * np.where(case, *shares)
        risk = oracle.risk_by(HORIZON, time[who], event[who], weight[who])
        return weight[who].sum() / weight.sum() * np.array([risk, 1 - risk])

    if CENSORING[censoring] is None:
        return lambda weight: partial(plain, weight)
    known = slow.known_weights(data, *CENSORING[censoring])
    return lambda weight: partial(slow.rates, data, weight=weight, known=known(weight))


def expected(data, rates, weight):
    """Everything in `found`, in its order."""
    rates, a, b, own = rates(weight), *data[["a", "b", "own"]].to_numpy().T
    (tp, fp, fn, tn), second, everyone = (slow.by_threshold(data, m, rates) for m in ("a", "b", ""))
    harm = sum(cost * rates(data["cost"].to_numpy() == cost).sum() for cost in COSTS)
    benefits = [each[0] - each[1] * T / (1 - T) for each in ([tp, fp], second, everyone)]
    benefits[0] = benefits[0] - harm
    with np.errstate(all="ignore"):
        shares = [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)]
    new, old = np.digitize(a, CUTS), np.digitize(b, CUTS)
    nri = (rates(new > old) - rates(new < old)) * [1, -1] / everyone[:2, 0]
    own_a, own_b = (
        sum(rates((risk >= t) & (own == t)) @ [1, -t / (1 - t)] for t in (0.1, 0.3))
        for risk in (a, b)
    )
    return np.concatenate(
        [
            *benefits,
            benefits[0] - benefits[1],
            *shares,
            tp + fp - second[0] - second[1],
            tp - second[0],
            nri,
            [own_a - harm, own_a - harm - own_b],
        ]
    )


def found(data, **options):
    curve = curve_of(data, harm={"a": "cost"}, **options)
    own = curve_of(data, harm={"a": "cost"}, thresholds=None, threshold_column="own", **options)
    comparison, accuracy = curve.compare("a", "b"), curve.consequences().iloc[: len(T)]
    impact = comparison.impact(0.2, per=1)
    parts = [
        curve.to_frame()[["net_benefit", "se"]].iloc[: 3 * len(T)],
        comparison.to_frame()[["difference", "se"]],
        *(accuracy[[name, f"{name}_se"]] for name in ("sensitivity", "specificity", "ppv", "npv")),
        *(impact[[name, f"{name}_se"]] for name in ("extra_treated", "extra_events_flagged")),
        comparison.reclassification(CUTS).to_frame()[["estimate", "se"]],
        own.to_frame()[["net_benefit", "se"]].iloc[:1],
        own.compare("a", "b").to_frame()[["difference", "se"]],
    ]
    return np.vstack(parts).T


def agree(data, rates, weights, cluster, **options):
    weight = data[weights].to_numpy() if weights else np.ones(len(data))
    value, se = slow.with_errors(partial(expected, data, rates), weight, data.get(cluster))
    ours = found(data, weights=weights, cluster=cluster, **options)
    known = ~np.isnan(ours[0])
    assert known.mean() > 0.85
    assert_allclose(ours[:, known], np.array([value, se])[:, known], rtol=0, atol=2e-7)


@pytest.mark.parametrize("censoring", CENSORING)
@pytest.mark.parametrize(
    ("ties", "weights", "cluster"), [(True, "weight", "family"), (False, None, None)]
)
def test_estimates_and_standard_errors(censoring, ties, weights, cluster):
    data = cohort(ties)
    agree(data, rates_under(data, censoring), weights, cluster, censoring=censoring)


def test_unclustered_weights_and_unweighted_clusters():
    data = cohort()
    agree(data, rates_under(data, "independent"), "weight", None)
    agree(data, rates_under(data, "independent"), None, "family")
    agree(data, rates_under(data, "site + x"), "weight", None, censoring="site + x")


@pytest.mark.parametrize("cluster", [None, "family"])
def test_a_case_control_sample(cluster):
    data = cohort().drop(columns="time")
    agree(data, rates_under(data, "independent", 0.1), "weight", cluster, prevalence=0.1)


def test_many_own_thresholds_weigh_each_false_positive_by_their_own_odds():
    data = oracle.random_cohort(1, n=200).drop(columns="time")
    own = np.random.default_rng(0).uniform(0.05, 0.5, 200)
    curve = curve_of(data.assign(own=own), thresholds=None, threshold_column="own")
    each = (data["a"] >= own) * np.where(data["event"] == 1, 1, -own / (1 - own))
    assert_allclose(column(curve, "a"), each.mean())
    assert_allclose(column(curve, "a", "se"), each.std(ddof=0) / 200**0.5)
