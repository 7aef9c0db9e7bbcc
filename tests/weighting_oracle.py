"""Slow weights for censoring, forward in time, that share no code with the package."""

import numpy as np
from oracle import HORIZON, THRESHOLDS


def _risk_sets(time, lost, stratum):
    """For each loss time in each stratum: who is lost, and who outlasts it. Events come first."""
    for each in np.unique(stratum):
        for now in np.unique(time[lost & (stratum == each)]):
            yield lost & (stratum == each) & (time == now), (stratum == each) & (time > now)


def _efron(leaving, staying, weight, risk):
    """Each tied loss's mean weight, and everyone's part in the risk set that it sees."""
    tied = leaving.sum()
    for gone in range(tied):
        yield weight[leaving].sum() / tied, risk * (staying + leaving * (1 - gone / tied))


def _cox(sets, numbers, weight, beta):
    for _ in range(50):
        score, information = 0, 0
        risk = weight * np.exp(numbers @ beta)
        for leaving, staying in sets:
            score = score + weight[leaving] @ numbers[leaving]
            for mean_weight, part in _efron(leaving, staying, weight, risk):
                mean = part @ numbers / part.sum()
                score = score - mean_weight * mean
                spread = (numbers.T * part) @ numbers / part.sum() - np.outer(mean, mean)
                information = information + mean_weight * spread
        beta = beta + (step := np.linalg.solve(information, score))
        if np.abs(step).max() < 1e-11:
            return beta
    raise AssertionError("no convergence")


def known_weights(data, strata=None, numbers=()):
    """A function from sampling weights, which may be nudged, to weights of known outcomes."""
    time, event = data["time"].to_numpy(), data["event"].to_numpy()
    lost = (event == 0) & (time < HORIZON)
    sets = list(_risk_sets(time, lost, data[strata].to_numpy() if strata else np.zeros(len(data))))
    x, start = data[list(numbers)].to_numpy(), [np.zeros(len(numbers))]

    def known(weight):
        staying_chance = np.ones(len(data), weight.dtype)
        if numbers:
            beta = _cox(sets, x, weight, start[0])
            start[0], ratio = beta.real, np.exp(x @ beta)
        for leaving, staying in sets:
            if numbers:
                parts = _efron(leaving, staying, weight, weight * ratio)
                chance = np.exp(-ratio[staying] * sum(mean / part.sum() for mean, part in parts))
            else:
                chance = weight[staying].sum() / weight[staying | leaving].sum()
            staying_chance[staying] *= chance
        return weight * ~lost / staying_chance

    return known


def rates(data, members, weight, known):
    """The shares of everyone who are `members` and have, and do not have, the event."""
    if not members.any():
        return np.zeros(2)
    case = (data["event"].to_numpy() == 1) & (data["time"].to_numpy() <= HORIZON)
    risk = known[members & case].sum() / known[members].sum()
    return weight[members].sum() / weight.sum() * np.array([risk, 1 - risk])


def by_threshold(data, model, rates_of):
    """[TP, FP, FN or TN, threshold]"""
    risk = data[model].to_numpy() if model in data else np.ones(len(data))
    return np.array([[*rates_of(risk >= t), *rates_of(risk < t)] for t in THRESHOLDS]).T


def with_errors(estimate, weight, cluster=None):
    """An estimate and its standard error, from an imaginary nudge to each cluster's weights."""
    cluster = np.arange(len(weight)) if cluster is None else np.asarray(cluster)
    value = estimate(weight)
    nudged = [estimate(weight * (1 + 1e-20j * (cluster == each))) for each in np.unique(cluster)]
    return value, np.linalg.norm(np.imag(nudged) / 1e-20, axis=0)
