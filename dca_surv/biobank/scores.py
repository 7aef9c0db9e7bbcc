"""Polygenic scores from PLINK 2, pgsc_calc or a plain table, lined up with the extract's rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.biobank.ids import numbered, refuse_repeats, rows_by_code, warn_of_near_misses
from dca_surv.biobank.sources import Table
from dca_surv.errors import InputError
from dca_surv.inputs import cells
from dca_surv.inputs.cells import Column
from dca_surv.inputs.names import fold, matching_columns, quoted_few

# The default is the first that the file has. Z_norm2 is adjusted for ancestry, and a sum is
# printed with more useful digits than an average.
_VALUES = ("Z_norm2", "SUM", "AVG")
_VALUES_OF_PGSC_CALC = (*_VALUES, "Z_norm1", "Z_MostSimilarPop", "percentile_MostSimilarPop")
_NOT_SCORES = (
    r"[fis]id|pat|mat|sampleset|pheno\d*|cnt2?|denom|(nmiss_)?allele_ct|named_allele_dosage_sum"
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
    every = {name: name for file in files for name in file.scores}
    found = {label: _find_score(asked, files) for label, asked in (chosen or every).items()}
    wanted = dict.fromkeys(found.values())
    joined = {
        file: file.join([name for name, home in wanted if home is file], ids)
        for file in dict.fromkeys(file for _, file in wanted)
    }
    return {label: joined[file][name] for label, (name, file) in found.items()}


class _ScoreFile:
    """Long, with a `PGS` column that names each row's score; or wide, with a column per score."""

    def __init__(self, source: Any, value: str | None, id_name: str) -> None:
        self._table = table = Table(source)
        with table.naming_faults():
            candidates = (name for name in ("IID", id_name, "id") if self._has(name))
            self._id = table.find(next(candidates, "IID"))
            self._is_long = self._has("PGS") and any(map(self._has, _VALUES_OF_PGSC_CALC))
            others = [name for name in table.names if name and name != self._id]
            # Both map a name to the column that holds its values. A wide file's own column
            # names can be asked for too, but are not among its scores by default.
            self.scores = self._long(value) if self._is_long else self._wide(others, value)
            self.columns = ({} if self._is_long else {name: name for name in others}) | self.scores
            if not self.scores:
                raise InputError(f"It has no scores. The columns are {quoted_few(table.names)}.")

    def join(self, scores: Sequence[str], ids: Column) -> dict[str, Score]:
        """Each score in the order of `ids`, which are distinct."""
        table = self._table
        with table.naming_faults():
            theirs, participant = self._load(scores)
            numbers = numbered(pa.chunked_array([*ids.chunks, *theirs.chunks]))[len(ids) :]
            self._check_match(ids, theirs, numbers, participant)
            values = {name: self._values(name) for name in {self.columns[s] for s in scores}}
            table.finish()
            del theirs
            table.hold_only(["PGS"])
            joined = {}
            for score, rows in zip(scores, self._rows_of(scores, participant), strict=True):
                refuse_repeats(numbers, self._id, _ONE_ROW_EACH, rows)
                ours = rows[numbers[rows] < len(ids)]
                lined_up = np.full(len(ids), np.nan)
                lined_up[numbers[ours]] = values[self.columns[score]][ours]
                joined[score] = Score(lined_up, self.columns[score])
        return joined

    def _load(self, scores: Sequence[str]) -> tuple[Column, NDArray[np.bool_]]:
        """Each row's ID, and whether it is a participant's and not the ancestry panel's."""
        table = self._table
        markers = ["PGS"] * self._is_long + ["sampleset"] * self._has("sampleset")
        names = [self._id, *markers, *(self.columns[score] for score in scores)]
        if self._is_long and len(scores) < len(self.scores):
            table.load_rows(names, "PGS", scores)
        else:
            table.load(names)
        ids = table.ids(self._id)
        if "sampleset" not in markers:
            return ids, np.ones(len(ids), dtype=bool)
        return ids, ~cells.matches(cells.as_text(table.stored("sampleset")), "(?i)^reference$")

    def _values(self, column: str) -> NDArray[np.float64]:
        values = self._table.numbers(column)
        if (infinite := np.isinf(values)).any():
            raise InputError(
                f"Column {column!r} is infinite {cells.place(infinite)}. Correct those scores, or "
                "leave them empty."
            )
        return values

    def _rows_of(self, scores: Sequence[str], among: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
        rows = np.flatnonzero(among)
        if not self._is_long:
            return [rows] * len(scores)
        names = cells.as_text(self._table.stored("PGS"))
        which = np.asarray(pc.index_in(names, pa.array(scores)).fill_null(len(scores)))[rows]
        return [rows[some] for some in rows_by_code(which, len(scores))]

    def _check_match(
        self, ids: Column, theirs: Column, numbers: NDArray[np.int32], rows: NDArray[np.bool_]
    ) -> None:
        matched = np.zeros(len(ids), dtype=bool)
        matched[numbers[rows & (numbers < len(ids))]] = True
        if not matched.any():
            raise InputError(
                f"No ID in column {self._id!r} is in the extract. IDs are compared as text, so "
                "check for leading zeros, prefixes, thousands separators and another study's IDs."
            )
        strangers = theirs.filter(rows & (numbers >= len(ids)))
        warn_of_near_misses(ids.filter(~matched), strangers, "the scores")

    def _has(self, name: str) -> bool:
        return bool(matching_columns(name, self._table.names))

    def _value_column(self, value: str | None) -> str:
        return self._table.find(value or next(filter(self._has, _VALUES_OF_PGSC_CALC)))

    def _long(self, value: str | None) -> dict[str, str]:
        names: list[str | None] = []
        for batch in self._table.batches(["PGS"]):
            distinct = pc.unique(cells.decoded(batch["PGS"]))
            names += cells.as_text(pa.chunked_array([distinct])).to_pylist()
        return dict.fromkeys(filter(None, names), self._value_column(value))

    def _wide(self, names: Sequence[str], value: str | None) -> dict[str, str]:
        names = [name for name in names if not re.fullmatch(_NOT_SCORES, fold(name))]
        columns = {
            name[: -len(ending) - 1]: name
            for ending in ([value] if value else reversed(_VALUES))
            for name in names
            if fold(name).endswith(f"_{fold(ending)}")
        }
        if value and not columns:
            raise InputError(
                f"No column ends in _{value}. The columns are {quoted_few(names)}. Pass one of "
                "their endings as `score_value`, or choose columns with `score_names`."
            )
        return columns or dict(zip(names, names, strict=True))


def _find_score(asked: str, files: Sequence[_ScoreFile]) -> tuple[str, _ScoreFile]:
    """A score and its file, given its name, its column's, or the start of it such as PGS000018."""
    scores = [(name, file) for file in files for name in file.scores]
    columns = [(name, file) for file in files for name in file.columns]
    found = (
        [(name, file) for name, file in columns if name == asked]
        or [(name, file) for name, file in columns if fold(name) == fold(asked)]
        or [(name, file) for name, file in scores if fold(name).startswith(f"{fold(asked)}_")]
    )
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{asked!r} fits more than one score: {quoted_few([name for name, _ in found])}. "
            "Pass the full name, and give scores in different files different names."
        )
    raise InputError(
        f"There is no score {asked!r}. The scores are {quoted_few([name for name, _ in scores])}."
    )
