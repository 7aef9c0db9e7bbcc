"""Small cohorts in which what must be withheld is known by construction."""

import numpy as np
import pandas as pd
import pytest

import dca_surv as dca


def bands(*rows):
    """Each row is a risk, then the people with that risk who do and do not have the event."""
    people = [(risk, int(k < events)) for risk, events, rest in rows for k in range(events + rest)]
    return pd.DataFrame(people, columns=["risk", "event"])


def written(data, folder, thresholds=(0.1, 0.2, 0.3, 0.4), by=None, **options):
    def curve(by):
        return dca.decision_curve(data, "risk", "event", thresholds=thresholds, by=by)

    dca.report(curve(None), folder, subgroups=by and curve(by), **options)
    return {path.stem: pd.read_csv(path) for path in (folder / "tables").iterdir()}


def shown(tables):
    rows = tables["curve"].query("model == 'risk' and status != 'withheld'")
    return rows["threshold"].tolist()


def all_text(folder):
    files = (path for path in folder.rglob("*.*") if path.suffix != ".png")
    return " ".join(path.read_text("utf-8") for path in files)


@pytest.mark.usefixtures("no_figures")
class TestTables:
    @pytest.mark.parametrize(
        ("events", "expected"), [(20, [0.1, 0.2]), (21, [0.1, 0.2, 0.3]), (0, [0.1, 0.2, 0.3])]
    )
    def test_21_forbids_a_step_of_1_to_20(self, tmp_path, events, expected):
        data = bands((0.05, 30, 400), (0.15, 30, 170), (0.25, events, 60), (0.35, 40, 70))
        assert shown(written(data, tmp_path, (0.1, 0.2, 0.3), at=0.2, min_count=21)) == expected

    def test_a_named_threshold_wins_over_its_neighbour(self, tmp_path):
        data = bands((0.05, 30, 400), (0.15, 30, 170), (0.25, 3, 9), (0.35, 40, 70))
        assert shown(written(data, tmp_path, (0.1, 0.2, 0.3), at=0.3, min_count=21)) == [0.1, 0.3]

    def test_few_missed_events_are_a_small_count(self, tmp_path):
        data = bands((0.05, 2, 400), (0.15, 30, 170), (0.25, 40, 120))
        tables = written(data, tmp_path, (0.1, 0.2), min_count=21)
        assert shown(tables) == [0.2]
        row = tables["consequences"].iloc[0].dropna()
        assert row.to_dict() == {"model": "risk", "threshold": 0.1, "status": "withheld"}

    def test_by_default_the_highest_risk_is_not_given_away(self, tmp_path):
        data = bands((0.05, 2, 40), (0.15, 3, 20), (0.35, 1, 0))
        assert shown(written(data, tmp_path, at=0.1)) == [0.1]
        assert shown(written(data, tmp_path, min_count=1)) == [0.1, 0.2, 0.3, 0.4]

    @pytest.mark.parametrize("others", [(9, 30), (90, 300)])
    def test_nor_by_where_another_groups_rows_resume(self, tmp_path, others):
        def tables(highest):
            own = bands((0.05, 20, 80), (0.15, 20, 80), (highest, 1, 0)).assign(site="a")
            rest = bands((0.05, *others), (0.15, *others)).assign(site="b")
            grid = np.arange(1, 9) / 10
            found = written(pd.concat([own, rest]), tmp_path, grid, by="site", at=0.1)
            return found["subgroup_curve"]["status"].tolist()

        assert tables(0.55) == tables(0.65)

    @pytest.mark.parametrize("min_count", [None, 1, 21])
    def test_a_household_id_as_the_group_names_nobody(self, tmp_path, min_count):
        data = bands((0.05, 25, 100), (0.45, 25, 30))
        data["home"] = [f"house{index // 4}" for index in data.index]
        assert "subgroup_counts" not in written(data, tmp_path, by="home", min_count=min_count)
        assert "house1" not in all_text(tmp_path)
        assert "All groups of home are withheld" in all_text(tmp_path)

    def test_a_small_group_takes_the_next_smallest_with_it(self, tmp_path):
        sizes = {"Leeds": (90, 400), "Stoke": (40, 200), "Wrexham": (2, 9)}
        data = pd.concat(bands((0.15, *size)).assign(site=site) for site, size in sizes.items())
        tables = written(data, tmp_path, by="site", min_count=21)
        assert tables["subgroup_counts"]["group"].tolist() == ["Leeds"]
        assert "Wrexham" not in all_text(tmp_path)

    def test_too_few_events_for_any_result(self, tmp_path):
        with pytest.raises(dca.InputError, match="every result would give a small count away"):
            written(bands((0.15, 20, 200)), tmp_path, min_count=21)

    def test_a_few_deaths_hide_the_censored_too(self, tmp_path):
        data = bands((0.3, 40, 160)).assign(time=np.repeat([1, 2, 3, 9], [40, 3, 57, 100]))
        data.loc[data["time"] == 2, "event"] = 2
        curve = dca.decision_curve(data, "risk", "event", time="time", horizon=5, competing=2)
        dca.report(curve, tmp_path, min_count=21)
        counts = pd.read_csv(tmp_path / "tables/counts.csv").iloc[0]
        assert counts[["n", "events"]].tolist() == [200, 40]
        assert counts[["competing", "censored"]].isna().all()

    @pytest.mark.parametrize(
        ("excluded", "steps", "remaining"),
        [
            ([3, 40, 0], ["all", "a; b", "c"], [343, 300, 300]),
            ([40, 30, 3], ["all", "a", "b; c"], [373, 333, 300]),
            ([10, 10, 10], ["all", "a; b; c"], [330, 300]),
            ([3, 0, 4], ["all", "a; b; c"], [np.nan, 300]),
        ],
    )
    def test_small_steps_of_the_flow_are_joined(self, tmp_path, excluded, steps, remaining):
        data, left = bands((0.15, 50, 250)).assign(time=1.0), np.cumsum([0, *excluded])
        flow = pd.DataFrame({"step": ["all", *"abc"], "remaining": 300 + left[-1] - left})
        cohort = dca.Cohort(data, flow, pd.DataFrame(), {})
        result = written(data, tmp_path, cohort=cohort, min_count=21)["flow"]
        assert result["step"].tolist() == steps
        np.testing.assert_array_equal(result["remaining"], remaining)
        assert not result["excluded"].between(1, 20).any()

    def test_a_warning_loses_its_counts_and_keeps_its_names(self, tmp_path):
        warning = "{} of the extract's {} rows in 'week 12' have {} risk: pass 1 - survival."
        fields = {"few": 1, "all": 1204, "risk": 0.0025}
        own = dca.DataWarning(warning.format("{few}", "{all:,}", "{risk:.2%}"), fields)
        raised = [own, FutureWarning("Row AB12 is odd"), "I removed 3 people."]
        written(bands((0.15, 50, 250)), tmp_path, warnings=raised, min_count=21)
        text = all_text(tmp_path).replace("&#39;", "'")
        assert warning.format(*["[withheld]"] * 3) in text
        assert "I removed [withheld] people." in text
        assert ("FutureWarning" in text, "AB12" in text) == (True, False)

    @pytest.mark.parametrize(("positive", "status"), [((9, 30), "withheld"), ((21, 30), "ok")])
    def test_the_accuracy_of_a_yes_no_test_is_its_counts(self, tmp_path, positive, status):
        """Its mean risk is the positives over n, and its Brier score the errors over n."""
        data = bands((0, 60, 900), (1, *positive))
        calibration = dca.calibration(data, "risk", "event")
        row = written(data, tmp_path, calibration=calibration, min_count=21)["calibration"].iloc[0]
        assert row["status"] == status
        assert row.drop(["model", "status"]).isna().all() == (status == "withheld")

    @pytest.mark.parametrize(
        ("only_b", "min_count", "status"),
        [(4, None, "ok"), (3, None, "withheld"), (4, 5, "withheld")],
    )
    def test_a_difference_describes_those_flagged_by_one_model(
        self, tmp_path, only_b, min_count, status
    ):
        rows = {(0.1, 0.1): 200, (0.5, 0.5): 100, (0.5, 0.1): 1, (0.1, 0.5): only_b}
        data = pd.DataFrame(np.repeat(list(rows), list(rows.values()), axis=0), columns=["a", "b"])
        data["event"] = data.index % 3 == 0
        curve = dca.decision_curve(data, ["a", "b"], "event", thresholds=0.3)
        dca.report(curve, tmp_path, min_count=min_count)
        assert pd.read_csv(tmp_path / "tables/differences.csv")["status"].item() == status


def test_no_file_depends_on_what_is_withheld(tmp_path):
    """Three people change sides at a withheld threshold. Page, tables and figures stay the same."""
    for name, risk in (("below", 0.15), ("above", 0.25)):
        data = bands((0.05, 30, 400), (0.15, 2, 9), (risk, 2, 1), (0.25, 30, 90), (0.35, 40, 70))
        assert 0.2 not in shown(written(data, tmp_path / name, at=0.1, min_count=21))
    assert "<svg" in all_text(tmp_path / "below")
    for path in (tmp_path / "below").rglob("*.*"):
        twin = tmp_path / "above" / path.relative_to(tmp_path / "below")
        assert path.read_bytes() == twin.read_bytes(), path.name
