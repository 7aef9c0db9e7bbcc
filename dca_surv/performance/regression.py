"""Regression of the outcome on the risk's own scale: calibration intercept, slope and curve."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from dca_surv.estimate.compiled import Floats, Integers
from dca_surv.estimate.influence import Measure
from dca_surv.estimate.population import Population
from dca_surv.performance.accuracy import unknown
from dca_surv.performance.links import Link, Terms, link_of

Basis: TypeAlias = Callable[[Floats], list[Floats]]

_MOST_PASSES = 100
_SETTLED = 1e-5  # the error that a Newton step of this size leaves is about its square
_FLAT = 1e-12
_BINS_PER_UNIT, _WIDEST_BINNED = 1024, 16
_BLOCK = 16_384


def blocks(count: int) -> Iterator[slice]:
    """Runs of people whose intermediate arrays stay in the processor's cache."""
    return (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK))


@dataclass(frozen=True)
class _Rows:
    """People, or bins of them. Each stratum has its own intercept."""

    x: Floats
    outcome: Floats
    weight: Floats
    stratum: Integers
    strata: int

    @cached_property
    def binned(self) -> "_Rows":
        """So fine that their fit is one Newton step from the people's."""
        sums = np.zeros((3, (2 * _WIDEST_BINNED * _BINS_PER_UNIT + 1) * self.strata))
        if len(self.x) < sums.shape[1]:
            return self
        for block in blocks(len(self.x)):
            x, weight = self.x[block], self.weight[block]
            place = (x.clip(-_WIDEST_BINNED, _WIDEST_BINNED) + _WIDEST_BINNED) * _BINS_PER_UNIT
            cell = place.astype(np.intp) * self.strata + self.stratum[block]
            amounts = weight, weight * x, weight * self.outcome[block]
            for total, amount in zip(sums, amounts, strict=True):
                np.add.at(total, cell, amount)
        used = np.flatnonzero(sums[0])
        weight, x, outcome = sums[:, used]
        return _Rows(x / weight, outcome / weight, weight, used % self.strata, self.strata)

    @cached_property
    def risks(self) -> Floats:
        """By stratum; 0 if it is empty."""
        bins = self.binned
        total = np.bincount(bins.stratum, bins.weight, self.strata)
        events = np.bincount(bins.stratum, bins.weight * bins.outcome, self.strata)
        return events / np.where(total > 0, total, 1)


class _Totals(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Floats
    information: Floats


@dataclass(frozen=True)
class _Model:
    """The coefficients are the intercepts and then those of `basis`. `offset` times x is added."""

    link: Link
    basis: Basis
    offset: float

    def design(self, rows: _Rows, block: slice) -> Floats:
        member = rows.stratum[block] == np.arange(rows.strata)[:, None]
        return np.array([*member, *self.basis(rows.x[block])], float)

    def walk(self, rows: _Rows, coefficients: Floats) -> Iterator[tuple[slice, Floats, Terms]]:
        for block in blocks(len(rows.x)):
            design = self.design(rows, block)
            linear = coefficients @ design + self.offset * rows.x[block]
            yield block, design, self.link.terms(linear, rows.outcome[block])

    def totals(self, rows: _Rows, coefficients: Floats) -> _Totals:
        parts = []
        for block, design, terms in self.walk(rows, coefficients):
            weighted = design * rows.weight[block]
            squares = ((weighted * each) @ design.T for each in terms[2:])
            parts.append((rows.weight[block] @ terms.loss, weighted @ terms.score, *squares))
        return _Totals(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]

    def minimise(self, rows: _Rows, start: Floats, spread: Floats) -> tuple[Floats, Floats] | None:
        """The best coefficients and the Hessian there. A step's size is that of its change in the
        linear predictor, which `spread` gives."""
        coefficients, here, share = start, self.totals(rows, start), 1.0
        for _ in range(_MOST_PASSES):
            matrix = next(filter(_curves_up, (here.hessian, here.information)), None)
            if matrix is None:
                return None
            step = np.linalg.solve(matrix, here.gradient)
            size = float(abs(step @ spread @ step)) ** 0.5
            if size < _SETTLED:
                return (coefficients + step, matrix) if matrix is here.hessian else None
            # A long step can land where the link is flat, and never come back.
            moved = coefficients + step * share / max(size, 1)
            if (there := self.totals(rows, moved)).loss <= here.loss * (1 + _FLAT):
                coefficients, here, share = moved, there, 1.0
            else:
                share /= 2
        return None

    def fit(self, people: _Rows, first: int = 0) -> list[Measure] | None:
        """The coefficients from the `first` on; None if the best are not finite."""
        if not ((people.risks > 0) & (people.risks < 1)).all():
            return None
        bins = people.binned
        shares = bins.weight / bins.weight.sum()
        designs = ((self.design(bins, block), shares[block]) for block in blocks(len(shares)))
        spread = np.sum([design * share @ design.T for design, share in designs], axis=0)
        start = np.zeros(len(spread))
        start[: people.strata] = self.link.apply(people.risks) - self.offset * (shares @ bins.x)
        best = self.minimise(bins, start, spread)
        if best and bins is not people:
            best = self.minimise(people, best[0], spread)
        if best is None:
            return None
        inverse = np.linalg.inv(best[1])[first:]
        derivatives = np.empty((len(inverse), len(people.x)))
        for block, design, terms in self.walk(people, best[0]):
            derivatives[:, block] = inverse @ design * (terms.score * (people.weight[block] > 0))
        return list(map(Measure, best[0][first:], derivatives))


def _curves_up(matrix: Floats) -> bool:
    eigenvalues = np.linalg.eigvalsh(matrix)
    return bool(eigenvalues[0] > _FLAT * abs(eigenvalues[-1]) + 1e-200)


class Regression:
    """Risks of 0 and 1 are left out, since no intercept or slope can move them.

    Attributes:
        x, weight: Each person's risk on the scale of `link`, and their weight in a fit.
    """

    def __init__(self, risk: Floats, outcome: Floats, population: Population) -> None:
        self.link, self._population = link_of(population), population
        self.x, graded = np.empty(len(risk)), (risk > 0) & (risk < 1)
        for block in blocks(len(risk)):
            self.x[block] = self.link.apply(np.where(graded[block], risk[block], 0.5))
        self.weight = population.weight if graded.all() else population.weight * graded
        self._people = _Rows(self.x, outcome, self.weight, np.zeros(len(risk), np.int8), 1)

    def intercept(self) -> Measure:
        """With the slope held at 1."""
        found = _Model(self.link, lambda _: [], 1).fit(self._people)
        return found[0] if found else unknown(self._population)

    def slope(self, fold: Integers | None) -> Measure:
        """Each fold has its own intercept, so that people are compared only within it."""
        people = self._people
        if fold is not None:
            risks = replace(people, stratum=fold, strata=int(fold.max()) + 1).risks
            mixed = (risks > 0) & (risks < 1)  # the rest would have an infinite intercept
            stratum, strata = np.maximum(mixed.cumsum() - 1, 0)[fold], max(int(mixed.sum()), 1)
            people = _Rows(self.x, people.outcome, self.weight * mixed[fold], stratum, strata)
        found = _Model(self.link, lambda x: [x], 0).fit(people, first=people.strata)
        return found[0] if found else unknown(self._population)

    def curve(self, basis: Basis) -> list[Measure] | None:
        """The intercept and then each column's coefficient; None if they are not finite."""
        return _Model(self.link, basis, 0).fit(self._people)
