"""The rules that turn each person's dates into a time, an outcome or a reason for exclusion."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dca_surv.biobank.request import Request
from dca_surv.biobank.timeline import Flags, Floats, Moments, Timeline
from dca_surv.errors import warn

CENSORED, EVENT, DIED_FIRST = 0, 1, 2


@dataclass(frozen=True)
class FollowUp:
    """Each row's outcome, which means something only if no exclusion applies to the row."""

    years: Floats
    outcome: NDArray[np.int8]
    exclusions: dict[str, Flags]  # in the order in which they are applied


def follow_up(timeline: Timeline, request: Request, withdrawn: Flags) -> FollowUp:
    """Apply the rules of docs/extracts.md to every row."""
    baseline = timeline.known(request.baseline)
    never = Moments(
        np.broadcast_to(np.nan, len(baseline)), *np.zeros((2, len(baseline)), dtype=bool)
    )
    event, death, lost = (
        timeline.moments(flags) if flags else never
        for flags in (request.event, request.death, request.lost)
    )
    end = _end(timeline, request, needed=~withdrawn & ~np.isnan(baseline))

    last = np.fmin(death.when, lost.when)
    np.fmin(last, end, out=last)
    had_event = event.when <= last
    outcome = np.full(len(last), CENSORED, dtype=np.int8)
    outcome[death.when == last] = DIED_FIRST
    outcome[had_event] = EVENT
    years = np.where(had_event, event.when, last)
    years -= baseline
    years /= timeline.units_per_year
    if timeline.is_ages:  # 64.4 - 54.4 is 10
        years = years.round(10)

    no_event_in_time = np.isnan(event.when) | (event.when > last)
    exclusions = {
        "No baseline": np.isnan(baseline),
        "Prevalent at baseline": event.when <= baseline,
        "Date unknown": event.undated | death.undated | lost.undated | np.isneginf(last),
        # Someone with another of the events is a case, whatever would bar them as a control.
        "Excluded control (event flag missing)": event.unflagged & no_event_in_time,
        "Flag for death or loss missing": death.unflagged | lost.unflagged,
        "End of follow-up missing": np.isnan(end),
        "No follow-up after baseline": last <= baseline,
    }
    dropped_outcomes = (
        np.isnan(end) & ~withdrawn & ((event.when > baseline) | (death.when > baseline))
    )
    if dropped_outcomes.any():
        warn(
            "{count:,} people with an event or death have no end of follow-up in column {column!r} "
            "and are excluded, which may lower the risks. If the column is empty because follow-up "
            "ended that way, fill it in.",
            count=int(dropped_outcomes.sum()),
            column=request.end_column,
        )
    return FollowUp(years, outcome, exclusions)


def _end(timeline: Timeline, request: Request, needed: Flags) -> Floats:
    if request.end_column is None:
        return np.full(len(needed), timeline.point(request.end))
    if isinstance(request.end, Mapping):
        return timeline.by_region(request.end_column, request.end, needed)
    return timeline.known(request.end_column)
