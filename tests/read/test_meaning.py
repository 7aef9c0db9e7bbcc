"""What is missing, what is a number, what is a category, and which labels are one."""

import csv
import pickle

import numpy as np
import pandas as pd
import pytest
from calls import column
from numpy.testing import assert_allclose
from reading import folds_of, group_sizes, predictors, risks
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sources import KINDS, as_source, labelled

import dca_surv as dca

WORDS = ["NA", "N/A", ".", "NULL", "NaN", "#N/A"]
SHARES = np.array([0.13, 0.63, 0.10])
HALVES = {"event": "event", "groups": "half", "folds": 2}
AGES = {"id": "id", "baseline": "entry", "event": "onset", "end_of_follow_up": 60}


def groups(sizes):
    labels = [label for label, size in sizes.items() for _ in range(size)]
    return pd.DataFrame({"g": labels, "risk": 0.4, "event": np.arange(len(labels)) % 2})


def sites(labels):
    """Three sites, in each half of which exactly SHARES of 100 people have the event."""
    half, site, person = np.indices((2, 3, 100)).reshape(3, -1)
    event = 1 * (person < (100 * SHARES).round()[site])
    return pd.DataFrame({"g": np.array(labels)[site], "half": half, "event": event, "risk": 0.3})


def assert_fitted_as_a_category(source):
    found = dca.cross_fit(source, {"m": "g"}, **HALVES)["m"]
    assert_allclose(found, np.tile(SHARES.repeat(100), 2), atol=1e-5)


def columns_fitted(source, formula="g"):
    return folds_of(source, formula, **HALVES)[0][0].shape[1]


@pytest.fixture
def text_file(tmp_path):
    def write(frame, **options):
        frame.to_csv(tmp_path / "t.csv", index=False, **options)
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize("word", WORDS)
def test_a_bare_word_for_missing_is_missing(text_file, word):
    assert group_sizes(text_file(groups({word: 9, "EU": 11}))) == {"EU": 11}


@pytest.mark.parametrize("kind", KINDS)
def test_a_stated_string_is_a_label_and_a_blank_is_missing(tmp_path, kind):
    sizes = dict.fromkeys([*WORDS, "EU"], 6)
    source = as_source(groups(sizes | {"": 4, " ": 2}), kind, tmp_path)
    if kind == "xlsx":  # it is stored as an error, not as text
        del sizes["#N/A"]
    assert group_sizes(source) == sizes


@pytest.mark.parametrize("kind", KINDS)
def test_a_word_for_missing_is_no_number_date_id_or_event(tmp_path, kind):
    frame = pd.DataFrame(
        {
            "risk": ["0.5", "0.25", *WORDS],
            "event": ["1", "0", *WORDS],
            "known": 0.5,
            "id": list("abcdefgh"),
            "lost_id": ["a", "b", *WORDS],
            "entry": "2008-01-01",
            "onset": ["2012-01-01", "2012-01-01", *WORDS],
        }
    )
    source, dates = as_source(frame, kind, tmp_path), AGES | {"end_of_follow_up": "2016-01-01"}
    assert risks(source, "risk") == [0.5, 0.25] + [None] * 6
    assert dca.decision_curve(source, "known", "event", missing="drop").n_dropped == 6
    assert list(dca.build_cohort(source, **dates).data["time"]) == [4] * 2 + [8] * 6
    with pytest.raises(dca.InputError, match="no ID in 6 of 8 rows"):
        dca.build_cohort(source, **dates | {"id": "lost_id"})


@pytest.mark.parametrize(
    "labels", [["001", "002", "003"], ["01", "10", "11"], ["1,2", "1,3", "1,4"], ["1", "2", "3+"]]
)
def test_codes_in_a_text_file_are_categories(text_file, labels):
    path = text_file(sites(labels))
    assert_fitted_as_a_category(path)
    assert group_sizes(path) == dict.fromkeys(labels, 200)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("labels", [["1", "2", "3"], ["1-2", "3", "4"]])
def test_digits_that_are_stated_to_be_text_are_categories(tmp_path, kind, dtype, labels):
    assert_fitted_as_a_category(as_source(sites(labels).astype({"g": dtype}), kind, tmp_path))


@pytest.mark.parametrize("kind", ["pandas", "dta", "sav"])
def test_a_categorical_of_numbers_is_a_category(tmp_path, kind):
    frame = sites([1, 2, 3] if kind == "pandas" else ["Leeds", "Oulu", "Turku"])
    source = as_source(frame.astype({"g": "category"}), kind, tmp_path)
    assert_fitted_as_a_category(source)
    assert group_sizes(source) == dict.fromkeys(frame["g"], 200)


