"""The final models' coefficients and files, as they may leave."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from dca_surv.disclosure.rounding import Rounding, round_step, significant, to_step
from dca_surv.errors import InputError
from dca_surv.models.model import Model, with_coefficients
from dca_surv.models.model_file import Coefficient

_DIGITS = 3
# The widest range of a term that counts people: a category, a flag or an allele count.
_WIDEST_COUNTING_RANGE = 2


def released_models(
    models: Mapping[str, Model], rounding: Rounding | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table of coefficients, and the text of each file that does not describe a few people."""
    frames, texts = [], {}
    for label, model in models.items():
        if rounding:
            model = with_coefficients(model, partial(_coarsened, rounding=rounding))
        frame = model.coefficients()
        frames.append(frame.assign(model=label)[["model", *frame]])
        with suppress(InputError):
            texts[label] = model.to_text(_DIGITS if rounding else None)
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(), texts


def _coarsened(term: Coefficient, span: float, rounding: Rounding) -> Coefficient:
    if term.se is None or term.ci_low is None or term.ci_high is None:
        return term
    se, least = float(significant(term.se, 2)), term.se / 1000
    if span == round(span) <= _WIDEST_COUNTING_RANGE:
        # 1 / se squared is about the events that the term rests on, and one moves it by se squared.
        events = float(rounding.of(term.centre).count((term.se * span) ** -2)) - rounding.error
        se = float(significant(max(events, 0.25) ** -0.5 / span, 2))
        least = min(rounding.unit * se**2 * span, se)
    step = float(round_step(least))
    estimate = float(to_step(term.estimate, step))
    z = float(significant((term.ci_high - term.ci_low) / 2 / term.se, 3))
    low, high = (estimate + (z * se + step / 2) * np.array([-1, 1])).tolist()
    return Coefficient(estimate=estimate, centre=term.centre, se=se, ci_low=low, ci_high=high)
