"""The answer in plain sentences. They are `Markup`, which escapes the names put into it."""

from itertools import groupby

import pandas as pd
from markupsafe import Markup

from dca_surv.present.numbers import percent, share
from dca_surv.reporting.wording import Wording, at_horizon, joined

_ACTIONS = {"treat_all": "treating everyone", "treat_none": "treating no one"}
_IN_NO_GROUP = Markup("includes 0 in every group")
_WIDENED = " Rounding has widened the intervals, so the exact ones may exclude 0."
_MOST_RANGES = 2
_MOST_GROUPS_NAMED = 6


def cohort_sentence(words: Wording, horizon: float | None) -> str:
    settings = words.release.settings
    (row,) = at_horizon(words.release.tables["counts"], horizon).itertuples()
    when = "" if horizon is None else f" by {words.duration(horizon)}"
    kind = "weighted risk" if settings.weights else "observed risk"
    kind = "stated prevalence" if settings.prevalence else kind
    lead = "The" if horizon is None else "Allowing for censoring, the"
    people = f"Of {words.count(row.n)} people, {words.count(row.events)} had {words.outcome}{when}."
    return f"{people} {lead} {kind} is {share(row.observed_risk)}."


def range_sentence(words: Wording, first: str, second: str, horizon: float | None) -> Markup:
    """Where the paired interval excludes 0, among the thresholds that do not rest on few people."""
    rows = _compared(at_horizon(words.release.tables["differences"], horizon), first, second)
    spans: dict[int, list[list[float]]] = {1: [], -1: [], 0: []}
    sides = _side(rows) * (rows["status"] == "ok")
    for side, run in groupby(zip(sides, rows["threshold"], strict=True), lambda pair: pair[0]):
        spans[side].append([threshold for _, threshold in run])

    def where(runs: list[list[float]]) -> str:
        longest = sorted(sorted(runs, key=len)[-_MOST_RANGES:])
        others = sum(map(len, runs)) - sum(map(len, longest))
        texts = [
            f"from {percent(run[0])} to {percent(run[-1])}" if run[1:] else f"at {percent(run[0])}"
            for run in longest
        ]
        return joined(texts + [f"at {others} other threshold{'s' * (others > 1)}"] * bool(others))

    clauses = [
        Markup("{} {}").format(_name(words, name), where(spans[side]))
        for side, name in ((1, first), (-1, second))
        if spans[side]
    ]
    lead = Markup("The paired interval for {} against {}").format(
        *(_name(words, n) for n in (first, second))
    )
    if not clauses:
        none = Markup("{} excludes 0 at no threshold that flags enough people.").format(lead)
        return none + _WIDENED * bool(words.release.unit)
    return Markup("{} excludes 0 in favour of {}.").format(lead, Markup(", and of ").join(clauses))


def subgroup_sentence(words: Wording, factor: str, first: str, second: str) -> Markup:
    """In which groups the paired interval excludes 0, at each named threshold."""
    rows = _compared(words.release.tables["subgroup_differences"], first, second)
    rows = rows[(rows["factor"] == factor) & rows["threshold"].isin(words.release.at)]
    several = len(words.release.settings.horizons) > 1
    places: dict[Markup, list[str]] = {}
    for keys, part in rows.groupby([*["horizon"] * several, "threshold"]):
        clauses = []
        for side, name in ((1, first), (-1, second)):
            groups = [words.group(factor, group) for group in part["group"][_side(part) == side]]
            if len(groups) == len(part) > 1:
                groups = ["every group"]
            elif len(groups) > _MOST_GROUPS_NAMED:
                groups = [f"{len(groups)} of the {len(part)} groups"]
            if groups:
                clauses.append(
                    Markup("favours {} in {}").format(_name(words, name), joined(groups))
                )
        verdict = Markup(", and ").join(clauses) or _IN_NO_GROUP
        place = percent(keys[-1]) + (f" by {words.duration(keys[0])}" if several else "")
        places.setdefault(verdict, []).append(place)
    template = Markup("At {}, the interval {}.")
    said = Markup(" ").join(template.format(joined(at), verdict) for verdict, at in places.items())
    return said + _WIDENED * bool(words.release.unit and _IN_NO_GROUP in places)


def _name(words: Wording, strategy: str) -> Markup:
    return Markup(_ACTIONS.get(strategy) or Markup("<i>{}</i>").format(words.name(strategy)))


def _compared(frame: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    return frame[(frame["first"] == first) & (frame["second"] == second)]


def _side(rows: pd.DataFrame) -> pd.Series:
    return 1 * (rows["ci_low"] > 0) - 1 * (rows["ci_high"] < 0)
