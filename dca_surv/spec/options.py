"""Every option, declared once. The flags and the study file's keys are made from these tables,
and the library's signatures are tested against them.

This module imports nothing heavy, so that `--help` is instant.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

from dca_surv.spec import kinds
from dca_surv.spec.kinds import Kind, choice


@dataclass(frozen=True)
class Option:
    """`flags` are its names on the command line, if they do not follow from its own."""

    kind: Kind
    help: str
    default: Any = None
    required: bool = False
    flags: tuple[str, ...] = ()


Options: TypeAlias = dict[str, Option]

OUTCOME: Options = {
    "event": Option(kinds.COLUMN, "Outcome column.", required=True),
    "time": Option(kinds.COLUMN, "Follow-up column. Leave out for a binary outcome."),
    "horizon": Option(kinds.NUMBERS, "In the unit of the follow-up."),
    "cause": Option(kinds.VALUES, "Value that means the event; 1 by default."),
    "competing": Option(kinds.VALUES, "Value that means a competing event."),
    "no_event": Option(kinds.VALUES, "Value that means no event; 0 by default."),
}
SAMPLING: Options = {
    "weights": Option(kinds.COLUMN, "Column of sampling weights."),
    "prevalence": Option(kinds.SHARES, "Population risk of a case-control sample, or of a group."),
    "missing": Option(
        choice("raise", "drop"), "Stop at a missing value, or drop and count those people.", "raise"
    ),
}
CURVE: Options = {
    "risks": Option(
        kinds.RISKS,
        "Column of predicted risks, one for each model. Label it with LABEL=COL, or for several "
        "horizons LABEL@HORIZON=COL.",
        required=True,
        flags=("--risk",),
    ),
    **OUTCOME,
    "thresholds": Option(kinds.GRID, "0.05,0.1 or START:STOP:STEP; 0.01:0.99:0.01 by default."),
    **SAMPLING,
    "harm": Option(kinds.HARMS, "Harm per person: a number or a column."),
    "by": Option(kinds.COLUMNS, "Subgroup column."),
    "level": Option(kinds.NUMBER, "Confidence level.", 0.95),
}
UNCERTAINTY: Options = {
    "bands": Option(kinds.FLAG, "Add bands that hold at all thresholds at once.", False),
    "replicates": Option(kinds.WHOLE, "Intervals from N replicates.", flags=("--bootstrap",)),
    "seed": Option(kinds.WHOLE, "Fixes everything that is drawn at random.", 0),
}
COHORT: Options = {
    "id": Option(kinds.COLUMN, "Column of IDs.", required=True),
    "baseline": Option(kinds.COLUMN, "Column of dates or ages at entry.", required=True),
    "event": Option(
        kinds.FLAGGED,
        "Column of the event's dates or ages, with its 0/1 flag column if it has one. The "
        "earliest counts.",
        required=True,
    ),
    "death": Option(kinds.FLAGGED, "The same for death, the competing event."),
    "lost": Option(kinds.FLAGGED, "The same for loss to follow-up."),
    "end_of_follow_up": Option(
        kinds.END,
        "When the records stop being complete: a date, an age or a column. With --region, "
        "REGION=DATE once for each region.",
        required=True,
        flags=("--end-of-follow-up", "--end"),
    ),
    "withdrawn": Option(kinds.FILES, "List of withdrawn IDs."),
    "scores": Option(kinds.FILES, "PLINK 2, pgsc_calc or plain score file."),
    "score_names": Option(kinds.RENAMED, "Score to take; all by default.", flags=("--score",)),
    "score_value": Option(kinds.TEXT, "Value to take; by default Z_norm2, else SUM, else AVG."),
    "keep": Option(kinds.RENAMED, "Column to carry over."),
    "date_order": Option(
        choice("day_first", "month_first"), "How to read 01/02/2010, if no date settles it."
    ),
}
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
REPORT: Options = {
    "title": Option(kinds.TEXT, "The page's heading."),
    "time_unit": Option(kinds.TEXT, "The unit of follow-up, such as years."),
    "at": Option(kinds.NUMBERS, "Thresholds at which the decision is made."),
    "compare": Option(kinds.PAIRS, "Strategies to compare, first minus second."),
    "min_count": Option(kinds.WHOLE, "The smallest count that may be shown."),
}
