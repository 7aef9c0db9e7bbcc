"""One frame as each kind of source, with all that the kind can state about its columns."""

import csv

import polars as pl
import pyreadstat


def _coded(frame):
    """Categories as codes from 1 with value labels, as Stata and SPSS hold them."""
    categories = dict(frame.select_dtypes("category").items())
    labels = {name: dict(enumerate(each.cat.categories, 1)) for name, each in categories.items()}
    return frame.assign(**{name: each.cat.codes + 1 for name, each in categories.items()}), labels


def labelled(frame, path, labels, **options):
    write = pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav
    write(frame, str(path), variable_value_labels=labels, **options)
    return path


def _with_labels(frame, path):
    codes, labels = _coded(frame)
    labelled(codes, path, labels)


FILES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "dta": _with_labels,
    "sav": _with_labels,
}
KINDS = ["pandas", "polars", *FILES]


def as_source(frame, kind, folder):
    if kind in FILES:
        FILES[kind](frame, path := folder / f"table.{kind}")
        return path
    return pl.from_pandas(frame) if kind == "polars" else frame.copy()
