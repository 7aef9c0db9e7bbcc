"""The answer in plain sentences. They are `Markup`, which escapes the names put into it."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from dca_surv.disclosure.release import Release
from dca_surv.disclosure.rule import WITHHELD
from dca_surv.present.numbers import figures, percent, share
from dca_surv.reporting.wording import Wording, absent, at_horizon, count, joined

_ACTIONS = {"treat_all": "treating everyone", "treat_none": "treating no one"}
_MOST_STRATEGIES_IN_A_LINE = 5


def _name(strategy: str) -> Markup:
    return Markup(_ACTIONS.get(strategy) or Markup("<i>{}</i>").format(strategy))


def _listed(parts: list[Markup]) -> Markup:
    return Markup(joined(parts))


def cohort_sentence(release: Release, words: Wording, horizon: float | None) -> str:
    settings = release.settings
    (row,) = at_horizon(release.tables["counts"], horizon).itertuples()
    when = "" if horizon is None else f" by {words.duration(horizon)}"
    kind = "weighted risk" if settings.weights else "observed risk"
    kind = "stated prevalence" if settings.prevalence else kind
    lead = "The" if horizon is None else "Allowing for censoring, the"
    people = f"Of {count(row.n)} people, {count(row.events)} had the event{when}."
    return f"{people} {lead} {kind} is {share(row.observed_risk)}."


def threshold_sentences(
    release: Release, words: Wording, horizon: float | None, threshold: float
) -> list[Markup]:
    """What each strategy gives at one threshold, and then each comparison."""

    def rows(table: str) -> list[Any]:
        frame = at_horizon(release.tables[table], horizon)
        return list(frame[frame["threshold"] == threshold].itertuples())

    strategies = rows("curve")[:-1]
    given = [row for row in strategies if not absent(row.status)]
    parts = [
        Markup("<b>{}</b> ({}{}) for {}").format(
            words.per_1000(row.net_benefit),
            f"{words.interval} " * (row is given[0]),
            words.limits(row) if row.ci_low < row.ci_high else "exact",
            _name(row.model),
        )
        for row in given
    ]
    parts.append(Markup("0 for treating no one"))
    sentences = [Markup("Net benefit per 1,000 people is {}.").format(_listed(parts))]
    if len(parts) > _MOST_STRATEGIES_IN_A_LINE:
        items = Markup(" ").join(Markup('<span class="item">{}</span>').format(p) for p in parts)
        sentences = [Markup("Net benefit per 1,000 people is: {}").format(items)]
    caveats = {
        "sparse": "For {}, the estimate rests on few people and is unstable.",
        "not_estimable": "Follow-up is too short to estimate it for {}.",
        WITHHELD: "It is withheld for {}, since it would give away a small count.",
    }
    for status, caveat in caveats.items():
        if names := [_name(row.model) for row in strategies if row.status == status]:
            sentences.append(Markup(caveat).format(_listed(names)))
    compared = rows("differences") if release.comparisons else []
    return [Markup(" ").join(sentences), *(_comparison(row, release, words) for row in compared)]


def _comparison(row: Any, release: Release, words: Wording) -> Markup:
    first, second = _name(row.first), _name(row.second)
    lead = Markup("The paired difference, {} minus {}, is").format(first, second)
    if reason := absent(row.status):
        why = ", since it or its interval would give away a small count" * (reason == WITHHELD)
        return Markup("{} {}{}.").format(lead, reason, why)
    verdict = Markup("the interval includes zero")
    if row.ci_low > 0 or row.ci_high < 0:
        verdict = Markup("this favours {}").format(first if row.ci_low > 0 else second)
    text = Markup("{} <b>{}</b> per 1,000 ({} {}); {}{}.").format(
        lead,
        words.per_1000(row.difference),
        words.interval,
        words.limits(row),
        verdict,
        ", but it rests on few people" * (row.status == "sparse"),
    )
    if pd.isna(row.test_tradeoff) or row.first in _ACTIONS:
        return text
    harm = " beyond the harm already subtracted" * bool({row.first} & set(release.settings.harm))
    tradeoff = Markup(
        " {} test trade-off is {}: that many people are assessed with {} for each net true "
        "positive gained{}."
    )
    opening = "The" if row.ci_low > 0 else "If the estimated gain is real, the"
    return text + tradeoff.format(opening, figures(row.test_tradeoff, 2), first, harm)


def range_sentence(release: Release, horizon: float | None) -> Markup:
    ranges = release.tables.get("ranges")
    ranges = pd.DataFrame() if ranges is None else at_horizon(ranges, horizon)
    spans: dict[str, list[str]] = {}
    for row in ranges.itertuples():
        low, high = percent(row.threshold_from), percent(row.threshold_to)
        if row.status == "ok":
            span = f"at {low}" if low == high else f"from {low} to {high}"
            spans.setdefault(row.model, []).append(span)
    if not spans:
        return Markup("No threshold has a stable, shown estimate for every strategy.")
    parts = [Markup("{} {}").format(_name(model), joined(each)) for model, each in spans.items()]
    text = Markup("The highest estimated net benefit is that of {}. ")
    text = text.format(Markup("; of ").join(parts))
    reasons = ["too few people are flagged or followed"] * bool((ranges["status"] != "ok").any())
    if (at_horizon(release.tables["curve"], horizon)["status"] == WITHHELD).any():
        reasons.append("a model is withheld")
    if reasons:
        text += f"This leaves out thresholds at which {', or '.join(reasons)}. "
    return text + "A lead may be smaller than its uncertainty."
