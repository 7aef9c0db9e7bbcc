"""Results as a few lines and a small table, in text or HTML."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import islice

import pandas as pd

from dca_surv.present.panels import by_panel

_PANELS_SHOWN = 12
_PANEL_HEADINGS = ("Horizon {:g}", "Group {}")


@dataclass(frozen=True)
class Printout:
    """Paragraphs and tables, in order. A table is a list of rows, its header first."""

    blocks: Sequence[str | list[list[str]]]

    def text(self) -> str:
        parts = [printable(b) if isinstance(b, str) else _text_table(b) for b in self.blocks]
        return "\n\n".join(parts)

    def html(self) -> str:
        def block(each: str | list[list[str]]) -> str:
            if isinstance(each, str):
                return f"<p>{escape(each).replace(chr(10), '<br>')}</p>"
            rows = (
                "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
                for tag, row in zip(["th"] + ["td"] * len(each), each, strict=False)
            )
            return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

        # The classes stop a notebook from reading a $ in a name as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(block, self.blocks))}</div>'
        )


class Printable:
    """A result that prints, and shows in a notebook, as its printout."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._printout().text()

    def _repr_html_(self) -> str:
        return self._printout().html()


def printout_of(result: Printable, **options: int) -> Printout:
    return result._printout(**options)  # noqa: SLF001


def table(columns: Mapping[str, Iterable[str]]) -> list[list[str]]:
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def panels(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of the first few horizons and groups, each with its heading."""
    for key, rows in islice(by_panel(frame).items(), _PANELS_SHOWN):
        named = zip(_PANEL_HEADINGS, key, strict=True)
        yield (
            ". ".join(heading.format(value) for heading, value in named if value is not None),
            rows,
        )


def panels_left_out(frame: pd.DataFrame) -> list[str]:
    """A note, if `panels` does not give them all."""
    hidden = len(by_panel(frame)) - _PANELS_SHOWN
    return [f"{hidden:,} more groups and horizons are in the full table."] * (hidden > 0)


def printable(text: str) -> str:
    """A name from a file must not send control codes to a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _text_table(rows: list[list[str]]) -> str:
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("   ".join(map(str.rjust, row, widths)) for row in cells)
