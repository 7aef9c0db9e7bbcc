"""Every way of saving a text table gives the same values, or a message that names the fault."""

import csv
import gzip
import io
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from reading import predictors, risks, scores

from dca_surv import InputError, build_cohort, decision_curve

CLEAN = "id,risk,event,site\n007,0.9,1,Töölö\n7,0.35,0,Oulu\n8,,1,Oulu\n9,12.125,0,\n"
IDS = ["007", "7", "8", "9"]
VALUES = {
    "risk": [0.9, 0.35, None, 12.125],
    "event": [1, 0, 1, 0],
    "site": ["Töölö", "Oulu", "Oulu", None],
}
LINES = CLEAN.splitlines()
FILLED = [[cell or "NA" for cell in line.split(",")] for line in LINES]


def joined(lines):
    return "\n".join(lines) + "\n"


def quoted(line):
    return ",".join(f'"{cell}"' for cell in line.split(","))


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": joined(map(quoted, LINES)).replace(".", ","),
    "one space": joined(map(" ".join, FILLED)),
    "one space and empty cells": CLEAN.replace(",", " ").replace(" \n", " NA\n"),
    "write.table with empty cells": joined(
        f'"{n}" ' * bool(n) + line.replace(",", " ") for n, line in enumerate(LINES)
    ),
    "indented rows": "\n ".join(map(" ".join, FILLED)),
    "aligned": joined("".join(f"{cell:>9}" for cell in row) for row in FILLED),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "padded with NUL": CLEAN.replace("Oulu", "Oulu\0\0"),
    "spaces and decimal commas": joined(map(" ".join, FILLED)).replace(".", ","),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "DOS end mark": CLEAN + "\x1a",
    "no last line end": CLEAN.rstrip(),
    "title": "Risks, as exported on Monday by the study's own data team\n\n" + CLEAN,
    "padded title": "Risks,,,\n,,,\n" + CLEAN,
    "details": "Exported,2024-01-31\nSource,registry\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "person,model,outcome,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n"),
    "bare separators": CLEAN.replace("\n", "\n,,,\n") + ",,\n",
    "quoted empty row": CLEAN + '"","","",""\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "write.csv": joined(f'"{n or ""}",{line}' for n, line in enumerate(LINES)),
    "write.table": joined(f'"{n}" ' * bool(n) + " ".join(row) for n, row in enumerate(FILLED)),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": joined(map(quoted, LINES)).replace(",", ", "),
    "spaces after quotes": joined(map(quoted, LINES)).replace(",", " ,") + "\n",
    "header case": joined([LINES[0].upper(), *LINES[1:]]),
    "NA": joined(map(",".join, FILLED)),
    "dots": joined(map(",".join, FILLED)).replace("NA", "."),
    "exponents": CLEAN.replace("0.35", "3.5E-01"),
    "float IDs": CLEAN.replace("\n8,", "\n8.0,").replace("\n9,", "\n9e+00,"),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def values_of(path):
    return {name: scores(path, name, IDS) for name in ("risk", "event")} | predictors(path, "site")


# Text is read in blocks of 2 MB, and this many of these cells fill more than one.
FILLER, MANY = "x" * 200, 12_000


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving(save, way):
    assert values_of(save(SAVED[way])) == VALUES


@pytest.mark.parametrize("name", ["a [1].csv", "it's *.CSV", "数据.txt", "no suffix"])
def test_odd_paths(save, name):
    assert values_of(str(save(CLEAN, name))) == VALUES


