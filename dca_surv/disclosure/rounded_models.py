"""The final models' coefficients and files, as they may leave."""

import tomllib
from collections.abc import Mapping
from functools import partial
from math import log
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.disclosure.rounding import Rounding, round_step, significant, to_step
from dca_surv.errors import InputError
from dca_surv.models.model import Model, with_coefficients
from dca_surv.models.model_file import Coefficient, Stored, text_of

_DIGITS = 3
# The ranges of a term that counts people: a category, a flag or an allele count.
_COUNTING_RANGES = (1, 2)


def released_models(
    models: Mapping[str, Model], rounding: Rounding | None, counts: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table of coefficients, and the text of each file that does not describe a few people.

    `counts` is the released table of that name.
    """
    frames, texts = [], dict[str, str]()
    for label, model in models.items():
        text = _text(model)
        if rounding:
            if text is None:  # the name of a term may be that of a few people
                continue
            scales = {1.0, *(factor.sd for factor in _stored(text).factors.values())}
            model = with_coefficients(model, partial(_coarsened, rounding=rounding, scales=scales))
            text = _with_coarse_baselines(_stored(model.to_text(_DIGITS)), rounding, counts)
        frame = model.coefficients()
        if rounding:  # it follows from the baseline, which is coarsened only in the file
            frame = frame[frame["se"].notna() | (frame["term"] != "intercept")]
        frames.append(frame.assign(model=label)[["model", *frame]])
        texts |= {label: text} if text else {}
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(), texts


def _text(model: Model) -> str | None:
    try:
        return model.to_text()
    except InputError:
        return None


def _stored(text: str) -> Stored:
    fields = tomllib.loads(text)
    return Stored.model_validate(
        {name: fields[name] for name in fields.keys() & Stored.model_fields}
    )


def _with_coarse_baselines(stored: Stored, rounding: Rounding, counts: pd.DataFrame) -> str | None:
    """A baseline is about its events over the people, so it goes in steps of a unit of events."""
    if any(each.stratum for each in stored.baselines):  # a stratum's events are not known here
        return None

    def coarse(total: float, events: float) -> float:
        step = rounding.unit / max(events, rounding.unit)
        return total and float(significant(np.exp(to_step(log(total), step)), _DIGITS))

    baselines = []
    for each in stored.baselines:
        (row,) = (
            counts[counts["horizon"] == each.horizon] if each.horizon else counts
        ).itertuples()
        # Odds rest as much on the people without the event.
        events = row.events if each.horizon else min(row.events, row.n - row.events)
        update: dict[str, Any] = {"event": coarse(each.event, events)}
        if each.competing:
            step = max(each.competing) * rounding.unit / max(row.competing, 1)
            update["competing"] = to_step(each.competing, step).tolist()
        baselines.append(each.model_copy(update=update))
    update = {"baselines": baselines}
    if stored.intercept:
        centred = sum(term.estimate * term.centre for term in stored.event.values())
        update["intercept"] = Coefficient(estimate=round(log(baselines[0].event) - centred, 4))
    return text_of(stored.model_copy(update=update), None, {})


def _coarsened(
    term: Coefficient, span: float, rounding: Rounding, scales: set[float]
) -> Coefficient:
    """`scales` are what the formula divides its columns by."""
    if term.se is None or term.ci_low is None or term.ci_high is None:
        return term
    se, least = float(significant(term.se, 2)), term.se / 1000
    if any(round(span * scale, 9) in _COUNTING_RANGES for scale in scales):
        # 1 / se squared is about the events that the term rests on, and one moves it by se squared.
        events = float(rounding.of(term.centre).count((term.se * span) ** -2)) - rounding.error
        se = float(significant(max(events, 0.25) ** -0.5 / span, 2))
        least = min(rounding.unit * se**2 * span, se)
    step = float(round_step(least))
    estimate = float(to_step(term.estimate, step))
    z = float(significant((term.ci_high - term.ci_low) / 2 / term.se, 3))
    low, high = (estimate + (z * se + step / 2) * np.array([-1, 1])).tolist()
    return Coefficient(estimate=estimate, centre=term.centre, se=se, ci_low=low, ci_high=high)
