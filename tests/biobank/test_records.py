"""Coded records in every layout give the cohort that a loop over the records gives."""

import json
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dca_surv import DataWarning, InputError, build_cohort, simulate_extract

SHARED = Path(__file__).parents[3] / "shared" / "records"
PREVALENT, UNKNOWN = "Prevalent at baseline", "Date unknown"
CODES = ["I10", "I199", "I200", "I21", "I219", "I220", "I259", "I260", "I631", "I64", "K21", "Z21"]
ROLES = {"event": ["I21", "I22.0", "I63"], "prevalent": ["I20-I25", "I60-I69"]}
ORIGIN, LAST_DAY = date(2010, 1, 1), 50


@pytest.mark.skipif(not SHARED.exists(), reason="the reference records are absent")
def test_the_reference_records_person_by_person(fates):
    def table(name, dates, **keys):
        return {"file": SHARED / name, "dates_from": SHARED / dates, "on": "ins_index", **keys}

    diagnoses = table(
        "hesin_diag.txt",
        "hesin.txt",
        code="diag_icd10",
        date=["epistart", "admidate"],
        event=["I21", "I22", "I63"],
        prevalent=["I20-I25", "I60-I69"],
    )
    causes = table("death_cause.txt", "death.txt", code="cause_icd10", date="date_of_death")
    cohort = build_cohort(
        SHARED / "extract.csv",
        id="eid",
        baseline="p53_i0",
        end_of_follow_up="2022-10-31",
        records=[
            diagnoses,
            causes | {"where": "level == 1", "event": ["I20-I25"]},
            {"file": SHARED / "death.txt", "date": "date_of_death", "death": True},
        ],
        exclude={"On statins": "statin == 1"},
    )
    found, expected = fates(cohort), pd.read_csv(SHARED / "expected.csv", dtype={"id": str})
    assert len(found) == len(expected)
    for person in expected.itertuples():
        if np.isnan(person.time):
            assert found[person.id].lower().split()[0] == person.reason.split()[0]
        else:
            assert found[person.id] == pytest.approx((person.time, person.event), abs=1e-6)


@cache
def random_people(seed):
    """Each with a baseline, perhaps a death, and records of (code, day or None). Ties abound."""
    rng = np.random.default_rng(seed)

    def record():
        return str(rng.choice(CODES)), None if rng.random() < 0.05 else int(rng.integers(60))

    return {
        str(1000 + number): {
            "entry": int(rng.integers(20)),
            "died": int(rng.integers(10, 60)) if rng.random() < 0.3 else None,
            "records": [record() for _ in range(rng.integers(5))],
        }
        for number in rng.permutation(300)
    }


def by_a_loop(person):
    events = [day for code, day in person["records"] if code in ("I21", "I219", "I220", "I631")]
    others = [day for code, day in person["records"] if code in ("I200", "I259", "I64")]
    if any(day is not None and day <= person["entry"] for day in events + others):
        return PREVALENT
    if None in events + others:
        return UNKNOWN
    last = min(LAST_DAY, person["died"] or LAST_DAY)
    if last <= person["entry"]:
        return "No follow-up after baseline"
    stop = min([last, *events])
    return stop - person["entry"], 1 if stop in events else 2 if stop == person["died"] else 0


def iso(day, style="%Y-%m-%d"):
    return None if day is None else f"{ORIGIN + timedelta(day):{style}}"


def long(people):
    rows = [(i, k, *r) for i, p in people.items() for k, r in enumerate(p["records"])]
    rows += [("9", 0, "I21", 30)]  # someone who is not in the extract
    return [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]


def hospital(people, write, style="%d/%m/%Y", suffix="txt"):
    rows = long(people)
    codes = [{"eid": i, "ins_index": k, "diag_icd10": code} for i, k, code, _ in rows]
    episodes = [
        {"eid": i, "ins_index": k, "epistart": iso(day, style) if k % 2 else None}
        | {"admidate": iso(day if day is None else day - k % 2, style)}
        for i, k, _, day in sorted(rows)
    ]
    files = {"file": write(codes, f"d.{suffix}"), "dates_from": write(episodes, f"e.{suffix}")}
    return {}, files | {"code": "diag_icd10", "date": ["epistart", "admidate"], "on": "ins_index"}


