"""What a calibration and its comparison print."""

from collections.abc import Sequence

import pandas as pd

from dca_surv.present.numbers import number, percent, share, with_interval
from dca_surv.present.text import Printout, panels, panels_left_out, table

_MODELS_SHOWN, _MODELS_ABREAST = 12, 3
_NAMES_AND_DECIMALS = {
    "oe_ratio": ("Observed / expected", 2),
    "intercept": ("Intercept", 2),
    "slope": ("Slope", 2),
    "auc": ("AUC", 3),
    "c_index": ("C-index", 3),
    "brier": ("Brier score", 4),
    "scaled_brier": ("Scaled Brier score", 3),
}
_Blocks = list[str | list[list[str]]]


def calibration_printout(title: str, frame: pd.DataFrame, notes: Sequence[str]) -> Printout:
    blocks: _Blocks = [title]
    for label, rows in panels(frame):
        first, shown = rows.iloc[0], rows.head(_MODELS_SHOWN)
        counts = (
            f"{first['n']:,} people, {first['events']:,} event{'s' * int(first['events'] != 1)}"
        )
        blocks.append(f"{label}\n{counts}; observed risk {share(first['observed'])}".lstrip("\n"))
        for start in range(0, len(shown), _MODELS_ABREAST):
            models = shown.iloc[start : start + _MODELS_ABREAST].iterrows()
            cells = {row["model"]: _cells(row) for _, row in models}
            names = list(next(iter(cells.values())))
            body = ([name, *(each[name] for each in cells.values())] for name in names)
            blocks.append([["", *cells], *body])
    if (hidden := frame["model"].nunique() - _MODELS_SHOWN) > 0:
        notes = [*notes, f"{hidden:,} more models are in the full table."]
    return _with_notes(blocks, frame, notes)


def _cells(row: pd.Series) -> dict[str, str]:
    cells = {"Expected risk": share(row["expected"])}
    for name, (title, decimals) in _NAMES_AND_DECIMALS.items():
        if name != "c_index" or "horizon" in row:  # else it is the AUC
            cells[title] = with_interval(row[[name, f"{name}_low", f"{name}_high"]], decimals)
        if name == "slope":
            gaps = (number(100 * each, 2) for each in row[["ici", "e50", "e90"]])
            cells["ICI, E50, E90 (% points)"] = ", ".join(gaps)
    return cells


def comparison_printout(
    title: str, frame: pd.DataFrame, level: float, notes: Sequence[str]
) -> Printout:
    blocks: _Blocks = [title]
    for label, rows in panels(frame):
        rows = rows if "horizon" in rows else rows[rows["measure"] != "c_index"]
        names, decimals = zip(*map(_NAMES_AND_DECIMALS.__getitem__, rows["measure"]), strict=True)
        values = rows[["difference", "ci_low", "ci_high"]].to_numpy()
        cells = [with_interval(row, each + 1) for row, each in zip(values, decimals, strict=True)]
        blocks += [label] if label else []
        blocks.append(table({"Measure": names, f"Difference ({percent(level)} interval)": cells}))
    return _with_notes(blocks, frame, ["A lower Brier score is better.", *notes])


def _with_notes(blocks: _Blocks, frame: pd.DataFrame, notes: Sequence[str]) -> Printout:
    text = "\n".join(filter(None, [*notes, *panels_left_out(frame)]))
    return Printout([*blocks, text] if text else blocks)
