"""The tables of the page, as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dca_surv.present.numbers import figures, number, percent, share
from dca_surv.reporting.wording import Wording, with_minus_signs
from dca_surv.write.formats import table_bytes

Cell: TypeAlias = Callable[[Any], str]


@dataclass(frozen=True)
class PageTable:
    """The first `labels` columns name the row."""

    header: list[str]
    rows: list[list[str]]
    labels: int

    @property
    def has_sparse(self) -> bool:
        return any(cell.endswith("*") for row in self.rows for cell in row[self.labels :])

    def repeated(self, index: int) -> int:
        """How many of a row's first labels are those of the row above."""
        above, row = self.rows[index - 1], self.rows[index]
        return sum(bool(index) and above[:k] == row[:k] for k in range(1, self.labels))

    def csv(self) -> bytes:
        frame = pd.DataFrame([self.header, *self.rows])
        # With a byte-order mark, since Excel would otherwise garble the minus signs.
        return b"\xef\xbb\xbf" + table_bytes(frame, Path("table.csv")).partition(b"\n")[2]


def page_table(
    words: Wording, frame: pd.DataFrame, labels: Sequence[str], cells: dict[str, Cell]
) -> PageTable:
    """A row for each of the frame's, sorted by its labels in their order of appearance.

    A label that the frame lacks is left out, as is a comparison or a horizon that is the only one.
    """
    release = words.release
    factor = frame["factor"].iloc[0] if "factor" in frame else ""
    spellings: dict[str, tuple[str, Cell]] = {
        "horizon": ("Horizon", lambda row: words.duration(row.horizon)),
        "group": (factor and words.factor(factor), lambda row: words.group(factor, row.group)),
        "threshold": (
            "Threshold",
            lambda r: "Own" if pd.isna(r.threshold) else percent(r.threshold),
        ),
        "model": ("Model", lambda row: words.name(row.model)),
        "strategy": ("Strategy", lambda row: row.strategy),
        "first": ("Comparison", lambda row: words.pair(row.first, row.second)),
    }
    lone = {"horizon": len(release.settings.horizons) < 2, "first": len(release.report.compare) < 2}
    keys = [key for key in ["horizon", *labels] if key in frame and not lone.get(key)]
    if "first" in frame and not keys:
        keys = ["first"]
    named = [spellings.get(k) or (k.replace("_", " ").capitalize(), _as_it_is(k)) for k in keys]
    rows = [
        [cell(row) for cell in [*(c for _, c in named), *cells.values()]]
        for row in frame.itertuples()
    ]
    order: list[dict[str, int]] = [{} for _ in keys[:-1]]
    for row in rows:
        for seen, label in zip(order, row, strict=False):
            seen.setdefault(label, len(seen))
    rows.sort(key=lambda row: [seen[label] for seen, label in zip(order, row, strict=False)])
    return PageTable([*(name for name, _ in named), *cells], rows, len(keys))


def _as_it_is(column: str) -> Cell:
    return lambda row: str(getattr(row, column))


@dataclass(frozen=True)
class CurveTables:
    """Those of the decision curve. `rows` are of everyone, or of the groups of one factor."""

    words: Wording

    def counts(self, rows: pd.DataFrame) -> PageTable:
        settings, count = self.words.release.settings, self.words.count
        cells: dict[str, Cell] = {
            "People": lambda r: count(r.n),
            "Events": lambda r: count(r.events),
        }
        if settings.competing:
            cells["Competing events"] = lambda row: count(row.competing)
        if settings.horizons:
            cells["Censored early"] = lambda row: count(row.censored)
        risk = "Stated prevalence" if settings.prevalence else "Observed risk"
        cells[risk] = lambda row: share(row.observed_risk)
        return page_table(self.words, rows, ["group"], cells)

    def gains(self, rows: pd.DataFrame, with_tradeoff: bool = False) -> PageTable:
        words = self.words
        cells: dict[str, Cell] = {
            f"Gain per 1,000 ({words.interval})": lambda row: words.estimate(row, "difference")
        }
        if with_tradeoff:
            cells["Test trade-off"] = lambda row: with_minus_signs(figures(row.test_tradeoff, 2))
        return page_table(words, rows, ["first", "group", "threshold"], cells)

    def net_benefit(self, rows: pd.DataFrame) -> PageTable:
        words = self.words
        cells: dict[str, Cell] = {
            f"Net benefit ({words.interval})": lambda row: words.estimate(row, "net_benefit"),
            "Net interventions avoided": lambda row: _amount(1000 * row.net_intervention_avoided),
        }
        return page_table(words, self._strategies(rows), ["group", "threshold", "strategy"], cells)

    def consequences(self, rows: pd.DataFrame) -> PageTable:
        words = self.words

        def accuracy(name: str) -> Cell:
            return lambda row: words.estimate(row, name, 100, 1).removesuffix("*")

        cells: dict[str, Cell] = {
            "Flagged": lambda row: _amount(row.flagged) + "*" * (row.status == "sparse"),
            "Events flagged": lambda row: _amount(row.events_flagged),
            "Events missed": lambda row: _amount(row.events_missed),
            "Flagged, no event": lambda row: _amount(row.flagged_without_event),
            "Sensitivity, %": accuracy("sensitivity"),
            "Specificity, %": accuracy("specificity"),
        }
        models = self._strategies(rows[rows["model"] != "treat_all"])
        return page_table(words, models, ["threshold", "strategy"], cells)

    def stops(self) -> dict[float, PageTable]:
        """What the control shows at each threshold."""
        words, tables = self.words, self.words.release.tables
        rows = [self._strategies(tables["curve"]).rename(columns={"net_benefit": "value"})]
        if (gains := tables.get("differences")) is not None:
            pairs = list(map(words.pair, gains["first"], gains["second"]))
            rows.append(gains.assign(strategy=pairs, value=gains["difference"]))
        cells: dict[str, Cell] = {
            f"Net benefit ({words.interval})": lambda row: words.estimate(row, "value"),
            "": lambda row: row.threshold,
        }
        frame = pd.concat(rows).drop(columns=["first", "second"], errors="ignore")
        whole = page_table(words, frame, ["strategy"], cells)
        stops = {
            each: PageTable(whole.header[:-1], [], whole.labels)
            for each in words.release.settings.thresholds
        }
        for *row, threshold in whole.rows:
            stops[float(threshold)].rows.append(row)
        return stops

    def _strategies(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Treat-none is 0 throughout, and says nothing."""
        rows = rows[rows["model"] != "treat_none"]
        return rows.assign(strategy=rows["model"].map(self.words.name))


def _amount(per_1000: float) -> str:
    return with_minus_signs(
        number(per_1000) if abs(per_1000) >= 1 or not per_1000 else figures(per_1000, 2)
    )