def operations(people, write):
    rows = long(people)
    codes = [(i, k, code, iso(day) if k % 2 else None) for i, k, code, day in rows]
    episodes = [(i, k, iso(0 if k % 2 and day is not None else day)) for i, k, _, day in rows]
    return {}, {
        "file": pd.DataFrame(codes, columns=["eid", "ins_index", "oper4", "opdate"]),
        "dates_from": pd.DataFrame(episodes, columns=["eid", "ins_index", "epistart"]),
        **{"code": "oper4", "date": ["opdate", "epistart"], "on": "ins_index"},
    }


def primary_care(people, write):
    rows = [
        {"eid": i, "event_dt": iso(day, "%d/%m/%Y") or "07/07/2037"}
        | {f"read_{2 + k % 2}": code.ljust(5, ".")}
        for i, k, code, day in long(people)
    ]
    return {}, {"file": write(rows, "gp.txt"), "code": ["read_2", "read_3"], "date": "event_dt"}


def dotted(code):
    return f"{code[:3]}.{code[3:]}".rstrip(".")


def omop(people, write, by_concept=False):
    rows = [
        {"person_id": int(i), "condition_concept_id": 31232 * 10 ** CODES.index(code)}
        | {"condition_start_date": iso(day), "condition_source_value": dotted(code)}
        for i, _, code, day in long(people)
    ]
    entry = {"file": write(rows, "c.parquet"), "id": "person_id", "date": "condition_start_date"}
    if not by_concept:
        return {}, entry | {"code": "condition_source_value"}
    concepts = {"event": (3, 4, 5, 8), "prevalent": (2, 6, 9)}
    roles = {role: [31232 * 10**k for k in places] for role, places in concepts.items()}
    return {}, entry | {"code": "condition_concept_id"} | roles


def arrays(code_name, date_name, cell=None):
    def layout(people, write):
        columns = {}
        for i, person in people.items():
            codes = [code for code, _ in person["records"]]
            own = {date_name.format(k): iso(day) for k, (_, day) in enumerate(person["records"])}
            if cell:
                columns[i] = own | {code_name: cell(codes) if codes else None}
            else:
                columns[i] = own | {code_name.format(k): code for k, code in enumerate(codes)}
        fields = ("p40006", "p40005") if "40006" in code_name else ("p41270", "p41280")
        return columns, dict(zip(("code", "date"), fields, strict=True))

    return layout


def labelled(codes):
    return [f"{dotted(code)} Something, unspecified [NOS]" for code in codes]


LAYOUTS = {
    "portal": hospital,
    "rap tables": lambda *given: hospital(*given, style="%Y-%m-%d", suffix="csv"),
    "parquet tables": lambda *given: hospital(*given, style="%Y-%m-%d", suffix="parquet"),
    "operations": operations,
    "primary care": primary_care,
    "omop": omop,
    "omop concepts": lambda *given: omop(*given, by_concept=True),
    "ukbconv": arrays("41270-0.{}", "41280-0.{}"),
    "ukbconv for R": arrays("f.41270.0.{}", "f.41280.0.{}"),
    "rap json": arrays("p41270", "p41280_a{}", json.dumps),
    "rap python": arrays("participant.p41270", "participant.p41280_a{}", str),
    "rap bare": arrays("p41270", "p41280_a{}", lambda codes: f"[{','.join(codes)}]"),
    "rap bars": arrays("p41270", "p41280_a{}", lambda codes: "|".join(labelled(codes))),
    "rap labels": arrays("p41270", "p41280_a{}", lambda codes: json.dumps(labelled(codes))),
    "rap lists": arrays("p41270", "p41280_a{}", list),
    "cancer": arrays("p40006_i{}", "p40005_i{}"),
}


@pytest.fixture
def write(tmp_path):
    def written(rows, name):
        frame, path = pd.DataFrame(rows), tmp_path / name
        if name.endswith("parquet"):
            frame.to_parquet(path)
        else:
            frame.to_csv(path, sep="," if name.endswith("csv") else "\t", index=False)
        return path

    return written


