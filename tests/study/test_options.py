"""A study file's keys are the library's options, and each one reaches the library."""

import inspect
from datetime import date

import pandas as pd
import pytest

import dca_surv as dca
from dca_surv.study import run
from dca_surv.study.schema import SECTIONS, StudyFile

pytestmark = pytest.mark.usefixtures("no_figures")
TOP = set(StudyFile.model_fields)
OUTCOME = {"event": "event", "time": "time", "cause": 1, "competing": 2, "no_event": 0}


def parameters(*functions):
    return {
        name: parameter.default
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }


def keys(section):
    return set(SECTIONS[section].model_fields)


def test_every_key_is_an_option_and_every_option_a_key():
    assert keys("cohort") == set(parameters(dca.build_cohort))
    assert keys("subgroups") <= set(parameters(dca.decision_curve))
    # The outcome and the seed stand at the top, so that all steps agree on them.
    fitting = set(parameters(dca.cross_fit)) - TOP
    assert keys("cross_fit") == fitting
    assert keys("add_score") == (fitting - {"models"}) | (set(parameters(dca.add_score)) - TOP)
    options = parameters(dca.decision_curve, dca.calibration, dca.report)
    options |= parameters(dca.DecisionCurve.bootstrap)
    made_by_the_run = {"self", "curve", "calibration", "warnings", "inputs"}
    assert set(options) - TOP == made_by_the_run
    assert TOP - set(options) == {"format", "bands", "cross_fit", "add_score"}


def test_a_key_left_out_has_the_librarys_default():
    library = parameters(dca.decision_curve, dca.cross_fit, dca.build_cohort, dca.add_score)
    for model in (StudyFile, *SECTIONS.values()):
        for key, field in model.model_fields.items():
            if not field.is_required() and library.get(key, ...) not in (..., inspect._empty):
                assert field.default == library[key], key


@pytest.fixture
def calls(monkeypatch):
    """The arguments of the run's last call of each library function, by name."""
    made = {}

    def watched(function):
        def call(*arguments, **options):
            named = zip(inspect.signature(function).parameters, arguments, strict=False)
            made[function.__name__] = dict(named) | options
            return function(*arguments, **options)

        return call

    for name in ("build_cohort", "cross_fit", "add_score", "decision_curve", "calibration"):
        monkeypatch.setattr(run, name, watched(getattr(run, name)))
    return made


def test_the_analysis_keys_reach_the_library(calls, study, people):
    folds = "folds = 2, repeats = 2, groups = 'family'"
    path = study(
        frame=people[:1500].assign(family=people.index[:1500] // 2),
        cause="1",
        no_event="0",
        weights="'age'",
        missing="'drop'",
        level="0.9",
        thresholds="[0.2]",
        harm="{clinical = 0.01}",
        by="'sex'",
        risk_groups="3",
        seed="7",
        cross_fit=f"{{models = {{a = 'prs'}}, {folds}}}",
        add_score=f"{{risk = 'clinical', score = 'prs', adjust = 'sex', {folds}}}",
    )
    dca.run_study(path)
    shared = OUTCOME | {"weights": "age", "missing": "drop", "prevalence": None, "horizon": 10}
    fitting = {"folds": 2, "repeats": 2, "groups": "family", "seed": 7}
    for name, own in {
        "cross_fit": fitting | {"models": {"a": "prs"}},
        "add_score": fitting | {"risk": "clinical", "score": "prs", "adjust": "sex"},
        "calibration": {"risk_groups": 3, "level": 0.9},
        "decision_curve": {
            "thresholds": (0.1, 0.2),
            "harm": {"clinical": 0.01},
            "by": ("sex",),
            "level": 0.9,
        },
    }.items():
        given = {key: value for key, value in calls[name].items() if key not in ("data", "risks")}
        assert given == shared | own, name


def test_each_prevalence_reaches_its_own_curve(calls, study, people):
    path = study(
        "[subgroups]\nprevalence = {0 = 0.1, 1 = 0.2}",
        people.assign(site=people.index % 2),
        time=None,
        horizon=None,
        prevalence="0.15",
        by="'site'",
    )
    tables = dca.run_study(path).parent / "tables"
    assert calls["calibration"]["prevalence"] == 0.15
    assert pd.read_csv(tables / "counts.csv")["observed_risk"].tolist() == pytest.approx([0.15])
    groups = pd.read_csv(tables / "subgroup_counts.csv", index_col="group")["observed_risk"]
    assert groups.to_dict() == pytest.approx({0: 0.1, 1: 0.2})


@pytest.mark.parametrize(("order", "events"), [("day_first", 0), ("month_first", 5)])
def test_the_cohort_keys_reach_the_library(calls, tmp_path, order, events):
    """A stroke on 01/12/2010 is 11 months, or 11 days, after baseline."""
    rows = [f"{k},01/01/2010,{'01/12/2010' * (k < 5)},,,0.3" for k in range(21)]
    (tmp_path / "e.csv").write_text("\n".join(["eid,start,stroke,died,lost,r", *rows]))
    (tmp_path / "w.csv").write_text("20\n")
    scores = [f"{k} {k} {k / 2}" for k in range(21)]
    (tmp_path / "s.sscore").write_text("\n".join(["#IID cad_SUM cad_AVG", *scores]))
    texts = {
        "id": "eid",
        "baseline": "start",
        "event": "stroke",
        "death": "died",
        "lost": "lost",
        "score_names": "cad",
        "score_value": "AVG",
        "keep": "r",
        "date_order": order,
    }
    files = {"extract": "e.csv", "withdrawn": "w.csv", "scores": "s.sscore"}
    lines = [f"{key} = '{text}'" for key, text in (texts | files).items()]
    top = "risks = 'r'\nhorizon = 0.5\n[cohort]\nend_of_follow_up = 2020-01-01"
    (tmp_path / "s.toml").write_text("\n".join([top, *lines]))
    counts = pd.read_csv(dca.run_study(tmp_path / "s.toml").parent / "tables/counts.csv")
    assert counts[["n", "events"]].iloc[0].tolist() == [20, events]
    paths = {key: tmp_path / name for key, name in files.items()}
    assert calls["build_cohort"] == texts | paths | {"end_of_follow_up": date(2020, 1, 1)}
    assert set(calls["build_cohort"]) == keys("cohort")
