"""Whether a model's file would describe only a few people."""

import numpy as np
import pandas as pd

from dca_surv.estimate.compiled import Flags, Integers
from dca_surv.formula.design import Constants, Design
from dca_surv.formula.parse import Factor
from dca_surv.models.regression import Outcomes
from dca_surv.read.names import quoted_few
from dca_surv.threads import in_threads

_FEWEST_PEOPLE = 5


def why_revealing(
    design: Design, constants: Constants, outcomes: Outcomes, taught: Flags, copies: int
) -> str | None:
    """The cause and the remedy, if it would."""

    def categories(factor: Factor) -> Integers | None:
        values = design.filled(factor, constants)[taught]
        if factor in design.levels:
            return values
        # A number that most people share, as in a flag or an allele count, sets the rest apart.
        common = values == np.partition(values, middle := len(values) // 2)[middle]
        return common.view(np.int8) if common.mean() >= 0.5 else None

    few = f"fewer than {_FEWEST_PEOPLE} people, whom the model's file would describe"
    found = in_threads(categories, list(design.values), len(taught))
    kinds = {f: each for f, each in zip(design.values, found, strict=True) if each is not None}
    for factor, levels in design.levels.items():
        if len(pd.unique(kinds[factor])) < len(levels):  # its people all weigh 0
            return f"Column {factor.column!r} has a category of {few}. Leave those people out."
    for factors in dict.fromkeys([*zip(kinds), *design.formula.terms, design.formula.strata]):
        own = {each: kinds[each] for each in factors if each in kinds}
        cells = pd.DataFrame(dict(enumerate(own.values())))
        if own and cells.value_counts().min() < _FEWEST_PEOPLE * copies:
            names = quoted_few([each.column for each in own])
            subject = f"Column {names} has" if len(own) == 1 else f"Columns {names} together have"
            return f"{subject} a category of {few}. Merge it with another, or drop the term."
    if outcomes.event.sum() < _FEWEST_PEOPLE:
        return f"Column {outcomes.column!r} has an event in {few}. Fit it to more people."
    return None
