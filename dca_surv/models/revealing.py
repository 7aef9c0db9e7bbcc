"""What a model's coefficients and file could tell of a few people."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dca_surv.estimate.compiled import Flags, Floats, Integers
from dca_surv.formula.design import Constants, Design
from dca_surv.formula.parse import Factor
from dca_surv.models.regression import Outcomes
from dca_surv.read.names import quoted_few
from dca_surv.spec.limits import FEWEST_TO_DESCRIBE
from dca_surv.threads import in_threads

_MOST_VALUES_THAT_COUNT = 3


@dataclass(frozen=True)
class Exposure:
    """
    Attributes:
        ranges: Of each term's values.
        counting: The terms with so few values, as a category, a flag or an allele count has, that
            a coefficient compares counts of people.
        refusal: Why a file would describe only a few people, if it would.
    """

    ranges: Mapping[str, float] = field(default_factory=dict)
    counting: frozenset[str] = frozenset()
    refusal: str | None = None

    @staticmethod
    def of(terms: Mapping[str, Floats], taught: Flags, refusal: str | None) -> "Exposure":
        ranges, counting = {}, set()
        for name, everyone in terms.items():
            ranges[name] = float(np.ptp(values := everyone[taught]))
            # The first people settle it for most terms, without hashing the rest.
            if all(len(pd.unique(v)) <= _MOST_VALUES_THAT_COUNT for v in (values[:999], values)):
                counting.add(name)
        return Exposure(ranges, frozenset(counting), refusal)


def why_revealing(
    design: Design, constants: Constants, outcomes: Outcomes, taught: Flags, copies: int
) -> str | None:
    """The cause and the remedy, if a file would describe only a few people."""

    def categories(factor: Factor) -> Integers | None:
        values = design.filled(factor, constants)[taught]
        if factor in design.levels:
            return values
        # A number that most people share, as in a flag or an allele count, sets the rest apart.
        common = values == np.partition(values, middle := len(values) // 2)[middle]
        return common.view(np.int8) if common.mean() >= 0.5 else None

    few = f"fewer than {FEWEST_TO_DESCRIBE} people, whom the model's file would describe"
    found = in_threads(categories, list(design.values), len(taught))
    kinds = {f: each for f, each in zip(design.values, found, strict=True) if each is not None}
    for factor, levels in design.levels.items():
        if len(pd.unique(kinds[factor])) < len(levels):  # its people all weigh 0
            return f"Column {factor.column!r} has a category of {few}. Leave those people out."
    for factors in dict.fromkeys([*zip(kinds), *design.formula.terms, design.formula.strata]):
        own = {each: kinds[each] for each in factors if each in kinds}
        cells = pd.DataFrame(dict(enumerate(own.values())))
        if own and cells.value_counts().min() < FEWEST_TO_DESCRIBE * copies:
            names = quoted_few([each.column for each in own])
            subject = f"Column {names} has" if len(own) == 1 else f"Columns {names} together have"
            return f"{subject} a category of {few}. Merge it with another, or drop the term."
    if outcomes.event.sum() < FEWEST_TO_DESCRIBE:
        return f"Column {outcomes.column!r} has an event in {few}. Fit it to more people."
    return None