@pytest.mark.parametrize("kind", KINDS)
def test_stored_numbers_are_numbers(tmp_path, kind):
    assert columns_fitted(as_source(sites([1, 2, 3]), kind, tmp_path)) == 1


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([0, 0.5, 10], {}),
        ([1, 2, 3], {"quoting": csv.QUOTE_ALL}),
        ([1.2, 1.3, 1.4], {"sep": ";", "decimal": ","}),
    ],
)
def test_numbers_in_a_text_file_are_numbers(text_file, labels, options):
    path = text_file(sites(labels), **options)
    assert columns_fitted(path) == 1
    assert set(predictors(path, "g")["g"]) == set(labels)


@pytest.mark.parametrize("kind", KINDS)
def test_many_numbers_stored_as_text_need_to_be_declared(tmp_path, kind):
    def numbered(count):
        return sites([0] * 3).assign(g=(np.arange(600) // 2 % count).astype(str))

    assert columns_fitted(as_source(numbered(12), kind, tmp_path)) == 11
    source = as_source(numbered(13), kind, tmp_path)
    with pytest.raises(dca.InputError, match=r"'g'.*C\(") as raised:
        columns_fitted(source)
    assert raised.value.column == "g"
    assert columns_fitted(source, "C(g)") == columns_fitted(numbered(13).astype({"g": "category"}))
    assert columns_fitted(source, "C(g)") == 12


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_measurement_with_a_few_labelled_codes_is_a_number(tmp_path, suffix):
    frame = sites([0] * 3).assign(g=70 + np.arange(600) % 21)
    path = labelled(frame, tmp_path / f"t.{suffix}", {"g": {90: "90 or older"}})
    assert columns_fitted(path) == 1
    assert predictors(path, "g")["g"] == list(frame["g"])


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("labels", "options", "events"),
    [
        ({0: "Well", 1: "Ill"}, {}, 3),
        ({0: "Well", 1: "Ill"}, {"cause": 1, "no_event": 0}, 3),
        ({0: "Well", 1: "Ill"}, {"cause": "ill", "no_event": "Well"}, 3),
        ({1: "Ill", 2: "Well"}, {"cause": "Well"}, 7),
        ({1: "2", 2: "1"}, {"cause": 1, "no_event": 2}, 3),
    ],
)
def test_a_labelled_event_matches_by_code_or_else_label(tmp_path, suffix, labels, options, events):
    (other,) = set(labels) - {1}
    frame = pd.DataFrame({"risk": 0.4, "event": [1] * 3 + [other] * 7})
    path = labelled(frame, tmp_path / f"t.{suffix}", {"event": labels})
    assert dca.decision_curve(path, "risk", "event", **options).counts()["events"][0] == events


def test_a_category_with_a_comma_reaches_a_pipeline_as_text(text_file):
    frame = sites(["1,2", "1,3", "2,3"])
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression(C=1e4))
    found = dca.predict_risk(model.fit(frame[["g"]], frame["event"]), text_file(frame))
    assert_allclose(found[:300:100], SHARES, atol=0.002)


@pytest.mark.parametrize("labels", [["AA/BB", "Aa/Bb", "aa/bb"], ["AA", "Aa", "aa"]])
def test_genotypes_stay_apart(labels):
    assert group_sizes(sites(labels)) == dict.fromkeys(labels, 200)
    assert_fitted_as_a_category(sites(labels))


@pytest.mark.parametrize("rarer", ["NON SMOKER", " non smoker ", "non  smoker"])
def test_case_and_spacing_make_no_new_label_anywhere(text_file, rarer):
    frame = sites(["non smoker", "light", "heavy"]).assign(id=range(600), entry=50, onset=55)
    usual = list(frame["g"])
    frame.loc[:12, "g"] = rarer  # they come first, and are all of their fold's events
    for source in (frame, text_file(frame)):
        assert group_sizes(source) == dict.fromkeys(usual, 200)
        assert_fitted_as_a_category(source)
        assert predictors(source, "g")["g"] == usual
        assert predictors(dca.build_cohort(source, keep="g", **AGES).data, "g")["g"] == usual


