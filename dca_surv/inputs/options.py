"""The options of an analysis, checked once and frozen."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from dca_surv.errors import InputError
from dca_surv.inputs.limits import refuse_over_limit
from dca_surv.inputs.names import nearest
from dca_surv.inputs.thresholds import check_thresholds
from dca_surv.inputs.values import Label, label_of

REFERENCES = ("treat_all", "treat_none")


@dataclass(frozen=True)
class Settings:
    """Everything that, with the data, determines a result.

    Attributes:
        risks: For each model, its risk column at each horizon.
        horizons: Sorted; empty for a binary outcome.
        thresholds: Sorted and distinct, without the rounding error of `np.arange`.
        edges: The least risk that reaches each threshold, as given or as tidied.
        cause, competing, no_event: The event column's values with each meaning.
        prevalence: A share, or with `by` a share for each group.
        harm: For each model that has one, a harm per person or a column of them.
    """

    risks: Mapping[str, tuple[str, ...]]
    event: str
    time: str | None
    horizons: tuple[float, ...]
    thresholds: tuple[float, ...]
    edges: tuple[float, ...]
    cause: tuple[Label, ...]
    competing: tuple[Label, ...]
    no_event: tuple[Label, ...]
    weights: str | None
    prevalence: float | Mapping[Hashable, float] | None
    harm: Mapping[str, float | str]
    by: tuple[str, ...]
    missing: Literal["raise", "drop"]
    level: float

    @property
    def strategies(self) -> list[str]:
        return [*self.risks, *REFERENCES]

    @property
    def risk_columns(self) -> list[str]:
        """Horizon by horizon, and within each, model by model."""
        return [
            column for at_horizon in zip(*self.risks.values(), strict=True) for column in at_horizon
        ]

    @property
    def harm_columns(self) -> dict[int, str]:
        """By the model's position."""
        harms = enumerate(map(self.harm.get, self.risks))
        return {model: harm for model, harm in harms if isinstance(harm, str)}

    def refuse_oversized_result(self, groups: int) -> None:
        panels = groups * max(len(self.horizons), 1)
        refuse_over_limit(
            "result rows",
            len(self.strategies) * len(self.thresholds) * panels,
            "There is a row for each strategy, threshold, group and horizon: ask for fewer.",
        )


def check_settings(
    *,
    event: Any,
    risks: Any = None,
    time: Any = None,
    horizon: Any = None,
    thresholds: Any = None,
    cause: Any = None,
    competing: Any = None,
    no_event: Any = None,
    weights: Any = None,
    prevalence: Any = None,
    harm: Any = None,
    by: Any = None,
    missing: Any = "raise",
    level: Any = 0.95,
) -> Settings:
    """Check the options of `decision_curve`. Without `risks`, only the outcome is described."""
    if (time is None) != (horizon is None):
        raise InputError(
            "`time` and `horizon` go together: pass both for a time-to-event outcome, "
            "or neither for a binary one."
        )
    if missing not in ("raise", "drop"):
        raise InputError(f"`missing` is {missing!r}. Pass 'raise' or 'drop'.")
    horizons = _horizons(horizon)
    models = {} if risks is None else _models(risks, horizons)
    groups = tuple(dict.fromkeys(_column(name, "by") for name in listed(by)))
    settings = Settings(
        models,
        _column(event, "event"),
        None if time is None else _column(time, "time"),
        horizons,
        *check_thresholds(thresholds),
        *_event_values(cause, competing, no_event),
        None if weights is None else _column(weights, "weights"),
        _prevalence(prevalence, timed=time is not None, grouped=bool(groups)),
        _harm(harm, models),
        groups,
        missing,
        share(level, "level"),
    )
    settings.refuse_oversized_result(groups=1)
    return settings


def listed(value: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if several and getattr(value, "ndim", 1) != 0 else [value]


def number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"`{name}` must be a finite number, not {_shown(value)}.")
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"`{name}` must be a whole number from {least} up, not {_shown(value)}.")
    return int(value)


def share(value: Any, name: str) -> float:
    if not 0 < number(value, name) < 1:
        raise InputError(
            f"`{name}` is {value}. Pass a proportion between 0 and 1, not a percentage."
        )
    return number(value, name)


def _shown(value: Any) -> str:
    # An array passed by mistake may hold participants' data.
    return repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"


