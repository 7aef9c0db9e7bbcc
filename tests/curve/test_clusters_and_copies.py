"""`cluster` and `imputation`."""

import numpy as np
import pandas as pd
import pytest
from calls import column, curve_of
from numpy.testing import assert_allclose
from oracle import random_cohort
from pandas.testing import assert_frame_equal

import dca_surv as dca

FEW = {"thresholds": [0.1, 0.2, 0.3]}


@pytest.fixture
def data():
    return random_cohort(0, n=600).assign(id=lambda d: d.index)


@pytest.mark.parametrize("options", [{}, {"censoring": "site + b"}, {"by": "site"}])
def test_repeating_each_patients_row_adds_no_information(data, options):
    once = curve_of(data, **FEW, **options)
    thrice = curve_of(pd.concat([data] * 3), cluster="id", **FEW, **options)
    for table in (
        lambda curve: curve.to_frame()[["net_benefit", "se", "ci_low", "ci_high"]],
        lambda curve: curve.compare("a", "b").bands().to_frame()[["se", "band_low", "band_high"]],
        lambda curve: curve.evpi()[["evpi"]],
    ):
        assert_allclose(
            table(thrice), table(once), rtol=0, atol=0.004 if "by" in options else 0.002
        )
    assert_allclose(thrice.bootstrap(300).to_frame()["se"], once.to_frame()["se"], rtol=0.16)


