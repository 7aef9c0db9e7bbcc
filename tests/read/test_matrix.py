"""One awkward table means the same from every source, to every entry point."""

import numpy as np
import oracle
import pandas as pd
import pytest
from calls import column
from click.testing import CliRunner
from numpy.testing import assert_allclose
from oracle import HORIZON, THRESHOLDS
from reading import plain, predictors
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sources import FILES, KINDS, as_source

import dca_surv as dca
from dca_surv.cli.main import main

N = 480
LABELS = {
    "site": ["001", "002", "003"],  # codes, whose risks are not in their order
    "region": ["NA", "EU"],  # North America
    "sex": ["female", "male"],
    "genotype": ["AA/BB", "Aa/Bb", "aa/bb"],
    "grade": ["1-2", "3"],
    "visits": ["1,2", "2,3", "1,3"],
}
TIMED = {"event": "event", "time": "time", "horizon": HORIZON, "competing": 2}
# Two groups in two folds: each half is predicted from the other, which a test can refit.
HALVES = {"event": "biopsy", "cause": "Malignant", "groups": "half", "folds": 2}


def meant():
    """What the table means."""
    rng = np.random.default_rng(0)
    data = oracle.random_cohort(0, n=N).drop(columns="site")
    data = data.assign(**{name: rng.choice(labels, N) for name, labels in LABELS.items()})
    data["a"], data["time"] = data["a"].clip(0.01, 0.99), data["time"] + 1
    data["case"] = rng.random(N) < np.where(data["site"] == "002", 0.6, 0.2)
    entry = rng.integers(400, 700, N) / 10
    end = (entry + data["time"]).round(1)
    return data.assign(
        id=[f"{row:04}" for row in range(N)],
        half=data.index % 2,
        score=rng.normal(size=N),
        retest=data["b"].where(data["a"].between(0.2, 0.5, "left")),
        entry=entry,
        end=end,
        onset=end.where(data["event"] == 1),
        died=end.where(data["event"] == 2),
    )


MEANT = meant()
WRITTEN = MEANT.drop(columns="case").assign(
    sex=MEANT["sex"].mask(MEANT.index % 7 == 0, MEANT["sex"].str.upper() + " "),
    grade=MEANT["grade"].astype("category"),
    biopsy=pd.Categorical(np.where(MEANT["case"], "Malignant", "Benign")),
)


@pytest.fixture(scope="module", params=KINDS)
def source(request, tmp_path_factory):
    return as_source(WRITTEN, request.param, tmp_path_factory.mktemp(request.param))


files_only = pytest.mark.parametrize("source", FILES, indirect=True)


def net_benefits(people, model="a"):
    return oracle.net_benefits(people, model, people["weight"].to_numpy())


def assert_curves_by(name, frame):
    assert set(frame["group"]) == set(LABELS[name])
    for label, people in MEANT.groupby(name):
        rows = frame[(frame["group"] == label) & (frame["model"] == "a")]
        assert_allclose(rows["net_benefit"], net_benefits(people), atol=1e-12)


def other_halfs_share(name):
    """The risk from a logistic regression on one category."""
    shares = MEANT.groupby([name, 1 - MEANT["half"]])["case"].mean()
    return shares[list(zip(MEANT[name], MEANT["half"], strict=True))].to_numpy()


@pytest.mark.parametrize("name", LABELS)
def test_decision_curve(source, name):
    curve = dca.decision_curve(
        source, "a", weights="weight", by=name, thresholds=THRESHOLDS, **TIMED
    )
    assert_curves_by(name, curve.to_frame())


def test_decision_curve_of_a_named_event_and_missing_risks(source):
    options = {"cause": "Malignant", "missing": "drop", "thresholds": 0.2}
    curve = dca.decision_curve(source, "retest", "biopsy", **options)
    people = MEANT.dropna(subset="retest")
    worth = np.where(people["case"], 1, -0.25) * (people["retest"] >= 0.2)
    assert (curve.n, curve.n_dropped) == (len(people), N - len(people))
    assert column(curve, "retest") == pytest.approx([worth.mean()])


def test_calibration(source):
    found = dca.calibration(source, "a", weights="weight", **TIMED).to_frame().iloc[0]
    observed = oracle.risk_by(HORIZON, *MEANT[["time", "event", "weight"]].to_numpy().T)
    assert found["observed"] == pytest.approx(observed)
    assert found["expected"] == pytest.approx(np.average(MEANT["a"], weights=MEANT["weight"]))
    binary = dca.calibration(source, "a", "biopsy", cause="Malignant").to_frame().iloc[0]
    assert binary["brier"] == pytest.approx(((MEANT["a"] - MEANT["case"]) ** 2).mean())


