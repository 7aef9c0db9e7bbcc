"""A study file, read and checked as far as is possible without its data."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dca_surv.errors import InputError
from dca_surv.people.gate import columns_of
from dca_surv.spec.limits import refuse_over_limit
from dca_surv.spec.options import DESIGN, OUTCOME, SAMPLING
from dca_surv.spec.report_options import ReportSettings, check_report, named_thresholds
from dca_surv.spec.settings import Settings, check_settings
from dca_surv.spec.thresholds import check_thresholds
from dca_surv.spec.values import listed, whole_number
from dca_surv.study.fitted import columns_for_fitting, fitted_column, fitted_models, score_models
from dca_surv.study.schema import FIRST_KEYS, MOVE_UP, StudyFile, validated
from dca_surv.study.source import cohort_outcome, input_files, refuse_swallowed_options


@dataclass(frozen=True)
class Study:
    """`file` is what was written, and the other fields are what follows from it.

    Attributes:
        shared: The options that fitting, the curve and calibration all take.
        risks: For `decision_curve`. Fitted models have columns that the run will add.
        settings: Those of the curve of everyone.
        factors: The columns of each subgroup analysis, with its options.
        predictors: The columns that the fitted models need.
    """

    path: Path
    file: StudyFile
    shared: dict[str, Any]
    risks: dict[str, Any]
    settings: Settings
    report: ReportSettings
    factors: list[dict[str, Any]]
    predictors: list[str]

    def located(self, path: str) -> Path:
        return self.path.parent / Path(path).expanduser()

    @property
    def inputs(self) -> list[Path]:
        return [self.path, *input_files(self.file, self.path.parent)]

    @property
    def subgroup_columns(self) -> list[str]:
        return [name for factor in self.factors for name in factor["by"]]

    @property
    def analysed(self) -> list[str]:
        """The columns of the data in which everyone needs a value."""
        settings = self.settings
        fitted = {fitted_column(m, h) for m in settings.risks for h in settings.horizons or [None]}
        names = [*columns_of(settings), *self.subgroup_columns, *listed(self.file.threshold_column)]
        return [name for name in dict.fromkeys([*names, *self.predictors]) if name not in fitted]

    @property
    def described(self) -> list[str]:
        """By default the subgroups' columns and the predictors."""
        file = self.file
        if file.describe is not None:
            return listed(file.describe)
        folds = {section.groups for section in (file.cross_fit, file.add_score) if section}
        names = dict.fromkeys([*self.subgroup_columns, *self.predictors])
        return [name for name in names if name not in folds]


def read_keys(path: Path) -> StudyFile:
    """The file as written, with its keys and their types checked."""
    with _faults_of(path):
        return validated(_parsed(path))


def read_study(path: Path) -> Study:
    with _faults_of(path):
        study = _study(path, read_keys(path))
        for each in study.inputs:
            if not each.exists():
                raise InputError(
                    f"There is no file {str(each)!r}. Paths are relative to the study file."
                )
    return study


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.file = Path(path.name)
        raise


def _parsed(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. `dca-surv init` writes one to start from."
        ) from None
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"It is not valid TOML: {error}. Put text in straight quotes, write paths with / "
            "and decimals with a point, and give each key once."
        ) from None


def _study(path: Path, file: StudyFile) -> Study:
    if (file.data is None) == (file.cohort is None):
        raise InputError("Give either `data`, a ready cohort, or [cohort], to build one.")
    shared = file.model_dump(include={*OUTCOME, *SAMPLING, *DESIGN})
    if file.cohort:
        shared |= cohort_outcome(file)
    elif file.event is None:
        raise InputError("`event` is missing. Name the outcome column of `data`.")
    factors = _factors(file)
    risks, written = _risks(file, check_settings(shared).horizons), dict(file)
    named = [*named_thresholds(written, "at"), *named_thresholds(written, "cuts")]
    curve = shared | file.model_dump(include={"harm", "level"}) | {"risks": risks}
    settings = check_settings(curve | {"thresholds": [*check_thresholds(file.thresholds), *named]})
    others = [
        check_settings(curve | each)
        for each in [*factors, {"threshold_column": file.threshold_column}]
    ]
    for key, least in {"seed": 0, "replicates": 2, "risk_groups": 1}.items():
        if getattr(file, key) is not None:
            whole_number(getattr(file, key), key, least)
    refuse_over_limit("risk groups", file.risk_groups or 0, "Pass fewer as `risk_groups`.")
    refuse_over_limit("replicates", file.replicates or 0, "A few thousand are enough.")
    # The score gets credit only for what it adds to a model that was refitted alike.
    if file.compare is None and file.add_score:
        written["compare"] = score_models(file)[::-1]
    if file.cohort:
        written["time_unit"] = "years"
    report = check_report(written, settings, from_extract=file.cohort is not None)
    predictors = columns_for_fitting(file)
    used = [name for each in others for name in columns_of(each)]
    refuse_swallowed_options(file, [*used, *predictors, *listed(file.describe)])
    return Study(path, file, shared, risks, settings, report, factors, predictors)


def _factors(file: StudyFile) -> list[dict[str, Any]]:
    columns = [tuple(listed(file.by)), *((name,) for name in listed(file.by_each))]
    factors = [
        {"by": each, **dict(file.subgroups or {})} for each in dict.fromkeys(columns) if each
    ]
    if bool(factors and file.prevalence) != (file.subgroups is not None):
        raise InputError(
            "A case-control study with `by` needs `prevalence` twice: at the top for everyone, and "
            "under [subgroups] as in {female = 0.05, male = 0.09}. No other takes [subgroups]."
        )
    if file.subgroups and len(factors) > 1:
        raise InputError(
            "With `prevalence`, a study takes one factor in `by` or `by_each`. Run one for each."
        )
    refuse_over_limit("factors", len(factors), "Pass fewer in `by_each`.")
    return factors


def _risks(file: StudyFile, horizons: tuple[float, ...]) -> dict[str, Any]:
    given: Mapping[str, Any] = (
        file.risks if isinstance(file.risks, dict) else {name: name for name in listed(file.risks)}
    )
    for label in given if isinstance(file.risks, dict) else []:
        if label in FIRST_KEYS:
            raise InputError(f"`{label}` is an option, but stands among the models. {MOVE_UP}")
    risks = {label: _by_horizon(columns) for label, columns in given.items()}
    for label in fitted_models(file, horizons):
        if label in risks:
            raise InputError(f"Two models are named {label!r}. Give each its own label.")
        by_horizon = {horizon: fitted_column(label, horizon) for horizon in horizons}
        risks[label] = by_horizon or fitted_column(label, None)
    if not risks:
        raise InputError("There are no models. Give `risks`, [cross_fit] or [add_score].")
    return risks


def _by_horizon(columns: str | dict[str, str]) -> Any:
    try:
        return columns if isinstance(columns, str) else {float(h): c for h, c in columns.items()}
    except ValueError:
        raise InputError(
            'In `risks`, a model\'s columns go by horizon, as in {5 = "c5", "7.5" = "c7"}.'
        ) from None
