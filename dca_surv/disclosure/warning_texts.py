"""Warnings as a report may show them: without folders, other libraries' text or small counts."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dca_surv.disclosure.rule import WITHHELD, Rule
from dca_surv.errors import DataWarning


class _Withheld:
    def __format__(self, _: str) -> str:
        return f"[{WITHHELD}]"


def warning_texts(warnings: Iterable[Any], rule: Rule) -> tuple[str, ...]:
    """From text, warnings, or the records of `warnings.catch_warnings`."""
    protects = (rule.min_count or 1) > 1

    def shown(field: Any) -> Any:
        # These numbers cannot be set against the others, and a percentage times n is a count.
        if protects and isinstance(field, int | float):
            return _Withheld()
        return field.name if isinstance(field, Path) else field

    def text(warning: Any) -> str:
        if isinstance(warning, DataWarning) and warning.fields:
            return warning.template.format(**{k: shown(v) for k, v in warning.fields.items()})
        if isinstance(warning, Warning) and not isinstance(warning, DataWarning):
            kind = type(warning).__name__
            return f"A library raised a {kind}. Its text is left out, as it may quote the data."
        own_words = str(warning)  # the user's, with no fields to go by
        return re.sub(r"\b\d+([.,]\d+)*\b%?", f"[{WITHHELD}]", own_words) if protects else own_words

    return tuple(dict.fromkeys(text(getattr(each, "message", each)) for each in warnings))
