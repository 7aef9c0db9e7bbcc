"""The data files of Stata, SAS, SPSS and R. Each is read whole."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.errors import InputError
from dca_surv.read.column import Column
from dca_surv.read.frames import Frame, column_of
from dca_surv.read.labels import plain_label
from dca_surv.read.names import only_part

DAMAGED = "It is cut off, damaged or not in the format that its suffix says. Export it again."
READSTAT_READERS = {
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}
# pyreadstat converts only the exact formats that it lists, or is given.
_FORMATS = {
    "extra_datetime_formats": r"%-?t[cC]|DATETIME|YMDHMS|[BE]8601DT",
    "extra_date_formats": r"%-?t?d|[AEJS]?DATE(?![A-Z])|DDMMYY|MMDDYY|YYMMDD|[BE]8601DA"
    "|(WORD|WEEK)DAT",
}


class StatisticsFile:
    def __init__(self, path: Path, part: str | None = None) -> None:
        # SAS transport files state no row count, but are whole 80-byte records.
        if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
            raise InputError(DAMAGED)
        self._path = path
        about = self._read(metadataonly=True)[1]
        self.names: list[str] = about.column_names
        self._formats = set(filter(None, about.original_variable_types.values()))

    def pieces(self, names: Sequence[str], rows: int) -> Iterator[list[Column]]:
        dates = {key: [f for f in self._formats if re.match(p, f)] for key, p in _FORMATS.items()}
        frame, about = self._read(usecols=list(names), **dates)

        def column(name: str) -> Column:
            values = frame[name]
            if about.readstat_variable_types[name] == "float" and values.dtype.kind == "f":
                values = values.astype(np.float32)  # its precision is that in which it is stored
            labels = about.variable_value_labels.get(name, {})
            coded = {plain_label(code): label for code, label in labels.items()}
            # A code without a label takes its place by number too.
            codes = {*coded, *map(plain_label, values.dropna().unique())} if coded else ()
            order = [coded.get(c, c) for c in sorted(codes, key=lambda c: (isinstance(c, str), c))]
            return replace(column_of(name, values), value_labels=coded, order=order, original=None)

        yield list(map(column, names))

    def _read(self, **options: object) -> Any:
        import pyreadstat

        read = getattr(pyreadstat, READSTAT_READERS[self._path.suffix.lower()])
        try:
            return read(str(self._path), **options)
        except pyreadstat.ReadstatError:
            raise InputError(DAMAGED) from None


def r_file(path: Path, part: str | None) -> Frame:
    """The data frame or vector in an .rds file, or the one of them in an .rda file."""
    from rdata import conversion, parser

    suffix = path.suffix.lower()

    def frame(values: Any, about: Any) -> pd.DataFrame:
        return pd.DataFrame({name: pd.Series(each).array for name, each in values.items()})

    classes: Any = {
        **conversion.DEFAULT_CLASS_MAP,
        **dict.fromkeys(["data.frame", "tbl_df", "spec_tbl_df", "grouped_df", "data.table"], frame),
        "Date": lambda days, _: pd.to_datetime(np.ma.filled(days * 1.0, np.nan), unit="D"),
        "IDate": lambda days, _: pd.to_datetime(np.ma.filled(days * 1.0, np.nan), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s", utc=True),
    }
    try:
        parsed = parser.parse_file(path, extension=suffix if suffix == ".rds" else ".rda")
        stored = conversion.convert(parsed, classes)
    except (ValueError, EOFError, NotImplementedError, LookupError):
        raise InputError(DAMAGED) from None
    if suffix != ".rds":
        tables = [str(name) for name, each in stored.items() if isinstance(each, pd.DataFrame)]
        every = list(map(str, stored))
        stored = stored[only_part(part, every, tables or every, path, "object")]
    return Frame({"x": stored} if isinstance(stored, np.ndarray) else stored)
