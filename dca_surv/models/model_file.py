"""A fitted model as data, and as the text of its file."""

import json
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dca_surv.errors import InputError

# A later format may add keys, but a file of this one must keep giving the same risks.
FORMAT = 1
_KEY = "dca_surv_model"
_LARGEST_FILE = 20_000_000
_ROUND_ALREADY = ("horizon", "level", "centre", "knots", "fill")
_HEADING = """\
# A risk model. To use it: dca_surv.predict_risk(this_file, data, horizon=...)
# A person's ratio is exp(the sum over coefficients of estimate x (their value - centre)).
# A baseline is for a ratio of 1: the odds of a binary outcome, or else the cumulative hazard.
"""
_Positive = Annotated[float, Field(gt=0)]
_Hazard = Annotated[float, Field(ge=0)]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class StoredFactor(_Part):
    """`levels` for a category, and otherwise the fields of `formula.learned.Learned`."""

    levels: list[str] = []
    fill: float | str | None = None
    mean: float = 0.0
    sd: _Positive = 1.0
    knots: list[float] = []
    slopes: list[float] = []


class Coefficient(_Part):
    """One with no `se` was not estimated: it is redundant, or too few had its event."""

    estimate: float
    centre: float = 0.0
    se: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


class Baseline(_Part):
    """`competing` is the `slices` of `estimate.incidence`."""

    horizon: _Positive | None = None
    stratum: list[str] = []
    event: _Hazard
    competing: list[_Hazard] = []


class Stored(_Part):
    """`intercept` is for readers: it restates the baseline for values of 0, not the centres."""

    formula: str
    level: Annotated[float, Field(gt=0, lt=1)]
    intercept: Coefficient | None = None
    factors: dict[str, StoredFactor]
    event: dict[str, Coefficient] = {}
    competing: dict[str, Coefficient] = {}
    baselines: Annotated[list[Baseline], Field(min_length=1)]


def text_of(stored: Stored, digits: int | None, ranges: Mapping[str, float]) -> str:
    """`ranges` are those of the terms' values in the training data."""

    def rounded(number: float, key: str, unit: float) -> float:
        if not digits or not number or key in _ROUND_ALREADY:
            return float(number)
        # A mean year of birth, or coefficients that nearly cancel, need more digits to keep risks.
        size = min(abs(number), unit) if key in ("mean", "estimate") else abs(number)
        return round(number, digits - 1 - math.floor(math.log10(size)))

    def value(item: Any, key: str = "", unit: float = math.inf) -> str:
        if isinstance(item, dict):
            unit = item.get("sd", 0.5 / (ranges.get(key) or 1))
            return "{ " + ", ".join(f"{k} = {value(v, k, unit)}" for k, v in item.items()) + " }"
        if isinstance(item, list):
            return f"[{', '.join(value(each, key) for each in item)}]"
        if isinstance(item, str):
            return json.dumps(item, ensure_ascii=False).replace("\x7f", "\\u007f")
        return repr(rounded(item, key, unit))

    parts = stored.model_dump(exclude_defaults=True)
    tables = {name: parts.pop(name, {}) for name in ("factors", "event", "competing")}
    baselines = parts.pop("baselines")
    lines = [f"{_KEY} = {FORMAT}", *(f"{key} = {value(item, key)}" for key, item in parts.items())]
    for name, table in tables.items():
        if table or name == "factors":
            lines += ["", f"[{name}]", *(f"{value(k)} = {value(v, k)}" for k, v in table.items())]
    for baseline in baselines:
        lines += ["", "[[baselines]]", *(f"{k} = {value(v, k)}" for k, v in baseline.items())]
    return _HEADING + "\n".join(lines) + "\n"


def read_stored(path: Path) -> Stored:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE)
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        written = tomllib.loads(content.decode(encoding)) if len(content) < _LARGEST_FILE else {}
    except OSError as error:
        raise InputError(
            f"Cannot read it: {error.strerror}. Pass a fitted model, or the path of one's file."
        ) from None
    except (ValueError, RecursionError):
        raise InputError(
            "It is not a model's file, for it is not valid TOML in UTF-8. Save the model again."
        ) from None
    if type(stated := written.pop(_KEY, None)) is not int:
        raise InputError("It is not a model's file. Pass one that `save` wrote.")
    if stated != FORMAT:
        raise InputError(
            f"It has format {stated}, and this release reads format {FORMAT}. Upgrade dca_surv."
        )
    try:
        return Stored.model_validate(written)
    except ValidationError as error:
        raise damaged(".".join(map(str, error.errors()[0]["loc"]))) from None


def damaged(part: str) -> InputError:
    return InputError(f"The model is incomplete or wrong at {part!r}. Save it again.")
