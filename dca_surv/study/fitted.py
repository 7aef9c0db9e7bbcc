"""The models that a study fits for itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dca_surv.errors import InputError
from dca_surv.formula.parse import parse_formula
from dca_surv.models.cross_fit import cross_fit
from dca_surv.models.fit_model import fit_model
from dca_surv.models.folds import Splitting
from dca_surv.models.model import Model
from dca_surv.models.strategies import check_labels, score_formulas
from dca_surv.people.gate import read_people
from dca_surv.read.frames import column_of
from dca_surv.read.table import Columns
from dca_surv.spec.options import OUTCOME, SAMPLING
from dca_surv.spec.settings import check_settings, fold_column
from dca_surv.spec.values import listed, whole_number
from dca_surv.study.schema import FIRST_KEYS, MOVE_UP, StudyFile

_OPTIONS_OF_FITTING = (*OUTCOME, *SAMPLING, "cluster", "imputation")


def score_models(file: StudyFile) -> tuple[str, ...]:
    """The labels of [add_score]'s models, without and with the score."""
    return check_labels(file.add_score.labels) if file.add_score else ()


def fitted_models(file: StudyFile, horizons: tuple[float, ...]) -> list[str]:
    formulas = file.cross_fit.models if file.cross_fit else {}
    for label in formulas.keys() & FIRST_KEYS:
        raise InputError(f"`{label}` is an option, but stands among the models. {MOVE_UP}")
    if file.add_score and len(horizons) > 1:
        raise InputError("[add_score] takes one horizon, that of its `risk`. Run a study for each.")
    return [*score_models(file), *formulas]


def fitted_column(model: str, horizon: float | None) -> str:
    """A name that leaves a column of the data with the model's own name alone."""
    return f"{model} (cross-fitted{'' if horizon is None else f', horizon {horizon:.10g}'})"


def _sections(file: StudyFile, timed: bool) -> Iterator[tuple[Any, dict[str, str], list[str]]]:
    """Each section that fits models, its formulas by label, and their columns."""
    for section in filter(None, [file.add_score, file.cross_fit]):
        if section is file.add_score:
            both = score_formulas(
                section.risk, section.score, section.adjust, section.residualize, timed
            )
            formulas = dict(zip(score_models(file), both, strict=True))
        else:
            formulas = section.models
        columns = [name for text in formulas.values() for name in parse_formula(text).columns]
        yield section, formulas, list(dict.fromkeys(columns))


def columns_for_fitting(file: StudyFile) -> list[str]:
    needed = []
    for section, _, columns in _sections(file, timed=True):
        Splitting(section.folds, file.seed, section.groups)
        whole_number(section.repeats, "repeats", 1)
        needed += [*listed(section.groups), *columns]
    return needed


def _for_fitting(
    section: Any, columns: list[str], shared: dict[str, Any], data: Columns
) -> tuple[Columns, Any, dict[str, Any]]:
    """The people whom a section's models share, their rows, and the options of fitting."""
    options = {name: shared[name] for name in _OPTIONS_OF_FITTING if name in shared}
    rows: Any = slice(None)
    if options["missing"] == "drop":
        people = read_people(data, check_settings(options), [] if section.missing else columns)
        rows = people.rows
        data = {name: column.take(rows) for name, column in data.items()}
    return data, rows, options | {"missing": section.missing or "raise"}


def fitted_risks(file: StudyFile, shared: dict[str, Any], data: Columns) -> Columns:
    """The columns that fitting adds: risks and their folds. `shared` holds the study's options."""
    added = {}
    for section, formulas, columns in _sections(file, shared["time"] is not None):
        usable, rows, options = _for_fitting(section, columns, shared, data)
        options |= section.model_dump(include={"folds", "repeats", "groups"}) | {"seed": file.seed}
        for horizon in listed(shared["horizon"]) or [None]:
            risks = cross_fit(usable, formulas, **options | {"horizon": horizon})
            for label in formulas:
                name = fitted_column(label, horizon)
                for source, target in (label, name), (fold_column(label), fold_column(name)):
                    values = np.full(len(data[shared["event"]]), np.nan)
                    values[rows] = risks[source]
                    added[target] = column_of(target, values)
    return added


def final_models(file: StudyFile, shared: dict[str, Any], data: Columns) -> dict[str, Model]:
    """Each formula fitted to everyone whom it was cross-fitted to."""
    models = {}
    for section, formulas, columns in _sections(file, shared["time"] is not None):
        usable, _, options = _for_fitting(section, columns, shared, data)
        for label, formula in formulas.items():
            models[label] = fit_model(usable, formula, **options, level=file.level)
    return models
