"""A report's files, written all or none, and never over a file that a report did not write."""

import hashlib
import json
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from dca_surv.errors import InputError
from dca_surv.write.files import refuse_overwrite, restrict

PAGE, RECORD = "report.html", "provenance.json"
_DRAFT = ".draft-"
_OUTPUT_NAME = re.compile(
    r"report\.html|(tables|figures|models)/\w+\.(csv|svg|png|pdf|toml)", re.ASCII
)


def checksum(content: bytes | Path) -> str:
    """SHA-256, as `sha256sum` prints it."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_page(out: Path) -> bool:
    return out.suffix.lower() in (".html", ".htm")


def check_place(out: Path, inputs: Collection[Path], is_rounded: bool) -> None:
    """Refuse, before the work, a place where the report could not be written."""
    if not is_page(out):
        _replaceable(out, [PAGE, RECORD], inputs)
        return
    refuse_overwrite([out], inputs)
    beside = [name for name in _earlier_outputs(out.parent) if (out.parent / name).exists()]
    if any("/" in name for name in beside) and (is_rounded or out.name == PAGE):
        raise InputError(
            f"{out.parent} holds the tables of an earlier report, which would pass for this "
            "page's. Pass that folder, to replace them too, or write somewhere else."
        )


def _replaceable(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> list[str]:
    """The files of the earlier report in `folder`. Refuses if anything else is in the way."""
    if any(each.exists() and not each.is_dir() for each in (folder, *folder.parents)):
        raise InputError(f"{folder} is a file, or lies in one. Pass a folder for the results.")
    for source in inputs:
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{folder} is within the input {source}. Write somewhere else.")
    for draft in folder.glob(f"{_DRAFT}*"):  # hidden, so it would be exported unchecked
        raise InputError(
            f"{draft} is from a run that is writing now, or was killed while writing. If it was "
            "killed, take any earlier results that you need from it, and delete it."
        )
    earlier = _earlier_outputs(folder)
    present = [name for name in dict.fromkeys([*earlier, *names]) if (folder / name).exists()]
    refuse_overwrite([folder / name for name in present], inputs)
    for name in present:
        path = folder / name
        if not path.is_file() or checksum(path) != earlier.get(name):
            why = "has changed since it was written" if name in earlier else "is not from a report"
            raise InputError(f"{path} {why}, and would be lost. Move it, or write somewhere else.")
    return present


def write_folder(folder: Path, files: Mapping[str, bytes], inputs: Collection[Path]) -> None:
    """Put `files` in place of the earlier report.

    Its other files go too: they would pass for part of this one, perhaps without its `min_count`.
    """
    try:
        old = _replaceable(folder, files, inputs)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as draft:
            moves = [(folder / name, Path(draft, f"old-{Path(name).name}")) for name in old]
            for index, (name, content) in enumerate(files.items()):
                Path(draft, str(index)).write_bytes(content)
                restrict(Path(draft, str(index)), folder / name)
                (folder / name).parent.mkdir(exist_ok=True)
                moves.append((Path(draft, str(index)), folder / name))
            _move_all(moves)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Close its files, or choose another place."
        ) from error


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    started = []
    try:
        for source, target in moves:
            started.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(started):
            if not source.exists():
                target.replace(source)
        raise


def _earlier_outputs(folder: Path) -> dict[str, str]:
    """The checksums that an earlier report recorded. Anyone can edit them, so names are checked."""
    try:
        listed = dict(json.loads((folder / RECORD).read_bytes())["outputs_sha256"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    outputs = {name: digest for name, digest in listed.items() if _OUTPUT_NAME.fullmatch(str(name))}
    return outputs | {RECORD: checksum(folder / RECORD)}
