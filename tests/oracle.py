"""A slow, forward-in-time Aalen-Johansen decision curve that shares no code with the package."""

import numpy as np
import pandas as pd

HORIZON = 6
THRESHOLDS = [0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 0.95]


def random_cohort(seed, n=80, ties=True, competing=True):
    rng = np.random.default_rng(seed)
    risk = rng.beta(1.2, 2.5, n)
    happens = rng.exponential(HORIZON / (0.05 + 1.5 * risk))
    dies = rng.exponential(25 if competing else 1e9, n)
    leaves = rng.uniform(0, 2.5 * HORIZON, n)
    times = np.array([leaves, happens, dies])
    time = times.min(axis=0)
    time[0] = 2 * HORIZON
    return pd.DataFrame(
        {
            "a": risk.round(2 if ties else 12),
            "b": np.clip(risk + rng.normal(0, 0.12, n), 0, 1),
            "time": time.round() if ties else time,
            "event": times.argmin(axis=0),
            "weight": rng.lognormal(0, 0.7, n),
            "site": rng.choice(["north", "south", "west"], n),
        }
    )


def risk_by(horizon, time, event, weight):
    if not len(time):
        return 0.0
    if time.max() < horizon and (event[time == time.max()] == 0).any():
        return np.nan
    risk, survival = 0.0, 1.0
    for now in np.unique(time[(event > 0) & (time <= horizon)]):
        at_risk = weight[time >= now].sum()
        risk = risk + survival * weight[(time == now) & (event == 1)].sum() / at_risk
        survival = survival * (1 - weight[(time == now) & (event > 0)].sum() / at_risk)
    return risk


def net_benefits(data, model, weight, prevalence=None):
    """At each of THRESHOLDS. Without a `time` column the outcome is binary."""
    event = data["event"].to_numpy()
    time = data["time"].to_numpy() if "time" in data else np.full(len(data), HORIZON)
    risks = {"treat_all": 1, "treat_none": -1}
    risk = np.full(len(data), risks[model]) if model in risks else data[model].to_numpy()
    if prevalence is not None:
        case = event == 1
        shares = prevalence / weight[case].sum(), (1 - prevalence) / weight[~case].sum()
        weight = weight * np.where(case, *shares)
    values = []
    for threshold in THRESHOLDS:
        flagged = risk >= threshold
        share = weight[flagged].sum() / weight.sum()
        among = risk_by(HORIZON, time[flagged], event[flagged], weight[flagged])
        values.append(share * among - share * (1 - among) * threshold / (1 - threshold))
    return np.array(values)


def influence(data, model, weight, prevalence=None):
    """[person, threshold]: weight x derivative, from a nudge to each weight in turn.

    The nudge is imaginary, which loses no digits to subtraction.
    """
    rows = []
    for nudge in np.eye(len(data)):
        nudged = net_benefits(data, model, weight * (1 + 1e-20j * nudge), prevalence)
        rows.append(np.where(np.isnan(nudged), np.nan, nudged.imag / 1e-20))
    return np.array(rows)
