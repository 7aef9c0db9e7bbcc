"""From a raw extract and score files to an analysis cohort, with everyone accounted for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dca_surv.biobank import request as arguments
from dca_surv.biobank.follow_up import CENSORED, DIED_FIRST, EVENT, follow_up
from dca_surv.biobank.ids import checked_ids, refuse_repeats, rows_in
from dca_surv.biobank.request import Names, Request, TimeColumns, renamed, with_flags
from dca_surv.biobank.scores import read_scores
from dca_surv.biobank.timeline import Flags, Timeline
from dca_surv.biobank.withdrawals import withdrawn_rows
from dca_surv.errors import DataWarning, InputError, collected_warnings
from dca_surv.present.text import printable
from dca_surv.read.table import Table

_OUTCOMES = {EVENT: "had the event", DIED_FIRST: "died first", CENSORED: "censored"}
# A paper reports these steps even when they exclude nobody.
_ALWAYS_REPORTED = ("Withdrawn", "Prevalent at baseline", "No follow-up after baseline", "No score")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """An analysis cohort. Printing it gives the participant flow, and no one's data.

    Attributes:
        data: A row per person, in the extract's order: `id`, `time` in years, `event` (0 censored,
            1 event, 2 died first), the scores and the kept columns.
        flow: `step`, `excluded` and `remaining`. The first row is the whole extract, and everyone
            who is not in `data` is counted at the first step that applies to them.
        excluded: The `id` and `step` of each of those people.
        scores: For each score in `data`, the column of the score file that it was taken from.
        warnings: Those raised on the way.
    """

    data: pd.DataFrame
    flow: pd.DataFrame
    excluded: pd.DataFrame
    scores: Mapping[str, str]
    warnings: tuple[DataWarning, ...] = ()

    def __repr__(self) -> str:
        counts = np.bincount(self.data["event"], minlength=len(_OUTCOMES))
        outcomes = ", ".join(f"{counts[code]:,} {words}" for code, words in _OUTCOMES.items())
        years = self.data["time"]
        return "\n".join(
            [
                _flow_text(self.flow),
                "",
                f"{len(self.data):,} people: {outcomes}.",
                f"{years.sum():,.0f} person-years; median time {years.median():.1f} years.",
                *(
                    printable(f"Score {name} is from column {origin}.")
                    for name, origin in self.scores.items()
                ),
            ]
        )


def build_cohort(
    extract: Any,
    *,
    id: str,
    baseline: str,
    event: TimeColumns,
    end_of_follow_up: Any = None,
    death: TimeColumns | None = None,
    lost: TimeColumns | None = None,
    withdrawn: Any = None,
    scores: Any = None,
    score_names: Names | None = None,
    score_value: str | None = None,
    keep: Names | None = None,
    date_order: Literal["day_first", "month_first"] | None = None,
) -> Cohort:
    """Derive each person's follow-up time and outcome from an extract's dates or ages.

    Follow-up ends at the earliest of death, loss and `end_of_follow_up`. The earliest event counts
    if it is after baseline and no later than that. One on or before baseline excludes the person.

    Args:
        extract: A file's path or a frame, with a row per person.
        id: The column of IDs, which are compared as text.
        baseline: The column of dates or ages at which follow-up starts.
        event: A column of dates or ages, several, or `{such a column: its 0/1 flag column}`.
        end_of_follow_up: Required. A date or age, a column, or `(column, {region: date})`.
        death: As `event`. Death is the competing event.
        lost: As `event`, for loss to follow-up.
        withdrawn: A file with an ID on each line, several such files, or the IDs.
        scores: A PLINK 2, pgsc_calc or plain score file or frame, or a list of them. People who
            lack any chosen score are excluded.
        score_names: The scores to take, or `{new name: score}`. By default, all.
        score_value: The kind of value to take. By default the first that the file has of
            `Z_norm2`, `SUM` and `AVG`.
        keep: Further columns to carry over, or `{new name: column}`.
        date_order: How to read 01/02/2010, needed only if no date in the file settles it.

    >>> extract = {
    ...     "id": ["a", "b", "c"],
    ...     "entry": ["2010-01-01", "2010-01-01", "2010-01-01"],
    ...     "stroke": ["2014-01-01", None, "2009-05-17"],
    ... }
    >>> cohort = build_cohort(
    ...     extract, id="id", baseline="entry", event="stroke", end_of_follow_up="2018-01-01"
    ... )
    >>> cohort.data
      id  time  event
    0  a   4.0      1
    1  b   8.0      0
    >>> cohort.flow
                              step  excluded  remaining
    0               In the extract         0          3
    1        Prevalent at baseline         1          2
    2  No follow-up after baseline         0          2
    """
    table = Table(extract)
    end = arguments.split_end(end_of_follow_up, table.names)
    times = with_flags(event), with_flags(death), with_flags(lost)
    request = Request(id, baseline, *times, *end, keep=renamed(keep))
    if not request.event:
        raise InputError("`event` names no column. Pass the column of the event's dates or ages.")
    if scores is None and (score_names is not None or score_value is not None):
        raise InputError("Pass `scores` too: `score_names` and `score_value` choose from it.")

    with collected_warnings() as warnings:
        with table:
            unused_flags = request.unused_flags(table.names)
            columns = table.read([*request.columns, *unused_flags.values()])
            arguments.refuse_unused_flags(columns, unused_flags)
            ids = checked_ids(columns[id])
            refuse_repeats(rows_in(ids, ids), id, "Keep one row per person.")
        exclusions = {} if withdrawn is None else {"Withdrawn": withdrawn_rows(withdrawn, ids, id)}
        with table:
            gone = exclusions.get("Withdrawn", np.zeros(len(ids), dtype=bool))
            timeline = Timeline(table, columns, request.time_columns, date_order)
            followed = follow_up(timeline, request, gone)
            kept = {name: columns[column].to_pandas() for name, column in request.keep.items()}
        del columns, timeline
        exclusions |= followed.exclusions

        joined = {}
        if scores is not None:
            sources = scores if isinstance(scores, list | tuple) else [scores]
            joined = read_scores(sources, renamed(score_names), score_value, ids, id)
            exclusions["No score"] = np.any([np.isnan(each.values) for each in joined.values()], 0)
    _refuse_clashes(["id", "time", "event", *joined, *request.keep])

    flow, left_at = _flow(exclusions)
    rows, others = np.flatnonzero(left_at == 0), np.flatnonzero(left_at)
    if not len(rows):
        raise InputError(f"Nobody is left. Check the step that excludes most:\n{_flow_text(flow)}")
    data = {
        "id": ids.take(rows).to_pandas(deduplicate_objects=False),
        "time": followed.years[rows],
        "event": followed.outcome[rows].astype(np.int64),
        **{name: score.values[rows] for name, score in joined.items()},
        **{name: values.take(rows) for name, values in kept.items()},
    }
    excluded = {
        "id": ids.take(others).to_pandas(),
        "step": flow["step"].array.take(left_at[others]),
    }
    origins = {name: score.origin for name, score in joined.items()}
    return Cohort(
        pd.DataFrame(data, copy=False), flow, pd.DataFrame(excluded), origins, tuple(warnings)
    )


def _flow(exclusions: Mapping[str, Flags]) -> tuple[pd.DataFrame, Any]:
    """The flow table, and for each person the row of it that excludes them, or 0."""
    left_at = np.zeros(len(next(iter(exclusions.values()))), dtype=np.int8)
    steps = [("In the extract", 0, len(left_at))]
    for step, applies in exclusions.items():
        leaving = applies & (left_at == 0)
        if (count := int(leaving.sum())) or step in _ALWAYS_REPORTED:
            left_at[leaving] = len(steps)
            steps.append((step, count, steps[-1][2] - count))
    return pd.DataFrame(steps, columns=["step", "excluded", "remaining"]), left_at


def _flow_text(flow: pd.DataFrame) -> str:
    width = flow["step"].str.len().max()
    lines = [f"{'':{width}}  {'excluded':>10}  {'remaining':>10}"]
    for position, (step, excluded, remaining) in enumerate(flow.itertuples(index=False)):
        count = f"{excluded:,}" if position else ""
        lines.append(f"{step:{width}}  {count:>10}  {remaining:>10,}")
    return "\n".join(lines)


def _refuse_clashes(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"The cohort would have two columns named {name!r}. Rename one, by giving `keep` "
                f"or `score_names` {{new name: {name!r}}} (NEW={name} on the command line)."
            )
