"""The page's tables of the people, the models and their performance."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dca_surv.present.numbers import figures, number, percent
from dca_surv.reporting.page_tables import Cell, PageTable, page_table
from dca_surv.reporting.wording import Wording, with_minus_signs

_MEASURES = {
    "auc": "AUC",
    "c_index": "C-index",
    "brier": "Brier score",
    "nri_event": "People with the event, net share moved up",
    "nri_non_event": "People without it, net share moved down",
}


@dataclass(frozen=True)
class OtherTables:
    words: Wording

    def flow(self, rows: pd.DataFrame) -> PageTable:
        cells: dict[str, Cell] = {
            "Excluded": lambda row: self.words.count(row.excluded) if row.Index else "",
            "Remaining": lambda row: self.words.count(row.remaining),
        }
        return page_table(self.words, rows, ["step"], cells)

    def characteristics(self, rows: pd.DataFrame) -> PageTable:
        words, last = self.words, self.words.release.tables["counts"].iloc[-1]

        def cell(row: Any, total: float) -> str:
            if pd.isna(row.level):
                decimals = len(figures(row.sd, 2).partition(".")[2])
                return with_minus_signs(
                    f"{number(row.mean, decimals)} ({number(row.sd, decimals)})"
                )
            portion = f" ({percent(min(row.n / total, 1), 1)})" if row.n and total else ""
            return words.count(row.n) + portion

        def name(row: Any) -> str:
            level = "mean (SD)" if pd.isna(row.level) else words.level(row.variable, row.level)
            return f"{words.name(row.variable)}: {level}"

        everyone, events = (
            rows[rows["people"] == kind].itertuples() for kind in ("everyone", "events")
        )
        lines = [
            [name(all_), cell(all_, last["n"]), cell(cases, last["events"])]
            for all_, cases in zip(everyone, events, strict=True)
        ]
        return PageTable(["Characteristic", "Everyone", "With the event"], lines, 1)

    def follow_up(self, rows: pd.DataFrame) -> PageTable:
        count = self.words.count
        cells: dict[str, Cell] = {
            "People": lambda row: count(row.n),
            "Censored early": lambda row: count(row.censored),
            "Share": lambda row: percent(row.share_censored, 1),
        }
        if self.words.release.censoring.weighted:
            cells["Weights"] = lambda r: (
                f"{figures(r.lowest_weight, 2)} to {figures(r.highest_weight, 2)}"
            )
        rows = rows[rows["model"] == rows["model"].iloc[-1]]
        bands = rows["risk_from"].map(percent) + " to " + rows["risk_to"].map(percent)
        return page_table(self.words, rows.assign(predicted_risk=bands), ["predicted_risk"], cells)

    def discrimination(self, rows: pd.DataFrame, paired: pd.DataFrame) -> PageTable:
        """Each model's measures, and then the paired differences."""
        words, names = self.words, ["auc", "c_index", "brier"]
        if not words.release.settings.horizons:
            names.remove("c_index")  # it is the AUC
        rows = rows.assign(strategy=rows["model"].map(words.name))
        if len(paired):
            paired = paired.assign(
                strategy=list(map(words.pair, paired["first"], paired["second"]))
            )
            ends = {"difference": "", "ci_low": "_low", "ci_high": "_high"}
            keys = [*paired.filter(["horizon"]), "strategy"]
            wide = paired.pivot(index=keys, columns="measure", values=list(ends))
            wide.columns = [measure + ends[end] for end, measure in wide.columns]
            rows = pd.concat([rows, wide.reset_index()])
        cells = {f"{_MEASURES[name]} ({words.interval})": self._measure(name) for name in names}
        table = page_table(words, rows, ["strategy"], cells)
        table.header[table.labels - 1] = "Model"
        return table

    def calibration(self, rows: pd.DataFrame) -> PageTable:
        cells: dict[str, Cell] = {"Mean risk": lambda row: f"{figures(100 * row.expected)}%"}
        titles = {"oe_ratio": "Observed / expected", "intercept": "Intercept", "slope": "Slope"}
        if "group" in rows:
            titles = {"oe_ratio": titles["oe_ratio"], "slope": "Slope", "auc": "AUC"}
        cells |= {
            f"{title} ({self.words.interval})": self._measure(n, 2 + (n == "auc"))
            for n, title in titles.items()
        }
        if "group" not in rows:
            cells["ICI per 1,000"] = lambda row: with_minus_signs(number(1000 * row.ici))
        return page_table(self.words, rows, ["group", "model"], cells)

    def reclassification(self, rows: pd.DataFrame) -> PageTable:
        cells: dict[str, Cell] = {
            f"NRI, % ({self.words.interval})": lambda row: self.words.estimate(
                row, "estimate", 100, 1
            )
        }
        return page_table(
            self.words, rows.assign(among=rows["measure"].map(_MEASURES)), ["first", "among"], cells
        )

    def moves(self, rows: pd.DataFrame) -> PageTable:
        words = self.words
        cells: dict[str, Cell] = {
            "People": lambda row: words.count(row.n),
            "Events": lambda row: words.count(row.events),
            f"Observed risk, % ({words.interval})": lambda row: words.estimate(row, "risk", 100, 1),
        }
        named = rows[rows["n"] > 0].assign(before=rows["from_category"], after=rows["to_category"])
        return page_table(words, named, ["first", "before", "after"], cells)

    def impact(self, rows: pd.DataFrame) -> PageTable:
        words = self.words

        def needed(value: float) -> str:
            return with_minus_signs(figures(value, 2))

        cells: dict[str, Cell] = {
            f"Extra people treated ({words.interval})": lambda r: words.estimate(
                r, "extra_treated", 1
            ),
            f"Extra events flagged ({words.interval})": lambda r: words.estimate(
                r, "extra_events_flagged", 1
            ),
        }
        if words.release.report.risk_reduction:
            cells["Events prevented, if so"] = lambda row: words.estimate(
                row, "events_prevented", 1, words.decimals + 1
            )
            cells["Number needed to screen"] = lambda row: needed(row.number_needed_to_screen)
            cells["Number needed to treat"] = lambda row: needed(row.number_needed_to_treat)
        return page_table(words, rows, ["first", "threshold"], cells)

    def coefficients(self, rows: pd.DataFrame) -> PageTable:
        ratio = next(name for name in ("hazard_ratio", "odds_ratio") if name in rows)
        rows = rows[(rows["term"] != "intercept") & (rows.get("cause", "event") == "event")]

        def cell(row: Any) -> str:
            if not 1e-4 < row.ci_low <= row.ci_high < 1e6:
                return "not estimable"
            return self.words.estimate(row, ratio, 1, 2 + (row.ci_high - row.ci_low < 0.05))

        title = f"{ratio.replace('_', ' ').capitalize()} ({self.words.interval})"
        return page_table(self.words, rows, ["model", "term"], {title: cell})

    def _measure(self, name: str, least: int = 3) -> Cell:
        """Each row has enough decimals for its interval: a paired difference may need more."""

        def cell(row: Any) -> str:
            width = getattr(row, f"{name}_high") - getattr(row, f"{name}_low")
            needed = len(figures(max(width, 1e-6), 1).partition(".")[2]) if width > 0 else 0
            return self.words.estimate(row, name, 1, max(least, needed))

        return cell
