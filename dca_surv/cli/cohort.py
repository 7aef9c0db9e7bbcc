"""`dca-surv cohort`: an analysis cohort and its participant flow, from a raw extract."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

import dca_surv as dca

_column = partial(click.option, metavar="COL")
_times = partial(click.option, multiple=True, metavar="COL[=FLAG]")
_files = partial(click.option, multiple=True, type=click.Path(path_type=Path), metavar="FILE")
_output = partial(click.option, type=click.Path(dir_okay=False, path_type=Path))


@click.command(
    epilog="""\b
Example:
  dca-surv cohort extract.csv --id eid --baseline p53_i0 \\
    --event p131296 --event p131298 --death p40000_i0 --lost p191 \\
    --end-of-follow-up 2022-10-31 --withdrawn withdrawn.csv \\
    --scores scores.txt --keep age=p21022 --out cohort.parquet"""
)
@click.argument("extract", type=click.Path(path_type=Path))
@_column("--id", required=True, help="Column of IDs.")
@_column("--baseline", required=True, help="Column of dates or ages at entry.")
@_times(
    "--event",
    required=True,
    help="Column of the event's dates or ages, with its 0/1 flag column if it has one. "
    "Repeat to take the earliest.",
)
@_times("--death", help="The same for death, the competing event.")
@_times("--lost", help="The same for loss to follow-up.")
@click.option(
    "--end-of-follow-up",
    "--end",
    required=True,
    multiple=True,
    metavar="END",
    help="When the records stop being complete: a date, an age or a column. With --region, "
    "REGION=DATE once for each region.",
)
@_column("--region", help="Column of regions whose records end on different dates.")
@_files("--withdrawn", help="List of withdrawn IDs; may be repeated.")
@_files("--scores", help="PLINK 2, pgsc_calc or plain score file; may be repeated.")
@click.option(
    "--score",
    "score_names",
    multiple=True,
    metavar="[NEW=]NAME",
    help="Score to take; may be repeated.  [default: all]",
)
@click.option(
    "--score-value", metavar="NAME", help="Value to take.  [default: Z_norm2, else SUM, else AVG]"
)
@click.option(
    "--keep", multiple=True, metavar="[NEW=]COL", help="Column to carry over; may be repeated."
)
@click.option(
    "--date-order",
    type=click.Choice(["day_first", "month_first"]),
    help="How to read 01/02/2010, if no date in the file settles it.",
)
@_output("--out", help="Write the cohort: .csv, .tsv or .parquet.")
@_output("--flow", help="Write the participant flow likewise.")
def cohort(
    extract: Path, region: str | None, out: Path | None, flow: Path | None, **options: Any
) -> None:
    """Build an analysis cohort from a raw extract, and print the participant flow."""
    from dca_surv.present.writing import refuse_overwrite, table_separator, write_table

    outputs = [path for path in (out, flow) if path]
    refuse_overwrite(outputs, [extract, *options["withdrawn"], *options["scores"]])
    for path in outputs:
        table_separator(path)  # refuses an unknown suffix before the work, not after it
    for name in ("event", "death", "lost"):
        options[name] = _pairs(options[name])
    for name in ("score_names", "keep"):
        options[name] = {new: old or new for new, old in _pairs(options[name]).items()}
    options["end_of_follow_up"] = _end(options["end_of_follow_up"], region)

    built = dca.build_cohort(extract, **{name: value for name, value in options.items() if value})
    if out:
        write_table(built.data, out)
    if flow:
        write_table(built.flow, flow)
    click.echo(built)


def _pairs(texts: Sequence[str]) -> dict[str, str | None]:
    pairs: dict[str, str | None] = {}
    for left, _, right in (text.partition("=") for text in texts):
        if pairs.setdefault(left, right or None) != (right or None):
            raise click.UsageError(f"{left!r} is given twice, with different meanings.")
    return pairs


def _end(ends: Sequence[str], region: str | None) -> Any:
    if region and all("=" in end for end in ends):
        return region, _pairs(ends)
    if region or len(ends) > 1 or "=" in ends[0]:
        raise click.UsageError(
            "Give --end-of-follow-up once, or give --region COL and one "
            "--end-of-follow-up REGION=DATE for each region."
        )
    return ends[0]
