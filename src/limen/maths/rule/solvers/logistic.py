"""Logistic regression on standardised terms, with the ridge that the data ask for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Doubles
from limen.maths.rule.solvers.newton import Loss, Slope, curvatures, log_loss, minimise
from limen.maths.rule.terms import Term, evaluate, monotone_sign

RIDGE_RANGE = (1e-3, 1e4)
_CONSTANT_RIDGE = 1e-4  # keeps the constant finite where a class has no rows
_RIDGE_ROUNDS = 8


@dataclass(frozen=True)
class Design:
    """Terms at the training rows, less their means and over their deviations, below a row of ones.

    `signs` are those that the coefficients must keep for the sum to be monotone, or 0.
    """

    terms: tuple[Term, ...]
    means: Doubles
    scales: Doubles
    signs: Doubles
    matrix: Doubles

    @classmethod
    def of(cls, terms: Sequence[Term], columns: Doubles, directions: Mapping[int, int] | None = None) -> "Design":
        matrix = np.empty((len(terms) + 1, columns.shape[1]))
        means, scales, matrix[0] = np.empty(len(terms)), np.empty(len(terms)), 1
        _standardise(evaluate(terms, columns, out=matrix[1:]), means, scales)
        signs = [monotone_sign(term, directions) if directions else 0 for term in terms]
        return cls(tuple(terms), means, scales, np.array(signs, np.int64).astype(float), matrix)

    @property
    def bounds(self) -> Doubles | None:
        """The signs as `minimise` takes them."""
        return np.append(0, self.signs) if self.signs.any() else None

    def keeping(self, kept: Array) -> "Design":
        terms = tuple(self.terms[position] for position in kept.tolist())
        return Design(terms, self.means[kept], self.scales[kept], self.signs[kept], self.matrix[np.append(0, kept + 1)])

    def in_units(self, coefficients: Doubles) -> Doubles:
        """The same sums in the terms' own units. The constant stays first."""
        slopes = coefficients[:, 1:] / self.scales
        return np.column_stack([coefficients[:, 0] - slopes @ self.means, slopes])

    def at(self, coefficients: Doubles, columns: Doubles) -> Doubles:
        """The sums for other rows."""
        plain = self.in_units(coefficients)
        return plain[:, :1] + plain[:, 1:] @ evaluate(self.terms, columns)


@kernel(fastmath={"reassoc", "contract"})
def _standardise(values: Doubles, means: Doubles, scales: Doubles) -> None:
    for term in range(len(values)):
        line, total, squares = values[term], 0.0, 0.0
        for row in range(len(line)):
            total += line[row]
        mean = total / len(line)
        for row in range(len(line)):
            line[row] -= mean
        for row in range(len(line)):
            squares += line[row] * line[row]
        scale = math.sqrt(squares / len(line))
        means[term], scales[term] = mean, scale if scale > 1e-12 * abs(mean) else np.inf  # a constant gets no weight
        factor = 1 / scales[term]
        for row in range(len(line)):
            line[row] *= factor


@dataclass(frozen=True)
class Logistic:
    """Log-odds `coefficients @ design.matrix`."""

    design: Design
    coefficients: Doubles
    ridge: float
    slope: Slope

    @cached_property
    def covariances(self) -> Array:
        """Of each score's coefficients, the other scores being fixed."""
        penalty = np.diag(ridges(self.ridge, len(self.design.matrix)))
        return np.linalg.inv(curvatures(self.design.matrix, self.slope.curvature) + penalty)

    @property
    def log_odds(self) -> Doubles:
        return self.coefficients @ self.design.matrix

    @property
    def strengths(self) -> Doubles:
        """The log-likelihood that each score would lose without each term (Wald's test)."""
        return (self.coefficients**2 / np.diagonal(self.covariances, axis1=1, axis2=2))[:, 1:] / 2

    def left_out(self, freedom: float = 1.0) -> Doubles:
        """Each row's log-odds one Newton step towards the fit without it (Rad and Maleki, 2020).

        `freedom` is how many degrees of freedom each coefficient stands for.
        """
        log_odds = self.log_odds
        for odds, covariance, gradient, curvature in zip(log_odds, self.covariances, *self.slope[1:], strict=True):
            rows = np.flatnonzero(np.abs(gradient) > 1e-2 * np.abs(gradient).mean())
            values = self.design.matrix.take(rows, axis=1)
            variances = np.einsum("ij,ij->j", covariance @ values, values)
            odds[rows] += freedom * gradient[rows] * variances / np.maximum(1 - curvature[rows] * variances, 0.05)
        return log_odds

    def likeliest_ridge(self) -> float:
        """MacKay's step towards the ridge of greatest marginal likelihood."""
        variances = np.diagonal(self.covariances, axis1=1, axis2=2)[:, 1:]
        determined = (1 - self.ridge * variances).sum()
        ridge = (determined + 1e-9) / (np.square(self.coefficients[:, 1:]).sum() + 1e-9)
        return float(min(max(ridge, RIDGE_RANGE[0]), RIDGE_RANGE[1]))


def ridges(ridge: float, size: int) -> Doubles:
    return np.array([_CONSTANT_RIDGE] + [ridge] * (size - 1))


def refit(
    design: Design, loss: Loss, start: Doubles, ridge: float, tolerance: float = 1e-3, inverses: Array | None = None
) -> Logistic:
    penalty = ridges(ridge, len(design.matrix))
    coefficients, slope = minimise(loss, design.matrix, start, penalty, 0, tolerance, design.bounds, inverses)
    return Logistic(design, coefficients, ridge, slope)


def fit_logistic(design: Design, targets: Doubles, tolerance: float = 1e-3) -> Logistic:
    """Fit from the classes' shares, until the ridge settles."""
    start, loss = np.zeros((len(targets), len(design.matrix))), log_loss(targets)
    start[:, 0] = np.log(targets.sum(axis=1) + 1e-3)
    model = refit(
        design, loss, np.diff(start, axis=0) if len(start) == 2 else start - start.mean(axis=0), 4.0, tolerance
    )
    for _ in range(_RIDGE_ROUNDS * bool(design.terms)):
        ridge = model.likeliest_ridge()
        if 0.8 < ridge / model.ridge < 1.25:
            break
        model = refit(design, loss, model.coefficients, ridge, tolerance)
    return model
