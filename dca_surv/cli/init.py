"""`dca-surv init`: a commented study file to start from."""

from importlib.resources import files
from pathlib import Path

import click

from dca_surv.errors import InputError


@click.command()
@click.argument("study", type=click.Path(dir_okay=False, path_type=Path), default="study.toml")
def init(study: Path) -> None:
    """Write a commented study file to start from.

    STUDY is its name, study.toml by default. An existing file is never replaced.
    """
    from dca_surv.present.writing import replacing

    if study.exists():
        raise InputError(f"{study} already exists. Pass another name, or remove it first.")
    with replacing(study) as draft:
        draft.write_bytes((files("dca_surv.study") / "templates/study.toml").read_bytes())
    click.echo(f"Wrote {study}. Edit it, then: dca-surv run {study}")