@pytest.mark.parametrize("stray", ["female.", "female,", "*female", "Female?"])
def test_a_stray_label_is_named(stray):
    frame = groups({"female": 40, stray: 1, "male": 39}).assign(half=np.arange(80) // 2 % 2)
    for use in (group_sizes, columns_fitted):
        with pytest.raises(dca.InputError) as raised:
            use(frame)
        assert repr(stray) in str(raised.value)
        assert raised.value.column == "g"


@pytest.mark.parametrize("labels", [["A+", "A-", "B+"], ["<5", ">5", "other"], ["-1", "1", "x"]])
def test_a_sign_that_carries_meaning_is_no_stray_mark(labels):
    sizes = dict(zip(labels, [30, 20, 10], strict=True))
    assert group_sizes(groups(sizes)) == sizes


@pytest.mark.parametrize(("no", "yes"), [("Benign", "Malignant"), (1, 2), (1, 0)])
def test_the_other_of_two_values_is_no_event(no, yes):
    data = {"risk": [0.9, 0.6, 0.3, 0.1], "event": [yes, no, no, no]}
    curve = dca.decision_curve(data, "risk", "event", cause=yes, thresholds=0.2)
    assert column(curve, "risk") == pytest.approx([1 / 4 - 2 / 4 / 4])


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["Benign", "Malignant", "Unsure"], {"cause": "Malignant"}),
        (["Benign", "Malignant"], {"cause": "Malignant", "competing": "Dead"}),
        (["Benign", "Malignant"], {"cause": "Malignant", "no_event": "Well"}),
        (["Benign", "Malignant"], {"cause": "Malign"}),
    ],
)
def test_no_other_value_is_taken_for_no_event(values, options):
    with pytest.raises(dca.InputError, match="'Benign'"):
        dca.decision_curve({"risk": [0.5] * len(values), "e": values}, "risk", "e", **options)


@pytest.mark.parametrize("kind", ["pandas", "csv", "parquet"])
@pytest.mark.parametrize(
    ("value", "fault"),
    [("high", "has text that is not a number"), (None, "has a missing value")],
)
def test_a_fault_in_rows_has_fields_and_one_wording(tmp_path, kind, value, fault):
    frame = pd.DataFrame({"x": "0.5", "event": [0, 1] * 1500})
    frame.loc[[1234, 2000, 2999], "x"] = value
    source = as_source(frame, kind, tmp_path)
    with pytest.raises(dca.InputError) as raised:
        dca.decision_curve(source, "x", "event")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        place = "in 3 of 3,000 rows; the first is row 1,234, counting from 0"
        assert f"Column 'x' {fault} {place}" in str(error)
        assert (error.column, error.rows, error.first_row) == ("x", 3, 1234)
        assert error.file is None if kind == "pandas" else str(error.file).endswith(source.name)


def test_fields_that_do_not_apply_are_none():
    with pytest.raises(dca.InputError) as raised:
        dca.decision_curve(groups({"a": 4}), "risk", "event", level=95)
    error = raised.value
    assert (error.column, error.rows, error.first_row, error.file) == (None,) * 4


def test_a_result_carries_its_own_warnings():
    data = dca.simulate_cohort(3000).eval("survival = 1 - clinical")
    outcome = {"event": "event", "time": "time", "horizon": 10, "competing": 2}
    extract = {"id": [1, 2], "entry": [50, 50], "onset": [55, 55]}
    with pytest.warns(dca.DataWarning) as of_curve:
        curve = dca.decision_curve(data, "survival", **outcome)
    with pytest.warns(dca.DataWarning) as of_cohort:
        cohort = dca.build_cohort(extract, withdrawn=[9], **AGES)
    for result, caught in [(curve, of_curve), (curve.bands(), of_curve), (cohort, of_cohort)]:
        (warning,) = result.warnings
        assert (type(warning), type(warning.fields)) == (dca.DataWarning, dict)
        assert [str(warning)] == [str(each.message) for each in caught]
    assert "survival" in curve.warnings[0].fields.values()
    assert dca.decision_curve(data, "clinical", **outcome).warnings == ()
    assert dca.calibration(data, "clinical", **outcome).warnings == ()
    assert dca.build_cohort(extract, **AGES).warnings == ()


@pytest.mark.parametrize(
    "labels",
    [
        ["Centre 2", "Centre 10", "Centre 10b", "Clinic 1"],
        ["5-39", "40-49", "50-59", "100+"],
        ["0.25-0.5", "0.5-1", "1-1.5", "1.5-10", "10-20"],
    ],
)
def test_numbers_within_labels_are_in_order_of_value(labels):
    data = groups(dict.fromkeys(labels[::-1], 4))
    table = dca.decision_curve(data, "risk", "event", by="g").to_frame()
    assert table["group"].unique().tolist() == labels