@pytest.mark.parametrize(("suffix", "codec"), [("gz", "gzip"), ("GZ", "gzip"), ("zst", "zstd")])
def test_archives_whole_and_cut_off(save, suffix, codec):
    packed = pa.compress(CLEAN.encode(), codec, asbytes=True)
    assert values_of(save(packed, f"t.csv.{suffix}")) == VALUES
    long = "a,b\n" + "".join(f"{n / 50_000},{n * n}\n" for n in range(50_000))
    packed = pa.compress(long.encode(), codec, asbytes=True)
    for length in (len(packed) // 2, len(packed) - 3):
        with pytest.raises(InputError, match=rf"cut\.csv\.{suffix}: It is cut off"):
            risks(save(packed[:length], f"cut.csv.{suffix}"), "a")


def test_every_member_of_a_block_gzip_file_is_read(save):
    packed = b"".join(gzip.compress(f"{line}\n".encode()) for line in LINES)
    assert values_of(save(packed, "t.bgz")) == VALUES


def test_a_row_that_is_empty_only_in_the_columns_read_is_kept(save):
    assert risks(save("id,a,b\n1,1,2\n2,,\n,,\n3,NA,NA\n"), "a") == [1, None, None]


def test_late_bare_separators_go_and_late_missing_values_stay(save):
    block = [f"{FILLER},1"] * MANY
    lines = ["id,a", *block, ",", *block, "y,", *block, " , "]
    assert risks(save(joined(lines)), "a") == [1] * 2 * MANY + [None] + [1] * MANY


def test_an_empty_column_between_spaces_does_not_shift_the_others(save):
    path = save('"a" "b" "c"\n"1" 10  30\n"2" 11  31\n\n')
    assert predictors(path, *"abc") == {"a": [10, 11], "b": [None, None], "c": [30, 31]}


def test_windows_text_first_seen_deep_in_a_file_is_not_misread(save):
    path = save(("a,site\n" + f"1,{FILLER}\n" * 2 * MANY + "0.5,Töölö\n").encode("cp1252"))
    assert risks(path, "a")[-1] == 0.5
    try:
        outcome = predictors(path, "site")["site"][-1]
    except InputError as error:
        outcome = str(error)
    assert outcome == "Töölö" or "save it as UTF-8" in outcome


def test_truth_words_and_labels(save):
    path = save("a;b\nTRUE;1,0\n no ;0,0\nYes;Case\nfalse;a,b\n")
    assert risks(path, "a") == [1, 0, 1, 0]
    outcome = {"cause": [1, "Case"], "no_event": [0, "a,b"], "thresholds": 0.5}
    frame = decision_curve(path, "a", "b", **outcome).to_frame()
    assert frame[["tp_rate", "fp_rate"]].iloc[0].tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,234;1\n2,500;0\n", [1.234, 2.5]),
        ("a,b\n1.234,1\n2.500,0\n", [1.234, 2.5]),
        ("a\tb\n1,234\t0,5\n2,500\t0\n", [1.234, 2.5]),
        ("a;b\n0,25;0.5\n1,234;0\n", [0.25, 1.234]),
        ("a;b\n1.234;1\n0,5;0\n", "decimals or thousands"),
        ('a,b\n"1,234",1\n987,0\n', "decimals or thousands"),
        ("a;b\n1.234;1\n987;0\n", "decimals or thousands"),
        ("a;b\n1.234;0,5\n987;0,25\n", "decimals or thousands"),
        ('a,b\n"1,234",0.5\n987,0.25\n', "decimals or thousands"),
        ('a,b\n"1,234.5",1\n987,0\n', "thousands separators"),
    ],
)
def test_thousands_are_never_taken_for_decimals(save, content, expected):
    separator, ids = content[1], ["p", "q"]
    rows = zip(["id", *ids], content.splitlines(), strict=True)
    path = save(joined(map(separator.join, rows)))
    extract = {"id": ids, "entry": [50, 50], "onset": [55, 55]}
    options = {"id": "id", "baseline": "entry", "event": "onset", "end_of_follow_up": 60}
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            build_cohort(extract, scores=path, **options)
    else:
        assert list(build_cohort(extract, scores=path, **options).data["a"]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "id,risk,x\nP11,0.1,a\nP22,0.2\nP33,0.3,c\n",
            "Line 3 has 2 cells, where the header has 3",
        ),
        ("Title\n\nid,risk\nP11,0.1\nP22,0,2\nP33,0.3\n", "Line 5 has 3 cells"),
        ('id,risk,x\nP11,0.1,a\nP22,0.2,"b\nP33,0.3,c\n', "Line 3 has a stray quotation mark"),
        ('id,risk,x\nP11,0.1,"a\nP22,0.2,b\nP33,0.3,"c\n', "Line 2 has a stray quotation mark"),
        ('id,risk,x\nP11,0.1,a\nP22,0.2,"b\nP33,0.3,c', "Line 3 has a stray quotation mark"),
        ('id,risk,x\nP11,0.1,"\nP22,0.2,"\nP33,0.3,c\n', "Line 2 has a stray quotation mark"),
        ('id,risk,x\nP11,0.1,a\nP22,0.2, "b, c"\nP33,0.3,c\n', "Line 3 has 4 cells"),
        ("  id  risk\n P11   0.1\n P22\n P33   0.3\n", "Line 3 has 1 cells"),
        ("P22,0.1,1\nid,risk,x\nP33,0.2,0\n", "data above the column names in row 2"),
        ("P22,01JAN2010\nP33,02JAN2010\n", "Add a header row"),
        ("id,risk\nP11,0.1\nP22,high\nP33,0.3\n", r"'risk'.* 1 of 3 rows.* row 1.*'high'"),
        ("id,risk\nP11,0.1\nP22,P22\nP33,0.3\n", "'risk' has text that is not a number"),
        ("id,risk\nP11,0.1\nid,risk\nP22,0.3\n", r"'risk' has text that is not a number.* row 1"),
        ("id,risk,risk\nP22,0.1,0.2\n", r"more than one column \(numbers 2, 3\)"),
        ("id,Risk,RISK\nP22,0.1,0.2\n", "could mean any of 'Risk', 'RISK'"),
        ("id,rsk\nP22,0.1\n", "Did you mean 'rsk'"),
        ("P22,0.1\nP33,0.2\n", "Add a header row"),
        ("id,risk\nP11,0.1,\nP22,0.2,\n", "2 names but its rows have 3 cells"),
        ("risk,event\n0,9,1\n0,8,0\n", "2 names but its rows have 3 cells"),
        ("id,risk\n", "no rows"),
        ("", "empty"),
        (gzip.compress(b"id,risk\nP22,0.1\n", mtime=0), "suffix"),
    ],
)
def test_faults_name_the_place_and_no_id(save, content, message):
    with pytest.raises(InputError, match=message) as raised:
        risks(save(content), "risk")
    assert "table.csv" in str(raised.value)
    assert "P22" not in str(raised.value)


