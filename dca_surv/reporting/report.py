"""Results to a report: the page, the tables and the figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dca_surv.curve.result import DecisionCurve
from dca_surv.disclosure.release import release
from dca_surv.disclosure.results import (
    Results,
    check_at,
    check_comparisons,
    refuse_oversized_report,
)
from dca_surv.disclosure.rule import Rule
from dca_surv.errors import InputError
from dca_surv.performance.calibration import Calibration
from dca_surv.read.files import FilePath, file_and_part
from dca_surv.reporting.charts import draw_figures
from dca_surv.reporting.folder import PAGE, RECORD, checksum, write_folder
from dca_surv.reporting.methods import methods_paragraph
from dca_surv.reporting.page import page
from dca_surv.reporting.provenance import Origins, as_json, input_checksums, provenance
from dca_surv.reporting.wording import Wording
from dca_surv.spec.values import listed, whole_number
from dca_surv.write.files import refuse_overwrite, write_file
from dca_surv.write.formats import table_bytes

if TYPE_CHECKING:
    from dca_surv.biobank.cohort import Cohort


def report(
    curve: DecisionCurve,
    out: FilePath,
    *,
    at: float | Iterable[float] | None = None,
    compare: Sequence[str] | Sequence[Sequence[str]] | None = None,
    subgroups: DecisionCurve | None = None,
    calibration: Calibration | None = None,
    cohort: "Cohort | None" = None,
    min_count: int | None = None,
    title: str | None = None,
    time_unit: str | None = None,
    warnings: Iterable[Any] = (),
    inputs: FilePath | Iterable[FilePath] = (),
) -> Path:
    """Write the report of results in hand, and return the path of its page.

    No output holds an ID, or an estimate that describes fewer than five people. Whatever would is
    marked "withheld".

    Args:
        curve: The curve of everyone, made without `by`.
        out: A folder, for `report.html`, `tables/`, `figures/` and `provenance.json`; or a name
            that ends in `.html`, for the page alone. An earlier report there is replaced.
        at: The thresholds at which the decision is made. They must be among the curve's.
        compare: Two strategies, first minus second, or several such pairs. By default, each model
            minus the first, or a lone model minus treat-all.
        subgroups: The same curve made with `by`.
        calibration: Of the same people and models.
        cohort: What `curve` was made from, for the participant flow and, if the curve dropped
            nobody, the length of follow-up.
        min_count: The smallest count, other than 0, that may be shown or derived by subtraction.
            21 forbids 1 to 20, and 1 shows every threshold.
        title: The page's heading.
        time_unit: Such as "years", which is the default with `cohort`.
        warnings: Any beyond those that the results carry, as text or as
            `warnings.catch_warnings` records them.
        inputs: Files whose names and checksums to record.

    Raises:
        InputError: If the results are not of one analysis, or a file in `out` would be lost.

    >>> import tempfile
    >>> import dca_surv as dca
    >>> curve = dca.decision_curve(
    ...     dca.simulate_cohort(5000), "clinical", "event", time="time", horizon=10, competing=2
    ... )
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dca.report(curve, f"{folder}/cad.html", at=0.1, min_count=21).name
    'cad.html'
    """
    if not isinstance(curve, DecisionCurve) or curve.settings.by:
        raise InputError(
            "`curve` must be the result of `decision_curve` without `by`. Pass a curve with `by` "
            "as `subgroups`, beside it."
        )
    refuse_oversized_report(curve.settings)
    sources = [file_and_part(each)[0] for each in listed(inputs)]
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no file {str(source)!r}. Check `inputs`.")
    # The cohort's years are the curve's only if it read that column, and kept everyone.
    years = cohort.data["time"] if cohort and curve.settings.time == "time" else None
    results = Results(
        curve,
        check_at(at, curve.settings),
        check_comparisons(compare, curve.settings),
        subgroups,
        calibration,
        None if cohort is None else cohort.flow,
        None if curve.n_dropped else years,
        [*(w for r in (cohort, curve, calibration) if r for w in r.warnings), *listed(warnings)],
        sources,
    )
    return publish(
        results,
        Path(out).expanduser(),
        None if min_count is None else whole_number(min_count, "min_count", 1),
        title,
        time_unit or (None if years is None else "years"),
        Origins(),
    )


def publish(
    results: Results,
    out: Path,
    min_count: int | None,
    title: str | None,
    time_unit: str | None,
    origins: Origins,
) -> Path:
    """Make every output in memory, from released frames alone, and only then write."""
    released, inputs = release(results, Rule(min_count)), results.inputs
    words, alone = Wording.of(released, time_unit), is_page(out)
    figures = draw_figures(released, ("svg",) if alone else ("svg", "png"))
    record = provenance(released, origins, input_checksums(inputs))
    methods = methods_paragraph(released, words, origins.sentences)
    html = page(released, words, figures, record, title or "Decision curve analysis", methods)
    if alone:
        refuse_overwrite([out], inputs)
        write_file(out, html.encode())
        return out
    files = {PAGE: html.encode()} | {f"figures/{name}": each for name, each in figures.items()}
    for name, frame in released.tables.items():
        files[f"tables/{name}.csv"] = table_bytes(frame, Path(f"{name}.csv"))
    record["outputs_sha256"] = {name: checksum(content) for name, content in files.items()}
    write_folder(out, files | {RECORD: f"{as_json(record, 2)}\n".encode()}, inputs)
    return out / PAGE


def is_page(out: Path) -> bool:
    return out.suffix.lower() in (".html", ".htm")
