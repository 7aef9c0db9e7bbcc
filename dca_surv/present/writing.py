"""Output files that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dca_surv.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


def refuse_overwrite(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse outputs that are an input, would be read as part of one, or are each other."""
    sources = [Path(source).resolve() for source in inputs]
    seen = set()
    for output in outputs:
        target = Path(output).resolve()
        for source in sources:
            same = target.exists() and source.exists() and target.samefile(source)
            if same or (source in target.parents and target.suffix.lower() == ".parquet"):
                raise InputError(f"{output} is an input, or part of one. Write somewhere else.")
        if target in seen:
            raise InputError(f"Two outputs are both {output}. Give each its own path.")
        seen.add(target)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft path to write to, which takes the place of `path` once that has succeeded."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Pass the path of a file to write.")
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        if draft.exists():
            draft.unlink()


def table_separator(path: PathLike) -> str | None:
    """The separator that a table's name asks for; None for Parquet."""
    name = Path(path).name.lower().removesuffix(".gz")
    separators = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".parquet": None}
    if Path(name).suffix not in separators:
        raise InputError(f"Cannot write a table to {path}. End it with .csv, .tsv or .parquet.")
    return separators[Path(name).suffix]


def figure_format(path: PathLike) -> str:
    """The format that a figure's name asks for."""
    name = Path(path).suffix.lower().removeprefix(".")
    if name not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot write a figure to {path}. End it with .png, .svg or .pdf.")
    return name


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, TSV or Parquet, as the name says."""
    separator = table_separator(path)
    with replacing(path) as draft:
        if separator is None:
            frame.to_parquet(draft, index=False)
        else:
            spreadsheet_safe(frame).to_csv(draft, sep=separator, index=False, lineterminator="\n")


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a quote mark before any text that a spreadsheet would run."""
    safe = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype.kind in "OU":
            risky = [each for each in column.unique() if _as_text(each) is not each]
            if risky:
                safe[name] = column.astype(object).map(_as_text)
    return safe.rename(columns=_as_text)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_START) else value
