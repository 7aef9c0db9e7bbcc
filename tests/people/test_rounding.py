"""Values that differ only by rounding error are equal, and no others are."""

import numpy as np
import pandas as pd
import pytest
from calls import column

import dca_surv as dca


@pytest.mark.parametrize(
    ("risk", "threshold", "expected"),
    [
        (1 - 0.80, 0.2, 0.25),
        (1 - 0.9, 0.1, 0.25),
        (1 - 0.9995, 0.0005, 0.25),
        (0.3, 0.1 + 0.2, 0.25),
        (0.7 - 0.4, 0.3, 0.25),
        (0.199999, 0.2, 0),
    ],
)
def test_a_risk_at_the_threshold_is_positive(risk, threshold, expected):
    data = {"risk": [risk, 1e-4, 1e-4, 1e-4], "event": [1, 0, 0, 0]}
    curve = dca.decision_curve(data, "risk", "event", thresholds=threshold)
    assert column(curve, "risk") == pytest.approx([expected])


@pytest.mark.parametrize("steps", [2, 20, 100, 1000])
@pytest.mark.parametrize("nudge", [-1e-6, -1e-10, -1e-12, 0, 1e-12, 1e-10])
def test_risks_beside_evenly_spaced_thresholds_fall_on_their_own_side(steps, nudge):
    thresholds = np.arange(1, steps + 1) / (steps + 1)
    risk = np.concatenate([[0, 1], np.random.default_rng(0).random(600), thresholds + nudge])
    data = {"risk": risk, "event": risk > 0.5}
    curve = dca.decision_curve(data, "risk", "event", thresholds=thresholds)
    expected = (risk[:, None] >= thresholds).sum(axis=0)
    assert list(column(curve, "risk", "n_positive")) == list(expected)


def test_a_risk_at_a_limit_of_two_stage_testing():
    data = {"first": [1 - 0.9, 1 - 0.80, 0.099999, 0.199999], "second": [0.5] * 4}
    found = dca.two_stage(data, first="first", second="second", between=(0.1, 0.2))
    assert list(found["tested"]) == [True, False, False, True]


def built(people):
    frame = pd.DataFrame(people, columns=["entry", "end", "flag"]).reset_index()
    options = {"baseline": "entry", "event": {"onset": "flag"}, "end_of_follow_up": "end"}
    return dca.build_cohort(frame.assign(onset=frame["end"]), id="index", **options).data


def subtracted(people):
    entry, end, event = np.array(people).T
    return pd.DataFrame({"time": end - entry, "event": event})


FOLLOWED = (50, 62, 0)


@pytest.mark.parametrize("cohort", [built, subtracted])
@pytest.mark.parametrize("analysis", [dca.decision_curve, dca.calibration])
@pytest.mark.parametrize(
    ("people", "expected"),
    [
        pytest.param([(54.4, 64.4, 1), *[FOLLOWED] * 3], 1 / 4, id="event at the horizon"),
        pytest.param([(54.4, 64.401, 1), *[FOLLOWED] * 3], 0, id="event just after it"),
        pytest.param([(61.1, 64.4, 1), (50, 53.3, 0), *[FOLLOWED] * 2], 1 / 4, id="tie"),
        pytest.param([(61.1, 64.4, 1), (50, 53.299, 0), *[FOLLOWED] * 2], 1 / 3, id="no tie"),
        pytest.param([(50, 55, 1), *[(54.1, 64.1, 0)] * 3], 1 / 4, id="longest follow-up"),
        pytest.param([(50, 60, 1), (54.1, 64.1, 0), *[FOLLOWED] * 2], 1 / 4, id="tie at horizon"),
    ],
)
def test_times_from_ages(cohort, analysis, people, expected):
    result = analysis(cohort(people).assign(risk=0.3), "risk", "event", time="time", horizon=10)
    observed = result.to_frame()["observed" if analysis is dca.calibration else "prevalence"]
    assert observed[0] == pytest.approx(expected)


@pytest.mark.parametrize("cohort", [built, subtracted])
def test_follow_up_that_is_really_short_is_still_refused(cohort):
    data = cohort([(50, 55, 1), (54.1, 64.099, 0)]).assign(risk=0.3)
    with pytest.raises(dca.InputError, match=r"longest follow-up.* 9\.999"):
        dca.decision_curve(data, "risk", "event", time="time", horizon=10)