def test_cross_fit(source):
    found = dca.cross_fit(source, {name: name for name in LABELS}, **HALVES)
    for name in LABELS:
        assert_allclose(found[name], other_halfs_share(name), atol=1e-5, err_msg=name)


def test_add_score(source):
    found = dca.add_score(source, risk="a", score="score", adjust=list(LABELS), **HALVES)
    base = pd.get_dummies(MEANT[list(LABELS)], drop_first=True).assign(a=logit(MEANT["a"]))
    for name, design in {"recalibrated": base, "with_score": base.join(MEANT["score"])}.items():
        model = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
        model.fit(design[::2], MEANT["case"][::2])
        assert_allclose(found[name][1::2], model.predict_proba(design[1::2])[:, 1], atol=1e-5)


def test_predict_risk(source):
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), list(LABELS)), remainder="passthrough"
    )
    people = MEANT[[*LABELS, "score"]]
    model = make_pipeline(encode, LogisticRegression()).fit(people, MEANT["case"])
    assert_allclose(dca.predict_risk(model, source), model.predict_proba(people)[:, 1])


def test_two_stage(source):
    found = dca.two_stage(source, first="a", second="retest", between=(0.2, 0.5), harm=0.01)
    assert_allclose(found["two_stage"], MEANT["retest"].fillna(MEANT["a"]))
    assert_allclose(found["two_stage_harm"], 0.01 * MEANT["retest"].notna())


def assert_is_the_cohort(data):
    for name in ("id", "event"):
        assert plain(data[name]) == plain(MEANT[name]), name
    # Kept columns are not recoded, and mean the same to whatever reads them next.
    assert predictors(data, *LABELS) == {name: plain(MEANT[name]) for name in LABELS}
    assert_allclose(data[["time", "retest"]], MEANT[["time", "retest"]])


def test_build_cohort(source):
    ages = {"baseline": "entry", "event": "onset", "death": "died", "end_of_follow_up": "end"}
    assert_is_the_cohort(dca.build_cohort(source, id="id", keep=[*LABELS, "retest"], **ages).data)


def run(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def run_curve(source, name, out):
    flags = [f"--{option}={value}" for option, value in TIMED.items()]
    flags += [f"--thresholds={threshold}" for threshold in THRESHOLDS]
    run("curve", source, *flags, "--risk=a", "--weights=weight", "--by", name, "--out", out)
    return pd.read_parquet(out)


@files_only
@pytest.mark.parametrize("name", LABELS)
def test_the_curve_command(source, name, tmp_path):
    assert_curves_by(name, run_curve(source, name, tmp_path / "curve.parquet"))


@files_only
def test_the_cohort_command_and_the_curves_of_what_it_wrote(source, tmp_path):
    flags = ["--id=id", "--baseline=entry", "--event=onset", "--death=died", "--end=end"]
    flags += [f"--keep={name}" for name in (*LABELS, "retest", "a", "weight")]
    for suffix in ("parquet", "csv"):
        run("cohort", source, *flags, "--out", tmp_path / f"cohort.{suffix}")
    assert_is_the_cohort(pd.read_parquet(tmp_path / "cohort.parquet"))
    for name in LABELS:
        assert_curves_by(name, run_curve(tmp_path / "cohort.csv", name, tmp_path / "c.parquet"))


@files_only
def test_a_study_file(source, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        data = '{source}'
        event = "biopsy"
        cause = "Malignant"
        thresholds = [0.2, 0.3]
        by = "region"
        compare = []
        min_count = 1
        [cross_fit]
        models = {{site = "site", sex = "sex"}}
        groups = "half"
        folds = 2
    """)
    tables = dca.run_study(tmp_path / "study.toml").parent / "tables"
    summary = pd.read_csv(tables / "calibration.csv", index_col="model")
    for name in ("site", "sex"):
        brier = ((other_halfs_share(name) - MEANT["case"]) ** 2).mean()
        assert summary.loc[name, "brier"] == pytest.approx(brier, abs=1e-5)
    counts = pd.read_csv(tables / "subgroup_counts.csv", index_col="group", keep_default_na=False)
    assert counts["events"].to_dict() == MEANT.groupby("region")["case"].sum().to_dict()
