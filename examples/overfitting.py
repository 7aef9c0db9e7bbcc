"""A model of pure noise seems useful on the people it was fitted to. Cross-fitting exposes it.

Each simulated cohort has 400 people, a quarter with the event, and 40 predictors unrelated to it.
Writes overfitting.png to the current folder.
"""

import numpy as np
import pandas as pd

import dca_surv as dca


def curve_of_noise(seed):
    rng = np.random.default_rng(seed)
    noise = pd.DataFrame(rng.normal(size=(400, 40))).add_prefix("noise_")
    data = noise.assign(event=rng.permutation(400) < 100)

    formula = " + ".join(noise)
    model = dca.fit_model(data, formula, event="event")
    data["in_sample"] = dca.predict_risk(model, data)
    data = data.assign(**dca.cross_fit(data, {"cross_fitted": formula}, event="event"))
    thresholds = np.arange(0.05, 0.51, 0.01)
    return dca.decision_curve(data, ["in_sample", "cross_fitted"], "event", thresholds=thresholds)


# One cohort this small can be lucky, so look at several. At a threshold equal to the prevalence,
# treating everyone, nobody or people picked at random all have a net benefit of 0.
curves = [curve_of_noise(seed) for seed in range(21)]
at_prevalence = [curve.to_frame().query("threshold == 0.25").set_index("model") for curve in curves]
benefit = pd.DataFrame([rows["net_benefit"] for rows in at_prevalence])
print(f"Net benefit at 25% in {len(curves)} simulated cohorts of noise")
print(benefit[["in_sample", "cross_fitted"]].agg(["mean", "min", "max"]).round(3))

median_cohort = curves[benefit["cross_fitted"].to_numpy().argsort()[len(curves) // 2]]
median_cohort.plot().figure.savefig("overfitting.png", dpi=150)
