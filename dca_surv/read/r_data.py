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

    class WithoutFunctions(conversion.SimpleConverter):
        """Workspaces and fitted models hold functions, most of which rdata fails on."""

        def _convert_next(self, data: Any) -> Any:
            is_function = isinstance(data, parser.RObject) and data.info.type.name == "CLO"
            return None if is_function else super()._convert_next(data)

    try:
        parsed = parser.parse_file(
            path, extension=".rds" if path.suffix.lower() == ".rds" else ".rda"
        )
        stored = WithoutFunctions(_EveryClass()).convert(parsed)
    except (ValueError, EOFError, NotImplementedError, LookupError, AssertionError):
        raise InputError(DAMAGED) from None
    if parsed.object.info.type.name == "LIST":  # as `save` writes, whatever the suffix
        tables = [str(name) for name, each in stored.items() if isinstance(each, Frame)]
        every = list(map(str, stored))
        stored = stored[only_part(part, every, tables or every, path, "object")]
    if isinstance(stored, np.ndarray | pd.Categorical | pa.Array | Column):
        return Frame({"x": stored})
    if not isinstance(stored, Frame | dict):
        raise InputError("It holds no data frame. In R, save as.data.frame() of it.")
    return stored if isinstance(stored, Frame) else Frame(stored)


class _EveryClass(dict[Any, Any]):
    """rdata warns of each class that it has no constructor for, in any column, used or not."""

    def get(self, name: Any, default: Any = None) -> Any:
        return _from_r


def _from_r(values: Any, about: Any) -> Any:
    classes = set(about["class"])
    if "data.frame" in classes:
        frame = Frame({name: _r_vector(each) for name, each in values.items()})
        frame.names = list(map(str, about["names"]))  # rdata keeps only the last of a repeated name
        return frame
    if "integer64" in classes:  # bit64 keeps each in the bits of a double
        whole = np.asarray(values, np.float64).view(np.int64)
        return pa.array(whole, mask=whole == np.iinfo(np.int64).min)
    values = _r_vector(values)
    if "factor" in classes:
        levels = np.array([None, *about["levels"]], object)
        labels = levels[pd.Series(values).fillna(0).to_numpy(int)]
        return pd.Categorical(labels, pd.Index(levels).dropna(), "ordered" in classes)
    if "Date" in classes:
        return _whole(values, 1, pa.int32()).cast(pa.date32())
    if "POSIXct" in classes:  # with no zone it was the writer's own, which is not stored
        zone = str(about.get("tzone", [""])[0])
        kind = pa.timestamp("ms", zone if zone in available_timezones() else "UTC")
        return _whole(values, 1000, pa.int64()).cast(kind)
    if "haven_labelled" in classes:
        column, labels = pd.Series(values), about.get("labels")
        low, high = about.get("na_range", (None, None))
        unknown = column.isin(about.get("na_values", ()))
        column = column.mask(unknown if low is None else unknown | column.between(low, high))
        named = () if labels is None else labels.to_series().items()
        return labelled_column(column, [(code, str(label)) for label, code in named])
    return values


def _whole(times: Any, units: int, kind: pa.DataType) -> pa.Array:
    """The earliest of no dates is infinite in R, and is missing here."""
    numbers = np.floor(pd.Series(times).to_numpy(float) * units)
    return pa.array(numbers, kind, mask=~np.isfinite(numbers))


def _r_vector(values: Any) -> Any:
    """Without its names, and without the second dimension that `scale` leaves."""
    values = values.to_numpy() if offers(values, "coords") else values
    if not isinstance(values, np.ndarray):
        return pd.Series(values) if isinstance(values, list) else values
    if values.dtype.kind == "f":  # NumPy warns of any arithmetic on the NaN that is R's NA
        values = np.where(np.isnan(values), np.nan, values)
    return values[:, 0] if values.shape[1:] == (1,) else values
