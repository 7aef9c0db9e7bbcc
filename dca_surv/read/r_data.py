"""R's .rds and .rda files. Each is read whole."""

from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from dca_surv.errors import InputError
from dca_surv.read.column import Column
from dca_surv.read.faults import DAMAGED
from dca_surv.read.frames import Frame, labelled_column, offers
from dca_surv.read.names import only_part


def r_file(path: Path, part: str | None) -> Frame:
    """The data frame or vector in an .rds file, or the one of them in an .rda file."""
    from rdata import conversion, parser

    suffix = path.suffix.lower()
    try:
        parsed = parser.parse_file(path, extension=suffix if suffix == ".rds" else ".rda")
        stored = conversion.convert(parsed, _EveryClass())
    except (ValueError, EOFError, NotImplementedError, LookupError):
        raise InputError(DAMAGED) from None
    if suffix != ".rds":
        tables = [str(name) for name, each in stored.items() if isinstance(each, Frame)]
        every = list(map(str, stored))
        stored = stored[only_part(part, every, tables or every, path, "object")]
    if isinstance(stored, np.ndarray | pd.Categorical | pa.Array | Column):
        return Frame({"x": stored})
    return stored if isinstance(stored, Frame) else Frame(stored)


class _EveryClass(dict[Any, Any]):
    """rdata warns of each class that it has no constructor for, in any column, used or not."""

    def get(self, name: Any, default: Any = None) -> Any:
        return _from_r


def _from_r(values: Any, about: Any) -> Any:
    classes = set(about["class"])
    if "data.frame" in classes:
        return Frame({name: _r_vector(each) for name, each in values.items()})
    if "integer64" in classes:  # bit64 keeps each in the bits of a double
        whole = np.asarray(values, np.float64).view(np.int64)
        return pa.array(whole, mask=whole == np.iinfo(np.int64).min)
    values = _r_vector(values)
    if "factor" in classes:
        levels = np.array([None, *about["levels"]], object)
        labels = levels[pd.Series(values).fillna(0).to_numpy(int)]
        return pd.Categorical(labels, pd.Index(levels).dropna(), "ordered" in classes)
    if "Date" in classes:
        return pd.to_datetime(pd.Series(values), unit="D")
    if "POSIXct" in classes:  # with no zone it was the writer's own, which is not stored
        moments = pd.to_datetime(pd.Series(values), unit="s", utc=True)
        zone = str(about.get("tzone", [""])[0])
        return moments.dt.tz_convert(zone) if zone in available_timezones() else moments
    if "haven_labelled" in classes:
        column, labels = pd.Series(values), about.get("labels")
        low, high = about.get("na_range", (None, None))
        unknown = column.isin(about.get("na_values", ()))
        column = column.mask(unknown if low is None else unknown | column.between(low, high))
        named = () if labels is None else labels.to_series().items()
        return labelled_column(column, [(code, str(label)) for label, code in named])
    return values


def _r_vector(values: Any) -> Any:
    """Without its names, and without the second dimension that `scale` leaves."""
    values = values.to_numpy() if offers(values, "coords") else values
    if not isinstance(values, np.ndarray):
        return pd.Series(values) if isinstance(values, list) else values
    if values.dtype.kind == "f":  # NumPy warns of any arithmetic on the NaN that is R's NA
        values = np.where(np.isnan(values), np.nan, values)
    return values[:, 0] if values.shape[1:] == (1,) else values
