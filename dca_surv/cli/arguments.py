"""The text of the curve command's options, as the library's values."""

from collections.abc import Sequence
from typing import Any

from dca_surv.errors import InputError


def risks(texts: Sequence[str], columns: Sequence[str]) -> dict[str, Any]:
    """COLUMN, LABEL=COLUMN, or LABEL@HORIZON=COLUMN once for each horizon."""
    models: dict[str, Any] = {}
    for text in texts:
        label, equals, column = text.partition("=")
        if text in columns or not equals:
            label, column = text, text
        name, at, horizon = label.rpartition("@")
        if label != column and at and isinstance(key := number_or_text(horizon), float):
            by_horizon = models.setdefault(name, {})
            if isinstance(by_horizon, dict) and by_horizon.setdefault(key, column) == column:
                continue
        elif models.setdefault(label, column) == column:
            continue
        raise InputError(f"--risk gives {label!r} two columns. Give each model its own label.")
    return models


def by_name(texts: Sequence[str], flag: str) -> dict[str, float | str] | None:
    """NAME=VALUE pairs."""
    pairs = [text.rpartition("=") for text in texts]
    values = {name: number_or_text(value) for name, equals, value in pairs if equals}
    if len(values) < len(texts):
        raise InputError(f"Write each {flag} as NAME=VALUE, and name each once.")
    return values or None


def prevalence(texts: Sequence[str]) -> Any:
    """One number, or GROUP=NUMBER for each group."""
    if len(texts) == 1 and "=" not in texts[0]:
        return number_or_text(texts[0])
    return by_name(texts, "--prevalence")


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
