"""What a study file tells a report that results cannot: how the cohort and the risks were made."""

from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath
from typing import Any

from dca_surv.biobank.codes import code_file
from dca_surv.biobank.record_source import RecordSource
from dca_surv.biobank.request import Request
from dca_surv.reporting.provenance import Origins
from dca_surv.reporting.wording import joined, quoted
from dca_surv.spec.settings import Settings
from dca_surv.study.fitted import score_models
from dca_surv.study.schema import StudyFile
from dca_surv.study.source import cohort_request, derived_keys, settings_without_folders


def origins(file: StudyFile, settings: Settings) -> Origins:
    sentences = [*_cohort_sentences(file), *_risk_sentences(file, settings)]
    written = file.model_dump(exclude_none=True, exclude={"out"})
    return Origins(sentences, settings_without_folders(written))


def _cohort_sentences(file: StudyFile) -> Iterator[str]:
    """How the people were chosen and followed. They hold no counts."""
    if file.cohort is not None:
        yield from _follow_up_sentences(cohort_request(file))
    if exclude := derived_keys(file)["exclude"]:
        criteria = "; ".join(f"{step} ({' '.join(text.split())})" for step, text in exclude.items())
        yield f"We excluded those who met these criteria, or lacked their values: {criteria}."


def _follow_up_sentences(request: Request) -> Iterator[str]:
    has_periods = any(source.period for source in request.records)
    ends = ["the first event", *["death"] * request.has_deaths]
    ends += [*["loss to follow-up"] * bool(request.lost), *["the end of observation"] * has_periods]
    ends += ["the administrative end of follow-up"]
    yield f"People were followed from baseline to the earliest of {joined(ends)}."
    if codes := _codes(request.records, "event"):
        dates = f", or the date in {' or '.join(request.event)} if earlier" * bool(request.event)
        yield f"The event was the first record of {codes}{dates}."
    if request.has_deaths:
        yield "Death before the event was a competing event."
    left = [*["had withdrawn"] * bool(request.withdrawn), "had the event on or before baseline"]
    left += ["had no usable dates or follow-up", *["lacked a score"] * bool(request.scores)]
    yield f"We excluded those who {', '.join(left[:-1])} or {left[-1]}."
    if codes := _codes(request.records, "prevalent"):
        yield f"We also excluded those with a record on or before baseline of {codes}."
    if request.missing_flag:
        fate = "excluded" if request.missing_flag == "exclude" else "counted as non-cases"
        yield f"People with no event flag were {fate}."
    if request.relatives:
        yield "People connected by kinship of the third degree or closer formed one family."


def _codes(sources: Iterable[RecordSource], role: str) -> str:
    def shown(entry: Any) -> str:
        file = code_file(entry)
        return str(entry) if file is None else f"the codes in {PureWindowsPath(file).name}"

    def described(source: RecordSource) -> str:
        codes, where = source.roles[role], f" where {source.where.text}" if source.where else ""
        if codes is True:
            return f"any kind in {PureWindowsPath(source.file).name}{where}"
        return f"{', '.join(map(shown, codes))} in {' or '.join(source.code)}{where}"

    return "; or ".join(described(source) for source in sources if role in source.roles)


def _risk_sentences(file: StudyFile, settings: Settings) -> Iterator[str]:
    if file.risks:
        yield f"The risks of {quoted(file.risks)} were supplied, and were used as given."
    regression = "Cox regression" if settings.horizons else "logistic regression"
    if settings.horizons and settings.competing:
        regression = "cause-specific Cox regressions, combined into cumulative incidence"

    def fitted(section: Any) -> str:
        together = quoted(section.groups or settings.cluster or "")
        groups = f", keeping people of the same {together} together"
        return (
            f"Risks came from {regression}, by {section.folds}-fold cross-fitting stratified by "
            f"event{groups * bool(section.groups or settings.cluster)} (seed {file.seed})."
            + " Each imputed copy had its own fits, in the same folds." * bool(settings.imputation)
            + " Missing predictors took the training folds' median or commonest category."
            * bool(section.missing)
        )

    if score := file.add_score:
        scale = "complementary log-log" if settings.horizons else "logit"
        adjusted = f", both adjusted for {quoted(score.adjust)}" if score.adjust else ""
        residual = (
            f" Each score was first replaced by its residual from a linear regression on "
            f"{quoted(score.residualize or '')} in the training folds."
        ) * bool(score.residualize)
        without, with_score = map(quoted, score_models(file))
        yield (
            f"The risk {quoted(score.risk)} was refitted on the {scale} scale, alone ({without}) "
            f"and with {quoted(score.score)} ({with_score}){adjusted}.{residual} {fitted(score)}"
        )
    if file.cross_fit:
        models = (f"{quoted(name)} ({text})" for name, text in file.cross_fit.models.items())
        yield f"We fitted {joined(models)}. {fitted(file.cross_fit)}"
