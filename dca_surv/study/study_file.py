"""A study file, read and checked as far as is possible without its data."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dca_surv.errors import InputError
from dca_surv.inputs.limits import refuse_over_limit
from dca_surv.inputs.names import nearest
from dca_surv.inputs.options import Settings, check_settings, listed, whole_number
from dca_surv.inputs.rows import needed_columns
from dca_surv.inputs.thresholds import check_thresholds, parse_thresholds
from dca_surv.models.folds import Splitting
from dca_surv.models.formula import formula_columns
from dca_surv.study.provenance import PATH_KEYS
from dca_surv.study.results import check_at, check_comparisons, refuse_oversized_report
from dca_surv.study.schema import FORMAT, SECTIONS, StudyFile

SCORE_MODELS = ("recalibrated", "with_score")
_OUTCOME_KEYS = {"event", "time", "horizon", "cause", "competing", "no_event", "weights"}
_MOVE_UP = "Move it above the first [heading]: everything under a heading belongs to that heading."


@dataclass(frozen=True)
class Study:
    """`file` is what was written, and the other fields are what follows from it.

    Attributes:
        shared: The options that fitting, the curve and calibration all take.
        risks: For `decision_curve`. Fitted models have columns that the run will add.
        settings: Those of the curve, with `by` if there are subgroups.
        predictors: The columns that the fitted models need.
    """

    path: Path
    file: StudyFile
    shared: dict[str, Any]
    risks: dict[str, Any]
    settings: Settings
    at: tuple[float, ...]
    comparisons: tuple[tuple[str, str], ...]
    predictors: list[str]

    def located(self, path: str) -> Path:
        return self.path.parent / Path(path).expanduser()

    @property
    def inputs(self) -> list[Path]:
        source = self.file.cohort or self.file
        named = (path for key in PATH_KEYS for path in listed(getattr(source, key, None)))
        return [self.path, *map(self.located, named)]


def read_study(path: Path) -> Study:
    try:
        study = _study(path, _validated(_parsed(path)))
        for each in study.inputs:
            if not each.exists():
                raise InputError(
                    f"There is no file {str(each)!r}. Paths are relative to the study file."
                )
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return study


def fitted_column(model: str, horizon: float | None) -> str:
    """A name that leaves a column of the data with the model's own name alone."""
    return f"{model} (cross-fitted{'' if horizon is None else f', horizon {horizon:.10g}'})"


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


def _validated(written: dict[str, Any]) -> StudyFile:
    stated = written.get("format", FORMAT)
    if type(stated) is int and stated != FORMAT:
        raise InputError(
            f"It has format {stated}, and this release reads format {FORMAT}. Upgrade dca_surv."
        )
    try:
        return StudyFile.model_validate(written)
    except ValidationError as error:
        # A misspelt key also leaves its right spelling missing, so unknown keys come first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(" ".join(dict.fromkeys(map(_explained, faults)))) from None


def _explained(fault: Mapping[str, Any]) -> str:
    place = [str(part) for part in fault["loc"]]
    section = place.pop(0) if place[0] in SECTIONS and len(place) > 1 else None
    fields = (SECTIONS[section] if section else StudyFile).model_fields
    key, where = place[0], f" in [{section}]" if section else ""
    if key in fields:
        verb = "is missing. It must be" if fault["type"] == "missing" else "must be"
        verb = "must be" if len(place) > 1 else verb
        misplaced = any(part in StudyFile.model_fields for part in place[2:3])
        moved = f" `{place[2]}` is under it. {_MOVE_UP}" if misplaced else ""
        return f"`{key}`{where} {verb} {fields[key].description}.{moved}"
    homes = [name for name, other in SECTIONS.items() if key in other.model_fields]
    if section and key in StudyFile.model_fields:
        hint = _MOVE_UP
    elif homes:
        hint = f"It belongs under [{'] or ['.join(homes)}]."
    else:
        hint = nearest(key, fields) or f"The keys are {', '.join(fields)}."
    return f"Unknown key {key!r}{where}. {hint}"


