"""Polygenic scores from PLINK 2, pgsc_calc or a plain table, lined up with the extract's rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dca_surv.biobank.ids import checked_ids, refuse_repeats, rows_in, warn_of_near_misses
from dca_surv.errors import InputError
from dca_surv.read.column import Column
from dca_surv.read.faults import refuse_rows
from dca_surv.read.names import find_column, fold, matching_columns, quoted_few
from dca_surv.read.strings import Text, matches
from dca_surv.read.table import Columns, Table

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
    sources: Sequence[Any], chosen: Mapping[str, str], value: str | None, ids: Text, id_name: str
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
        with table:
            candidates = (name for name in ("IID", id_name, "id") if self._has(name))
            self._id = find_column(next(candidates, "IID"), table.names)
            self._is_long = self._has("PGS") and any(map(self._has, _VALUES_OF_PGSC_CALC))
            others = [name for name in table.names if name and name != self._id]
            # Both map a name to the column that holds its values. A wide file's own column
            # names can be asked for too, but are not among its scores by default.
            self.scores = self._long(value) if self._is_long else self._wide(others, value)
            self.columns = ({} if self._is_long else {name: name for name in others}) | self.scores
            if not self.scores:
                raise InputError(f"It has no scores. The columns are {quoted_few(table.names)}.")

    def join(self, scores: Sequence[str], ids: Text) -> dict[str, Score]:
        """Each score in the order of `ids`, which are distinct."""
        with self._table:
            columns = self._read(scores)
            theirs = checked_ids(columns[self._id])
            participant = np.ones(len(theirs), dtype=bool)
            if "sampleset" in columns:  # the ancestry panel's people are not participants
                participant = ~matches(columns["sampleset"].text, "(?i)^reference$")
            person = rows_in(theirs, ids)
            ours = participant & (person >= 0)
            self._check_match(ids, theirs, person[ours], participant & ~ours)
            which = (
                rows_in(columns["PGS"].text, pa.chunked_array([scores])) if self._is_long else None
            )
            joined, is_cut = {}, self._is_long and len(scores) < len(self.scores)
            counted = f" Only rows whose PGS is {quoted_few(scores)} are counted." * is_cut
            for index, score in enumerate(scores):
                rows, column = (
                    ours if which is None else ours & (which == index),
                    columns[self.columns[score]],
                )
                refuse_repeats(person, self._id, _ONE_ROW_EACH + counted, rows)
                remedy = "Correct those scores, or leave them empty."
                refuse_rows(np.isinf(values := column.doubles), column.name, "is infinite", remedy)
                joined[score] = Score(np.full(len(ids), np.nan), column.name)
                joined[score].values[person[rows]] = values[rows]
        return joined

    def _read(self, scores: Sequence[str]) -> Columns:
        """Of a long file, only the rows of these scores are held, and so counted in messages."""
        markers = ["PGS"] * self._is_long + ["sampleset"] * self._has("sampleset")
        names = [self._id, *markers, *(self.columns[score] for score in scores)]
        if not self._is_long or len(scores) == len(self.scores):
            return self._table.read(names)
        parts = []
        for batch in self._table.batches(names):
            rows = np.flatnonzero(pc.is_in(batch["PGS"].text, pa.array(scores)))
            parts.append({name: column.take(rows) for name, column in batch.items()})
        return {name: Column.joined([part[name] for part in parts]) for name in names}

    def _check_match(
        self, ids: Text, theirs: Text, found: NDArray[np.int32], strangers: NDArray[np.bool_]
    ) -> None:
        if not len(found):
            raise InputError(
                f"No ID in column {self._id!r} is in the extract. IDs are compared as text, so "
                "check for leading zeros, prefixes, thousands separators and another study's IDs.",
                column=self._id,
            )
        unmatched = np.bincount(found, minlength=len(ids)) == 0
        warn_of_near_misses(ids.filter(unmatched), theirs.filter(strangers), "the scores")

    def _has(self, name: str) -> bool:
        return bool(matching_columns(name, self._table.names))

    def _value_column(self, value: str | None) -> str:
        return find_column(
            value or next(filter(self._has, _VALUES_OF_PGSC_CALC)), self._table.names
        )

    def _long(self, value: str | None) -> dict[str, str]:
        names = [n for batch in self._table.batches(["PGS"]) for n in batch["PGS"].distinct.levels]
        return dict.fromkeys(map(str, names), self._value_column(value))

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
