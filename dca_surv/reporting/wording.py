"""Numbers and names as the report writes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.disclosure.release import Release
from dca_surv.present.numbers import ABSENT, number, percent, with_interval
from dca_surv.spec.values import listed

_NAMES = {
    "treat_all": "Treat all",
    "treat_none": "Treat none",
    "recalibrated": "Recalibrated",
    "with_score": "With the score",
}


def joined(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def quoted(names: Iterable[str] | None) -> str:
    marks = "\N{LEFT DOUBLE QUOTATION MARK}{}\N{RIGHT DOUBLE QUOTATION MARK}"
    return joined(map(marks.format, listed(names)))


def with_minus_signs(numbers: str) -> str:
    return "\N{EM DASH}" if numbers == ABSENT else numbers.replace("-", "\N{MINUS SIGN}")


def at_horizon(frame: pd.DataFrame, horizon: float | None) -> pd.DataFrame:
    return frame if horizon is None else frame[frame["horizon"] == horizon]


@dataclass(frozen=True)
class Wording:
    """What stays the same throughout a report: its labels, its precision and its units."""

    release: Release

    @cached_property
    def decimals(self) -> int:
        """Enough, per 1,000, to tell the ends of a typical interval from its middle."""

        def width(rows: pd.DataFrame) -> float:
            widths = (rows["ci_high"] - rows["ci_low"])[rows["threshold"].isin(self.release.at)]
            return 1000 * float(widths[widths > 0].median()) if (widths > 0).any() else 1

        tables = self.release.tables
        typical = min(width(tables[name]) for name in {"curve", "differences"} & set(tables))
        return int(np.clip(np.ceil(-np.log10(typical / 4)), 1, 4))

    @cached_property
    def interval(self) -> str:
        return f"{percent(self.release.settings.level)} CI"

    @property
    def outcome(self) -> str:
        return self.release.report.outcome or "the event"

    def name(self, name: str) -> str:
        """Of a strategy or a column."""
        return self.release.report.labels.get(name) or _NAMES.get(name, name)

    def pair(self, first: str, second: str) -> str:
        return f"{self.name(first)} minus {self.name(second)}"

    def factor(self, factor: str) -> str:
        return joined(map(self.name, self.release.factors[factor]))

    def level(self, column: str, value: object) -> str:
        return self.release.report.value_labels.get(column, {}).get(str(value), str(value))

    def group(self, factor: str, group: object) -> str:
        """A bare code or a yes says nothing, so it gets its column's name."""
        columns = self.release.factors[factor]
        values = str(group).split(", ") if len(columns) > 1 else [str(group)]
        if len(values) != len(columns):
            return str(group)
        labels = [self.level(*each) for each in zip(columns, values, strict=True)]
        return ", ".join(
            f"{self.name(column)} = {label}" if _says_nothing(label) else label
            for column, label in zip(columns, labels, strict=True)
        )

    def count(self, value: Any) -> str:
        unit = self.release.unit
        return f"fewer than {unit}" if unit and value == 0 else number(value, 0)

    def estimate(
        self, row: Any, column: str, scale: float = 1000, decimals: int | None = None
    ) -> str:
        """With the row's interval, and a star if it is sparse."""
        value, status = getattr(row, column), getattr(row, "status", "ok")
        if pd.isna(value):
            return "not estimable"
        prefix = column if hasattr(row, f"{column}_low") else "ci"
        low, high = (getattr(row, f"{prefix}_{end}", np.nan) for end in ("low", "high"))
        limits = (np.nan, np.nan) if low == high else (low, high)
        text = with_interval(
            scale * np.array([value, *limits]), self.decimals if decimals is None else decimals
        )
        return with_minus_signs(text) + "*" * (status == "sparse")

    def duration(self, time: float) -> str:
        return self.durations([time])

    def durations(self, times: Sequence[float]) -> str:
        """As in "5 and 10 years", or "time 10" if the unit is not known."""
        numbers, unit = joined(f"{time:,.10g}" for time in times), self.release.report.time_unit
        if unit is None:
            return f"time{'s' * (len(times) > 1)} {numbers}"
        return f"{numbers} {unit.removesuffix('s') if numbers == '1' else unit}"


def _says_nothing(label: str) -> bool:
    return not any(map(str.isalpha, label)) or label.casefold() in ("true", "false", "yes", "no")
