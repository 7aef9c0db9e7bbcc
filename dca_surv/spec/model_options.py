"""The options of fitting models."""

from dca_surv.spec import kinds
from dca_surv.spec.options import Option, Options

FOLDS: Options = {
    "folds": Option(kinds.WHOLE, "How many folds.", 5),
    "repeats": Option(kinds.WHOLE, "How many different splits.", 1),
    "groups": Option(kinds.COLUMN, "Column whose equal values stay in one fold."),
}
CROSS_FIT: Options = {
    "models": Option(kinds.FORMULAS, "A formula for each model.", required=True),
    **FOLDS,
}
ADD_SCORE: Options = {
    "risk": Option(kinds.COLUMN, "Column of clinical risks.", required=True),
    "score": Option(kinds.COLUMNS, "Column of raw scores.", required=True),
    "adjust": Option(kinds.COLUMNS, "Formula or columns to put in both models."),
    **FOLDS,
}