def in_days(found, per_year=365.25):
    return {
        i: f if isinstance(f, str) else (round(f[0] * per_year, 6), f[1]) for i, f in found.items()
    }


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_agrees_with_a_loop(write, fates, monkeypatch, layout, in_batches):
    if in_batches:
        monkeypatch.setattr("dca_surv.biobank.record_scan._BATCH_ROWS", 100)
        monkeypatch.setattr("dca_surv.read.delimited._BLOCK_BYTES", 2000)
    people = random_people(in_batches)
    columns, entry = LAYOUTS[layout](people, write)
    rows = [{"eid": i, "p53_i0": iso(p["entry"]), **columns.get(i, {})} for i, p in people.items()]
    deaths = [{"eid": i, "date_of_death": iso(p["died"])} for i, p in people.items() if p["died"]]
    cohort = build_cohort(
        write(rows, "extract.parquet" if layout == "rap lists" else "extract.csv"),
        id="eid",
        baseline="p53_i0",
        end_of_follow_up=iso(LAST_DAY),
        records=[
            ROLES | entry,
            {"file": write(deaths * 2, "death.txt"), "date": "date_of_death", "death": True},
        ],
    )
    assert in_days(fates(cohort)) == {i: by_a_loop(person) for i, person in people.items()}


def test_codes_and_their_dates_in_different_files_of_the_extract(write, fates):
    people = random_people(2)
    columns, entry = LAYOUTS["rap json"](people, write)
    own = pd.DataFrame([{"eid": i, **each} for i, each in columns.items()])
    first = [{"eid": i, "in": iso(p["entry"]), "died": iso(p["died"])} for i, p in people.items()]
    files = [write(first, "a.csv"), own[["eid", "p41270"]], own.drop(columns="p41270")[::-1]]
    options = {"id": "eid", "baseline": "in", "death": "died", "end_of_follow_up": iso(LAST_DAY)}
    cohort = build_cohort(files, records=[ROLES | entry], **options)
    assert in_days(fates(cohort)) == {i: by_a_loop(person) for i, person in people.items()}


def test_finngen_agrees_with_a_loop(write, fates):
    people = random_people(3)

    def age(day):
        return None if day is None else round(50 + day / 10, 1)

    rows = [(i, ["INPAT", "OUTPAT"][k % 2], age(day), code) for i, k, code, day in long(people)]
    rows += [(i, "PURCH", 53.3, "I21") for i in people]
    rows += [(i, "DEATH", age(p["died"]), "C34") for i, p in people.items() if p["died"]]
    table = pd.DataFrame(rows, columns=["FINNGENID", "SOURCE", "EVENT_AGE", "CODE1"])
    shared = {"file": write(table, "detailed.txt.gz"), "date": "EVENT_AGE"}
    cohort = build_cohort(
        [{"FINNGENID": list(people), "BL_AGE": [age(p["entry"]) for p in people.values()]}],
        id="FINNGENID",
        baseline="BL_AGE",
        columns={"FU_END_AGE": str(age(LAST_DAY))},
        end_of_follow_up="FU_END_AGE",
        records=[
            shared | ROLES | {"code": "CODE1", "where": "SOURCE in ['INPAT', 'OUTPAT']"},
            shared | {"where": "SOURCE == 'DEATH'", "death": True},
        ],
    )
    assert in_days(fates(cohort), 10) == {i: by_a_loop(person) for i, person in people.items()}


def cohort_of(codes, dates="2012-01-01", more=(), **entry):
    """Everyone enters in 2008, and has one record."""
    ids = [f"P{number}" for number in range(len(codes))]
    table = pd.DataFrame({"id": ids, "code": codes, "day": dates})
    return build_cohort(
        {"id": ids, "entry": ["2008-01-01"] * len(ids)},
        id="id",
        baseline="entry",
        end_of_follow_up="2020-01-01",
        records=[{"file": table, "code": "code", "date": "day"} | entry, *more],
    )


