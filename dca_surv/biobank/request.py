"""The arguments of `build_cohort`, each brought to one form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from dca_surv.errors import InputError
from dca_surv.read.faults import refuse_rows
from dca_surv.read.names import matching_columns
from dca_surv.read.strings import is_present, matches
from dca_surv.read.table import Columns

TimeColumns: TypeAlias = str | Sequence[str] | Mapping[str, str | None]
Names: TypeAlias = str | Sequence[str] | Mapping[str, str]
FlagOf: TypeAlias = dict[str, str | None]

_NO, _YES = r"(?i)^(0([.,]0+)?|false|no)$", r"(?i)^(1([.,]0+)?|true|yes)$"


@dataclass(frozen=True)
class Request:
    """Which columns of an extract say what. `event`, `death` and `lost` map times to flags."""

    id: str
    baseline: str
    event: FlagOf
    death: FlagOf
    lost: FlagOf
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


def with_flags(columns: TimeColumns | None) -> FlagOf:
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
    if (
        isinstance(end, tuple | list)
        and len(end) == 2
        and isinstance(end[0], str)
        and isinstance(end[1], Mapping)
    ):
        return end[1], end[0]
    if end is None or isinstance(end, tuple | list | Mapping):
        raise InputError(
            "State when the records stop being complete; an extract holds stray ones past that. "
            "Pass `end_of_follow_up` as a date, a column, or (region column, {region: date})."
        )
    return end, None


def refuse_unused_flags(columns: Columns, flags: Mapping[str, str]) -> None:
    """Raise if a bare time column disagrees with its flag about who had the event."""
    for name, flag in flags.items():
        says, filled = columns[flag].text, is_present(columns[name].text)
        remedy = (
            f"Pass {{{name!r}: {flag!r}}} ({name}={flag} on the command line), so that the flag "
            "says who had the event."
        )
        refuse_rows(
            filled & matches(says, _NO), name, f"is filled in although {flag!r} is 0", remedy
        )
        refuse_rows(~filled & matches(says, _YES), name, f"is empty although {flag!r} is 1", remedy)
