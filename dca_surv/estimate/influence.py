"""Influence, the one currency of uncertainty: each person's derivative of an estimate by their
own weight. Differences subtract influences, bands draw from them, and variances sum their squares.

People x thresholds is too large to hold, so a curve gives its influence in pools: `Sample.pooled`.
"""

from dataclasses import dataclass

from dca_surv.estimate.compiled import Floats


@dataclass(frozen=True)
class Measure:
    """One estimate with everyone's derivative. Arithmetic on measures is the delta method."""

    value: float
    derivative: Floats

    def __add__(self, other: "Measure") -> "Measure":
        return Measure(self.value + other.value, self.derivative + other.derivative)

    def __sub__(self, other: "Measure") -> "Measure":
        return Measure(self.value - other.value, self.derivative - other.derivative)

    def __mul__(self, other: "Measure") -> "Measure":
        derivative = self.derivative * other.value + self.value * other.derivative
        return Measure(self.value * other.value, derivative)

    def complement(self) -> "Measure":
        return Measure(1 - self.value, -self.derivative)

    def __truediv__(self, other: "Measure") -> "Measure":
        ratio = self.value / other.value
        return Measure(ratio, (self.derivative - ratio * other.derivative) / other.value)
