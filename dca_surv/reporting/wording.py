"""Numbers and names as the report writes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.disclosure.release import Release
from dca_surv.disclosure.rule import WITHHELD
from dca_surv.present.numbers import number, percent
from dca_surv.spec.values import listed


def count(value: Any) -> str:
    return WITHHELD if pd.isna(value) else number(value, 0)


def joined(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def absent(status: str) -> str | None:
    """Why a row has no estimate, if it has none."""
    return status.replace("_", " ") if status in (WITHHELD, "not_estimable") else None


def at_horizon(frame: pd.DataFrame, horizon: float | None) -> pd.DataFrame:
    return frame if horizon is None else frame[frame["horizon"] == horizon]


@dataclass(frozen=True)
class Wording:
    """What stays the same throughout a report: its precision, its level and its unit of time."""

    decimals: int
    interval: str
    time_unit: str | None

    @staticmethod
    def of(release: Release, time_unit: str | None) -> "Wording":
        # Enough decimals, per 1,000, to tell the ends of a typical interval from its middle.
        def width(rows: pd.DataFrame) -> float:
            widths = (rows["ci_high"] - rows["ci_low"])[rows["threshold"].isin(release.at)]
            return 1000 * float(widths[widths > 0].median()) if (widths > 0).any() else 1

        names = {"curve", "differences"} & set(release.tables)
        typical = min(width(release.tables[name]) for name in names)
        decimals = int(np.clip(np.ceil(-np.log10(typical / 4)), 1, 4))
        return Wording(decimals, f"{percent(release.settings.level)} CI", time_unit)

    def per_1000(self, value: float) -> str:
        return number(1000 * value, self.decimals)

    def limits(self, row: Any) -> str:
        return f"{self.per_1000(row.ci_low)} to {self.per_1000(row.ci_high)}"

    def estimate(self, row: Any, column: str) -> str:
        """Per 1,000 with its interval, for a table."""
        value = self.per_1000(getattr(row, column))
        if row.ci_low == row.ci_high:
            return value
        return absent(row.status) or f"{value} ({self.limits(row)}){'*' * (row.status == 'sparse')}"

    def duration(self, time: float) -> str:
        """As in "10 years", or "time 10" if the unit is not known."""
        if self.time_unit is None:
            return f"time {time:,.10g}"
        return f"{time:,.10g} {self.time_unit.removesuffix('s') if time == 1 else self.time_unit}"

    def durations(self, times: Sequence[float]) -> str:
        """As in "5 and 10 years"."""
        if len(times) == 1:
            return self.duration(times[0])
        numbers = joined(f"{time:,.10g}" for time in times)
        return f"times {numbers}" if self.time_unit is None else f"{numbers} {self.time_unit}"


def quoted(names: Iterable[str] | None) -> str:
    items = listed(names)
    return joined(
        f"\N{LEFT DOUBLE QUOTATION MARK}{n}\N{RIGHT DOUBLE QUOTATION MARK}" for n in items
    )
