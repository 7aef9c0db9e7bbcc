"""Time and memory of `predict_risk` on other libraries' models, on simulated cohorts.

python benchmarks/models.py [--people N] [--whole-days]
"""

import argparse
from functools import partial

import numpy as np
from lifelines import CoxPHFitter
from measure import peak_megabytes, seconds
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import dca_surv as dca

HORIZON = 10
COLUMNS = ["age", "male", "sbp", "smoker", "prs"]
# The libraries' own routes hold people x training times: 800 MB for one copy at these sizes.
TRAINING_PEOPLE = PEOPLE_FOR_WHOLE_CURVES = 10_000


def cohort(people, whole_days, seed=0):
    data = dca.simulate_cohort(people, deaths=0, seed=seed)
    if whole_days:
        data["time"] = np.ceil(data["time"] * 365.25) / 365.25
    return data.assign(male=(data["sex"] == "male") * 1.0)


def predict(people, whole_days):
    columns = COLUMNS
    training = cohort(TRAINING_PEOPLE, whole_days, seed=1)
    everyone = cohort(people, whole_days)[columns]
    some = everyone[:PEOPLE_FOR_WHOLE_CURVES]
    first = CoxPHFitter().fit(training[[*columns, "time", "event"]], "time", "event")
    outcome = Surv.from_arrays(training["event"] == 1, training["time"])
    second = CoxPHSurvivalAnalysis().fit(training[columns], outcome)

    def lifelines_curves(X):
        return 1 - first.predict_survival_function(X).loc[:HORIZON].iloc[-1]

    def lifelines_one_time(X):
        return 1 - first.predict_survival_function(X, times=[HORIZON])

    def sksurv_curves(X):
        return [1 - curve(HORIZON) for curve in second.predict_survival_function(X)]

    for name, model in [("lifelines", first), ("scikit-survival", second)]:
        ours = partial(dca.predict_risk, model, everyone, horizon=HORIZON)
        print(
            f"predict_risk, {name} Cox, {people:,} people: {1000 * seconds(ours, 5):.0f} ms, "
            f"peak allocation {peak_megabytes(ours):.0f} MB"
        )
    for name, model, route, X in [
        ("lifelines predict_survival_function", first, lifelines_curves, some),
        ("scikit-survival predict_survival_function", second, sksurv_curves, some),
        ("lifelines with times=[horizon], which interpolates", first, lifelines_one_time, everyone),
    ]:
        theirs = seconds(partial(route, X), 3)
        ours = seconds(partial(dca.predict_risk, model, X, horizon=HORIZON), 5)
        print(
            f"{name}, {len(X):,} people: {1000 * theirs:,.0f} ms; "
            f"predict_risk {1000 * ours:.1f} ms ({theirs / ours:.1f}x)"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=500_000)
    parser.add_argument("--whole-days", action="store_true", help="round times up to whole days")
    arguments = parser.parse_args()
    predict(arguments.people, arguments.whole_days)
