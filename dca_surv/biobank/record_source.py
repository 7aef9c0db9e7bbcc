"""One entry of `records`, checked as far as is possible without its data."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Number
from os import PathLike
from typing import Any

from dca_surv.biobank.codes import code_file
from dca_surv.errors import InputError
from dca_surv.expressions.parse import Expression, parse
from dca_surv.read.names import nearest
from dca_surv.spec.values import column_name, listed

ROLES = ("event", "prevalent", "death")
_FILES = ("file", "dates_from")


@dataclass(frozen=True)
class RecordSource:
    """The keys are in docs/records.md. Each role is True, for every record, or a code list."""

    file: Any
    id: str | None
    code: list[str]
    date: list[str]
    dates_from: Any
    on: list[str]
    where: Expression | None
    event: bool | list[Any]
    prevalent: bool | list[Any]
    death: bool | list[Any]
    period: list[str]
    match: str | None
    date_order: str | None

    @property
    def roles(self) -> dict[str, Any]:
        return {role: getattr(self, role) for role in ROLES if getattr(self, role)}

    @property
    def is_exact(self) -> bool:
        """The start of a concept's ID, or of an endpoint's name, says nothing of its meaning."""
        if self.match is None:
            return any(re.search(r"(?i)concept_id$|^endpoint$", name) for name in self.code)
        return self.match == "exact"


def record_sources(records: Any) -> list[RecordSource]:
    sources = []
    for number, entry in enumerate([records] if isinstance(records, Mapping) else listed(records)):
        try:
            sources.append(_source(entry))
        except InputError as error:
            raise InputError(f"In entry {number + 1} of `records`: {error}") from None
    return sources


def with_paths(entry: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """An entry as written, with each of its paths changed, those of its code lists included."""

    def changed(code: Any) -> Any:
        if isinstance(code, Mapping):
            return {**code, "file": change(code_file(code))}
        return code if code_file(code) is None else change(code)

    lists = [role for role in ROLES if not isinstance(entry.get(role, True), bool)]
    return {
        **entry,
        **{key: change(entry[key]) for key in _FILES if isinstance(entry.get(key), str | PathLike)},
        **{role: list(map(changed, _entries(entry[role]))) for role in lists},
    }


def _entries(codes: Any) -> list[Any]:
    return [codes] if isinstance(codes, Mapping) else listed(codes)


def _source(entry: Any) -> RecordSource:
    keys = [field.name for field in fields(RecordSource)]
    if not isinstance(entry, Mapping):
        raise InputError("Give it as keys and values, with `file`, `code`, `date` and `event`.")
    for key in entry:
        if key not in keys:
            hint = nearest(str(key), keys) or f"The keys are {', '.join(keys)}."
            raise InputError(f"Unknown key {key!r}. {hint}")
    given: dict[str, Any] = dict.fromkeys(keys) | dict(entry)
    for key in ("code", "date", "on", "period"):
        given[key] = [column_name(name, key) for name in listed(given[key])]
    for role in ROLES:
        if given[role] is not None and not isinstance(given[role], bool):
            given[role] = _entries(given[role])
            if not given[role]:
                raise InputError(f"`{role}` lists no codes. Add some, or remove it.")
    for key in _FILES:
        if isinstance(given[key], list | tuple | Number):
            raise InputError(f"`{key}` takes one file or frame. Give each file an entry.")
    if given["id"] is not None:
        given["id"] = column_name(given["id"], "id")
    if given["where"] is not None:
        given["where"] = parse(given["where"], "`where`")
    source = RecordSource(**given)
    if fault := _fault(source):
        raise InputError(fault)
    return source


def _fault(source: RecordSource) -> str | None:
    takes_all = [codes is True for codes in source.roles.values()]
    if source.period:
        is_alone = not (source.roles or source.code or source.date or source.dates_from is not None)
        if len(source.period) != 2 or source.file is None or not is_alone:
            return "`period` takes a `file` and its two columns of starts and ends, and no codes."
        return None
    faults = {
        "Say what its records mean, with `event`, `prevalent`, `death` or `period`.": not takes_all,
        "`date` is missing. Name the column of the records' dates or ages.": not source.date,
        "`code` is missing. Name the column of codes.": not source.code and not all(takes_all),
        "With `code`, list the codes that count. To take every record, as with `death=True`, add "
        "an entry with no `code`.": source.code and any(takes_all),
        "`file` is missing. Columns of dates in the extract go to `build_cohort`'s own `event` and "
        "`death`.": source.file is None and not source.code,
        "`on` joins `dates_from`, which is missing.": source.on and source.dates_from is None,
        "Several `date` columns stand in for each other, and do not pair with those of `code`. "
        "Give each column of codes an entry.": min(len(source.code), len(source.date)) > 1,
        "`match` must be 'prefix' or 'exact'.": source.match not in (None, "prefix", "exact"),
    }
    return next((fault for fault, applies in faults.items() if applies), None)
