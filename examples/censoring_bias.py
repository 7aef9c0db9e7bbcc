"""Censoring biases net benefit unless it is allowed for, and in the right way.

The cohort is simulated, so the true net benefit is known. On the left, people leave at random, and
two common shortcuts fail. On the right, those at high risk leave sooner, and plain Kaplan-Meier
fails too. Writes censoring_bias.png to the current folder.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dca_surv as dca

HORIZON = 10
OUTCOME = {"event": "event", "time": "time", "horizon": HORIZON, "competing": 2}
thresholds = np.arange(1, 21) / 50
cohort = dca.simulate_cohort(500_000, horizon=HORIZON, risk=0.15, censored=0)
rng = np.random.default_rng(1)


def censored(rate):
    leaves = rng.exponential(1 / rate, len(cohort))
    stays = cohort["time"] <= leaves
    return cohort.assign(time=cohort["time"].where(stays, leaves), event=cohort["event"] * stays)


def net_benefit(people, **outcome):
    frame = dca.decision_curve(people, "clinical", thresholds=thresholds, **outcome).to_frame()
    return frame[frame["model"] == "clinical"].set_index("threshold")["net_benefit"]


def true_net_benefit(threshold):
    flagged = cohort["true_risk"][cohort["clinical"] >= threshold]
    counts = {"tp": flagged.sum(), "fp": (1 - flagged).sum(), "n": len(cohort)}
    return dca.net_benefit(**counts, threshold=threshold)


def estimates(data):
    data = data.assign(seen=(data["event"] == 1) & (data["time"] <= HORIZON))
    known = (data["event"] != 0) | (data["time"] >= HORIZON)
    columns = {
        "Truth": [true_net_benefit(threshold) for threshold in thresholds],
        "dca_surv": net_benefit(data, **OUTCOME),  # warns when it weights for censoring
        "Plain Kaplan-Meier": net_benefit(data, censoring="independent", **OUTCOME),
        "Censored as event-free": net_benefit(data, event="seen"),
        "Censored dropped": net_benefit(data[known], event="seen"),
    }
    return 1000 * pd.DataFrame(columns)


figure = Figure(figsize=(10, 4.5), layout="constrained")
rates = {
    "People leave at random": 0.07,
    "The sicker leave sooner": 0.02 + 0.35 * cohort["clinical"],
}
for ax, (title, rate) in zip(figure.subplots(1, 2, sharey=True), rates.items(), strict=True):
    table = estimates(censored(rate))
    print(f"\n{title}: net benefit per 1,000 in a simulated cohort")
    print(table.loc[[0.04, 0.1, 0.2, 0.3]].round(1).to_string())
    print("\nLargest distance from the truth")
    print(table.sub(table["Truth"], axis=0).abs().max().round(1).iloc[1:].to_string())
    colours = ["0.3", "#0072B2", "#CC79A7", "#D55E00", "#009E73"]
    table.plot(
        ax=ax, style=["-", "o", ":", "--", "-."], color=colours, title=f"{title} (simulated)"
    )
    ax.set(xlabel="Threshold probability", ylabel="Net benefit per 1,000")
    ax.xaxis.set_major_formatter("{x:.0%}")
figure.savefig("censoring_bias.png", dpi=150)
