"""The options of `build_cohort`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dca_surv.errors import InputError
from dca_surv.spec import kinds
from dca_surv.spec.kinds import Kind, choice
from dca_surv.spec.options import Option, Options


def _score_files(words: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """FILE or NAME=FILE. The path of a partitioned folder may have an = of its own."""
    split = [word.partition("=") for word in words if not Path(word).exists()]
    named = [(name, path) for name, _, path in split if path and name.isidentifier()]
    if 0 < len(named) < len(words):
        raise InputError("Name every one of `scores`, as NAME=FILE, or none.")
    return {name: [path for n, path in named if n == name] for name, _ in named} or list(words)


_SCORE_FILES = replace(
    kinds.FILES,
    written=str | list[str] | dict[str, str | list[str]],
    must_be="a file's path, a list of paths, or a table of name = paths",
    metavar="[NAME=]FILE",
    from_words=_score_files,
)
_RECORDS = Kind(list[dict[str, Any]], "tables, each headed [[cohort.records]]")

COHORT: Options = {
    "extract": Option(kinds.FILES, "The extract, in files that share an ID.", required=True),
    "id": Option(kinds.COLUMN, "Column of IDs.", required=True),
    "baseline": Option(kinds.COLUMN, "Column of dates or ages at entry.", required=True),
    "event": Option(
        kinds.FLAGGED,
        "Column of the event's dates or ages, with its 0/1 flag column if it has one. The "
        "earliest counts.",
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
    "records": Option(_RECORDS, "Sources of coded records."),
    "missing_flag": Option(
        choice("no_event", "exclude"), "Whether people with no event flag are non-cases."
    ),
    "withdrawn": Option(kinds.FILES, "List of withdrawn IDs."),
    "scores": Option(
        _SCORE_FILES, "PLINK 2, pgsc_calc or plain score file. Files of one NAME are summed."
    ),
    "score_names": Option(kinds.RENAMED, "Score to take; all by default.", flags=("--score",)),
    "score_value": Option(kinds.TEXT, "Value to take; by default Z_norm2, else SUM, else AVG."),
    "relatives": Option(kinds.FILE, "Kinship file, from which `family` is made."),
    "keep": Option(kinds.RENAMED, "Column or whole array to carry over."),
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
