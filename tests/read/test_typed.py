"""Parquet, Excel, Stata, SAS and SPSS files."""

from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from reading import predictors, risks, scores

import dca_surv as dca
from dca_surv import InputError

FRAME = pd.DataFrame(
    {"id": ["007", "7", "x"], "eid": [1e6, 2.0, 3.0], "risk": [0.35, 0.0, np.nan], "entry": 50}
).assign(onset=55)
AGES = {"baseline": "entry", "event": "onset", "end_of_follow_up": 60}
END = "2016-01-01"
WRITERS = {
    "parquet": lambda path: FRAME.to_parquet(path),
    "xlsx": lambda path: FRAME.to_excel(path),
    "dta": lambda path: FRAME.to_stata(path, write_index=False),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, str(path)),
    "sav": lambda path: pyreadstat.write_sav(FRAME, str(path)),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"it's [1].{suffix}")
    assert risks(path, "RISK") == [0.35, 0, None]
    assert list(dca.build_cohort(path, id="id", **AGES).data["id"]) == ["007", "7", "x"]
    assert list(dca.build_cohort(path, id="eid", **AGES).data["id"]) == ["1000000", "2", "3"]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_cut_off_file_is_refused(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut off"):
        risks(path, "risk")


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_float32_stays_float32(tmp_path, suffix):
    frame = pd.DataFrame({"risk": np.float32([0.35, np.nan])})
    (frame.to_stata if suffix == "dta" else frame.to_parquet)(path := tmp_path / f"t.{suffix}")
    column = dca.two_stage(path, first="risk", second="risk", between=(0.35, 1))
    assert list(column["tested"]) == [True, False]  # widened, it would fall short of 0.35
    np.testing.assert_array_equal(np.float32(column["two_stage"]), frame["risk"])


def test_a_labelled_stata_event_matches_by_its_codes(tmp_path):
    frame = pd.DataFrame({"event": np.int8([1, 0, 0]), "risk": 0.5})
    frame.to_stata(tmp_path / "t.dta", value_labels={"event": {0: "Well", 1: "Ill"}})
    assert dca.decision_curve(tmp_path / "t.dta", "risk", "event").counts()["events"][0] == 1


def test_parquet_columns_of_other_types_as_numbers(tmp_path):
    stored = {"a": [True, False], "b": [Decimal("0.35"), None], "c": ["0.5", "NA"], "d.e": [1, 0]}
    pq.write_table(pa.table(stored), path := tmp_path / "t.parquet")
    found = {name: risks(path, name) for name in stored}
    assert found == {"a": [1, 0], "b": [0.35, None], "c": [0.5, None], "d.e": [1, 0]}


@pytest.mark.parametrize("ids", [np.float32([20_000_001]), np.float64([1.5])])
def test_ids_that_a_float_has_rounded_are_refused(tmp_path, ids):
    pq.write_table(
        pa.table({"id": ids, "entry": [50], "onset": [55]}), path := tmp_path / "t.parquet"
    )
    with pytest.raises(InputError, match="IDs as floating-point"):
        dca.build_cohort(path, id="id", **AGES)


def test_a_sheet_with_a_title_gaps_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    rows = {
        2: ["Cohort"],
        4: ["id", "risk", "entry", "day"],
        5: [1, "0.5", date(2008, 1, 1), date(2012, 1, 1)],
        7: [2, 0.1, date(2008, 1, 1)],
    }
    for number, row in rows.items():
        for column, value in enumerate(row, 2):
            sheet.cell(number, column, value)
    book.save(path := tmp_path / "t.xlsx")
    assert scores(path, "risk", ["1", "2"]) == [0.5, 0.1]
    cohort = dca.build_cohort(path, id="id", baseline="entry", event="day", end_of_follow_up=END)
    assert cohort.data.to_numpy().tolist() == [["1", 4, 1], ["2", 8, 0]]


def test_a_sheet_keeps_the_first_day_of_its_calendar(tmp_path):
    days = [date(1900, 1, 1), date(1902, 2, 2), None]  # both are placeholders in UK Biobank
    frame = pd.DataFrame({"id": list("abc"), "entry": date(2008, 1, 1), "day": days})
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    cohort = dca.build_cohort(path, id="id", baseline="entry", event="day", end_of_follow_up=END)
    assert dict(cohort.excluded.to_numpy()) == {"a": "Date unknown", "b": "Prevalent at baseline"}


def test_a_sheets_error_cell_is_not_taken_for_missing(tmp_path):
    pd.DataFrame({"a": [1, "#N/A"], "b": [1, "#VALUE!"]}).to_excel(path := tmp_path / "t.xlsx")
    assert risks(path, "a") == [1, None]
    with pytest.raises(InputError, match="#VALUE!"):
        risks(path, "b")


def test_a_folder_is_read_in_order_with_its_keys(tmp_path):
    for name, values in {
        "site=b%20c/0": [4],
        "site=a/1.parquet": [3],
        "site=a/0.parquet": [1],
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"x": values}), tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "site=a" / ".0.parquet.crc").touch()
    assert predictors(tmp_path, "x", "site") == {"x": [1, 3, 4], "site": ["a", "a", "b c"]}
    assert predictors(tmp_path, "site") == {"site": ["a", "a", "b c"]}
    with pytest.raises(InputError, match="The columns are 'x', 'site'"):
        predictors(tmp_path, "unknown")

    (tmp_path / "more.csv").write_text("x\n5\n")
    with pytest.raises(InputError, match=r"'more\.csv'"):
        predictors(tmp_path, "x")


def test_a_row_group_longer_than_a_batch_is_read_whole_and_in_order(tmp_path):
    values = np.linspace(0, 1, 600_000)
    pq.write_table(pa.table({"x": values}), path := tmp_path / "t.parquet", row_group_size=10**6)
    found = dca.two_stage(path, first="x", second="x", between=(0, 1))
    np.testing.assert_array_equal(found["two_stage"], values)
