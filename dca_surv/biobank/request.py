"""The arguments of `build_cohort`, each brought to one form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from dca_surv.biobank.sources import Table
from dca_surv.errors import InputError
from dca_surv.inputs import cells
from dca_surv.inputs.names import matching_columns

Columns: TypeAlias = str | Sequence[str] | Mapping[str, str | None]
Names: TypeAlias = str | Sequence[str] | Mapping[str, str]
Flags: TypeAlias = dict[str, str | None]

_NO, _YES = r"(?i)^(0([.,]0+)?|false|no)$", r"(?i)^(1([.,]0+)?|true|yes)$"


@dataclass(frozen=True)
class Request:
    """Which columns of an extract say what. `event`, `death` and `lost` map times to flags."""

    id: str
    baseline: str
    event: Flags
    death: Flags
    lost: Flags
    end: Any  # one date or age, or a mapping from regions to them; None if `end_column` has it
    end_column: str | None  # of ends, or of regions
    keep: dict[str, str]

    @property
    def time_columns(self) -> list[str]:
        """The columns of dates or ages, baseline first."""
        ends = [self.end_column] if self.end_column and self.end is None else []
        return list(dict.fromkeys([self.baseline, *self.event, *self.death, *self.lost, *ends]))

    @property
    def columns(self) -> list[str]:
        """Every column to read."""
        flags = [*self.event.values(), *self.death.values(), *self.lost.values()]
        named = [self.id, *self.time_columns, *flags, self.end_column, *self.keep.values()]
        return [name for name in dict.fromkeys(named) if name is not None]

    def unused_flags(self, names: Sequence[str]) -> dict[str, str]:
        """For time columns given bare, the flags that FinnGen or INTERVENE would pair them with."""
        found = {}
        for name, flag in (*self.event.items(), *self.death.items(), *self.lost.items()):
            stem = re.fullmatch(r"(?i)(.+?)(_fu)?_(age|date)", name.strip())
            if flag is None and stem and len(siblings := matching_columns(stem[1], names)) == 1:
                found[name] = siblings[0]
        return found


def with_flags(columns: Columns | None) -> Flags:
    """A column, several, or a mapping, as a mapping from time column to flag column."""
    if isinstance(columns, Mapping):
        return dict(columns)
    return dict.fromkeys(renamed(columns))


def renamed(names: Names | None) -> dict[str, str]:
    """A name, several, or a mapping, as a mapping from new name to old."""
    if isinstance(names, Mapping):
        return dict(names)
    given = [] if names is None else [names] if isinstance(names, str) else names
    return {name: name for name in given}


def split_end(end: Any, names: Sequence[str]) -> tuple[Any, str | None]:
    """`end_of_follow_up` as a request's `end` and `end_column`."""
    if isinstance(end, str) and matching_columns(end, names):
        return None, end
    if isinstance(end, tuple | list) and len(end) == 2 and isinstance(end[1], Mapping):
        return end[1], end[0]
    if end is None or isinstance(end, tuple | list | Mapping):
        raise InputError(
            "State when the records stop being complete; an extract holds stray ones past that. "
            "Pass `end_of_follow_up` as a date, a column, or (region column, {region: date})."
        )
    return end, None


def refuse_unused_flags(table: Table, flags: Mapping[str, str]) -> None:
    """Raise if a bare time column disagrees with its flag about who had the event."""
    for name, flag in flags.items():
        says = cells.as_text(table.stored(flag))
        filled = cells.is_present(cells.as_text(table.stored(name)))
        contrary = {
            f"filled in although {flag!r} is 0": filled & cells.matches(says, _NO),
            f"empty although {flag!r} is 1": ~filled & cells.matches(says, _YES),
        }
        for fault, rows in contrary.items():
            if rows.any():
                raise InputError(
                    f"Column {name!r} is {fault} {cells.place(rows)}. Pass {{{name!r}: {flag!r}}} "
                    f"({name}={flag} on the command line), so that the flag says who had the event."
                )
