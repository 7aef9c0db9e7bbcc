"""The transforms that a formula may apply to a number. There are no others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dca_surv.estimate.compiled import Floats

# Outer knots sit inside the data, so that a few extreme people cannot bend the tails.
_OUTER_KNOTS = (0.05, 0.95)


@dataclass(frozen=True)
class Pointwise:
    """A function that learns nothing. Outside its `domain` it is not finite."""

    apply: Callable[[Floats], Floats]
    domain: str


@dataclass(frozen=True)
class Basis:
    """Columns made from everyone's values, with constants learned from the training values."""

    expand: Callable[[Floats, Floats, int], list[Floats]]
    keyword: str | None = None
    default: int = 1
    most: int = 1


def _standardised(values: Floats, training: Floats) -> Floats:
    return np.asarray((values - training.mean()) / (training.std() or 1.0))


def _powers(values: Floats, training: Floats, degree: int) -> list[Floats]:
    standard = _standardised(values, training)
    return [standard**power for power in range(1, degree + 1)]


def _natural_spline(values: Floats, training: Floats, df: int) -> list[Floats]:
    """A cubic spline that is straight beyond its outer knots. Tied knots count once."""
    standard = _standardised(values, training)
    quantiles = np.quantile(training, np.linspace(*_OUTER_KNOTS, df + 1))
    *knots, last = _standardised(np.unique(quantiles), training)
    beyond_last = np.maximum(standard - last, 0) ** 3
    cubics = [(np.maximum(standard - knot, 0) ** 3 - beyond_last) / (last - knot) for knot in knots]
    return [standard, *(cubic - cubics[-1] for cubic in cubics[:-1])]


POINTWISE = {
    "log": Pointwise(np.log, "above 0"),
    "log1p": Pointwise(np.log1p, "above -1"),
    "sqrt": Pointwise(np.sqrt, "from 0 up"),
    "logit": Pointwise(lambda p: np.log(p) - np.log1p(-p), "above 0 and below 1"),
    "cloglog": Pointwise(lambda p: np.log(-np.log1p(-p)), "above 0 and below 1"),
}
BASES = {
    "scale": Basis(_powers),
    "poly": Basis(_powers, "degree", default=2, most=5),
    "spline": Basis(_natural_spline, "df", default=3, most=10),
}
CATEGORY = "C"
