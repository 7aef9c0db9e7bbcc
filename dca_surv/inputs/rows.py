"""Columns to checked arrays: the one gate that every value passes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dca_surv.errors import InputError
from dca_surv.estimate.people import CENSORED, COMPETING, EVENT
from dca_surv.inputs.groups import group_codes
from dca_surv.inputs.options import Settings
from dca_surv.inputs.problems import MOST_VALUES_SHOWN, Problem, refuse
from dca_surv.inputs.table import Batch, read_frame
from dca_surv.inputs.values import as_labels, as_numbers, is_numeric, label_of

if TYPE_CHECKING:
    from dca_surv.inputs.files import Kind

_UNNAMED, _MISSING = -1, -2
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Rows:
    """The people who stay in the analysis. The arrays may be views of the caller's data.

    Attributes:
        risks: One array for each of `Settings.risk_columns`, in the dtype it came in.
        status: `CENSORED`, `EVENT` or `COMPETING`.
        harms: One array for each of `Settings.harm_columns`.
        group: Each person's index in `groups`.
        length: How many rows were read.
        kept: Which of them stay; None if all do.
        problems: Why the rows cannot be used; the other fields then mean nothing.
    """

    risks: tuple[NDArray[Any], ...]
    status: NDArray[np.int8]
    time: NDArray[np.float64] | None
    weight: NDArray[np.float64] | None
    harms: dict[int, NDArray[np.float64]]
    group: NDArray[np.int16] | None
    groups: tuple[tuple[Hashable, ...], ...]
    length: int
    kept: NDArray[np.bool_] | None
    problems: tuple[Problem, ...]


def needed_columns(settings: Settings) -> dict[str, "Kind"]:
    numbers = [*settings.risk_columns, settings.time, settings.weights]
    numbers += settings.harm_columns.values()
    kinds: dict[str, Kind] = dict.fromkeys([settings.event, *settings.by], "label")
    kinds.update((name, "number") for name in numbers if name is not None)
    return kinds


def read_rows(data: Any, settings: Settings) -> Rows:
    """All of `data`, checked, for work that needs each person's own values."""
    rows = check_rows(dict(read_frame(data, needed_columns(settings)).items()), settings)
    refuse(rows.problems, rows.length)
    refuse_unusable(settings, rows.length, len(rows.status), *extent(rows))
    return rows


def extent(rows: Rows) -> tuple[float, float]:
    """The total weight, and the longest follow-up."""
    weight = len(rows.status) if rows.weight is None else float(rows.weight.sum())
    return weight, 0.0 if rows.time is None else float(rows.time.max(initial=0))


def refuse_unusable(
    settings: Settings, length: int, people: int, weight: float, longest: float
) -> None:
    """Refuse a cohort whose values are each valid, but that as a whole gives no result."""
    if not length:
        raise InputError("`data` has no rows. Pass a row for each person.")
    if not people:
        raise InputError(f"Each of the {length:,} rows has a missing value, so nobody is left.")
    if not weight:
        raise InputError(
            f"Every weight in column {settings.weights!r} is 0. Pass positive weights."
        )
    if not 1e-100 < weight < 1e100:  # their squares would not fit in a float
        raise InputError(f"Rescale the weights in column {settings.weights!r} to be nearer 1.")
    if settings.horizons and settings.horizons[-1] > longest:
        raise InputError(
            f"The horizon {settings.horizons[-1]:g} is past the longest follow-up in column "
            f"{settings.time!r}, which is {longest:.10g}. Pass an earlier horizon, in that unit."
        )


def refuse_one_kind(status: NDArray[Any], weight: NDArray[Any] | None, settings: Settings) -> None:
    """A stated prevalence can rescale only a sample that has both cases and controls."""
    case = (status if weight is None else status[weight > 0]) == EVENT
    if case.all() or not case.any():
        raise InputError(
            f"`prevalence` needs both cases and controls, and column {settings.event!r} has "
            "only one kind. Check `cause` and `no_event`."
        )


def check_rows(batch: Batch, settings: Settings) -> Rows:
    """Check one batch. Faults in its values are returned, so that a whole file can be counted."""
    gate = _Gate(batch, settings)
    risks = tuple(gate.risk(name) for name in settings.risk_columns)
    status = gate.status()
    time = None if settings.time is None else gate.amount(settings.time, "time")
    weight = None if settings.weights is None else gate.amount(settings.weights, "weight")
    harms = {model: gate.amount(name, "harm") for model, name in settings.harm_columns.items()}
    group, groups = gate.group() if settings.by else (None, ())
    kept = None if gate.incomplete is None else ~gate.incomplete

    def staying(values: Any) -> Any:
        return values if values is None or kept is None else values[kept]

    return Rows(
        tuple(map(staying, risks)),
        staying(status),
        staying(time),
        staying(weight),
        {model: staying(harm) for model, harm in harms.items()},
        staying(group),
        groups,
        len(status),
        kept,
        tuple(dict.fromkeys(gate.problems)),
    )


