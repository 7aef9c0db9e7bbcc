"""Estimates with a variance: pooled over imputed copies, and given intervals on a chosen scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.uncertainty import critical_value


@dataclass(frozen=True)
class Uncertain:
    """One value or an array of them. `df` is finite with few clusters, or with imputed copies."""

    value: Floats
    variance: Floats
    df: Floats | float = np.inf

    @staticmethod
    def of_copies(copies: Sequence["Uncertain"]) -> "Uncertain":
        """Rubin's rules."""
        if len(copies) == 1:
            return copies[0]
        values = np.array([copy.value for copy in copies])
        within = np.mean([copy.variance for copy in copies], axis=0)
        between = (1 + 1 / len(copies)) * values.var(axis=0, ddof=1)
        return Uncertain(values.mean(axis=0), within + between)

    @property
    def se(self) -> Floats:
        return np.sqrt(self.variance)

    def interval(
        self, level: float, scale: Literal["plain", "log", "logit"] = "plain"
    ) -> tuple[Floats, Floats]:
        """NaN where the value is at an end of its scale."""
        value, margin = np.asarray(self.value), critical_value(level) * self.se
        if scale == "plain":
            return value - margin, value + margin
        rest = 1 - value if scale == "logit" else np.ones_like(value)
        inside = (value > 1e-12) & (rest > 1e-12)
        factor = np.exp(np.minimum(margin / np.where(inside, value * rest, np.nan), 700))
        if scale == "log":
            return value / factor, value * factor
        return value / (value + rest * factor), value / (value + rest / factor)
