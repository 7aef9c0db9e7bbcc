import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dca_surv as dca
from dca_surv.present.plots.forest import plot_forest

FRAME = pd.DataFrame(
    {
        "group": ["women", r"$\bad$", "men"] * 2,
        "threshold": np.repeat([0.05, 0.1], 3),
        "difference": [0.002, -0.001, 0.9, 0.004, 0.003, np.nan],
        "status": ["ok", "sparse", "not_estimable", "ok", "ok", "not_estimable"],
    }
).assign(ci_low=lambda f: f.difference - 0.001, ci_high=lambda f: f.difference + 0.002)


def test_each_threshold_has_a_panel_of_groups_per_thousand():
    low, high = plot_forest(FRAME, "new", "old", Figure().subplots(2), 0.9)
    low.figure.savefig(io.BytesIO())  # mathematics would fail to parse
    assert [ax.get_title("left") for ax in (low, high)] == ["Threshold 5%", "Threshold 10%"]
    assert [line.get_xydata().tolist() for line in low.lines[1:]] == [[[2, 0]], [[-1, 1]]]
    assert low.collections[0].get_segments()[0].tolist() == [[1, 0], [4, 0]]
    assert low.lines[2].get_markerfacecolor() == "white"
    assert [ax.texts[0].get_text() for ax in (low, high)] == ["not estimable"] * 2
    assert low.get_xlim() == high.get_xlim()
    assert low.get_xlim()[1] < 10  # what is not estimable leaves no trace
    assert "new minus old\nNet benefit per 1,000 people (90% interval)" in high.get_xlabel()


def test_own_thresholds_and_horizons_are_named():
    frame = FRAME.assign(threshold=np.nan, horizon=np.repeat([5, 10], 3))
    titles = [ax.get_title("left") for ax in plot_forest(frame, "a", "b", Figure().subplots(2))]
    assert titles == ["Own thresholds, horizon 5", "Own thresholds, horizon 10"]


@pytest.mark.parametrize(
    ("frame", "message"),
    [(FRAME.drop(columns="group"), "`by`"), (FRAME.loc[[0] * 13].reset_index(), "few thresholds")],
)
def test_what_cannot_be_drawn_is_refused(frame, message):
    with pytest.raises(dca.InputError, match=message):
        plot_forest(frame.assign(threshold=np.arange(len(frame)) / 100), "a", "b")
