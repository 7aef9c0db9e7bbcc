"""The models that a study fits for itself."""

from collections.abc import Iterator
from typing import Any

from dca_surv.errors import InputError
from dca_surv.formula.parse import parse_formula
from dca_surv.models.adapters.libraries import require
from dca_surv.models.cross_fit import cross_fit
from dca_surv.models.folds import Splitting
from dca_surv.models.strategies import add_score
from dca_surv.read.frames import column_of
from dca_surv.read.table import Columns
from dca_surv.reporting.wording import joined, quoted
from dca_surv.spec.settings import Settings
from dca_surv.spec.values import listed
from dca_surv.study.schema import KEYS, MOVE_UP, StudyFile


def score_models(file: StudyFile) -> tuple[str, ...]:
    """The labels of [add_score]'s models, without and with the score."""
    return ("recalibrated", "with_score") if file.add_score else ()


def fitted_models(file: StudyFile, horizons: tuple[float, ...]) -> list[str]:
    formulas = file.cross_fit.models if file.cross_fit else {}
    for label in formulas.keys() & KEYS:
        raise InputError(f"`{label}` is an option, but stands among the models. {MOVE_UP}")
    if file.add_score and len(horizons) > 1:
        raise InputError("[add_score] takes one horizon, that of its `risk`. Run a study for each.")
    return [*score_models(file), *formulas]


def fitted_column(model: str, horizon: float | None) -> str:
    """A name that leaves a column of the data with the model's own name alone."""
    return f"{model} (cross-fitted{'' if horizon is None else f', horizon {horizon:.10g}'})"


def columns_for_fitting(file: StudyFile) -> list[str]:
    columns = []
    for section in filter(None, [file.cross_fit, file.add_score]):
        Splitting(section.folds, section.repeats, file.seed, section.groups)
        columns += listed(section.groups)
    for formula in file.cross_fit.models.values() if file.cross_fit else ():
        columns += parse_formula(formula).columns
    if score := file.add_score:
        columns += [score.risk, *listed(score.score)]
        adjust = score.adjust
        columns += parse_formula(adjust).columns if isinstance(adjust, str) else listed(adjust)
    return columns


def fitted_risks(file: StudyFile, shared: dict[str, Any], data: Columns) -> Columns:
    """The columns that fitting adds. `shared` holds the options of the outcome and the sampling."""
    if file.cross_fit or file.add_score:
        require("sklearn", *["lifelines"] * bool(shared["time"]))
    columns = {}
    for horizon in listed(shared["horizon"]) or [None]:
        options: dict[str, Any] = shared | {"horizon": horizon, "seed": file.seed}
        for fit, section in ((add_score, file.add_score), (cross_fit, file.cross_fit)):
            if section is not None:
                for model, risks in fit(data, **section.model_dump(), **options).items():
                    name = fitted_column(model, horizon)
                    columns[name] = column_of(name, risks)
    return columns


def risk_sentences(file: StudyFile, settings: Settings) -> Iterator[str]:
    if file.risks:
        yield f"The risks of {quoted(file.risks)} were supplied, and were used as given."
    regression = "Cox regression" if settings.horizons else "logistic regression"
    if settings.horizons and settings.competing:
        regression = "cause-specific Cox regressions, combined into cumulative incidence"

    def fitted(section: Any) -> str:
        repeats = f", averaged over {section.repeats} splits" * (section.repeats > 1)
        groups = f", keeping people of the same {quoted(section.groups or '')} together"
        return (
            f"Risks came from {regression}, by {section.folds}-fold cross-fitting stratified by "
            f"event{groups * bool(section.groups)}{repeats} (seed {file.seed})."
        )

    if score := file.add_score:
        scale = "complementary log-log" if settings.horizons else "logit"
        adjusted = f", both adjusted for {quoted(score.adjust)}" if score.adjust else ""
        yield (
            f"The risk {quoted(score.risk)} was refitted on the {scale} scale, alone "
            f"({quoted('recalibrated')}) and with {quoted(score.score)} "
            f"({quoted('with_score')}){adjusted}. {fitted(score)}"
        )
    if file.cross_fit:
        models = (f"{quoted(name)} ({text})" for name, text in file.cross_fit.models.items())
        yield f"We fitted {joined(models)}. {fitted(file.cross_fit)}"
