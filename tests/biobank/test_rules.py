"""Who is in the cohort, for how long, and with what outcome."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from dca_surv import InputError, build_cohort

EXTRACTS = Path(__file__).parents[3] / "shared" / "extracts"
PREVALENT, UNKNOWN, NO_TIME = "Prevalent at baseline", "Date unknown", "No follow-up after baseline"
CONTROL = "Excluded control (event flag missing)"
ANYONE = "z,2008-01-01,"

LAYOUTS = {
    "ukb": {
        "extract": EXTRACTS / "ukb.csv",
        "id": "eid",
        "baseline": "p53_i0",
        "event": ["p131296", "p131298"],
        "death": "p40000_i0",
        "lost": "p191",
        "end_of_follow_up": ("nation", {"England": "2022-10-31", "Wales": "2018-03-06"}),
        "withdrawn": EXTRACTS / "ukb_withdrawn.csv",
        "scores": EXTRACTS / "ukb_scores.txt",
    },
    "finngen": {
        "extract": EXTRACTS / "finngen.tsv",
        "id": "FINNGENID",
        "baseline": "BL_AGE",
        "event": {"I9_CHD_FU_AGE": "I9_CHD"},
        "death": {"DEATH_AGE": "DEATH"},
        "end_of_follow_up": "FU_END_AGE",
        "scores": EXTRACTS / "finngen.sscore",
    },
}


@pytest.mark.skipif(not EXTRACTS.exists(), reason="the reference extracts are absent")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_reference_extracts_person_by_person(layout, fates):
    found = fates(build_cohort(**LAYOUTS[layout]))
    expected = pd.read_csv(EXTRACTS / f"{layout}_expected.csv", dtype={"id": str})
    assert len(found) == len(expected)
    for person in expected.itertuples():
        if np.isnan(person.time):
            assert found[person.id].lower().startswith(person.reason.split(":")[0])
        else:
            assert found[person.id] == pytest.approx((person.time, person.event), abs=1e-6)


# Four years from 1 January 2008 are 1,461 days, which is 4 x 365.25.
@pytest.mark.parametrize(
    ("onset", "second", "died", "lost", "fate"),
    [
        ("", "", "", "", (12, 0)),
        ("2016-01-01", "2012-01-01", "", "", (4, 1)),
        ("2008-01-02", "", "", "", (1 / 365.25, 1)),
        ("2008-01-01", "", "", "", PREVALENT),
        ("2012-01-01", "1999-05-05", "", "", PREVALENT),
        ("2020-01-01", "", "", "", (12, 1)),
        ("2020-01-02", "", "", "", (12, 0)),
        ("", "", "2012-01-01", "", (4, 2)),
        ("", "", "2020-01-01", "", (12, 2)),
        ("", "", "2020-01-02", "", (12, 0)),
        ("2012-01-01", "", "2012-01-01", "", (4, 1)),
        ("2012-01-02", "", "2012-01-01", "", (4, 2)),
        ("2012-01-01", "", "", "2012-01-01", (4, 1)),
        ("2012-01-02", "", "2016-01-01", "2012-01-01", (4, 0)),
        ("", "", "", "2008-01-01", NO_TIME),
        ("", "", "2007-01-01", "", NO_TIME),
        ("1901-01-01", "", "", "", PREVALENT),
        ("1902-02-02", "2037-07-07", "", "", PREVALENT),
        ("03MAR1903", "", "", "", PREVALENT),
        ("Code has event date matching participant's date of birth", "", "", "", PREVALENT),
        ("1900-01-01", "", "", "", UNKNOWN),
        ("1909-09-09", "2012-01-01", "", "", UNKNOWN),
        ("2037-07-07", "", "", "", UNKNOWN),
        ("CODE HAS NO EVENT DATE", "", "", "", UNKNOWN),
        ("", "", "2037-07-07", "", UNKNOWN),
    ],
)
def test_each_rule(build, fates, onset, second, died, lost, fate):
    cohort = build(
        f"a,2008-01-01,{onset},{second},{died},{lost}",
        f"{ANYONE},,,",
        columns="second,died,lost",
        event=["onset", "second"],
        death="died",
        lost="lost",
    )
    assert fates(cohort)["a"] == fate


def by_the_rules(person):
    """One person's fate, the slow way."""
    if person["entry"] is None:
        return "No baseline"
    onset = min(filter(None, [person["a"], person["b"]]), default=date.max)
    if onset <= person["entry"]:
        return PREVALENT
    last = min(filter(None, [person["died"], person["lost"], person["stop"]]))
    if last <= person["entry"]:
        return NO_TIME
    code = 1 if onset <= last else 2 if person["died"] == last else 0
    return (min(onset, last) - person["entry"]).days / 365.25, code