def test_a_missing_file_gets_the_nearest_name(save):
    with pytest.raises(InputError, match=r"no such file\. Did you mean 'table\.csv'"):
        risks(save(CLEAN).with_name("tabel.csv"), "risk")


def test_numbers_may_be_column_names(save):
    path = save("id,5,10\nP1,0.1,0.2\nP2,0.3,0.4\n")
    assert risks(path, "10") == [0.2, 0.4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t")
def test_what_the_csv_module_writes_comes_back(save, encoding, line_end, separator):
    rng = np.random.default_rng(0)
    numbers = (rng.standard_normal(900) * 10.0 ** rng.integers(-20, 20, 900)).tolist()
    awkward = ["a, b; c", 'say "no" then', f"two{line_end}lines", "Åland", "Crohn’s"]  # noqa: RUF001
    notes = ["plain"] * 300 + rng.choice(awkward, 600).tolist()
    written = io.StringIO()
    writer = csv.writer(written, delimiter=separator, lineterminator=line_end)
    # The long cells carry the file over the end of a block, among the awkward notes.
    rows = zip(numbers, notes, [FILLER * 18] * 900, strict=True)
    writer.writerows([("x", "note", "filler"), *rows])
    path = save(written.getvalue().encode(encoding))
    notes = [note.replace(line_end, "\n") for note in notes]
    assert predictors(path, "x", "note") == {"x": numbers, "note": notes}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [("1", "Line 12,002 has 1 cells"), ("x,1", "row 12,000,"), ('1,"2', "Line 12,002 has a stray")],
)
def test_a_late_fault_is_placed_in_the_whole_file(save, fault, message, line_end):
    block = [f"1,{FILLER}"] * MANY
    with pytest.raises(InputError, match=message):
        risks(save(line_end.join(["a,b", *block, fault, *block])), "a")


def test_a_quote_inside_a_cell_is_text(save):
    block = [f"1,{FILLER},180"] * MANY
    lines = ["a,note,height", *block, "0.5,x,5'10\"", *block]
    assert risks(save(joined(lines)), "a") == [1] * MANY + [0.5] + [1] * MANY
