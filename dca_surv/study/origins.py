"""What a study file tells a report that results cannot: how the cohort and the risks were made."""

from dca_surv.reporting.provenance import Origins
from dca_surv.spec.settings import Settings
from dca_surv.study.fitted import risk_sentences
from dca_surv.study.schema import StudyFile
from dca_surv.study.source import cohort_sentences, settings_without_folders


def origins(file: StudyFile, settings: Settings) -> Origins:
    sentences = [*cohort_sentences(file), *risk_sentences(file, settings)]
    written = file.model_dump(exclude_none=True, exclude={"out"})
    return Origins(sentences, settings_without_folders(written))
