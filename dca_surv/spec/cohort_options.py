"""The options of `build_cohort`."""

from dca_surv.spec import kinds
from dca_surv.spec.kinds import Kind, choice
from dca_surv.spec.options import Option, Options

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
# In a study file these stand at the top, since they serve a ready cohort too.
DERIVED: Options = {
    "columns": Option(
        Kind(dict[str, str], 'a table of name = "expression", as in {old = "age >= 65"}'),
        "New columns, each from those before it.",
    ),
    "exclude": Option(
        Kind(dict[str, str], 'a table of step = "condition", as in {"On statins" = "statin == 1"}'),
        "Who is not eligible. Each is a step of the flow.",
    ),
}
