"""`dca-surv calibration`: calibration, discrimination and accuracy, from a file."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import dca_surv as dca
from dca_surv.cli.files import beside, deliver, parse_risks
from dca_surv.cli.flags import FILE, flags
from dca_surv.spec.calibration_options import CALIBRATION, CALIBRATION_PLOT


@click.command(
    epilog="""\b
Example:
  dca-surv calibration cohort.csv --event event --time years --horizon 10 \\
    --risk clinical --risk polygenic --compare polygenic clinical \\
    --out calibration.csv --plot calibration.png --at 0.1"""
)
@click.argument("file", type=click.Path(path_type=Path))
@flags(CALIBRATION)
@click.option("--compare", nargs=2, metavar="A B", help="Paired differences, A minus B.")
@click.option(
    "--out",
    type=FILE,
    help="Write the measures as .csv, .tsv or .parquet. Other tables go beside it, as in "
    "calibration_groups.csv.",
)
@click.option("--plot", type=FILE, help="Write the figure as .png, .svg or .pdf.")
@flags(CALIBRATION_PLOT)
def calibration(
    file: Path, compare: tuple[str, str] | None, out: Path | None, plot: Path | None, **options: Any
) -> None:
    """Calibration, AUC, C-index and Brier score of each model.

    FILE has a row per person, in any format that `curve` reads.
    """
    from dca_surv.read.files import file_and_part
    from dca_surv.write.files import refuse_overwrite
    from dca_surv.write.formats import figure_format, table_bytes, table_separator

    drawing = {name: options.pop(name) for name in CALIBRATION_PLOT}
    if not plot and any(drawing.values()):
        raise click.UsageError("--thresholds and --at need --plot FILE.")
    paths = beside(
        out, ["measures", "groups", "distribution", "smooth"] + ["difference"] * bool(compare)
    )
    if out:
        table_separator(out)
    formats = [figure_format(plot)] if plot else []
    refuse_overwrite([*paths.values(), *filter(None, [plot])], [file_and_part(file)[0]])

    result = dca.calibration(file, parse_risks(options.pop("risks"), file), **options)
    comparison = result.compare(*compare) if compare else None
    makers = {"measures": result.to_frame, "groups": result.groups, "smooth": result.smooth}
    makers["distribution"] = result.distribution
    if comparison:
        makers["difference"] = comparison.to_frame
    files = {path: table_bytes(makers[name](), path) for name, path in paths.items()}
    if plot:
        from dca_surv.present.plots.render import render

        files[plot] = render(partial(result.plot, **drawing), *formats)
    deliver(files, [out, plot], "\n\n".join(str(each) for each in (result, comparison) if each))
