"""The data files of Stata, SAS and SPSS. Each is read whole."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dca_surv.errors import InputError
from dca_surv.read.column import Column
from dca_surv.read.faults import DAMAGED
from dca_surv.read.frames import labelled_column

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


class ReadstatFile:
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
            return labelled_column(values, about.variable_value_labels.get(name, {}).items())

        yield list(map(column, names))

    def _read(self, **options: object) -> Any:
        import pyreadstat

        read = getattr(pyreadstat, READSTAT_READERS[self._path.suffix.lower()])
        try:
            return read(str(self._path), **options)
        except pyreadstat.ReadstatError:
            raise InputError(DAMAGED) from None
