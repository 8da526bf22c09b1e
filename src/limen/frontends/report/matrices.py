"""Tables with a row for each true class and a column for each decision."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limen.core.phrases import number
from limen.core.records import Array, Label


class Cell(NamedTuple):
    """Its `tone` is right, wrong or further, and its `depth` from 0 to 1."""

    text: str
    tone: str
    depth: float


class Matrix(NamedTuple):
    """The totals are of each row; and of each column, and then of all."""

    decisions: Sequence[Label]
    rows: list[list[Cell]]
    row_totals: Sequence[str] = ()
    column_totals: Sequence[str] = ()


def count_matrix(counts: ArrayLike, decisions: Sequence[Label]) -> Matrix:
    """Shaded by the part of its true class that a cell holds."""
    counts = np.asarray(counts)
    return _with_totals(counts, counts.sum(axis=1, keepdims=True), decisions, "{:,.0f}".format)


def spending_matrix(spent: Array, decisions: Sequence[Label]) -> Matrix:
    """What each cell adds to the mean cost, with as many decimals as the largest needs."""
    largest = np.abs(spent).max()
    decimals = len(number(largest).partition(".")[2])
    return _with_totals(spent, largest, decisions, lambda value: f"{value:z,.{decimals}f}" if value else "0")


def cost_matrix(costs: ArrayLike, decisions: Sequence[Label]) -> Matrix:
    costs = np.asarray(costs)
    return Matrix(decisions, _cells(costs, np.abs(costs).max(), "{:z,.6g}".format))


def _with_totals(values: Array, scale: Array, decisions: Sequence[Label], spell: Callable[[float], str]) -> Matrix:
    totals = values.sum(axis=1), [*values.sum(axis=0), values.sum()]
    return Matrix(decisions, _cells(values, scale, spell), *(list(map(spell, each)) for each in totals))


def _cells(values: Array, scale: Array, spell: Callable[[float], str]) -> list[list[Cell]]:
    depths = np.sqrt(np.abs(values) / np.maximum(scale, 1e-300)).round(2)

    def cell(truth: int, decision: int) -> Cell:
        tone = "right" if truth == decision else "wrong" if decision < len(values) else "further"
        return Cell(spell(values[truth, decision]), tone, float(depths[truth, decision]))

    return [[cell(truth, decision) for decision in range(values.shape[1])] for truth in range(len(values))]
