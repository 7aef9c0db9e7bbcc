"""A study's people: its ready cohort, or the one that it builds."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from dca_surv.biobank.cohort import build_cohort
from dca_surv.errors import InputError
from dca_surv.read.files import file_and_part
from dca_surv.read.table import Columns, Table
from dca_surv.reporting.wording import joined
from dca_surv.spec.values import listed
from dca_surv.study.schema import KEYS, MOVE_UP, StudyFile

PATH_KEYS = ("data", "extract", "withdrawn", "scores")


def input_files(file: StudyFile, home: Path) -> list[Path]:
    """`home` is the study file's folder."""
    named = (path for key in PATH_KEYS for path in listed(getattr(file.cohort or file, key, None)))
    return [file_and_part(home / Path(path).expanduser())[0] for path in named]


def read_source(
    file: StudyFile, home: Path, names: Collection[str]
) -> tuple[Columns, pd.DataFrame]:
    """The named columns, and the flow that led to their rows, as `step` and `remaining`."""
    source, flow = home / Path(file.data or "").expanduser(), None
    if file.cohort is not None:
        options = file.cohort.model_dump(exclude_none=True)
        for key in set(PATH_KEYS) & set(options):
            paths = [home / Path(path).expanduser() for path in listed(options[key])]
            options[key] = paths[0] if len(paths) == 1 else paths or None
        cohort = build_cohort(**options)
        source, flow = cohort.data, cohort.flow
    with Table(source) as table:
        columns = table.read(names)
        for column in columns.values():
            if column.is_number:
                column.numbers  # noqa: B018  (parsed here, where the table can judge its decimal mark)
    rows = len(next(iter(columns.values())))
    return columns, pd.DataFrame(
        {"step": ["In the data"], "remaining": [rows]}
    ) if flow is None else flow


def cohort_outcome(file: StudyFile) -> dict[str, Any]:
    outcome = {"event": "event", "time": "time", "competing": 2, "time_unit": "years"}
    for key, value in (outcome | {"cause": 1, "no_event": 0}).items():
        if getattr(file, key) not in (None, value):
            raise InputError(
                f"`{key}` follows from [cohort], which gives `time` in years and `event` as 0, 1 "
                "or 2. Remove it from the top of the file."
            )
    if file.horizon is None:
        raise InputError("`horizon` is missing. Give the years over which the risks apply.")
    deaths = file.cohort is not None and file.cohort.death
    return {"event": "event", "time": "time", "competing": 2 if deaths else None}


def refuse_swallowed_options(file: StudyFile, used: Collection[str]) -> None:
    """Under [cohort.keep], `weights = "w"` would keep a column and silently weight nobody."""
    keep = file.cohort and file.cohort.keep
    for name in keep if isinstance(keep, dict) else ():
        if name in KEYS and name not in used:
            raise InputError(f"`{name}` is an option, but stands in `keep`. {MOVE_UP}")


def cohort_sentences(file: StudyFile) -> Iterator[str]:
    if (cohort := file.cohort) is None:
        return
    ends = ["the first event", *["death"] * bool(cohort.death)]
    ends += [*["loss to follow-up"] * bool(cohort.lost), "the administrative end of follow-up"]
    yield f"People were followed from baseline to the earliest of {joined(ends)}."
    if cohort.death:
        yield "Death before the event was a competing event."
    left = [*["had withdrawn"] * bool(cohort.withdrawn), "had the event on or before baseline"]
    left += ["had no usable dates or follow-up", *["lacked a score"] * bool(cohort.scores)]
    yield f"We excluded those who {', '.join(left[:-1])} or {left[-1]}."
