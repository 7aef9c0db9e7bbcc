"""What a study file tells a report that results cannot: how the cohort and the risks were made."""

from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from dca_surv.reporting.provenance import Origins
from dca_surv.reporting.wording import joined, quoted
from dca_surv.spec.settings import Settings
from dca_surv.spec.values import listed
from dca_surv.study.schema import StudyFile
from dca_surv.study.study_file import PATH_KEYS


def origins(file: StudyFile, settings: Settings) -> Origins:
    fitters = ["scikit-learn", *["lifelines"] * bool(settings.horizons)]
    packages = fitters if file.cross_fit or file.add_score else []
    return Origins([*_cohort(file), *_risks(file, settings)], _study_settings(file), packages)


def _cohort(file: StudyFile) -> Iterator[str]:
    if (cohort := file.cohort) is None:
        return
    ends = ["the first event", *["death"] * bool(cohort.death)]
    ends += [*["loss to follow-up"] * bool(cohort.lost), "the administrative end of follow-up"]
    yield f"People were followed from baseline to the earliest of {joined(ends)}."
    if cohort.death:
        yield "Death before the event was a competing event."
    left = [*["had withdrawn"] * bool(cohort.withdrawn), "had the event on or before baseline"]
    left += ["had no usable dates or follow-up", *["lacked a score"] * bool(cohort.scores)]
    yield f"We excluded those who {', '.join(left[:-1])} or {left[-1]}."


def _risks(file: StudyFile, settings: Settings) -> Iterator[str]:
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


def _study_settings(file: StudyFile) -> dict[str, Any]:
    def without_folders(options: Mapping[str, Any]) -> dict[str, Any]:
        # A Windows path splits at either kind of slash.
        names = {
            key: [PureWindowsPath(p).name for p in listed(options.get(key))] for key in PATH_KEYS
        }
        return {**options, **{k: v if len(v) > 1 else v[0] for k, v in names.items() if v}}

    settings = without_folders(file.model_dump(exclude_none=True, exclude={"out"}))
    return settings | ({"cohort": without_folders(settings["cohort"])} if file.cohort else {})
