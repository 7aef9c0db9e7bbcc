import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import dca_surv as dca
from dca_surv.present.plots.calibration import plot_calibration

TIMED = {"event": "cad", "time": "time", "horizon": 10}


def axes():
    return Figure().add_subplot()


def picture(groups, bars):
    saved = io.BytesIO()
    plot_calibration(groups, bars, axes()).figure.savefig(saved, format="raw", dpi=40)
    return saved.getvalue()


def test_the_plot_shows_the_frames_and_names_stay_text(cohort):
    result = dca.calibration(cohort, {r"_cost $\bad$": "clinical"}, **TIMED)
    ax = axes()
    assert result.plot(ax) is ax
    ax.figure.savefig(io.BytesIO())  # mathematics would fail to parse
    assert "_cost" in ax.get_legend().get_texts()[0].get_text()
    np.testing.assert_array_equal(
        ax.lines[1].get_xydata(), result.groups()[["predicted", "observed"]]
    )
    bars = result.distribution().query("n > 0")
    areas = np.array([bar.get_width() * bar.get_height() for bar in ax.patches])
    np.testing.assert_allclose(areas / areas.sum(), bars.share)


def test_withheld_rows_are_gaps_that_leave_no_trace(cohort):
    result = dca.calibration(cohort, ["clinical", "polygenic"], **TIMED)
    groups, bars = result.groups(), result.distribution()
    hide_group, hide_bar = groups.risk_group.isin([4, 10]), bars.n < 21
    dropped = picture(groups[~hide_group], bars[~hide_bar])
    blanked = (
        groups.assign(events=groups.events.mask(hide_group)),
        bars.assign(n=bars.n.mask(hide_bar)),
    )
    assert picture(*blanked) == dropped != picture(groups, bars)
    line = plot_calibration(groups[~hide_group], bars, axes()).lines[1]
    assert np.isnan(line.get_ydata()).tolist() == [False] * 3 + [True] + [False] * 5


@pytest.mark.parametrize("dropped", [False, True])
def test_a_plot_with_everything_withheld_says_so(cohort, dropped):
    result = dca.calibration(cohort, "clinical", **TIMED)
    frames = result.groups(), result.distribution()
    ax = plot_calibration(*(f[:0] if dropped else f.assign(n=np.nan) for f in frames), axes())
    assert ax.texts[0].get_text() == "No risk group can be shown"
    assert not ax.patches


def test_each_horizon_has_a_panel(cohort):
    risks = {"m": {5: "clinical", 10: "polygenic"}}
    result = dca.calibration(cohort, risks, **{**TIMED, "horizon": [5, 10]})
    panels = result.plot(Figure().subplots(1, 2))
    assert [ax.get_title() for ax in panels] == ["Horizon 5", "Horizon 10"]
