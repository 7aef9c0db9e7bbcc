"""What the commands that analyse a file share: its risk columns, and where outputs go."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dca_surv.cli.flags import say
from dca_surv.errors import InputError
from dca_surv.spec.kinds import number_or_text


def parse_risks(texts: Sequence[str], file: Path) -> dict[str, Any]:
    """COLUMN, LABEL=COLUMN, or LABEL@HORIZON=COLUMN once for each horizon."""
    from dca_surv.read.table import Table

    columns = Table(file).names if any("=" in text for text in texts) else []
    models: dict[str, Any] = {}
    for text in texts:
        label, equals, column = text.partition("=")
        if text in columns or not equals:
            label, column = text, text
        name, at, horizon = label.rpartition("@")
        if label != column and at and isinstance(key := number_or_text(horizon), float):
            by_horizon = models.setdefault(name, {})
            if isinstance(by_horizon, dict) and by_horizon.setdefault(key, column) == column:
                continue
        elif models.setdefault(label, column) == column:
            continue
        raise InputError(f"--risk gives {label!r} two columns. Give each model its own label.")
    return models


def deliver(files: dict[Path, bytes], named: Sequence[Path | None], printout: str) -> None:
    """Files come first, since whatever reads the printout may stop reading."""
    from dca_surv.write.files import write_files

    asked = {path: files[path] for path in named if path}
    others = {path: content for path, content in files.items() if path not in asked}
    write_files(asked, others)
    say(printout)
    for path in [*asked, *others]:
        say(f"Wrote {path}", err=True)


def beside(first: Path | None, names: Sequence[str]) -> dict[str, Path]:
    """A path for each name: `first` itself, and then as in curve_difference.csv."""
    if first is None:
        return {}
    stem = Path(first.name.removesuffix(".gz")).stem
    named = {name: first.with_name(f"{stem}_{name}{first.name[len(stem) :]}") for name in names}
    return named | {names[0]: first}
