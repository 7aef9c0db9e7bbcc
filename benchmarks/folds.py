"""Are cross-fitted risks judged fairly when the model is coarse? On simulated cohorts.

python benchmarks/folds.py [COHORTS]

A category whose risk is at the threshold is flagged by some folds' models and not by others. The
truth is the population's net benefit under the fitted rules. "Noise" adds a useless predictor.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from measure import header, row

import dca_surv as dca

THRESHOLD = 0.2
# People, each category's share and risk, and whether there is censoring.
CASES = [
    (750, [0.7, 0.3], [0.2, 0.335], False),
    (750, [0.7, 0.3], [0.11, 0.2], False),
    (5000, [0.7, 0.3], [0.1, 0.21], False),
    (5000, [0.4, 0.4, 0.2], [0.1, 0.2, 0.5], False),
    (2000, [0.5, 0.5], [0.19, 0.21], False),
    (2000, [0.7, 0.3], [0.1, 0.2], True),
]


def one_cohort(seed, people, shares, risks, censored):
    rng = np.random.default_rng(seed)
    stage = rng.choice(len(shares), people, p=shares)
    onset = rng.exponential(-1 / np.log1p(-np.array(risks))[stage])
    end = rng.uniform(0.3, 3, people) if censored else 1
    data = pd.DataFrame({"stage": stage, "noise": rng.normal(size=people), "event": onset < end})
    data["time"] = np.minimum(onset, end)
    outcome = {"event": "event"} | ({"time": "time", "horizon": 1} if censored else {})
    models = {"stage_only": "C(stage)", "with_noise": "C(stage) + noise"}
    data = data.assign(**dca.cross_fit(data, models, **outcome))
    curve = dca.decision_curve(data, list(models), thresholds=THRESHOLD, **outcome)

    worth = np.multiply(shares, np.subtract(risks, THRESHOLD)) / (1 - THRESHOLD)
    plain, noisy = worth @ (data[list(models)] >= THRESHOLD).groupby(stage).mean().to_numpy()
    own = curve.to_frame().iloc[0]
    gain = curve.compare("with_noise", "stage_only").to_frame().iloc[0]
    return (
        own.ci_low - 1e-12 <= plain <= own.ci_high + 1e-12,
        gain.ci_low - 1e-12 <= noisy - plain <= gain.ci_high + 1e-12,
        gain.ci_low > 0,
    )


def auc_of_one_cohort(seed, folds):
    rng = np.random.default_rng(seed)
    x = (rng.random(750) < 0.3) * 1.0
    data = pd.DataFrame({"x": x, "y": rng.logistic(size=750) < 0.7 * x - 1.5})
    risks = dca.cross_fit(data, {"m": "x"}, event="y", folds=folds)
    found = dca.calibration(data.assign(**risks), "m", "y").to_frame()["auc"][0]
    return found, (1 + x[data.y].mean() - x[~data.y].mean()) / 2


if __name__ == "__main__":
    warnings.simplefilter("ignore", dca.DataWarning)
    cohorts = range(int(sys.argv[1]) if sys.argv[1:] else 1000)
    header("People", "Risks", "Censored", "Curve covered", "Difference covered", "Noise wins")
    for case in CASES:
        shares = np.mean([one_cohort(seed, *case) for seed in cohorts], axis=0)
        row(case[0], case[2], case[3], *(f"{share:.1%}" for share in shares))
    header("Folds", "Mean AUC of the cross-fitted risks", "Of the predictor itself")
    for folds in (5, 10):
        means = np.mean([auc_of_one_cohort(seed, folds) for seed in cohorts[::5]], axis=0)
        row(folds, *(f"{mean:.3f}" for mean in means))
