import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dca_surv as dca

HERE = Path(__file__).parent
COHORT = """[cohort]
extract = "cohort.csv"
id = "eid"
baseline = "start"
event = "stroke"
end_of_follow_up = 2020-01-01
"""
BUILT = {"data": None, "event": None, "time": None, "competing": None}


@pytest.mark.parametrize(
    ("more", "changes", "message"),
    [
        ("", {"horizn": "10"}, "Unknown key 'horizn'. Did you mean 'horizon'?"),
        ("", {"min-count": "21"}, "Did you mean 'min_count'?"),
        ("", {"folds": "5"}, "It belongs under [cross_fit] or [add_score]"),
        (COHORT + "basline = 'x'", BUILT, "'basline' in [cohort]. Did you mean 'baseline'?"),
        (COHORT + "min_count = 21", BUILT, "Move it above the first [heading]"),
        ("[risks]\na = 'clinical'\nmin_count = 21", {"risks": None}, "Move it above"),
        ("[risks]\na = 'clinical'\nweights = 'w'", {"risks": None}, "Move it above"),
        (COHORT + "[cohort.keep]\nweights = 'w'", BUILT, "stands in `keep`. Move it above"),
        (COHORT + "date_order = 'dmy'", BUILT, '"day_first" or "month_first"'),
        ("", {"prevalence": "{a = 0.1}"}, "Each group's goes under [subgroups]"),
        ("", {"prevalence": "0.1", "by": '"sex"'}, "needs `prevalence` twice"),
        ("[cohort]\nid = 'eid'", BUILT, "`extract` in [cohort] is missing"),
        ("", {"horizon": '"10"'}, "`horizon` must be a number or a list of numbers"),
        ("", {"min_count": "20.5"}, "`min_count` must be a whole number"),
        ("", {"min_count": "true"}, "`min_count` must be a whole number"),
        ("", {"min_count": "0"}, "`min_count` must be a whole number from 1"),
        ("", {"bands": '"yes"'}, "`bands` must be true or false"),
        ("", {"missing": '"skip"'}, '"raise" or "drop"'),
        ("", {"risk_groups": "500"}, "`risk_groups`"),
        ("", {"format": "2"}, "reads format 1"),
        ("", {"at": "10"}, "write 10% as 0.1"),
        ("", {"thresholds": '"0.3:0.1:0.1"'}, "in `thresholds`"),
        ("", {"compare": '["polygenc", "clinical"]'}, "Did you mean 'polygenic'?"),
        ("", {"compare": '["clinical"]'}, "two different strategies"),
        ("", {"risks": None}, "There are no models"),
        ("", {"event": None}, "`event` is missing"),
        (COHORT, {}, "Give either `data`"),
        (COHORT, BUILT | {"time": '"days"'}, "`time` follows from [cohort]"),
        ("", {"horizon": "[5, 10]"}, "needs a column of its own"),
        ("[cross_fit]\nmodels = {clinical = 'age'}", {}, "Two models are named 'clinical'"),
        ("[cross_fit]\nmodels = {a = 'age'}\nfolds = 1", {}, "`folds`"),
        ("", {"data": '"absent.csv"'}, "relative to the study file"),
        ("", {"data": r'"C:\Users\cohort.csv"'}, "write paths with /"),
        ("", {"at": "0,1"}, "decimals with a point"),
    ],
)
def test_a_bad_file_is_refused_before_its_data_is_read(study, more, changes, message):
    path = study(more, frame=pd.DataFrame(), **changes)
    with pytest.raises(dca.InputError, match=re.escape(message)):
        dca.run_study(path)
    assert not (path.parent / "study-results").exists()


@pytest.mark.parametrize(
    "formula", ["__import__('pathlib').Path('{}').touch()", "I(open('{}', 'w'))", "{{open('{}')}}"]
)
def test_a_formula_cannot_run_code(study, tmp_path, formula):
    trace = tmp_path / "ran"
    path = study(f'[cross_fit]\nmodels = {{a = "{formula.format(trace.as_posix())}"}}')
    with pytest.raises(dca.InputError, match="The formula"):
        dca.run_study(path)
    assert not trace.exists()


def test_a_file_saved_on_windows_gives_the_same_tables(study, tmp_path):
    path = study(title='"Größe"')
    clean = dca.run_study(path, tmp_path / "clean").parent
    text = path.read_text(encoding="utf-8")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    saved = dca.run_study(path, tmp_path / "saved").parent
    assert (saved / "tables/curve.csv").read_bytes() == (clean / "tables/curve.csv").read_bytes()
    for encoding in ("cp1252", "utf-16"):
        path.write_text(text, encoding=encoding)
        with pytest.raises(dca.InputError, match="Save it as UTF-8"):
            dca.run_study(path)


def test_a_stored_file_of_format_1_keeps_its_meaning(people, tmp_path):
    data = people.assign(
        c5=people["clinical"] / 2, w=1 + people.index % 2, family=people.index // 3
    )
    data.to_csv(tmp_path / "cohort.csv", index=False)
    page = dca.run_study(shutil.copy(HERE / "format_1.toml", tmp_path))
    assert page == tmp_path / "stored/report.html"

    outcome = {"event": "event", "time": "time", "competing": 2, "weights": "w"}
    for horizon in (5, 10):
        data[f"f{horizon}"] = dca.cross_fit(
            data,
            {"f": "age + sex + prs"},
            horizon=horizon,
            folds=2,
            groups="family",
            seed=3,
            **outcome,
        )["f"]
    risks = {"given": {5: "c5", 10: "clinical"}, "fitted": {5: "f5", 10: "f10"}}
    options = {"horizon": [5, 10], "thresholds": [0.05, 0.1, 0.2], "harm": {"fitted": 0.001}}
    curve = dca.decision_curve(data, risks, level=0.9, **options, **outcome)
    curve = curve.bootstrap(20, seed=3).bands(seed=3)
    expected = dca.report(curve, tmp_path / "library", min_count=6, figures=[])
    written = pd.read_csv(page.parent / "tables/curve.csv")
    pd.testing.assert_frame_equal(written, pd.read_csv(expected.parent / "tables/curve.csv"))
    assert (abs(written["net_benefit"] - curve.to_frame()["net_benefit"]) < 0.003).all()
