"""How an option is declared, and the options of a curve. The flags and the study file's keys are
made from such tables, and the library's signatures are tested against them.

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
DESIGN: Options = {
    "censoring": Option(
        kinds.TEXT,
        "What censoring depends on: a formula such as 'age + site', or 'independent'. By default "
        "it is checked against the risks.",
    ),
    "cluster": Option(kinds.COLUMN, "Column of each row's family, patient or centre."),
    "imputation": Option(kinds.COLUMN, "Column that numbers the stacked imputed copies."),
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
    "threshold_column": Option(kinds.COLUMN, "Column of each person's own threshold."),
    **SAMPLING,
    **DESIGN,
    "harm": Option(kinds.HARMS, "Harm per person: a number or a column."),
    "by": Option(kinds.COLUMNS, "Subgroup column."),
    "level": Option(kinds.NUMBER, "Confidence level.", 0.95),
}
UNCERTAINTY: Options = {
    "bands": Option(kinds.FLAG, "Add bands that hold at all thresholds at once.", False),
    "replicates": Option(kinds.WHOLE, "Intervals from N replicates.", flags=("--bootstrap",)),
    "seed": Option(kinds.WHOLE, "Fixes everything that is drawn at random.", 0),
}
