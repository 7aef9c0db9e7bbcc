"""How often 95% intervals cover the truth under dependent censoring, clusters and imputation.

    python benchmarks/designs.py [--cohorts 40] [--people 2000 50000] [--only WORD ...]

Prints the tables in docs/methods.md, which took 500 cohorts. All cohorts are simulated.
"""

import argparse
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product

import numpy as np
from measure import header, row

import dca_surv as dca

HORIZON, MODELS, CUTS = 10, ["full", "clinical"], [0.05, 0.1]
THRESHOLDS = np.array([0.02, 0.05, 0.1, 0.2, 0.3])
POPULATION, COPIES, REPLICATES = 4_000_000, 5, 200
SHARES = ["sensitivity", "specificity", "ppv", "npv"]
# How people leave, how many share a cluster, and the options that the analysis states.
DESIGNS = {
    "Independent censoring": {},
    "Slight: hazard ratio 1.16 per SD": {"leaving": 0.15},
    "Moderate: 1.4": {"leaving": 0.35},
    "Strong: 2": {"leaving": 0.7},
    "Reversed: 0.5": {"leaving": -0.7},
    "Not proportional: 3, then 1": {"leaving": "early"},
    "By site, stated": {"leaving": "site", "censoring": "site"},
    "By a covariate, stated": {"leaving": "frailty", "censoring": "frailty"},
    "Pairs": {"size": 2, "cluster": "family"},
    "Families of 1 to 6": {"size": "mixed", "cluster": "family"},
    "20 centres": {"size": "centres", "cluster": "family"},
    "Imputed, 5 copies": {"imputation": "copy"},
    "Bootstrap": {"bootstrap": True},
    "Bootstrap, strong": {"bootstrap": True, "leaving": 0.7},
    "Bootstrap, 20 centres": {"bootstrap": True, "size": "centres", "cluster": "family"},
}


def risk(log_ratio):
    return -np.expm1(-0.006 * HORIZON * np.exp(log_ratio))


def cohort(n, rng, leaving=0.0, size=None, **_):
    family = np.arange(n)
    if size == "centres":
        family = rng.choice(20, n, p=np.linspace(1, 3, 20) / 40)
    elif size:
        family = family.repeat(rng.integers(1, 7, n) if size == "mixed" else size)[:n]
    if size == "centres" and n == POPULATION:  # the truth is that of all centres, not of 20
        family = np.arange(n)
    shared = 0.05 if size == "centres" else 0.5
    x, score, frailty = (
        shared**0.5 * rng.standard_normal(family.max() + 1)[family]
        + (1 - shared) ** 0.5 * rng.standard_normal(n)
        for _ in range(3)
    )
    site = rng.random(n) < 0.5
    unmodelled = {"site": np.log(2) * site, "frailty": 0.5 * frailty}.get(leaving, 0)
    linear = 0.8 * x + 0.45 * score + unmodelled + (0.7 * frailty if size else 0)
    happens, chance = rng.exponential(np.exp(-linear) / 0.006), rng.exponential(1 / 0.06, n)
    if leaving == "site":
        leaves = np.where(site, rng.uniform(2, 10.5, n), rng.uniform(10, 14, n))
    elif leaving == "early":
        early = 3 * np.exp(1.1 * x)
        leaves = np.where(chance < early, 3 * chance / early, 3 + chance - early)
    else:
        leaves = chance / np.exp(0.5 * frailty if leaving == "frailty" else leaving * x)
    time = np.minimum(np.minimum(happens, leaves), 15)
    return {
        **{"x": x, "score": score, "frailty": frailty, "family": family, "site": site},
        **{"time": time, "event": happens == time, "true": risk(linear)},
        **{"full": risk(0.8 * x + 0.45 * score), "clinical": risk(0.8 * x + 0.1)},
    }


def imputed(data, rng):
    """Copies in which a third of the scores are drawn from a Bayesian regression on the rest."""
    n, exposure = len(data["x"]), data["time"] * np.exp(0.8 * data["x"])
    known = rng.random(n) > 1 / 3
    columns = np.column_stack([np.ones(n), data["x"], data["event"], exposure])
    inverse = np.linalg.inv(columns[known].T @ columns[known])
    fit = inverse @ columns[known].T @ data["score"][known]
    squares, scores = np.sum((data["score"] - columns @ fit)[known] ** 2), []
    for _ in range(COPIES):
        variance = squares / rng.chisquare(known.sum() - len(fit))
        mean = columns @ rng.multivariate_normal(fit, variance * inverse)
        scores.append(np.where(known, data["score"], rng.normal(mean, variance**0.5)))
    stacked = {name: np.tile(values, COPIES) for name, values in data.items()}
    full = risk(0.8 * stacked["x"] + 0.45 * np.concatenate(scores))
    return stacked | {"full": full, "copy": np.arange(1, COPIES + 1).repeat(n)}


def own_thresholds(data):
    return np.where(data["x"] > 0.5, 0.15, 0.05)


