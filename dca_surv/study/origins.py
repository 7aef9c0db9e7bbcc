"""What a study file tells a report that results cannot: how the cohort and the risks were made."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from dca_surv.reporting.provenance import Origins
from dca_surv.spec.settings import Settings
from dca_surv.spec.values import listed
from dca_surv.study.fitted import risk_sentences
from dca_surv.study.schema import StudyFile
from dca_surv.study.source import PATH_KEYS, cohort_sentences


def origins(file: StudyFile, settings: Settings) -> Origins:
    sentences = [*cohort_sentences(file), *risk_sentences(file, settings)]
    return Origins(sentences, _study_settings(file))


def _study_settings(file: StudyFile) -> dict[str, Any]:
    def without_folders(options: Mapping[str, Any]) -> dict[str, Any]:
        # A Windows path splits at either kind of slash.
        names = {
            key: [PureWindowsPath(p).name for p in listed(options.get(key))] for key in PATH_KEYS
        }
        return {**options, **{k: v if len(v) > 1 else v[0] for k, v in names.items() if v}}

    settings = without_folders(file.model_dump(exclude_none=True, exclude={"out"}))
    return settings | ({"cohort": without_folders(settings["cohort"])} if file.cohort else {})
