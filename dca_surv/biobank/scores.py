"""Polygenic scores from PLINK 2, pgsc_calc or a plain table, lined up with the extract's rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.biobank.ids import numbered, refuse_repeats, warn_of_near_misses
from dca_surv.biobank.sources import Table
from dca_surv.errors import InputError
from dca_surv.inputs import cells
from dca_surv.inputs.cells import Column
from dca_surv.inputs.names import fold, listed, matching_columns

# The default is the first that the file has. Z_norm2 is adjusted for ancestry, and a sum is
# printed with more useful digits than an average.
_VALUES = ("Z_norm2", "SUM", "AVG")
_NOT_SCORES = (
    r"|[fis]id|pat|mat|sampleset|pheno\d*|cnt2?|denom|(nmiss_)?allele_ct|named_allele_dosage_sum"
)
_ONE_ROW_EACH = "Keep one row per person and score, and one sample set."


@dataclass(frozen=True)
class Score:
    """A score for each row of the extract, NaN where there is none, and where it came from."""

    values: NDArray[np.float64]
    origin: str


def read_scores(
    sources: Sequence[Any], chosen: Mapping[str, str], value: str | None, ids: Column, id_name: str
) -> dict[str, Score]:
    """The chosen scores under their new names, or every score if none is chosen."""
    files = [_ScoreFile(source, value, id_name) for source in sources]
    offered = [(name, file) for file in files for name in file.scores]
    names = [name for name, _ in offered]
    found = {
        label: offered[_find_score(asked, names, [file.columns.get(n) for n, file in offered])]
        for label, asked in (chosen or dict(zip(names, names, strict=True))).items()
    }
    joined = {
        file: file.join([name for name, home in found.values() if home is file], ids)
        for file in dict.fromkeys(file for _, file in found.values())
    }
    return {label: joined[file][name] for label, (name, file) in found.items()}


class _ScoreFile:
    """Long, with a `PGS` column that names each row's score; or wide, with a column per score."""

    def __init__(self, source: Any, value: str | None, id_name: str) -> None:
        self._table = table = Table(source)
        with table.naming_faults():
            candidates = (name for name in ("IID", id_name, "id") if self._has(name))
            self._id = table.find(next(candidates, "IID"))
            self._is_long = self._has("PGS") and any(map(self._has, [value or "", *_VALUES]))
            # `columns` maps each score to the column that holds its values.
            self.columns = self._long(value) if self._is_long else self._wide(value)
            self.scores = list(self.columns)
            if not self.scores:
                raise InputError(f"It has no scores. The columns are {listed(table.names)}.")

    def join(self, scores: Sequence[str], ids: Column) -> dict[str, Score]:
        """Each score in the order of `ids`, which are distinct."""
        table = self._table
        with table.naming_faults():
            markers = ["PGS"] * self._is_long + ["sampleset"] * self._has("sampleset")
            table.load([self._id, *markers, *(self.columns[score] for score in scores)])
            theirs = table.ids(self._id)
            numbers = numbered(pa.chunked_array([*ids.chunks, *theirs.chunks]))[len(ids) :]
            is_ours = numbers < len(ids)
            participant = np.ones(len(theirs), dtype=bool)
            if "sampleset" in markers:  # the panel that ancestry is adjusted against
                sets = cells.as_text(table.stored("sampleset"))
                participant = ~cells.matches(sets, "(?i)^reference$")
            self._check_match(ids, theirs, numbers, participant)
            values = {name: table.numbers(name) for name in {self.columns[s] for s in scores}}
            table.finish()
            if self._is_long:
                names = cells.as_text(table.stored("PGS"))
                which = np.asarray(pc.index_in(names, pa.array(scores)).fill_null(-1))
            joined = {}
            for position, score in enumerate(scores):
                rows = participant & (which == position) if self._is_long else participant
                refuse_repeats(numbers, self._id, _ONE_ROW_EACH, among=rows)
                column, rows = self.columns[score], rows & is_ours
                if (infinite := rows & np.isinf(values[column])).any():
                    raise InputError(
                        f"Column {column!r} is infinite {cells.place(infinite)}. Score them again."
                    )
                lined_up = np.full(len(ids), np.nan)
                lined_up[numbers[rows]] = values[column][rows]
                joined[score] = Score(lined_up, f"{column} of {score}" if self._is_long else column)
        return joined

    def _check_match(
        self, ids: Column, theirs: Column, numbers: NDArray[np.int32], rows: NDArray[np.bool_]
    ) -> None:
        matched = np.zeros(len(ids), dtype=bool)
        matched[numbers[rows & (numbers < len(ids))]] = True
        if not matched.any():
            raise InputError(
                f"No ID in column {self._id!r} is in the extract. IDs are compared as text, so "
                "check for leading zeros, prefixes, and IDs from another application."
            )
        strangers = theirs.filter(rows & (numbers >= len(ids)))
        warn_of_near_misses(ids.filter(~matched), strangers, "the scores")

    def _has(self, name: str) -> bool:
        return bool(name and matching_columns(name, self._table.names))

    def _value_column(self, value: str | None) -> str:
        return self._table.find(value or next(filter(self._has, _VALUES)))

    def _long(self, value: str | None) -> dict[str, str]:
        names: list[str | None] = []
        for batch in self._table.batches(["PGS"]):
            distinct = pc.unique(cells.decoded(batch["PGS"]))
            names += cells.as_text(pa.chunked_array([distinct])).to_pylist()
        return dict.fromkeys(filter(None, names), self._value_column(value))

    def _wide(self, value: str | None) -> dict[str, str]:
        names = [
            self._table.find(name)
            for name in self._table.names
            if name != self._id and not re.fullmatch(_NOT_SCORES, fold(name))
        ]
        by_value = {
            fold(ending): {
                name[: -len(ending) - 1]: name
                for name in names
                if fold(name).endswith(f"_{fold(ending)}")
            }
            for ending in ([value] if value else reversed(_VALUES))
        }
        columns = {score: name for some in by_value.values() for score, name in some.items()}
        if value and not columns:
            raise InputError(
                f"No column ends in _{value}. The columns are {listed(names)}. Pass one of their "
                "endings as `score_value`, or choose columns with `score_names`."
            )
        return columns or dict(zip(names, names, strict=True))


def _find_score(asked: str, names: Sequence[str], columns: Sequence[str | None]) -> int:
    """A score's position, given its name, its column's, or the start of it such as PGS000018."""
    wanted = fold(asked)
    rules = (
        [name == asked for name in names],
        [wanted in (fold(n), fold(c)) for n, c in zip(names, columns, strict=True)],
        [fold(name).startswith(f"{wanted}_") for name in names],
    )
    found = next((np.flatnonzero(rule) for rule in rules if any(rule)), [])
    if len(found) == 1:
        return int(found[0])
    if len(found):
        raise InputError(
            f"{asked!r} fits more than one score: {listed([names[place] for place in found])}. "
            "Pass the full name, and give scores in different files different names."
        )
    raise InputError(f"There is no score {asked!r}. The scores are {listed(names)}.")
