"""The options of a report: declared, checked and frozen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dca_surv.errors import InputError
from dca_surv.spec import kinds
from dca_surv.spec.kinds import Kind
from dca_surv.spec.options import Option, Options
from dca_surv.spec.settings import Settings
from dca_surv.spec.thresholds import check_thresholds
from dca_surv.spec.values import listed, share, whole_number

# UK Biobank and FinnGen allow no count under this.
MIN_COUNT_OF_AN_EXTRACT = 5
_MOST = {"models": 12, "thresholds": 1000, "horizons": 12}

REPORT: Options = {
    "title": Option(kinds.TEXT, "The page's heading."),
    "outcome": Option(kinds.TEXT, "The event's name, such as coronary heart disease."),
    "time_unit": Option(kinds.TEXT, "The unit of follow-up, such as years."),
    "labels": Option(Kind(dict[str, str], 'a table of name = "label"'), "For models and columns."),
    "value_labels": Option(
        Kind(dict[str, dict[str, str]], 'a table of column = {value = "label"}'), "For groups."
    ),
    "at": Option(kinds.NUMBERS, "Thresholds at which the decision is made."),
    "compare": Option(kinds.PAIRS, "Strategies to compare, first minus second."),
    "cuts": Option(kinds.NUMBERS, "Risks between the categories of reclassification."),
    "risk_reduction": Option(
        kinds.NUMBER, "The share of events that treatment is taken to prevent."
    ),
    "figures": Option(
        Kind(list[str], 'a list of formats, such as ["svg", "pdf"]'),
        "The formats of the figures' files.",
    ),
    "min_count": Option(kinds.WHOLE, "Round every count to a multiple of this; 1 for exact."),
}


@dataclass(frozen=True)
class ReportSettings:
    """`at` is empty if no threshold was named, and `min_count` is None for an exact report."""

    title: str
    outcome: str | None
    time_unit: str | None
    labels: Mapping[str, str]
    value_labels: Mapping[str, Mapping[str, str]]
    at: tuple[float, ...]
    compare: tuple[tuple[str, str], ...]
    cuts: tuple[float, ...]
    risk_reduction: float | None
    figures: tuple[str, ...]
    min_count: int | None


def named_thresholds(given: Mapping[str, Any], name: str) -> tuple[float, ...]:
    return () if given.get(name) is None else check_thresholds(given[name], name)


def check_report(
    given: Mapping[str, Any], settings: Settings, from_extract: bool
) -> ReportSettings:
    """Check those of `given` that are options of a report on a curve with these settings."""
    sizes = map(len, (settings.risks, settings.thresholds, settings.horizons))
    for (what, most), size in zip(_MOST.items(), sizes, strict=True):
        if size > most:
            raise InputError(
                f"A report holds up to {most:,} {what}. Pass fewer, or take the tables from "
                "`decision_curve`."
            )
    at, cuts = named_thresholds(given, "at"), named_thresholds(given, "cuts")
    for name, named in {"at": at, "cuts": cuts}.items():
        settings.places(named, name)
    least, reduction = given["min_count"], given["risk_reduction"]
    if least is None:
        least = MIN_COUNT_OF_AN_EXTRACT if from_extract else 1
    figures = ("svg", "png") if given["figures"] is None else tuple(listed(given["figures"]))
    if not set(figures) <= {"svg", "png", "pdf"}:
        raise InputError('`figures` takes any of "svg", "png" and "pdf", or [] for no figures.')
    return ReportSettings(
        given["title"] or "Decision curve analysis",
        given["outcome"],
        given["time_unit"],
        _texts(given["labels"], "labels"),
        {
            str(column): _texts(labels, "value_labels")
            for column, labels in _table(given["value_labels"], "value_labels").items()
        },
        at,
        _comparisons(given["compare"], settings),
        cuts or tuple(threshold for threshold in at if threshold)[:4],
        None if reduction is None else share(reduction, "risk_reduction"),
        figures,
        least if whole_number(least, "min_count", 1) > 1 else None,
    )


def _table(given: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(given or {}, Mapping):
        raise InputError(f"`{name}` must be {REPORT[name].kind.must_be}.")
    return given or {}


def _texts(given: Any, name: str) -> dict[str, str]:
    texts = {str(key): str(label) for key, label in _table(given, name).items()}
    if len(set(texts.values())) < len(texts):
        raise InputError(f"`{name}` gives two things one label. Give each its own.")
    return texts


def _comparisons(compare: Any, settings: Settings) -> tuple[tuple[str, str], ...]:
    """A pair or several. By default each model minus the first, or a lone one minus treat-all."""
    first, *others = settings.risks
    if compare is None:
        return tuple((model, first) for model in others) or ((first, "treat_all"),)
    given = listed(compare)
    pairs = [given] if given and isinstance(given[0], str) else [listed(each) for each in given]
    for pair in pairs:
        if len(pair) != 2 or settings.index(pair[0]) == settings.index(pair[1]):
            raise InputError(
                '`compare` takes two different strategies, as in ["new", "old"], or a list of '
                "such pairs."
            )
    return tuple(dict.fromkeys((first, second) for first, second in pairs))