def _study(path: Path, file: StudyFile) -> Study:
    if (file.data is None) == (file.cohort is None):
        raise InputError("Give either `data`, a ready cohort, or [cohort], to build one.")
    shared = file.model_dump(include={*_OUTCOME_KEYS, "prevalence", "missing"})
    if file.cohort:
        shared |= _cohort_outcome(file)
    elif file.event is None:
        raise InputError("`event` is missing. Name the outcome column of `data`.")
    if bool(file.by and file.prevalence) != (file.subgroups is not None):
        raise InputError(
            "A case-control study with `by` needs `prevalence` twice: at the top for everyone, and "
            "under [subgroups] as in {female = 0.05, male = 0.09}. No other takes [subgroups]."
        )
    horizons = check_settings(**shared).horizons
    risks, at = _risks(file, horizons), check_at(file.at)
    written = file.thresholds
    grid, _ = check_thresholds(parse_thresholds([written]) if isinstance(written, str) else written)
    settings = check_settings(
        **shared | (file.subgroups.model_dump() if file.subgroups else {}),
        risks=risks,
        thresholds=[*grid, *at],
        harm=file.harm,
        by=file.by,
        level=file.level,
    )
    refuse_oversized_report(settings)
    for key, least in {"seed": 0, "min_count": 1, "replicates": 2}.items():
        if getattr(file, key) is not None:
            whole_number(getattr(file, key), key, least)
    refuse_over_limit("replicates", file.replicates or 0, "A few thousand are enough.")
    # The score gets credit only for what it adds to a model that was refitted alike.
    compare = SCORE_MODELS[::-1] if file.compare is None and file.add_score else file.compare
    comparisons = check_comparisons(compare, settings)
    predictors = _predictors(file)
    _refuse_swallowed_options(file, [*needed_columns(settings), *predictors])
    return Study(path, file, shared, risks, settings, at, comparisons, predictors)


def _cohort_outcome(file: StudyFile) -> dict[str, Any]:
    outcome = {"event": "event", "time": "time", "competing": 2, "time_unit": "years"}
    for key, value in (outcome | {"cause": 1, "no_event": 0}).items():
        if getattr(file, key) not in (None, value):
            raise InputError(
                f"`{key}` follows from [cohort], which gives `time` in years and `event` as 0, 1 "
                "or 2. Remove it from the top of the file."
            )
    if file.horizon is None:
        raise InputError("`horizon` is missing. Give the years over which the risks apply.")
    deaths = file.cohort is not None and file.cohort.death
    return {"event": "event", "time": "time", "competing": 2 if deaths else None}


def _refuse_swallowed_options(file: StudyFile, used: Collection[str]) -> None:
    """Under [cohort.keep], `weights = "w"` would keep a column and silently weight nobody."""
    keep = file.cohort and file.cohort.keep
    for name in keep if isinstance(keep, dict) else ():
        if name in StudyFile.model_fields and name not in used:
            raise InputError(f"`{name}` is an option, but stands in `keep`. {_MOVE_UP}")


def _risks(file: StudyFile, horizons: tuple[float, ...]) -> dict[str, Any]:
    given: Mapping[str, Any] = (
        file.risks if isinstance(file.risks, dict) else {name: name for name in listed(file.risks)}
    )
    formulas = file.cross_fit.models if file.cross_fit else {}
    for label in [*formulas, *(given if isinstance(file.risks, dict) else [])]:
        if label in StudyFile.model_fields:
            raise InputError(f"`{label}` is an option, but stands among the models. {_MOVE_UP}")
    risks = {label: _by_horizon(columns) for label, columns in given.items()}
    if file.add_score and len(horizons) > 1:
        raise InputError("[add_score] takes one horizon, that of its `risk`. Run a study for each.")
    for label in [*(SCORE_MODELS if file.add_score else ()), *formulas]:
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


def _predictors(file: StudyFile) -> list[str]:
    columns = []
    for section in filter(None, [file.cross_fit, file.add_score]):
        Splitting(section.folds, section.repeats, file.seed, section.groups)
    for formula in file.cross_fit.models.values() if file.cross_fit else ():
        columns += formula_columns(formula)
    if score := file.add_score:
        columns += [score.risk, *listed(score.score)]
        adjust = score.adjust
        columns += formula_columns(adjust) if isinstance(adjust, str) else listed(adjust)
    return columns