@pytest.mark.parametrize(
    ("listed", "match", "matching", "others"),
    [
        (
            "I21.9",
            None,
            ["I219", "I21.9", " I21.9 Acute", "I21.9*", "i219"],
            ["I21", "XI219", None],
        ),
        ("I21 Acute infarction", None, ["I21", "I210"], ["I2", "Cough, dry"]),
        ("I20.1 \N{EN DASH} I21.4", None, ["I201", "I21", "I2149"], ["I20", "I200", "I215"]),
        ("410-414", None, ["410", "414.9", "4109"], ["415", "4099", "V410"]),
        ("G30", None, ["G30..", "G301."], ["g30..", "G3...", ".G30."]),
        ("G30..", None, ["G30..", "G30..00"], ["G301.", "G30"]),
        ("I21", "exact", ["I21"], ["I210"]),
        (312327, "exact", [312327.0], [3123270.0, np.nan]),
        ("2093-3", "exact", ["2093-3"], ["2093-30", "25"]),
    ],
)
def test_what_a_code_matches(listed, match, matching, others):
    events = cohort_of(matching + others, event=listed, match=match).data["event"]
    assert list(events) == [1] * len(matching) + [0] * len(others)


@pytest.mark.parametrize(
    "lines",
    [
        ["I21", "I63.1"],
        ["ICD10", "I21", "", "I63.1"],
        ["term,code", '"Infarct, acute",I21', "Stroke,I63.1"],
        ["icd10;description", "I21;Acute infarct", "I63.1;Stroke"],
    ],
)
def test_a_code_list_from_a_file(save, lines):
    cohort = cohort_of(["I210", "I631", "I632", "K20"], event=[save(*lines, name="l.csv"), "K20"])
    assert list(cohort.data["event"]) == [1, 1, 0, 1]


def test_a_code_list_with_two_kinds_of_code_needs_its_column(save):
    path = save("icd9,icd10", "410,I21", name="list.csv")
    with pytest.raises(InputError, match="unclear which of 'icd9', 'icd10'"):
        cohort_of(["I21"], event=str(path))
    cohort = cohort_of(["I21", "410"], event={"file": path, "column": "icd10"})
    assert list(cohort.data["event"]) == [1, 0]


def test_the_result_says_what_each_code_gave():
    dates = ["2012-01-01", "2001-01-01", "2021-01-01", "2012-01-01"]
    cohort = cohort_of(
        ["I210", "I211", "I219", "I250"], dates, event=["I21", "I63"], prevalent="I2"
    )
    assert cohort.records.drop(columns="source").to_numpy().tolist() == [
        ["event", "any", 3, 1],
        ["event", "I21", 3, 1],
        ["event", "I63", 0, 0],
        ["prevalent", "any", 4, 0],
        ["prevalent", "I2", 4, 0],
    ]
    assert "Nothing matched 'I63' in code." in str(cohort)
    with pytest.warns(DataWarning, match="No record of code counts"):
        cohort_of(["I21"], event="K20", **episodes(("P0", "2012-01-01")))


@pytest.mark.parametrize(
    "names",
    [
        ("p40000_i0", "p40000_i1", "p40002_i0_a1", "p40002_i0_a2", "p40002_i1_a1"),
        ("40000-0.0", "40000-1.0", "40002-0.1", "40002-0.2", "40002-1.1"),
    ],
)
def test_causes_of_death_pair_by_instance(build, fates, names):
    rows = ["a,2008-01-01,,2012-01-01,,C34,I21,", "b,2008-01-01,,,2016-01-01,,,I21"]
    entry = {"code": "p40002", "date": "p40000", "event": "I21"}
    cohort = build(*rows, columns=",".join(names), records=[entry])
    assert fates(cohort) == {"a": (4, 1), "b": (8, 1)}


@pytest.mark.parametrize("first_date", ["p41280_a0", "41280-0.0"])
def test_an_array_of_dates_that_was_cut_short_is_refused(build, first_date):
    entry = {"code": "p41270", "date": "p41280", "event": "I21"}
    with pytest.raises(InputError, match=r"place 1.*Export the whole field"):
        build("a,2008-01-01,,K20|I21,2012-01-01", columns=f"p41270,{first_date}", records=[entry])