def _within(values: NDArray[Any], highest: float) -> bool:
    """True only if every value is from 0 to `highest`."""
    if values.dtype == np.float64:  # one pass: read as integers, negatives and NaN are the largest
        return bool(values.view(np.uint64).max(initial=0) <= np.float64(highest).view(np.uint64))
    return float(values.min(initial=0)) >= 0 and float(values.max(initial=0)) <= highest


class _Gate:
    """Reads a batch column by column, noting problems and incomplete rows."""

    def __init__(self, batch: Batch, settings: Settings) -> None:
        self.batch = batch
        self.settings = settings
        self.problems: list[Problem] = []
        self.incomplete: NDArray[np.bool_] | None = None

    def risk(self, name: str) -> NDArray[Any]:
        values, outside = self._numbers(name, highest=1)
        if outside is not None:
            percent = np.nanmin(values) >= 0 and np.nanmax(values) <= 100
            remedy = (
                "If these are percentages, divide them by 100. " if percent else ""
            ) + "A raw score must first become an absolute risk: see `cross_fit`."
            self.problems.append(Problem.at(outside, name, "has a risk outside 0 to 1", remedy))
        return values

    def amount(self, name: str, what: str) -> NDArray[np.float64]:
        values, outside = self._numbers(name, highest=_LARGEST)
        if outside is not None:
            fault = f"has a negative or infinite {what}"
            self.problems.append(Problem.at(outside, name, fault, "Correct or remove those rows."))
        amounts = np.ascontiguousarray(values, np.float64)
        if what == "time" and values.dtype.kind == "f" and values.itemsize < 8:
            # A float32 5.1 is the horizon 5.1, not a time just before or after it.
            for horizon in self.settings.horizons:
                amounts[values == values.dtype.type(horizon)] = horizon
        return amounts

    def status(self) -> NDArray[np.int8]:
        settings, name = self.settings, self.settings.event
        meaning = dict.fromkeys(settings.no_event, CENSORED) | dict.fromkeys(settings.cause, EVENT)
        meaning |= dict.fromkeys(settings.competing, COMPETING)
        column = self.batch[name]
        if is_numeric(column):
            values = as_numbers(column)[0]
            status = np.full(len(values), _UNNAMED, np.int8)
            for label, code in meaning.items():
                if not isinstance(label, str):
                    exact = int(label) if label.is_integer() else label  # integers compare faster
                    status += (values == exact).view(np.int8) * np.int8(code - _UNNAMED)
            if status.min(initial=0) < 0:
                status[np.isnan(values)] = _MISSING
        else:
            codes, found = as_labels(column)
            labels = [*map(label_of, found), np.nan]
            known = [meaning.get(each, _UNNAMED) if each == each else _MISSING for each in labels]
            status = np.array(known, np.int8)[codes]
        if status.min(initial=0) < 0:
            self._note_missing(name, status == _MISSING)
            self._note_unnamed(column, status == _UNNAMED)
        return status

    def group(self) -> tuple[NDArray[np.int16], tuple[tuple[Hashable, ...], ...]]:
        codes, groups, missing = group_codes({name: self.batch[name] for name in self.settings.by})
        for name, where in missing.items():
            self._note_missing(name, where)
        return codes, groups

    def _numbers(self, name: str, highest: float) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """The column, and the rows outside 0 to `highest`, if there are any."""
        values, text = as_numbers(self.batch[name])
        if _within(values, highest):
            return values, None
        if text is not None:
            remedy = "Correct those rows, or leave them empty if the value is unknown."
            self.problems.append(Problem.at(text, name, "has text that is not a number", remedy))
        self._note_missing(name, np.isnan(values))
        outside = (values < 0) | (values > np.float64(highest))
        return values, outside if outside.any() else None

    def _note_missing(self, name: str, where: NDArray[np.bool_]) -> None:
        if not where.any():
            return
        if self.settings.missing == "raise":
            remedy = (
                "Fill them in, or pass missing='drop' to leave those people out of every model."
            )
            self.problems.append(Problem.at(where, name, "has a missing value", remedy))
        self.incomplete = where if self.incomplete is None else self.incomplete | where

    def _note_unnamed(self, column: pd.Series, where: NDArray[np.bool_]) -> None:
        if not where.any():
            return
        problem = Problem.at(
            where,
            self.settings.event,
            "has a value with no stated meaning",
            "Say what each means with `cause` (the event; 1 by default), `no_event` (0 by default) "
            "and `competing`: for example cause=2, no_event=1, or competing=2.",
        )
        values = column.dropna().drop_duplicates()[: MOST_VALUES_SHOWN + 1]
        self.problems.append(problem.showing(values.tolist()))
