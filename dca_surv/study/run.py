"""A study file to its report: the cohort, the risks, the curves and their calibration."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dca_surv.analysis import decision_curve
from dca_surv.biobank.cohort import build_cohort
from dca_surv.errors import DataWarning
from dca_surv.inputs.options import listed
from dca_surv.inputs.rows import needed_columns, read_rows
from dca_surv.models.calibration import calibration
from dca_surv.models.cross_fit import cross_fit
from dca_surv.models.extra import require
from dca_surv.models.predictors import read_predictors
from dca_surv.models.strategies import add_score
from dca_surv.present.writing import PathLike, refuse_overwrite
from dca_surv.results.curve import DecisionCurve
from dca_surv.study.disclosure import FEWEST_PEOPLE
from dca_surv.study.folder import PAGE, RECORD, replaceable
from dca_surv.study.provenance import PATH_KEYS
from dca_surv.study.report import is_page, publish
from dca_surv.study.results import Results
from dca_surv.study.study_file import Study, fitted_column, read_study


def run_study(path: PathLike, out: PathLike | None = None) -> Path:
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
    if file.cross_fit or file.add_score:
        require("sklearn", *["lifelines"] * bool(study.settings.horizons))
    with _recorded() as raised:
        results = _analyse(study)
    unit = "years" if file.cohort else file.time_unit
    results = replace(results, warnings=raised, inputs=study.inputs)
    return publish(results, place, file.min_count, file.title, unit, file)


@contextmanager
def _recorded() -> Iterator[list[Any]]:
    """Collect the warnings for the report, whatever the filters, and then pass them on."""
    raised: list[Any] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            yield raised
    finally:
        # The subgroups' curve repeats the overall one's warnings, with slightly different risks.
        distinct: dict[str, warnings.WarningMessage] = {}
        for warning in caught:
            distinct.setdefault(re.sub(r"[\d.]+%", "", str(warning.message)), warning)
        for warning in distinct.values():
            raised.append(warning)
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )


def _analyse(study: Study) -> Results:
    file, settings = study.file, study.settings
    source, flow = _source(study)
    fitted = {fitted_column(m, h) for m in settings.risks for h in settings.horizons or [None]}
    given = {name: kind for name, kind in needed_columns(settings).items() if name not in fitted}
    for section in (file.cross_fit, file.add_score):
        if section and section.groups:
            given.setdefault(section.groups, "label")
    data = read_predictors(source, study.predictors, given)
    data = data.assign(**dict(_fitted_risks(study, data)))

    # One gate for all, `by` included, so that every table is about the same people.
    rows = read_rows(data, settings)
    if flow is None:
        flow = pd.DataFrame({"step": ["In the data"], "remaining": [len(data)]})
    if rows.kept is not None:
        data = data[rows.kept]
        flow = pd.concat([flow, pd.DataFrame({"step": ["Missing values"], "remaining": len(data)})])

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
        rows.time,
    )


def _source(study: Study) -> tuple[Any, pd.DataFrame | None]:
    """The people, and the flow that led to them."""
    if study.file.cohort is None:
        return study.located(study.file.data or ""), None
    options = study.file.cohort.model_dump(exclude_none=True)
    for key in set(PATH_KEYS) & set(options):
        paths = [study.located(path) for path in listed(options[key])]
        options[key] = paths[0] if len(paths) == 1 else paths or None
    cohort = build_cohort(**options)
    return cohort.data, cohort.flow


def _fitted_risks(study: Study, data: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    file = study.file
    for horizon in study.settings.horizons or [None]:
        options: dict[str, Any] = study.shared | {"horizon": horizon, "seed": file.seed}
        for fit, section in ((add_score, file.add_score), (cross_fit, file.cross_fit)):
            if section is not None:
                for model, risks in fit(data, **section.model_dump(), **options).items():
                    yield fitted_column(model, horizon), risks


def _risk_groups(curve: DecisionCurve, min_count: int | None) -> int:
    """Ten, or fewer where the lowest of ten would hold too few events to be shown."""
    events = int(curve.counts()["events"].min())
    room = curve.n // (4 * FEWEST_PEOPLE) if min_count is None else events // (5 * min_count)
    return min(max(room, 2), 10)
