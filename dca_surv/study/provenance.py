"""What is needed to run a study again: its settings, the versions, and its inputs' checksums."""

import json
import platform
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from dca_surv.inputs.options import listed
from dca_surv.study.disclosure import WITHHELD
from dca_surv.study.folder import checksum
from dca_surv.study.release import Release

if TYPE_CHECKING:
    from dca_surv.study.schema import StudyFile

PATH_KEYS = ("data", "extract", "withdrawn", "scores")
_PACKAGES = ("dca_surv", "numpy", "pandas", "numba", "pyarrow", "matplotlib")
# Trying every ID against the checksum of a short list of withdrawals would name those people.
_GUESSABLE_BYTES = 1000


def input_checksums(inputs: Collection[Path]) -> list[dict[str, str]]:
    """By name alone, since a path can hold a user's name. A folder's is that of its files'."""

    def digest(path: Path) -> str:
        if not path.is_dir():
            guessable = path.stat().st_size < _GUESSABLE_BYTES and path.suffix.lower() != ".toml"
            return WITHHELD if guessable else checksum(path)
        files = sorted(each for each in path.rglob("*") if each.is_file())
        return checksum("".join(map(checksum, files)).encode())

    return [{"name": path.name, "sha256": digest(path)} for path in inputs]


def provenance(
    release: Release, file: "StudyFile | None", inputs: list[dict[str, str]]
) -> dict[str, Any]:
    packages = list(_PACKAGES)
    if file and (file.cross_fit or file.add_score):
        packages += ["scikit-learn", *["lifelines"] * bool(release.settings.horizons)]
    return {
        "settings": _curve_settings(release) if file is None else _study_settings(file),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "inputs": inputs,
    }


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)


def _study_settings(file: "StudyFile") -> dict[str, Any]:
    def without_folders(options: Mapping[str, Any]) -> dict[str, Any]:
        # A Windows path splits at either kind of slash.
        names = {
            key: [PureWindowsPath(p).name for p in listed(options.get(key))] for key in PATH_KEYS
        }
        return {**options, **{k: v if len(v) > 1 else v[0] for k, v in names.items() if v}}

    settings = without_folders(file.model_dump(exclude_none=True, exclude={"out"}))
    return settings | ({"cohort": without_folders(settings["cohort"])} if file.cohort else {})


def _curve_settings(release: Release) -> dict[str, Any]:
    settings = {key: value for key, value in vars(release.settings).items() if key != "edges"}
    settings |= {
        "by": release.by,
        "at": release.at if release.named else None,
        "compare": release.comparisons,
        "replicates": release.replicates,
        "bootstrap_seed": release.bootstrap_seed,
        "band_seed": release.band_seed,
        "min_count": release.rule.min_count,
    }
    return {key: value for key, value in settings.items() if value or value == 0}
