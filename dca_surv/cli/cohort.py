"""`dca-surv cohort`: an analysis cohort and its participant flow, from a raw extract."""

from pathlib import Path
from typing import Any

import click

import dca_surv as dca
from dca_surv.cli.flags import flags, say
from dca_surv.spec.cohort_options import COHORT
from dca_surv.spec.kinds import pairs

_OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command(
    epilog="""\b
Example:
  dca-surv cohort extract.csv --id eid --baseline p53_i0 \\
    --event p131296 --event p131298 --death p40000_i0 --lost p191 \\
    --end-of-follow-up 2022-10-31 --withdrawn withdrawn.csv \\
    --scores scores.txt --keep age=p21022 --out cohort.parquet"""
)
@click.argument("extract")
@flags(COHORT)
@click.option("--region", metavar="COL", help="Column of regions whose records end apart.")
@click.option("--out", type=_OUTPUT, help="Write the cohort: .csv, .tsv or .parquet.")
@click.option("--flow", type=_OUTPUT, help="Write the participant flow likewise.")
def cohort(
    extract: str, region: str | None, out: Path | None, flow: Path | None, **options: Any
) -> None:
    """Build an analysis cohort from a raw extract, and print the participant flow."""
    from dca_surv.read.files import file_and_part
    from dca_surv.write.files import refuse_overwrite, write_file
    from dca_surv.write.formats import table_bytes, table_separator

    options["withdrawn"] = options["withdrawn"] and list(map(Path, options["withdrawn"]))
    named = [extract, *(options["withdrawn"] or ()), *(options["scores"] or ())]
    inputs, outputs = [file_and_part(each)[0] for each in named], [*filter(None, [out, flow])]
    refuse_overwrite(outputs, inputs)
    for path in outputs:
        table_separator(path)  # refuses an unknown suffix before the work, not after it
    options["end_of_follow_up"] = _end(options["end_of_follow_up"], region)

    built = dca.build_cohort(extract, **options)
    if out:
        write_file(out, table_bytes(built.data, out), made_from=inputs)
    if flow:
        write_file(flow, table_bytes(built.flow, flow))
    say(built)


def _end(ends: list[str], region: str | None) -> Any:
    if region and all("=" in end for end in ends):
        return region, pairs(ends)
    if region or len(ends) > 1 or "=" in ends[0]:
        raise click.UsageError(
            "Give --end-of-follow-up once, or give --region COL and one "
            "--end-of-follow-up REGION=DATE for each region."
        )
    return ends[0]