def test_follow_up_ends_with_the_observation_that_holds_baseline(fates):
    periods = [
        ("P0", "2001-01-01", "2010-06-30"),
        ("P0", "2010-07-01", "2012-01-01"),
        ("P0", "2013-01-01", "2019-01-01"),
        ("P1", "2009-01-01", "2019-01-01"),
        ("P2", "2008-01-01", "2030-01-01"),
    ]
    entry = {"file": pd.DataFrame(periods, columns=["id", "from", "to"]), "period": ["from", "to"]}
    found = fates(cohort_of(["I21"] * 4, "2016-01-01", [entry], event="I21"))
    unobserved = "Not under observation at baseline"
    assert found == {"P0": (4, 0), "P1": unobserved, "P2": (8, 1), "P3": unobserved}


def test_records_that_do_not_match_settle_the_order_of_day_and_month(fates):
    cohort = cohort_of(["I21", "K20"], ["02/01/2008", "01/13/2010"], event="I21")
    assert in_days(fates(cohort))["P0"] == (31, 1)


def episodes(*rows):
    return {"dates_from": pd.DataFrame(rows, columns=["id", "start"]), "date": "start"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"evnt": "I21"}, "entry 1 .*Did you mean 'event'"),
        ({"event": None}, "Say what its records mean"),
        ({"event": []}, "lists no codes"),
        ({"event": "i21", "prevalent": "I20-I25"}, "in capitals"),
        ({"event": 410.1}, "Codes are text"),
        *(({"event": c}, "not one code") for c in ["I21*", "I21, I22", "I21 I22", "I25-I20", ""]),
        *(({"event": c}, "not one code") for c in ["I20-25", "I20 to I25", "I21|I22"]),
        ({"code": None}, "`code` is missing"),
        ({"death": True}, "an entry with no `code`"),
        ({"code": ["code", "id"], "date": ["day", "id"]}, "do not pair"),
        ({"where": "level == 1"}, "no column 'level'"),
        ({"dates": ["2012-01-01", "soon"]}, "should hold dates.* row 1"),
        ({"dates": [55.5, 56.5]}, "every column as ages"),
        ({"codes": ["I10,I21", "K20"]}, "several codes in a cell"),
        ({"file": {"id": ["p1"], "code": ["I21"], "day": ["2012-01-01"]}}, "letter case"),
        ({"file": {"id": ["Q1"], "code": ["I21"], "day": ["2012-01-01"]}}, "No ID in column"),
        (
            {"file": {"id": ["P0", "#REF!"], "code": ["I21"] * 2, "day": ["2012-01-01"] * 2}},
            "unlike any of the extract's.* row 1",
        ),
        (episodes(("P1", "2012-01-01"), ("P1", "2013-01-01")), "Name as `on`"),
        ({"codes": ["I21", "I21"]} | episodes(("P7", "2012-01-01")), "have no row here"),
    ],
)
def test_faults_name_the_cause_and_no_id(entry, message):
    with pytest.raises(InputError, match=message) as raised:
        cohort_of(**{"codes": ["K20", "I21"], "event": "I21"} | entry)
    assert "P1" not in str(raised.value)


def test_simulated_records_give_back_the_truth(tmp_path):
    arguments = simulate_extract(tmp_path, 5000, seed=2, records=True)
    arguments["keep"]["true_family"] = "true_family"
    coded = build_cohort(**arguments)
    dates = {"event": ["p131296", "p131298"], "death": "p40000_i0", "records": None}
    pd.testing.assert_frame_equal(coded.data, build_cohort(**arguments | dates).data)
    assert list(pd.factorize(coded.data["family"])[0]) == list(
        pd.factorize(coded.data["true_family"])[0]
    )
    assert coded.data["family"].duplicated().any()


def test_a_baseline_of_serial_dates_is_blamed_and_not_the_records(build):
    table = {"id": ["a"], "code": ["I21"], "day": ["2012-01-01"]}
    entry = {"file": table, "code": "code", "date": "day", "event": "I21"}
    with pytest.raises(InputError, match=r"'entry' has a number that is no age.*serial"):
        build("a,39448,", event=None, records=[entry])
