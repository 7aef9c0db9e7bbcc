"""A formula's columns of numbers, with every constant learned from the training rows."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod

import numpy as np
from numpy.typing import NDArray

from dca_surv.errors import InputError
from dca_surv.estimate.compiled import Flags, Floats
from dca_surv.formula.parse import MOST_COLUMNS, Factor, Formula
from dca_surv.formula.transforms import BASES, CATEGORY, POINTWISE
from dca_surv.read.column import Column
from dca_surv.read.faults import refuse_rows
from dca_surv.read.table import Columns

_MOST_LEVELS = 100
# A column adds nothing if earlier columns leave less than this share of its variance.
_REDUNDANT = 1e-11


class Design:
    """The part of a formula's work that learns nothing, done once for all folds."""

    def __init__(self, formula: Formula, columns: Columns, uncorrelated: bool) -> None:
        """Making columns `uncorrelated` changes a penalised model or a tree, but a plain
        regression only converges more surely."""
        self.terms, self.uncorrelated = formula.terms, uncorrelated
        self.numbers: dict[Factor, Floats] = {}
        self.codes: dict[Factor, NDArray[np.intp]] = {}
        for factor in formula.factors:
            column = columns[factor.column]
            if _is_category(factor, column):
                self.codes[factor] = _codes(column)
            else:
                self.numbers[factor] = _numbers(factor, column)
        sizes = {factor: int(codes.max()) + 1 for factor, codes in self.codes.items()}
        width = sum(prod(sizes.get(factor, factor.size) for factor in term) for term in self.terms)
        if width > MOST_COLUMNS:
            raise InputError(
                f"A formula expands to {width:,} columns, and the limit is {MOST_COLUMNS}. Use "
                "fewer interactions, or merge categories."
            )

    def check_levels(self, training: NDArray[np.intp], held_out: NDArray[np.intp]) -> None:
        """Refuse a category about which a fold's model could know nothing."""
        for factor, codes in self.codes.items():
            seen = np.bincount(codes[training], minlength=codes.max() + 1) > 0
            unseen = np.zeros(len(codes), bool)
            unseen[held_out] = ~seen[codes[held_out]]
            fault = "has a category that is in one fold only, so that no model can learn its risk,"
            remedy = "Merge rare categories, or leave the column out."
            refuse_rows(unseen, factor.column, fault, remedy)

    def matrices(
        self, training: NDArray[np.intp], held_out: NDArray[np.intp], kinds: Sequence[Flags] = ()
    ) -> tuple[Floats, Floats, list[str]]:
        """Standardised, linearly independent columns for the training and the held-out rows.

        Also the terms with values that one of the `kinds` of training rows, such as the events,
        never has. Their coefficients can be infinite, which a library may not report.
        """
        rows, size = np.append(training, held_out), len(training)
        expanded = {
            factor: [codes[rows] == level for level in range(codes.max(), -1, -1)]
            for factor, codes in self.codes.items()
        } | {factor: _expand(factor, values[rows], size) for factor, values in self.numbers.items()}
        # Every level gets a column, which is right with or without the main effects of an
        # interaction. The redundant ones go below.
        columns = [(term, column) for term in self.terms for column in _product(term, expanded)]
        varying = [(term, column) for term, column in columns if _varies(column[:size])]
        if not varying:
            raise InputError("A formula's columns are constant in a fold. Use columns that vary.")
        matrix = np.array([column for _, column in varying], float)
        matrix -= matrix[:, :size].mean(axis=1, keepdims=True)
        products = matrix[:, :size] @ matrix[:, :size].T / size
        spread = np.sqrt(np.diag(products))
        matrix /= spread[:, None]
        correlations = products / np.outer(spread, spread)
        kept = _independent(correlations)
        matrix = matrix[kept]

        terms = []
        for people in map(np.flatnonzero, kinds):
            terms += [term for term, each in columns if not _varies(each[people]) and _varies(each)]
            # Some cells of an interaction of 0/1 numbers show only as a combination of columns.
            distinct = _independent(np.atleast_2d(np.cov(matrix[:, people], bias=True)))
            terms += [varying[i][0] for i in np.delete(kept, distinct) if len(varying[i][0]) > 1]
        if self.uncorrelated:
            matrix = np.linalg.inv(np.linalg.cholesky(correlations[np.ix_(kept, kept)])) @ matrix
        names = [":".join(factor.column for factor in term) for term in terms]
        return matrix[:, :size].T, matrix[:, size:].T, names


def _varies(column: Floats) -> bool:
    return bool(column.min() < column.max())


def _is_category(factor: Factor, column: Column) -> bool:
    if column.is_dates:
        raise InputError(
            f"Column {factor.column!r} holds dates. Convert it to a number first.",
            column=factor.column,
        )
    if factor.expansion == CATEGORY or column.is_number:
        return factor.expansion == CATEGORY
    if column.is_measurement:
        column.numbers  # noqa: B018  (names any text among them)
        raise InputError(
            f"Column {column.name!r} holds numbers as text. Convert it to numbers, or put it in "
            "C() if its values are categories.",
            column=column.name,
        )
    if factor.expansion or factor.pointwise:
        raise InputError(
            f"Column {factor.column!r} holds text or categories, but a formula transforms it as "
            "a number. Convert it to numbers, or use it plain.",
            column=factor.column,
        )
    return True


def _codes(column: Column) -> NDArray[np.intp]:
    codes, levels = vars(column.labels()).values()
    if len(levels) > _MOST_LEVELS:
        raise InputError(
            f"Column {column.name!r} has {len(levels):,} categories, and the limit is "
            f"{_MOST_LEVELS}. Merge them, or use the column as a number.",
            column=column.name,
        )
    return np.asarray(codes)


def _numbers(factor: Factor, column: Column) -> Floats:
    values: Floats = column.numbers.astype(float)
    refuse_rows(np.isinf(values), column.name, "has an infinite value", "Correct those rows.")
    known = ~np.isnan(values)
    for name in factor.pointwise:
        with np.errstate(all="ignore"):
            values = POINTWISE[name].apply(values)
        remedy = f"It needs values {POINTWISE[name].domain}: rescale or clip the column."
        fault = f"has a value that {name}() cannot take"
        refuse_rows(known & ~np.isfinite(values), column.name, fault, remedy)
    return values


def _expand(factor: Factor, values: Floats, training_size: int) -> list[Floats]:
    if factor.expansion is None:
        return [values]
    return BASES[factor.expansion].expand(values, values[:training_size], factor.size)


def _product(term: tuple[Factor, ...], expanded: Mapping[Factor, list[Floats]]) -> list[Floats]:
    return reduce(
        lambda left, right: [one * other for one in left for other in right],
        (expanded[factor] for factor in term),
    )


def _independent(correlations: Floats) -> list[int]:
    """The columns that are not combinations of earlier ones."""
    residual, kept = correlations.copy(), []
    for column in range(len(residual)):
        if residual[column, column] > _REDUNDANT:
            kept.append(column)
            residual -= np.outer(residual[column], residual[column]) / residual[column, column]
    return kept
