"""Speed of `calibration` beside R, and the coverage of its intervals, on simulated cohorts.

python benchmarks/calibration.py [speed] [growth] [coverage] [--cohorts N] [--only TEXT]

`speed` needs R with survival and riskRegression.
"""

import argparse
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import MODELS, PEOPLE, TEN_YEARS, cohort, header, row, seconds, shown

import dca_surv as dca

IN_R = """
suppressPackageStartupMessages({library(survival); library(riskRegression)})
people <- as.data.frame(data.table::fread(commandArgs(TRUE)))
ranked <- system.time({
  cut <- with(people, Surv(pmin(time, 3650), event == 1 & time <= 3650))
  old <- concordance(cut ~ clinical, people, reverse = TRUE, influence = 1)
  new <- concordance(cut ~ polygenic, people, reverse = TRUE, influence = 1)
  paired_se <- sqrt(sum((new$dfbeta - old$dfbeta)^2))
})
scored <- system.time(score <- Score(
  as.list(people[c("clinical", "polygenic")]), Hist(time, event) ~ 1,
  data = people, times = 3650, cens.model = "km", null.model = FALSE
))
cat(ranked["elapsed"], scored["elapsed"], old$concordance, new$concordance, score$AUC$score$AUC)
"""


def everything(data):
    result = dca.calibration(data, MODELS, "event", **TEN_YEARS)
    return result.to_frame(), result.groups(), result.smooth(), result.compare(*MODELS).to_frame()


def speed(_):
    data = cohort()[["time", "event", *MODELS]]
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "cohort.csv"), index=False)
        printed = subprocess.check_output(["Rscript", "-e", IN_R, path], text=True)
    ranked, scored, *values = map(float, printed.split())
    np.testing.assert_allclose(everything(data)[0][["c_index", "auc"]].T.stack(), values, atol=1e-3)
    ours = seconds(lambda: everything(data), 5)
    header(f"{PEOPLE:,} people, 2 models", "Time", "Times faster")
    row(f"R: concordance {shown(ranked)} + Score {shown(scored)}", shown(ranked + scored), "")
    row("calibration and compare", shown(ours), f"{(ranked + scored) / ours:.1f}")


def growth(_):
    header("People", "Time", "Nanoseconds per n log2 n")
    for people in (50_000, 150_000, 500_000, 1_500_000, 5_000_000):
        data = cohort(people)
        time = seconds(lambda data=data: everything(data), 3)
        row(f"{people:,}", shown(time), f"{1e9 * time / (people * math.log2(people)):.1f}")


def simulate(rng, people, effect=0.7, dependence=0.0, family=1, censored=True):
    """`new` is the true risk by 10 years. `old` lacks a predictor, and is too high and too sure."""
    x, score, frailty = rng.standard_normal((3, people))
    x, first = np.repeat(x[::family], family), rng.standard_exponential(people)
    if family > 1:  # relatives share x, and every second one the luck of the first
        first = np.where(frailty > 0, np.repeat(first[::family], family), first)
    rate, death = 0.012 * np.exp(effect * x + 0.5 * score - effect**2 / 3), 0.01
    leaves = rng.exponential(20, people) / np.exp(dependence * x) if censored else np.inf
    times = np.minimum(leaves, np.full(people, 11.0)), first / rate, rng.exponential(100, people)
    return pd.DataFrame(
        {
            "x": x,
            "family": np.arange(people) // family,
            "time": np.min(times, axis=0),
            "event": np.argmin(times, axis=0),
            "new": rate / (rate + death) * -np.expm1(-10 * (rate + death)),
            "old": 1 / (1 + np.exp(1.8 + effect**2 / 3 - 1.3 * effect * x)),
        }
    )


def cases_and_some(rng, people, **options):
    data = simulate(rng, 2 * people, **options)
    data["weight"] = np.where(data["event"] == 1, 1, 5)
    return data[rng.random(len(data)) < 1 / data["weight"]]


TIMED = {"time": "time", "horizon": 10}
# How to draw a sample, what from, and how to analyse it.
SCENARIOS = {
    "Competing deaths": (simulate, {}, TIMED),
    "AUC .91": (simulate, {"effect": 1.9}, TIMED),
    "Binary, AUC .91": (simulate, {"effect": 1.9, "censored": False}, {}),
    "Case-cohort": (cases_and_some, {}, TIMED | {"weights": "weight"}),
    "Case-control": (cases_and_some, {"censored": False}, {"prevalence": None}),
    "Families": (simulate, {"family": 4}, TIMED | {"cluster": "family"}),
    "Censoring by x": (simulate, {"dependence": 0.4}, TIMED | {"censoring": "x"}),
}
PEOPLE_IN_A_COHORT, PEOPLE_FOR_THE_TRUTH = 8000, 3_000_000
MEASURES = ["oe_ratio", "intercept", "slope", "auc", "c_index", "brier", "scaled_brier"]


def estimates(data, **options):
    """Name: the estimate and its limits."""
    options = {"censoring": "independent" if "time" in options else None} | options
    result = dca.calibration(data, ["old", "new"], "event", competing=2, risk_groups=1, **options)
    found = {
        f"{name}, {each['model']}": (each[name], each[f"{name}_low"], each[f"{name}_high"])
        for each in result.to_frame().to_dict("records")
        for name in MEASURES
    }
    for each in result.smooth().itertuples():
        if each.model == "new" and each.predicted in (0.05, 0.1, 0.3):
            found[f"curve at {each.predicted:.0%}"] = each.observed, each.ci_low, each.ci_high
    for each in result.compare("new", "old").to_frame().itertuples():
        found[f"{each.measure}, difference"] = each.difference, each.ci_low, each.ci_high
    return found


def truth(rng, source, options):
    """From a huge cohort with no censoring. Only Harrell's C-index is defined by the censoring."""
    timed = TIMED if "time" in options else {}
    data = simulate(rng, PEOPLE_FOR_THE_TRUTH, **source | {"censored": False})
    found = estimates(data, **timed)
    if timed and "censoring" not in options:
        harrell = estimates(simulate(rng, PEOPLE_FOR_THE_TRUTH, **source), **timed)
        found |= {name: each for name, each in harrell.items() if "c_index" in name}
    return {name: each[0] for name, each in found.items()}, (data["event"] == 1).mean()


def coverage(arguments):
    columns = {}
    for seed, (scenario, (draw, source, options)) in enumerate(SCENARIOS.items()):
        if arguments.only in scenario:
            rng = np.random.default_rng(seed)
            true, risk = truth(rng, source, options)
            options = options | ({"prevalence": risk} if "prevalence" in options else {})
            cohorts = (draw(rng, PEOPLE_IN_A_COHORT, **source) for _ in range(arguments.cohorts))
            columns[scenario] = pd.DataFrame(
                {name: low < true[name] < high for name, (_, low, high) in found.items()}
                for found in (estimates(data, **options) for data in cohorts)
            ).mean()
    header(f"Coverage of 95% intervals in {arguments.cohorts:,} cohorts", *columns)
    for name, shares in pd.DataFrame(columns).iterrows():
        row(name, *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, growth, coverage)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["speed", "growth"])
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--only", default="", help="scenarios with this in their name")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
