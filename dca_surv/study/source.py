"""A study's people: its ready cohort, or the one that it builds."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.biobank.cohort import assemble
from dca_surv.biobank.flow import Flow
from dca_surv.biobank.record_source import with_paths
from dca_surv.biobank.records import unmatched_codes
from dca_surv.biobank.request import Request, checked_request
from dca_surv.errors import InputError, warn
from dca_surv.expressions.derive import Derivation
from dca_surv.read.files import file_and_part
from dca_surv.read.table import Columns, Table
from dca_surv.spec.cohort_options import DERIVED
from dca_surv.study.schema import FIRST_KEYS, KEYS, MOVE_UP, StudyFile

_PATH_KEYS = ("data", "extract", "withdrawn", "scores", "relatives")


def input_files(file: StudyFile, home: Path) -> list[Path]:
    """Every file that is read. `home` is the study file's folder."""
    named: list[str] = []
    _with_paths(file.model_dump(include={"data", "cohort"}), named.append)
    return list(dict.fromkeys(file_and_part(home / Path(path).expanduser())[0] for path in named))


def settings_without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A path can hold a user's name. A Windows path splits at either kind of slash."""
    return _with_paths(settings, lambda path: PureWindowsPath(path).name)


def cohort_request(file: StudyFile, home: Path = Path()) -> Request:
    options = _with_paths(file.cohort.model_dump(), lambda path: home / Path(path).expanduser())
    options |= {key: None for key in ("withdrawn", "scores") if not options[key]}
    return checked_request(options | derived_keys(file))


def read_source(
    file: StudyFile, home: Path, analysed: Collection[str], described: Collection[str]
) -> tuple[Columns, pd.DataFrame]:
    """The named columns, and the flow that led to their rows, as `step` and `remaining`."""
    derivation, names = Derivation(**derived_keys(file)), [*analysed, *described]
    if file.cohort is not None:
        cohort = assemble(cohort_request(file, home), derivation.behind(analysed))
        for source, codes in unmatched_codes(cohort.records).items():
            warn("Nothing matched {codes} in {source}.", codes=codes, source=source)
        with Table(cohort.columns()) as table:
            return table.read(names), cohort.flow.to_frame()
    with Table(home / Path(file.data).expanduser()) as table:
        columns = table.read(
            [*(n for n in names if n not in derivation.columns), *derivation.needs]
        )
        size = len(next(iter(columns.values())))
        columns, flow = derivation.extended(columns, size), Flow(size, "In the data")
        for step, applies in derivation.exclusions(columns, size):
            flow.add(step, applies, always=step in derivation.exclude)
        rows = flow.remaining()
        columns = {n: columns[n].take(rows) if len(rows) < size else columns[n] for n in names}
        for column in columns.values():
            if column.is_number:
                column.numbers  # noqa: B018  (parsed here, where the table can judge its decimal mark)
    return columns, flow.to_frame()


def missing_steps(columns: Columns, names: Iterable[str]) -> list[tuple[str, int]]:
    """A step, and how many remain after it, for each variable that is the first someone lacks."""
    steps, lost = [], np.zeros(len(next(iter(columns.values()))), dtype=bool)
    for name in names:
        if (lacking := columns[name].missing & ~lost).any():
            lost |= lacking
            steps.append((f"Missing {name}", int((~lost).sum())))
    return steps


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
    request = cohort_request(file)
    found = {"event": "event", "time": "time", "competing": 2 if request.has_deaths else None}
    return found | ({"cluster": "family"} if request.relatives and file.cluster is None else {})


def refuse_swallowed_options(file: StudyFile, used: Collection[str]) -> None:
    """Under [cohort.keep], `weights = "w"` would keep a column and silently weight nobody."""
    derivation = Derivation(**derived_keys(file))
    conditions = [name for each in derivation.exclude.values() for name in each.names]
    used = derivation.behind([*used, *conditions])
    keep = file.cohort and file.cohort.keep
    for table, names in {"keep": keep, **derived_keys(file)}.items():
        for name in names if isinstance(names, dict) else ():
            if name not in KEYS or (name in used and table != "exclude"):
                continue
            if table != "keep" or name in FIRST_KEYS:
                raise InputError(f"`{name}` is an option, but stands in `{table}`. {MOVE_UP}")
            # A stored file may have kept a column under this name before it was an option.
            warn(
                "`{key}` in `keep` is taken as a column. If you mean the option: {remedy}",
                key=name,
                remedy=MOVE_UP,
            )


def derived_keys(file: StudyFile) -> dict[str, Any]:
    return {key: getattr(file, key) for key in DERIVED}


def _with_paths(settings: Mapping[str, Any], change: Callable[[str], Any]) -> dict[str, Any]:
    """The settings of a study, or of its cohort, with each path in them changed."""

    def changed(paths: Any) -> Any:
        if isinstance(paths, Mapping):
            return {name: changed(each) for name, each in paths.items()}
        return list(map(change, paths)) if isinstance(paths, list) else change(paths)

    found = {**settings, **{key: changed(settings[key]) for key in _PATH_KEYS if settings.get(key)}}
    if settings.get("records"):
        found["records"] = [with_paths(entry, change) for entry in settings["records"]]
    if settings.get("cohort"):
        found["cohort"] = _with_paths(settings["cohort"], change)
    return found
