"""A study file to its report: the cohort, the risks, the curves and their calibration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dca_surv.curve.analysis import decision_curve
from dca_surv.curve.result import DecisionCurve
from dca_surv.disclosure.results import Results
from dca_surv.disclosure.rule import FEWEST_PEOPLE
from dca_surv.errors import collected_warnings
from dca_surv.people.gate import read_people
from dca_surv.performance.calibration import calibration
from dca_surv.read.files import FilePath
from dca_surv.reporting.folder import PAGE, RECORD, replaceable
from dca_surv.reporting.report import is_page, publish
from dca_surv.study.fitted import fitted_column, fitted_risks
from dca_surv.study.origins import origins
from dca_surv.study.source import read_source
from dca_surv.study.study_file import Study, read_study
from dca_surv.write.files import refuse_overwrite


def run_study(path: FilePath, out: FilePath | None = None) -> Path:
    """Run the study that a TOML file describes, and return the path of the report's page.

    The file is checked before any data is read. Nothing is written until everything is ready, so a
    run that fails leaves an earlier report as it was.

    Args:
        path: The study file. Its keys are in docs/report.md, and `dca-surv init` writes one.
        out: As for `report`. By default the file's own `out`, or a folder beside it with its name
            and `-results`.

    Raises:
        InputError: If the file or the data cannot give a trustworthy result.

    >>> import pathlib, tempfile
    >>> import dca_surv as dca
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dca.simulate_cohort(3000, deaths=0, censored=0).to_csv(f"{folder}/cohort.csv")
    ...     study = pathlib.Path(folder, "study.toml")
    ...     _ = study.write_text('''
    ...         data = "cohort.csv"
    ...         risks = ["clinical", "polygenic"]
    ...         event = "event"
    ...         time = "time"
    ...         horizon = 10
    ...     ''')
    ...     dca.run_study(study).relative_to(folder).as_posix()
    'study-results/report.html'
    """
    study = read_study(Path(path).expanduser())
    file = study.file
    default = study.located(file.out or f"{study.path.stem}-results")
    place = default if out is None else Path(out).expanduser()
    if is_page(place):
        refuse_overwrite([place], study.inputs)
    else:
        replaceable(place, [PAGE, RECORD], study.inputs)
    with collected_warnings() as raised:
        results = _analyse(study)
    unit = "years" if file.cohort else file.time_unit
    results = replace(results, warnings=raised, inputs=study.inputs)
    return publish(results, place, file.min_count, file.title, unit, origins(file, study.settings))


def _analyse(study: Study) -> Results:
    file, settings = study.file, study.settings
    fitted = {fitted_column(m, h) for m in settings.risks for h in settings.horizons or [None]}
    given = [name for name in settings.columns if name not in fitted]
    data, flow = read_source(file, study.path.parent, [*given, *study.predictors])
    data |= fitted_risks(file, study.shared, data)
    # One gate for all, `by` included, so that every table is about the same people.
    people = read_people(data, settings)
    if people.kept is not None:
        data = {name: column.take(people.rows) for name, column in data.items()}
        flow = pd.concat(
            [flow, pd.DataFrame({"step": ["Missing values"], "remaining": len(people)})]
        )

    def curve(**changes: Any) -> DecisionCurve:
        options: dict[str, Any] = study.shared | {"thresholds": settings.thresholds} | changes
        result = decision_curve(data, study.risks, harm=file.harm, level=settings.level, **options)
        result = result.bootstrap(file.replicates, file.seed) if file.replicates else result
        return result.bands(file.seed) if file.bands else result

    overall = curve()
    groups = file.risk_groups or _risk_groups(overall, file.min_count)
    return Results(
        overall,
        study.at,
        study.comparisons,
        curve(by=settings.by, prevalence=settings.prevalence) if settings.by else None,
        calibration(data, study.risks, **study.shared, risk_groups=groups, level=settings.level),
        flow,
        people.time,
    )


def _risk_groups(curve: DecisionCurve, min_count: int | None) -> int:
    """Ten, or fewer where the lowest of ten would hold too few events to be shown."""
    events = int(curve.counts()["events"].min())
    room = curve.n // (4 * FEWEST_PEOPLE) if min_count is None else events // (5 * min_count)
    return min(max(room, 2), 10)