@cache
def truth(design):
    people = cohort(POPULATION, np.random.default_rng(2**31), **DESIGNS[design])
    true, prevalence = people["true"], people["true"].mean()
    flags = [[people[model] >= each for each in THRESHOLDS] for model in MODELS]
    tp = np.array([[true @ each for each in model] for model in flags]) / POPULATION
    fp, odds = np.mean(flags, axis=2) - tp, THRESHOLDS / (1 - THRESHOLDS)
    benefit = np.vstack([tp - fp * odds, prevalence - (1 - prevalence) * odds])
    fn, tn = prevalence - tp, 1 - prevalence - fp
    shares = [tp / prevalence, tn / (1 - prevalence), tp / (tp + fp), tn / (tn + fn)]
    moves = np.sign(np.subtract(*(np.digitize(people[model], CUTS) for model in MODELS)))
    own = own_thresholds(people)
    gains = [np.mean((people[model] >= own) * (true - own) / (1 - own)) for model in MODELS]
    return {
        "Curves": benefit.ravel(),
        "Differences": (benefit[0] - benefit[1:]).ravel(),
        "Accuracy": np.ravel(shares),
        "Impact": np.ravel([np.subtract(*(tp + fp)), np.subtract(*tp)]),
        "NRI": np.array([moves @ true / true.sum(), -moves @ (1 - true) / (1 - true).sum()]),
        "Own thresholds": np.array([*gains, gains[0] - gains[1]]),
    }


def limits(data, design, everything):
    """Whether the default switched, and each kind of estimate's [lower or upper, estimate]."""
    options = {k: v for k, v in design.items() if k in ("censoring", "cluster", "imputation")}
    options |= {"time": "time", "horizon": HORIZON}
    curve = dca.decision_curve(data, MODELS, "event", thresholds=THRESHOLDS, **options)
    curve = curve.bootstrap(REPLICATES) if design.get("bootstrap") else curve
    comparison = curve.compare(*MODELS)

    def ends(*frames, names=("ci",)):
        return np.vstack([f[[f"{n}_low", f"{n}_high"]] for n in names for f in frames]).T

    found = {
        "Curves": ends(curve.to_frame().iloc[: -len(THRESHOLDS)]),
        "Differences": ends(comparison.to_frame(), curve.compare("full", "treat_all").to_frame()),
    }
    if everything:
        data = data | {"own": own_thresholds(data)}
        own = dca.decision_curve(data, MODELS, "event", threshold_column="own", **options)
        impact = comparison.impact(0.2, per=1)
        found |= {
            "Accuracy": ends(curve.consequences().iloc[: 2 * len(THRESHOLDS)], names=SHARES),
            "Impact": ends(impact, names=["extra_treated", "extra_events_flagged"]),
            "NRI": ends(comparison.reclassification(CUTS).to_frame()),
            "Own thresholds": ends(own.to_frame().iloc[:2], own.compare(*MODELS).to_frame()),
        }
    return curve.censoring.switched, found


def study(setting):
    name, n, cohorts, everything = setting
    warnings.simplefilter("ignore", dca.DataWarning)
    design, true, switches, hits = DESIGNS[name], truth(name), 0, {}
    for seed in range(cohorts):
        rng = np.random.default_rng([seed, n])
        data = cohort(n, rng, **design)
        data = imputed(data, rng) if "imputation" in design else data
        switched, found = limits(
            data | {"site": np.where(data["site"], "b", "a")} if "censoring" in design else data,
            design,
            everything,
        )
        switches += switched
        for kind, (low, high) in found.items():
            hit = (low <= true[kind]) & (true[kind] <= high)
            hits.setdefault(kind, []).append(np.where(np.isnan(low), np.nan, hit))
    coverage = {kind: 100 * np.nanmean(each, axis=0) for kind, each in hits.items()}
    cells = [f"{each.min():.1f} to {each.max():.1f}" for each in coverage.values()]
    return name, f"{n:,}", f"{100 * switches / cohorts:.1f}", *cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=40)
    parser.add_argument("--people", type=int, nargs="+", default=[2_000, 50_000])
    parser.add_argument(
        "--only", nargs="+", default=[""], help="how names start; a full stop ends one"
    )
    parser.add_argument("--everything", action="store_true", help="every kind of interval")
    parser.add_argument("--processes", type=int)
    asked = parser.parse_args()
    os.environ["DCA_SURV_THREADS"] = "1"
    names = [name for name in DESIGNS if (name + ".").startswith(tuple(asked.only))]
    settings = [(*each, asked.cohorts, asked.everything) for each in product(names, asked.people)]
    others = ["Accuracy", "Impact", "NRI", "Own thresholds"] * asked.everything
    header("Design", "People", "Switched, %", "Curves", "Differences", *others)
    with ProcessPoolExecutor(asked.processes) as pool:
        for result in pool.map(study, settings):
            row(*result)
