import pandas as pd
import pytest
from calls import column, curve_of
from numpy.testing import assert_allclose
from oracle import random_cohort
from pandas.testing import assert_frame_equal

import dca_surv as dca

PLENTY = [0.1, 0.3, 0.5]


@pytest.mark.parametrize("design", ["plain", "weighted", "weighted binary", "case-control"])
def test_agrees_with_the_jackknife_where_data_are_plentiful(design):
    data = random_cohort(0, n=4000)
    data = data if design in ("plain", "weighted") else data.drop(columns="time")
    options = {"weights": "weight"} if "weighted" in design else {}
    options |= {"prevalence": 0.3} if design == "case-control" else {}
    curve = curve_of(data, thresholds=PLENTY, **options)
    resampled = curve.bootstrap(1500)
    assert_allclose(column(resampled, "a"), column(curve, "a"))
    for result, analytic in [
        (resampled, curve),
        (resampled.compare("a", "b"), curve.compare("a", "b")),
    ]:
        found, expected = result.to_frame(), analytic.to_frame()
        assert_allclose(found["se"], expected["se"], rtol=0.08, atol=1e-12)
        for limit in ("ci_low", "ci_high"):
            assert ((found[limit] - expected[limit]).abs() <= 0.35 * expected["se"] + 1e-12).all()


def test_the_seed_alone_decides_the_result(monkeypatch):
    data = random_cohort(1, n=20_000, ties=False)

    def frame(people, threads, seed):
        monkeypatch.setenv("DCA_SURV_THREADS", str(threads))
        return curve_of(people).bootstrap(35, seed).to_frame()

    assert_frame_equal(frame(data, 1, 5), frame(data, 3, 5), check_exact=True)
    assert_frame_equal(frame(data, 1, 5), frame(data[::-1], 2, 5))
    assert not frame(data, 1, 5).equals(frame(data, 1, 6))


def test_replicates_that_are_not_estimable_are_counted_and_widen_the_interval():
    # Only one positive reaches the horizon; a replicate lacks them with probability (1 - 1/n)^n.
    positives = pd.DataFrame(
        {"a": 0.9, "time": [1] * 20 + [2] * 29 + [9], "event": [1] * 20 + [0] * 30}
    )
    data = pd.concat([positives, pd.DataFrame({"a": [0.1] * 50, "time": 9, "event": 0})])
    row = (
        curve_of(data, risks="a", thresholds=0.5, censoring="independent")
        .bootstrap(2000)
        .to_frame()
        .iloc[0]
    )
    assert row["replicates_not_estimable"] / 2000 == pytest.approx(0.99**100, abs=0.035)
    assert row["ci_high"] > 0.5  # as if all the positives had the event


def test_where_nobody_is_positive_the_interval_is_not_a_point():
    curve = curve_of(random_cohort(2).assign(a=lambda data: data["a"] / 2), thresholds=0.9)
    assert column(curve.bootstrap(50), "a", "ci_high") == column(curve, "a", "ci_high") > 0


def test_groups_without_a_result_do_not_stop_the_others():
    data = random_cohort(3, n=200).drop(columns="time")
    data.loc[data["site"] == "west", "event"] = 0
    prevalence = dict.fromkeys(["north", "south", "west"], 0.2)
    frame = curve_of(data, by="site", prevalence=prevalence).bootstrap(20).bands().to_frame()
    frame = frame[frame["model"] != "treat_none"]
    assert frame["ci_low"].isna().equals(frame["group"] == "west")


@pytest.mark.parametrize("replicates", [1, 2.5, 100_001])
def test_unusable_numbers_of_replicates(replicates):
    with pytest.raises(dca.InputError, match="replicates"):
        curve_of(random_cohort(0)).bootstrap(replicates)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    curve_of(random_cohort(0)).bootstrap(20)
    printed = capsys.readouterr()
    assert ("Bootstrap" in printed.err, printed.out) == (terminal, "")
