"""Two shortcuts for censored people bias net benefit. Kaplan-Meier within the positives does not.

The cohort is simulated, so the true net benefit is known. Half of its people would leave before
the horizon. Writes censoring_bias.png to the current folder.
"""

import numpy as np
import pandas as pd

import dca_surv as dca

HORIZON = 10
thresholds = np.arange(0.02, 0.41, 0.02)
data = dca.simulate_cohort(500_000, horizon=HORIZON, risk=0.15, censored=0.5)
data["event_seen"] = (data["event"] == 1) & (data["time"] <= HORIZON)
censored = (data["event"] == 0) & (data["time"] < HORIZON)


def net_benefit(people, event, **outcome):
    frame = dca.decision_curve(
        people, "clinical", event, thresholds=thresholds, **outcome
    ).to_frame()
    return frame[frame["model"] == "clinical"].set_index("threshold")["net_benefit"]


def true_net_benefit(threshold):
    flagged = data["true_risk"][data["clinical"] >= threshold]
    return dca.net_benefit(
        tp=flagged.sum(), fp=(1 - flagged).sum(), n=len(data), threshold=threshold
    )


table = 1000 * pd.DataFrame(
    {
        "Truth": [true_net_benefit(threshold) for threshold in thresholds],
        "dca_surv": net_benefit(data, "event", time="time", horizon=HORIZON, competing=2),
        "Censored as event-free": net_benefit(data, "event_seen"),
        "Censored dropped": net_benefit(data[~censored], "event_seen"),
    }
)
print("Net benefit per 1,000 in a simulated cohort")
print(table.loc[[0.04, 0.1, 0.2, 0.3]].round(1).to_string())
print("\nLargest distance from the truth")
print(table.sub(table["Truth"], axis=0).abs().max().round(1).iloc[1:].to_string())

ax = table.plot(style=["-", "o", "--", "-."], color=["0.3", "#0072B2", "#D55E00", "#009E73"])
ax.set(xlabel="Threshold probability", ylabel="Net benefit per 1,000", title="Simulated cohort")
ax.xaxis.set_major_formatter("{x:.0%}")
ax.figure.savefig("censoring_bias.png", dpi=150)
