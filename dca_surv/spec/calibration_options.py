"""The options of `calibration` and of its plot."""

from dca_surv.spec import kinds
from dca_surv.spec.options import CURVE, DESIGN, OUTCOME, SAMPLING, Option, Options

CALIBRATION: Options = {
    **{name: CURVE[name] for name in ("risks", *OUTCOME, *SAMPLING, *DESIGN, "by", "level")},
    "risk_groups": Option(kinds.WHOLE, "Groups in the calibration plot.", 10),
}
CALIBRATION_PLOT: Options = {
    "thresholds": Option(kinds.GRID, "The plot reaches these: 0.05,0.1 or START:STOP:STEP."),
    "at": Option(kinds.NUMBERS, "A threshold to mark on the plot."),
}
