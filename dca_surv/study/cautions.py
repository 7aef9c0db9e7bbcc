"""Warnings as a report may show them: without folders, other libraries' text or small counts."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dca_surv.errors import DataWarning
from dca_surv.study.disclosure import WITHHELD, Rule

# What stays (quoted names, and the numbers in the library's advice), or else any other number.
_KEPT_OR_NUMBER = re.compile(
    r"""((?<!\w)(['"]).*?\2|\b1 - survival|\bnear 0 or 1\b)|(?<![\w.,])\d+(?:[.,]\d+)*+%?(?!\w)"""
)


def warning_texts(warnings: Iterable[Any], inputs: Iterable[Path], rule: Rule) -> tuple[str, ...]:
    """From text, warnings, or the records of `warnings.catch_warnings`."""
    names = {str(form): path.name for path in inputs for form in (path, path.resolve())}

    def text(warning: Any) -> str:
        if isinstance(warning, Warning) and not isinstance(warning, DataWarning):
            kind = type(warning).__name__
            return f"A library raised a {kind}. Its text is left out, as it may quote the data."
        words = str(warning)
        for path in sorted(names, key=len, reverse=True):
            words = words.replace(path, names[path])
        if (rule.min_count or 1) == 1:
            return words
        # These numbers cannot be set against the others, and a percentage times n is a count.
        return _KEPT_OR_NUMBER.sub(lambda found: found[1] or f"[{WITHHELD}]", words)

    return tuple(dict.fromkeys(text(getattr(each, "message", each)) for each in warnings))
