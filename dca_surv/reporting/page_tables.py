"""The tables of the page, as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from dca_surv.disclosure.release import Release
from dca_surv.present.numbers import figures, number, percent, share, with_interval
from dca_surv.present.plots.style import strategy_name as strategy
from dca_surv.reporting.wording import Wording, absent, count

Cells: TypeAlias = dict[str, Callable[[Any], str]]


@dataclass(frozen=True)
class PageTable:
    """The first `labels` columns name the row. A label is blank where it repeats the one above."""

    header: list[str]
    rows: list[list[str]]
    labels: int

    @property
    def has_sparse(self) -> bool:
        return any(cell.endswith("*") for row in self.rows for cell in row[self.labels :])


@dataclass(frozen=True)
class PageTables:
    release: Release
    words: Wording

    def flow(self) -> PageTable:
        flow = self.release.tables["flow"]
        cells: Cells = {
            "Excluded": lambda row: count(row.excluded) if row.Index else "",
            "Remaining": lambda row: count(row.remaining),
        }
        return self._table(flow, ["step"], cells)

    def counts(self, name: str) -> PageTable:
        settings = self.release.settings
        cells: Cells = {"People": lambda r: count(r.n), "Events": lambda r: count(r.events)}
        if settings.competing:
            cells["Competing events"] = lambda row: count(row.competing)
        if settings.horizons:
            cells["Censored early"] = lambda row: count(row.censored)
        risk = "Stated prevalence" if settings.prevalence else "Observed risk"
        cells[risk] = lambda row: share(row.observed_risk)
        return self._table(self.release.tables[name], ["group"], cells)

    def net_benefit(self, rows: pd.DataFrame) -> PageTable:
        words = self.words
        cells: Cells = {
            f"Net benefit ({words.interval})": lambda row: words.estimate(row, "net_benefit"),
            "Net interventions avoided": lambda row: number(1000 * row.net_intervention_avoided),
        }
        return self._table(rows, ["group", "threshold", "model"], cells)

    def differences(self, rows: pd.DataFrame) -> PageTable:
        words = self.words
        cells: Cells = {
            f"Difference ({words.interval})": lambda row: words.estimate(row, "difference"),
            "Test trade-off": lambda row: figures(row.test_tradeoff, 2),
        }
        return self._table(rows, ["group", "threshold", "first"], cells)

    def consequences(self, rows: pd.DataFrame) -> PageTable:
        events = partial(number, decimals=self.words.decimals)
        cells: Cells = {
            "Flagged": lambda row: number(row.flagged),
            "Events flagged": lambda row: (
                absent(row.status) or events(row.events_flagged) + "*" * (row.status == "sparse")
            ),
            "Events missed": lambda row: events(row.events_missed),
            "Flagged, no event": lambda row: number(row.flagged_without_event),
            "Sensitivity": lambda row: percent(row.sensitivity, 1),
            "Specificity": lambda row: percent(row.specificity, 1),
        }
        return self._table(rows[rows["model"] != "treat_none"], ["threshold", "model"], cells)

    def ranges(self) -> PageTable:
        notes = {"ok": "", "sparse": "*"}
        cells: Cells = {
            "From": lambda row: percent(row.threshold_from),
            "To": lambda row: percent(row.threshold_to) + notes.get(row.status, ""),
        }
        ranges = self.release.tables["ranges"]
        named = ranges.assign(leader=ranges["model"].fillna("Not estimable"))
        return self._table(named, ["leader"], cells)

    def calibration(self) -> PageTable:
        def measure(name: str, decimals: int) -> Callable[[Any], str]:
            ends = name, f"{name}_low", f"{name}_high"
            return lambda row: with_interval((getattr(row, end) for end in ends), decimals)

        frame, interval = self.release.tables["calibration"], self.words.interval
        cells: Cells = {
            "Mean risk": lambda row: absent(row.status) or share(row.expected),
            f"Observed / expected ({interval})": measure("oe_ratio", 2),
            f"AUC ({interval})": measure("auc", 3),
            f"Brier score ({interval})": measure("brier", 5 if frame["brier"].max() < 0.01 else 4),
        }
        return self._table(frame.assign(name=frame["model"]), ["name"], cells)

    def _table(self, frame: pd.DataFrame, labels: Sequence[str], cells: Cells) -> PageTable:
        spellings: dict[str, tuple[str, Callable[[Any], str]]] = {
            "horizon": ("Horizon", lambda row: self.words.duration(row.horizon)),
            "step": ("Step", lambda row: row.step),
            "group": (", ".join(self.release.by), lambda row: str(row.group)),
            "threshold": ("Threshold", lambda row: percent(row.threshold)),
            "model": ("Strategy", lambda row: strategy(row.model)),
            "leader": ("Strategy", lambda row: strategy(row.leader)),
            "name": ("Model", lambda row: row.name),
            "first": ("Comparison", lambda r: f"{strategy(r.first)} minus {strategy(r.second)}"),
        }
        several = len(self.release.settings.horizons) > 1
        keys = [key for key in [*["horizon"] * several, *labels] if key in frame]
        if outer := keys[:-1]:
            order = pd.DataFrame({key: pd.factorize(frame[key])[0] for key in outer})
            frame = frame.iloc[order.sort_values(outer, kind="stable").index]
        rows = []
        above: list[str] = []
        for row in frame.itertuples():
            names = [spellings[key][1](row) for key in keys]
            fresh = [
                "" if names[: k + 1] == above[: k + 1] and k < len(outer) else name
                for k, name in enumerate(names)
            ]
            rows.append([*fresh, *(cell(row) for cell in cells.values())])
            above = names
        return PageTable([*(spellings[key][0] for key in keys), *cells], rows, len(keys))
