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

from dca_surv import InputError
from dca_surv.inputs import files
from dca_surv.inputs.files import column_names, read_batches, read_table

FRAME = pd.DataFrame(
    {"id": ["007", "7", "x"], "eid": [1e6, 2.0, 3.0], "risk": [0.35, 0.0, np.nan], "other": 1}
)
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
    table = read_table(path, {"RISK": "number", "id": "text", "eid": "text"})
    assert table.to_pydict() == {
        "RISK": [0.35, 0, None],
        "id": ["007", "7", "x"],
        "eid": ["1000000", "2", "3"],
    }


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_cut_off_file_is_refused(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut off"):
        read_table(path, {"risk": "number"})


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_float32_stays_float32(tmp_path, suffix):
    frame = pd.DataFrame({"risk": np.float32([0.35, np.nan])})
    (frame.to_stata if suffix == "dta" else frame.to_parquet)(path := tmp_path / f"t.{suffix}")
    column = read_table(path, {"risk": "number"})["risk"]
    assert column.type == pa.float32()
    assert column.to_pylist() == [np.float32(0.35), None]


def test_a_labelled_stata_variable_gives_its_codes(tmp_path):
    frame = pd.DataFrame({"event": np.int8([1, 0])})
    frame.to_stata(tmp_path / "t.dta", value_labels={"event": {0: "Well", 1: "Ill"}})
    assert read_table(tmp_path / "t.dta", {"event": "label"})["event"].to_pylist() == [1, 0]


def test_parquet_columns_of_other_types_as_numbers(tmp_path):
    stored = {"a": [True, False], "b": [Decimal("0.35"), None], "c": ["0.5", "NA"], "d.e": [1, 2]}
    pq.write_table(pa.table(stored), path := tmp_path / "t.parquet")
    table = read_table(path, dict.fromkeys(stored, "number"))
    assert table.to_pydict() == {"a": [1, 0], "b": [0.35, None], "c": [0.5, None], "d.e": [1, 2]}


@pytest.mark.parametrize("ids", [np.float32([20_000_001]), np.float64([1.5])])
def test_ids_that_a_float_has_rounded_are_refused(tmp_path, ids):
    pq.write_table(pa.table({"id": ids}), path := tmp_path / "t.parquet")
    with pytest.raises(InputError, match="IDs as floating-point"):
        read_table(path, {"id": "text"})


def test_a_sheet_with_a_title_gaps_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    rows = {2: ["Cohort"], 4: ["id", "risk", "day"], 5: [1, "0.5", date(2010, 2, 1)], 7: [2, 0.1]}
    for number, row in rows.items():
        for column, value in enumerate(row, 2):
            sheet.cell(number, column, value)
    book.save(path := tmp_path / "t.xlsx")
    table = read_table(path, {"id": "text", "risk": "number", "day": "label"})
    assert table.to_pydict() == {"id": ["1", "2"], "risk": [0.5, 0.1], "day": ["2010-02-01", None]}


def test_a_sheet_keeps_the_first_day_of_its_calendar(tmp_path):
    days = [date(1900, 1, 1), date(1902, 2, 2)]  # both are placeholders in UK Biobank
    pd.DataFrame({"day": days}).to_excel(path := tmp_path / "t.xlsx", index=False)
    assert read_table(path, {"day": "label"})["day"].to_pylist() == list(map(str, days))


def test_a_sheets_error_cell_is_not_taken_for_missing(tmp_path):
    pd.DataFrame({"a": [1, "#N/A"], "b": [1, "#VALUE!"]}).to_excel(path := tmp_path / "t.xlsx")
    assert read_table(path, {"a": "number"})["a"].to_pylist() == [1, None]
    with pytest.raises(InputError, match="#VALUE!"):
        read_table(path, {"b": "number"})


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
    assert column_names(tmp_path) == ["x", "site"]
    table = read_table(tmp_path, {"x": "number", "site": "label"})
    assert table.to_pydict() == {"x": [1, 3, 4], "site": ["a", "a", "b c"]}
    assert read_table(tmp_path, {"site": "label"}).num_rows == 3

    (tmp_path / "more.csv").write_text("x\n5\n")
    with pytest.raises(InputError, match=r"holds 'more\.csv'"):
        column_names(tmp_path)


def test_batches_are_bounded_whatever_the_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BATCH_ROWS", 40)
    pq.write_table(pa.table({"x": range(100)}), path := tmp_path / "t.parquet")
    assert [len(batch) for batch in read_batches(path, {"x": "number"})] == [40, 40, 20]
