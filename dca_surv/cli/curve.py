"""`dca-surv curve`: a decision curve, and all that follows from it, from a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

import dca_surv as dca
from dca_surv.cli import arguments

if TYPE_CHECKING:
    import pandas as pd

_PLOT_KINDS = ("net_benefit", "standardized", "avoided", "consequences", "difference")
_TABLES = {
    "curve": "",
    "difference": "",
    "consequences": "Consequences per 1,000 people",
    "ranges": "Where each strategy has the highest net benefit",
    "evpi": "Expected value of perfect information, in net benefit per person",
    "scan": "Each model minus the reference, in net benefit per person",
}
_MOST_THRESHOLDS_PRINTED = 40

_column = partial(click.option, metavar="COL")
_repeated = partial(click.option, multiple=True)
_flag = partial(click.option, is_flag=True)
_output = partial(click.option, type=click.Path(dir_okay=False, path_type=Path))


@click.command(
    epilog="""\b
Examples:
  dca-surv curve cohort.csv --event cad --risk clinical --risk polygenic
  dca-surv curve cohort.csv --event event --time years --horizon 10 \\
    --competing 2 --risk clinical --risk polygenic \\
    --compare polygenic clinical --out curve.csv --plot curve.png"""
)
@click.argument("file", type=click.Path(path_type=Path))
@_repeated(
    "--risk",
    "risks",
    required=True,
    metavar="COL",
    help="Column of predicted risks; repeat for each model. Label it with LABEL=COL, or for "
    "several horizons LABEL@HORIZON=COL.",
)
@_column("--event", required=True, help="Outcome column.")
@_column("--time", help="Follow-up column. Leave out for a binary outcome.")
@_repeated("--horizon", type=float, metavar="H", help="In the unit of --time; may be repeated.")
@_repeated(
    "--thresholds", metavar="LIST", help="0.05,0.1 or START:STOP:STEP.  [default: 0.01:0.99:0.01]"
)
@_repeated("--cause", metavar="VALUE", help="Value that means the event.  [default: 1]")
@_repeated("--competing", metavar="VALUE", help="Value that means a competing event.")
@_repeated("--no-event", metavar="VALUE", help="Value that means no event.  [default: 0]")
@_column("--weights", help="Column of sampling weights.")
@_repeated(
    "--prevalence",
    metavar="P",
    help="Population risk of a case-control sample; with --by, GROUP=P.",
)
@_repeated("--harm", metavar="MODEL=HARM", help="Harm per person: a number or a column.")
@_repeated("--by", metavar="COL", help="Subgroup column; may be repeated.")
@click.option(
    "--missing",
    type=click.Choice(["raise", "drop"]),
    default="raise",
    show_default=True,
    help="Stop at a missing value, or drop and count those people.",
)
@click.option("--level", default=0.95, show_default=True, help="Confidence level.")
@click.option("--compare", nargs=2, metavar="A B", help="Paired difference, A minus B.")
@click.option("--scan", metavar="REFERENCE", help="Compare every other model with this one.")
@_flag("--adjust", help="Widen the scan's intervals for the number of models.")
@_flag("--bands", help="Add bands that hold at all thresholds at once.")
@click.option(
    "--bootstrap", "replicates", type=int, metavar="N", help="Intervals from N replicates."
)
@click.option("--seed", default=0, show_default=True, help="For bands, bootstrap and EVPI.")
@_repeated(
    "--table",
    "tables",
    type=click.Choice(["consequences", "ranges", "evpi"]),
    help="Another table; may be repeated.",
)
@_output(
    "--out",
    help="Write the curve as .csv, .tsv or .parquet. Other tables go beside it, as in "
    "curve_difference.csv.",
)
@_output("--plot", help="Write the figure as .png, .svg or .pdf.")
@_repeated(
    "--plot-kind",
    "kinds",
    type=click.Choice(_PLOT_KINDS),
    help="What to draw. Any after the first goes beside it, as in curve_avoided.png.  "
    "[default: net_benefit, and difference with --compare]",
)
@_flag("--smooth", help="Smooth the lines. No number changes.")
@_flag("--harm-benefit", help="Add an axis of harm:benefit ratios.")
def curve(file: Path, **options: Any) -> None:
    """Net benefit of each model, treat-all and treat-none.

    FILE has a row per person: text (CSV, TSV, plain or compressed), Parquet or a folder of it,
    Excel, Stata or SAS.
    """
    from dca_surv.present.writing import write_table

    table_paths, figure_paths = _planned_outputs(file, options)
    result = _analyse(file, options)
    comparison = result.compare(*options["compare"]) if options["compare"] else None
    makers: dict[str, Callable[[], pd.DataFrame]] = {
        "curve": result.to_frame,
        "consequences": result.consequences,
        "ranges": result.ranges,
        "evpi": partial(result.evpi, options["seed"]),
        "scan": partial(result.scan, options["scan"], adjust=options["adjust"]),
    }
    if comparison:
        makers["difference"] = comparison.to_frame
    frames = {name: makers[name]() for name in _table_names(options)}

    _print(result, comparison, frames)
    for name, path in table_paths.items():
        write_table(frames[name], path)
    for kind, path in figure_paths.items():
        from dca_surv.present.figures import save_figure

        style = {name: options[name] for name in ("smooth", "harm_benefit")}
        if comparison and kind == "difference":
            save_figure(partial(comparison.plot, **style), path)
        else:
            save_figure(partial(result.plot, kind=cast(Any, kind), **style), path)
    for path in [*table_paths.values(), *figure_paths.values()]:
        click.echo(f"Wrote {path}", err=True)


def _table_names(options: dict[str, Any]) -> list[str]:
    asked = {"curve": True, "difference": options["compare"], "scan": options["scan"]}
    return [name for name in _TABLES if asked.get(name) or name in options["tables"]]


def _planned_outputs(
    file: Path, options: dict[str, Any]
) -> tuple[dict[str, Path], dict[str, Path]]:
    """Where each table and figure will go, checked before any long work."""
    from dca_surv.present.writing import figure_format, refuse_overwrite, table_separator

    def beside(first: Path | None, names: list[str]) -> dict[str, Path]:
        if first is None:
            return {}
        stem = Path(first.name.removesuffix(".gz")).stem
        named = {name: first.with_name(f"{stem}_{name}{first.name[len(stem) :]}") for name in names}
        return named | {names[0]: first}

    if "difference" in options["kinds"] and not options["compare"]:
        raise click.UsageError("--plot-kind difference needs --compare A B.")
    if options["adjust"] and not options["scan"]:
        raise click.UsageError("--adjust needs --scan REFERENCE.")
    if not options["plot"] and (options["kinds"] or options["smooth"] or options["harm_benefit"]):
        raise click.UsageError("--plot-kind, --smooth and --harm-benefit need --plot FILE.")
    kinds = options["kinds"] or ["net_benefit", *["difference"] * bool(options["compare"])]
    tables, figures = beside(options["out"], _table_names(options)), beside(options["plot"], kinds)
    if tables:
        table_separator(options["out"])
    if figures:
        figure_format(options["plot"])
    refuse_overwrite([*tables.values(), *figures.values()], [file])
    return tables, figures


def _analyse(file: Path, options: dict[str, Any]) -> "dca.DecisionCurve":
    from dca_surv.inputs.table import column_names
    from dca_surv.inputs.thresholds import parse_thresholds

    labelled = any("=" in text for text in options["risks"])
    as_given = (
        "event",
        "time",
        "cause",
        "competing",
        "no_event",
        "weights",
        "by",
        "missing",
        "level",
    )
    result = dca.decision_curve(
        file,
        arguments.risks(options["risks"], column_names(file) if labelled else []),
        horizon=options["horizon"] or None,
        thresholds=parse_thresholds(options["thresholds"]),
        prevalence=arguments.prevalence(options["prevalence"]),
        harm=arguments.by_name(options["harm"], "--harm"),
        **{name: options[name] for name in as_given},
    )
    if options["replicates"] is not None:
        result = result.bootstrap(options["replicates"], options["seed"])
    return result.bands(options["seed"]) if options["bands"] else result


def _print(
    result: "dca.DecisionCurve",
    comparison: "dca.Comparison | None",
    frames: dict[str, "pd.DataFrame"],
) -> None:
    from dca_surv.present.summary import comparison_summary, curve_summary, frame_summary

    most = _MOST_THRESHOLDS_PRINTED
    summaries = [curve_summary(result, most)]
    summaries += [comparison_summary(comparison, most)] if comparison else []
    summaries += [
        frame_summary(_TABLES[n], frame, most) for n, frame in frames.items() if _TABLES[n]
    ]
    click.echo("\n\n".join(summary.text() for summary in summaries))