def test_many_clusters_at_many_thresholds_give_what_a_few_of_those_thresholds_do():
    data = random_cohort(0, n=20_000).assign(family=lambda d: d.index // 2)
    fine = curve_of(data, cluster="family", thresholds=np.arange(1000) / 1000)
    few = curve_of(data, cluster="family", **FEW)
    for table in (lambda curve: curve.to_frame(), lambda curve: curve.compare("a", "b").to_frame()):
        found = table(fine).query("threshold in [0.1, 0.2, 0.3]")
        assert_allclose(found["se"], table(few)["se"], rtol=1e-9)


def test_ids_mean_the_same_as_text_as_floats_and_in_a_file(data, tmp_path):
    data["id"] //= 3
    data.to_csv(path := tmp_path / "people.csv")
    expected = curve_of(data, cluster="id").to_frame()
    for source in (
        path,
        data.astype({"id": str}),
        data.astype({"id": float}),
        data.astype({"id": "category"}),
    ):
        assert_frame_equal(curve_of(source, cluster="id").to_frame(), expected)


def test_few_clusters_take_students_t():
    rng = np.random.default_rng(0)
    centre, share = np.arange(3).repeat(20_000), np.array([0.3, 0.32, 0.35])
    data = {"a": np.full(60_000, 0.3), "event": rng.random(60_000) < share[centre], "c": centre}
    means = np.bincount(centre, data["event"]) / 20_000
    curve = dca.decision_curve(data, "a", "event", thresholds=0, cluster="c")
    row = curve.to_frame().iloc[0]
    # The t interval of three means, with 4.303 from a table.
    assert_allclose((row.ci_high - row.ci_low) / 2, 4.303 * means.std(ddof=1) / 3**0.5, rtol=0.02)
    assert row.status == "sparse"
    drawn = curve.bootstrap(200).to_frame().iloc[0]
    assert drawn.ci_high - drawn.ci_low >= row.ci_high - row.ci_low


def stacked(data, copies=4):
    rng = np.random.default_rng(1)
    parts = [
        data.assign(a=(data["a"] + rng.normal(0, 0.1, len(data))).clip(0, 1)) for _ in range(copies)
    ]
    original = data.assign(a=data["a"].mask(data.index < 100))
    return parts, pd.concat([part.assign(imp=at) for at, part in enumerate([original, *parts])])


@pytest.mark.parametrize(
    "options", [{}, {"by": "site", "weights": "weight", "censoring": "b"}, {"cluster": "id"}]
)
def test_rubins_rules(data, options):
    parts, whole = stacked(data)
    pooled = curve_of(whole.sort_values(["id", "imp"]), imputation="imp", **FEW, **options)
    apart = [curve_of(part, **FEW, **options) for part in parts]
    assert (pooled.n, pooled.n_dropped) == (600, 0)
    assert_frame_equal(pooled.counts(), apart[0].counts())
    for table in (
        lambda curve: curve.to_frame()[["net_benefit", "se"]],
        lambda curve: curve.compare("a", "b").to_frame()[["difference", "se"]],
        lambda curve: curve.consequences()[["sensitivity", "sensitivity_se"]],
        lambda curve: curve.compare("a", "b").reclassification(0.2).to_frame()[["estimate", "se"]],
        lambda curve: curve.compare("a", "b").impact(0.2)[["extra_treated", "extra_treated_se"]],
    ):
        value, se = np.array([table(each).to_numpy().T for each in apart]).swapaxes(0, 1)
        variance = np.mean(se**2, axis=0) + 1.25 * value.var(axis=0, ddof=1)
        assert_allclose(table(pooled).T, [value.mean(axis=0), variance**0.5], atol=1e-9)
    banded = pooled.bands().to_frame().query("model == 'a'")
    assert (banded["band_low"] < banded["ci_low"]).all()


def test_copies_that_differ_only_by_rounding_error_give_the_interval_of_one(data):
    rng = np.random.default_rng(0)
    data["w"] = rng.exponential(size=600)
    # Both models flag everyone at the lowest threshold, but add up their weights in other orders.
    copies = [
        data.assign(imp=each, a=rng.uniform(0.15, 0.4, 600), b=rng.uniform(0.15, 0.4, 600))
        for each in range(1, 6)
    ]

    def lowest(frame, **options):
        curve = curve_of(frame, weights="w", harm={"a": 0.01}, **FEW, **options)
        return curve.compare("a", "b").to_frame()[["ci_low", "ci_high", "prob_better"]][:1]

    assert_allclose(lowest(pd.concat(copies), imputation="imp"), lowest(copies[0]))


def test_identical_copies_give_the_curve_of_one(data):
    whole = pd.concat([data.assign(imp=each) for each in range(1, 11)])
    pooled = curve_of(whole, imputation="imp")
    assert_frame_equal(pooled.to_frame(), curve_of(data).to_frame())
    assert column(pooled, "a", "n")[0] == 600
    with pytest.raises(dca.InputError, match="Rubin's rules"):
        pooled.bootstrap(10)


def test_people_dropped_from_every_copy_count_once(data):
    _, whole = stacked(data.assign(b=data["b"].mask(data.index < 7)))
    pooled = curve_of(whole, imputation="imp", missing="drop")
    assert (pooled.n, pooled.n_dropped) == (593, 7)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.iloc[:-1], {}, "differ in size"),
        (lambda d: d[(d["imp"] == 0) | (d["id"] < 100)], {}, "mi convert flong"),
        (lambda d: d[d["imp"] < 2], {}, "at least two"),
        (lambda d: d.assign(imp=d["imp"] / 3), {}, "not the number of a copy"),
        (lambda d: d.assign(imp=d["imp"] + 1), {}, "missing value"),
        (lambda d: d.assign(imp=d["imp"] + 1), {"missing": "drop"}, "different people"),
        (lambda d: d.assign(g=(d["imp"] == 1) & (d["id"] < 9)), {"by": "g"}, "not in every"),
        (lambda d: d, {"by": "site", "cluster": "site"}, "group 'north' is in one cluster"),
        (lambda d: d.assign(id=d["id"].mask(d["id"] < 9)), {"cluster": "id"}, "their own value"),
    ],
)
def test_refusals(data, change, options, message):
    with pytest.raises(dca.InputError, match=message):
        curve_of(change(stacked(data)[1].reset_index(drop=True)), imputation="imp", **options)