def as_file(write, suffix):
    def written(people, folder):
        write(pd.DataFrame(people), path := str(folder / f"extract.{suffix}"))
        return path

    return written


def timestamps(frame):
    return frame.assign(**{name: pd.to_datetime(frame[name]) for name in frame if name != "id"})


CONTAINERS = {
    "objects": lambda people, _: pd.DataFrame(people, index=[0] * len(people)),
    "timestamps": lambda people, _: timestamps(pd.DataFrame(people)),
    "categories": lambda people, _: pd.DataFrame(people).astype("category"),
    "polars": lambda people, _: pl.DataFrame(people),
    "arrow": lambda people, _: pa.Table.from_pylist(people),
    "csv": as_file(pd.DataFrame.to_csv, "csv.gz"),
    "parquet": as_file(pd.DataFrame.to_parquet, "parquet"),
    "excel": as_file(pd.DataFrame.to_excel, "xlsx"),
    "stata": as_file(lambda frame, path: timestamps(frame).to_stata(path), "dta"),
    "sas": as_file(pyreadstat.write_xport, "xpt"),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_random_people_with_many_ties(tmp_path, fates, container):
    rng = np.random.default_rng(0)

    def day(share, latest=9):
        offset = timedelta(int(rng.integers(latest)))
        return date(2010, 1, 1) + offset if rng.random() < share else None

    shares = {"a": 0.4, "b": 0.4, "died": 0.4, "lost": 0.3, "stop": 1}
    people = [
        {"id": number, "entry": day(0.95, 3), **{k: day(share) for k, share in shares.items()}}
        for number in range(400)
    ]
    cohort = build_cohort(
        CONTAINERS[container](people, tmp_path),
        id="id",
        baseline="entry",
        event=["a", "b"],
        death="died",
        lost="lost",
        end_of_follow_up="stop",
    )
    assert fates(cohort) == {str(person["id"]): by_the_rules(person) for person in people}
    flow = cohort.flow
    assert list(flow["remaining"]) == list(400 - flow["excluded"].cumsum())
    assert flow["remaining"].iloc[-1] == len(cohort.data)
    assert dict(cohort.excluded["step"].value_counts()) == dict(flow.iloc[1:, :2].to_numpy())


def test_flags_with_ages(build, fates):
    cohort = build(
        "case,50,53.5,1,60,0",
        "well,50,55,0,60,0",
        "barred,50,NA,NA,60,0",
        "other,50,NA,NA,52,yes",
        "undated,50,NA,1,60,0",
        "too late,50,NA,NA,61,1",
        columns="flag,second,second_flag",
        event={"onset": "flag", "second": "second_flag"},
        end_of_follow_up=60,
    )
    expected = {"case": (3.5, 1), "well": (10, 0), "other": (2, 1)}
    assert fates(cohort) == expected | {"barred": CONTROL, "too late": CONTROL, "undated": UNKNOWN}


def test_an_age_stored_as_float32_ties_with_the_same_age_as_float64():
    extract = {"id": [1], "entry": [50], "onset": np.float32([62.2]), "end": [62.2]}
    cohort = build_cohort(extract, id="id", baseline="entry", event="onset", end_of_follow_up="end")
    assert list(cohort.data["event"]) == [1]


def test_an_age_that_was_worked_out_ties_with_the_same_age_as_written():
    extract = {"id": [1], "entry": [50.3], "onset": [50.7]}
    options = {"baseline": "entry", "event": "onset", "end_of_follow_up": "end"}
    assert 50.3 + 0.4 < 50.7
    cohort = build_cohort(extract, id="id", columns={"end": "entry + 0.4"}, **options)
    assert list(cohort.data["event"]) == [1]


def test_an_age_that_is_filled_in_for_non_cases_needs_its_flag(build):
    with pytest.raises(InputError, match=r"Pass \{'CHD_FU_AGE': 'CHD'\}"):
        build("a,50,,0,60", columns="CHD,CHD_FU_AGE", event="CHD_FU_AGE", end_of_follow_up=60)


def test_a_flagged_case_without_a_date_is_not_taken_for_a_control(build):
    with pytest.raises(InputError, match=r"'CHD_DATE' is empty although 'CHD' is 1.* row 1"):
        build("a,2010-01-01,,0,", "b,2010-01-01,,1,", columns="CHD,CHD_DATE", event="CHD_DATE")


def test_regions_match_in_any_case_and_the_withdrawn_need_none(build, fates):
    ends = ("site", {"North": "2012-01-01", 2: date(2016, 1, 1)})
    rows = ["a,2008-01-01,, NORTH", "b,2008-01-01,,2.0", "c,2008-01-01,,"]
    cohort = build(*rows, columns="site", end_of_follow_up=ends, withdrawn=["c"])
    assert fates(cohort) == {"a": (4, 0), "b": (8, 0), "c": "Withdrawn"}
    with pytest.raises(InputError, match=r"no end of follow-up.* row 3.*'South'"):
        build(*rows, "d,2008-01-01,,South", columns="site", end_of_follow_up=ends, withdrawn=["c"])


def test_kept_columns_get_their_types(build):
    rows = ["a,2008-01-01,,61,Male,007,1.5", "b,2008-01-01,,48,Female,010,NA"]
    keep = {"age": "p21022", "sex": "sex", "centre": "centre", "ldl": "ldl"}
    data = build(*rows, columns="21022-0.0,sex,centre,ldl", keep=keep).data
    assert list(data) == ["id", "time", "event", *keep]
    assert data["age"].dtype == np.int64
    assert data[["sex", "centre"]].to_numpy().tolist() == [["Male", "007"], ["Female", "010"]]
    np.testing.assert_equal(data["ldl"].to_numpy(), [1.5, np.nan])


def test_the_printed_flow_has_counts_and_no_id(build):
    printed = str(build("P11,2008-01-01,2001-01-01", "P22,2008-01-01,2012-01-01"))
    assert [PREVALENT, "1", "1"] in [line.rsplit(maxsplit=2) for line in printed.splitlines()]
    assert "1 had the event" in printed
    assert "P11" not in printed
    assert "P22" not in printed


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["P22,2008-01-01,,"] * 2, {}, "repeated IDs in 2 of 2 rows"),
        (["P22,,,"], {}, "'entry' is empty"),
        ([",2008-01-01,,"], {}, "has no ID"),
        (["P22,2008-01-01,,"], {"end_of_follow_up": None}, "records stop being complete"),
        (["P22,2008-01-01,,"], {"end_of_follow_up": "03/06/2018"}, "YYYY-MM-DD"),
        (["P22,2008-01-01,,"], {"end_of_follow_up": "entri"}, "Did you mean 'entry'"),
        (["P22,2008-01-01,,"], {"end_of_follow_up": "2001-01-01"}, "Nobody is left"),
        (["P22,2008-01-01,,"], {"event": "id"}, "should hold dates"),
        (["P22,2008-01-01,,"], {"keep": {"time": "x"}}, "two columns named 'time'"),
        (["P22,2008-01-01,55.5,"], {}, "every column as ages"),
        (["P22,2008-01-01,2010-01-01,2"], {"event": {"onset": "x"}}, "not 0, 1 or missing"),
        (["P22,50,2010-01-01,"], {"end_of_follow_up": 60}, "does not hold ages"),
        (["P22,50,-1,"], {"end_of_follow_up": 60}, "no age in years"),
        (["P22,50,,"], {}, "pass an age"),
        (["P22,39448,,"], {}, "serial dates"),
        (
            [*(f"P22{n},2008-01-01,,{n}" for n in range(13)), "b,2008-01-01,,high"],
            {"keep": "x"},
            "'x' has text that is not a number",
        ),
    ],
)
def test_faults_name_the_cause_and_no_id(build, rows, options, message):
    with pytest.raises(InputError, match=message) as raised:
        build(*rows, columns="x", **options)
    assert "P22" not in str(raised.value)