def _column(name: Any, option: str) -> str:
    if isinstance(name, bool) or not isinstance(name, str | int | np.integer):
        raise InputError(
            f"`{option}` takes column names, not {_shown(name)}. "
            "Put the values in `data` and pass the name of their column."
        )
    return str(name)


def _horizons(horizon: Any) -> tuple[float, ...]:
    horizons = sorted({number(each, "horizon") for each in listed(horizon)})
    if horizon is not None and (not horizons or horizons[0] <= 0):
        raise InputError("`horizon` must be above 0, in the same unit as `time`.")
    refuse_over_limit("horizons", len(horizons), "Pass only those that a decision is made for.")
    return tuple(horizons)


def _models(risks: Any, horizons: tuple[float, ...]) -> dict[str, tuple[str, ...]]:
    if not isinstance(risks, Mapping):
        risks = {_column(name, "risks"): name for name in listed(risks)}
    if not risks:
        raise InputError("`risks` is empty. Name at least one column of predicted risks.")
    refuse_over_limit("models", len(risks), "Pass them in several calls.")
    models = {str(label): _by_horizon(str(label), each, horizons) for label, each in risks.items()}
    for label in REFERENCES:
        if label in models:
            raise InputError(
                f"A model cannot be named {label!r}: that strategy is always included. "
                f"Give it another label, as in risks={{'my model': {models[label][0]!r}}}."
            )
    return models


def _by_horizon(label: str, columns: Any, horizons: tuple[float, ...]) -> tuple[str, ...]:
    if not isinstance(columns, Mapping):
        if len(horizons) <= 1:
            return (_column(columns, "risks"),)
        columns = {}
    elif not horizons:
        raise InputError(
            f"Model {label!r} has a column per horizon. Pass `time` and `horizon` too."
        )
    given = {
        number(key, "each horizon in risks"): _column(c, "risks") for key, c in columns.items()
    }
    chosen = tuple(given[horizon] for horizon in horizons if horizon in given)
    if len(set(chosen)) < len(horizons):
        example = ", ".join(f"{horizon:g}: 'risk_{horizon:g}'" for horizon in horizons)
        raise InputError(
            f"Risk depends on the horizon, so model {label!r} needs a column of its own for each: "
            f"risks={{{label!r}: {{{example}}}}}, or on the command line --risk LABEL@HORIZON=COL."
        )
    return chosen


def _event_values(
    cause: Any, competing: Any, no_event: Any
) -> tuple[tuple[Label, ...], tuple[Label, ...], tuple[Label, ...]]:
    def labels(values: Any) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(map(label_of, listed(values))))

    causes, others, nones = labels(cause), labels(competing), labels(no_event)
    named = causes + others + nones
    if len(set(named)) < len(named):
        raise InputError(
            "`cause`, `competing` and `no_event` share a value. Give each one meaning."
        )
    if not causes and 1 in named:
        raise InputError("The event value 1 has another meaning here, so pass `cause` as well.")
    return causes or (1.0,), others, nones or (() if 0 in named else (0.0,))


def _prevalence(
    prevalence: Any, timed: bool, grouped: bool
) -> float | dict[Hashable, float] | None:
    if prevalence is None:
        return None
    if timed:
        raise InputError(
            "`prevalence` is for a binary outcome in a case-control sample. For a sampled "
            "time-to-event cohort, pass a column of sampling `weights`."
        )
    if grouped != isinstance(prevalence, Mapping):
        raise InputError(
            "Each group has its own prevalence: with `by`, pass one for each, as in "
            "prevalence={'female': 0.05, 'male': 0.09} (GROUP=P on the command line). Without "
            "`by`, pass one number."
        )
    if grouped:
        return {group: share(each, "prevalence") for group, each in prevalence.items()}
    return share(prevalence, "prevalence")


def _harm(harm: Any, models: Mapping[str, Any]) -> dict[str, float | str]:
    if harm is None:
        return {}
    if not isinstance(harm, Mapping):
        raise InputError("`harm` gives each model its harm per person: pass {model: harm}.")
    checked: dict[str, float | str] = {}
    for label, each in harm.items():
        if str(label) not in models:
            hint = nearest(str(label), list(models))
            raise InputError(f"`harm` names {label!r}, which is not one of the models. {hint}")
        if not isinstance(each, str) and number(each, "harm") < 0:
            raise InputError(f"The harm of {label!r} is {each}. Pass 0 or more: it is subtracted.")
        checked[str(label)] = each if isinstance(each, str) else number(each, "harm")
    return checked
