"""The paired differences between two models' measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dca_surv.errors import InputError
from dca_surv.performance.panel import Panel
from dca_surv.performance.printout import comparison_printout
from dca_surv.performance.summary import PAIRED
from dca_surv.present.text import Printable, Printout
from dca_surv.read.names import nearest, quoted_few
from dca_surv.spec.limits import LIMITS
from dca_surv.spec.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class MeasureComparison(Printable):
    """The measures of `first` minus those of `second`, in the same people.

    Made by `Calibration.compare`.
    """

    settings: Settings
    first: str
    second: str
    _frame: pd.DataFrame
    _notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row per `measure` (auc, c_index, brier), and per horizon and group where they apply:
        its `difference`, `se`, `ci_low` and `ci_high`."""
        return self._frame.copy()

    def _printout(self) -> Printout:
        title = f"{self.first} minus {self.second}"
        return comparison_printout(title, self._frame, self.settings.level, self._notes)


def positions(first: str, second: str, models: Sequence[str]) -> tuple[int, int]:
    """Of two models that can be compared."""
    for name in (first, second):
        if name not in models:
            hint = nearest(name, models) or f"Choose from {quoted_few(models)}."
            raise InputError(f"There is no model {name!r}. {hint}")
    a, b = models.index(first), models.index(second)
    if a == b:
        raise InputError("`compare` takes two different models.")
    if max(a, b) >= (most := LIMITS["models with compared measures"]):
        raise InputError(
            f"Only the first {most} models can be compared. Put {first!r} and "
            f"{second!r} among them in `risks`."
        )
    return a, b


def difference_frame(panels: Sequence[Panel], a: int, b: int) -> pd.DataFrame:
    frames = []
    for panel in panels:
        unknown = np.full((len(PAIRED), 4), np.nan)
        value, se, low, high = panel.differences.get((min(a, b), max(a, b)), unknown).T
        if a > b:
            value, low, high = 0 - np.array([value, high, low])  # a plain minus would give -0.0
        columns = {"measure": PAIRED, "difference": value, "se": se, "ci_low": low, "ci_high": high}
        frames.append(pd.DataFrame(columns).assign(**panel.labels))
    return pd.concat(frames, ignore_index=True)
