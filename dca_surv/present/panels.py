"""A result's frame, split by horizon and group."""

from typing import Any

import pandas as pd

Panels = dict[tuple[Any, Any], pd.DataFrame]


def by_panel(frame: pd.DataFrame) -> Panels:
    """The rows of each horizon and group, in order. Either is None where it does not apply."""
    keys = [key for key in ("horizon", "group") if key in frame]
    parts = frame.groupby(keys, sort=False, observed=True) if keys else [((), frame)]
    named = ((dict(zip(keys, labels, strict=True)), rows) for labels, rows in parts)
    return {(each.get("horizon"), each.get("group")): rows for each, rows in named}


def without_lone_horizon(frame: pd.DataFrame) -> pd.DataFrame:
    """A figure's panels name their horizon only if there are several."""
    is_lone = "horizon" in frame and frame["horizon"].nunique() < 2
    return frame.drop(columns="horizon") if is_lone else frame
