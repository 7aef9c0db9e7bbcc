"""`dca-surv init`: a commented study file to start from."""

from importlib.resources import files
from pathlib import Path

import click

from dca_surv.cli.flags import FILE, say
from dca_surv.errors import InputError


@click.command()
@click.argument("study", type=FILE, default="study.toml")
def init(study: Path) -> None:
    """Write a commented study file to start from.

    STUDY is its name, study.toml by default. An existing file is never replaced.
    """
    from dca_surv.write.files import write_file

    if study.exists():
        raise InputError(f"{study} already exists. Pass another name, or remove it first.")
    write_file(study, (files("dca_surv.study") / "templates/study.toml").read_bytes())
    say(f"Wrote {study}. Edit it, then: dca-surv run {study}")
