"""Logistic regression on standardised terms, with the ridge that the data ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limen.core.records import Array, Doubles
from limen.maths.rule.solvers.newton import Slope, curvatures, log_loss, minimise
from limen.maths.rule.terms import Term, evaluate

RIDGE_RANGE = (1e-3, 1e3)
_CONSTANT_RIDGE = 1e-4  # keeps the constant finite where a class has no rows
_RIDGE_ROUNDS = 8


@dataclass(frozen=True)
class Design:
    """Terms at the training rows, less their means and over their deviations, below a row of ones."""

    terms: tuple[Term, ...]
    means: Doubles
    scales: Doubles
    matrix: Doubles

    @classmethod
    def of(cls, terms: Sequence[Term], columns: Doubles) -> "Design":
        matrix = np.empty((len(terms) + 1, columns.shape[1]))
        matrix[0], values = 1, evaluate(terms, columns, out=matrix[1:])
        means = values.mean(axis=1)
        values -= means[:, None]
        scales = np.sqrt(np.einsum("ij,ij->i", values, values) / columns.shape[1])
        scales[scales <= 1e-14 * np.abs(means)] = np.inf  # a constant term gets no coefficient
        values *= 1 / scales[:, None]
        return cls(tuple(terms), means, scales, matrix)

    def keeping(self, positions: Sequence[int]) -> "Design":
        kept = np.array(positions, np.intp)
        terms = tuple(self.terms[position] for position in kept)
        return Design(terms, self.means[kept], self.scales[kept], self.matrix[np.r_[0, kept + 1]])

    def joined(self, other: "Design") -> "Design":
        means, scales = np.append(self.means, other.means), np.append(self.scales, other.scales)
        return Design(self.terms + other.terms, means, scales, np.vstack([self.matrix, other.matrix[1:]]))

    def in_units(self, coefficients: Doubles) -> Doubles:
        """The same sums in the terms' own units. The constant stays first."""
        slopes = coefficients[:, 1:] / self.scales
        return np.column_stack([coefficients[:, 0] - slopes @ self.means, slopes])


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
        size = len(self.design.matrix)
        return np.linalg.inv(curvatures(self.design.matrix, self.slope.curvature) + ridge_matrix(self.ridge, size))

    def likeliest_ridge(self) -> float:
        """MacKay's step towards the ridge of greatest marginal likelihood."""
        variances = np.diagonal(self.covariances, axis1=1, axis2=2)[:, 1:]
        determined = (1 - self.ridge * variances).sum()
        return float(np.clip((determined + 1e-9) / (np.square(self.coefficients[:, 1:]).sum() + 1e-9), *RIDGE_RANGE))


def ridge_matrix(ridge: float, size: int) -> Doubles:
    return np.diag([_CONSTANT_RIDGE] + [ridge] * (size - 1))


def refit(design: Design, targets: Doubles, start: Doubles, ridge: float, tolerance: float = 1e-3) -> Logistic:
    penalty = ridge_matrix(ridge, len(design.matrix))
    coefficients, slope = minimise(log_loss(targets), design.matrix, start, penalty, tolerance=tolerance)
    return Logistic(design, coefficients, ridge, slope)


def fit_logistic(design: Design, targets: Doubles) -> Logistic:
    """Fit from nothing, until the ridge settles."""
    model = refit(design, targets, np.zeros((1 if len(targets) == 2 else len(targets), len(design.matrix))), 1.0)
    for _ in range(_RIDGE_ROUNDS):
        ridge = model.likeliest_ridge()
        if 0.8 < ridge / model.ridge < 1.25:
            break
        model = refit(design, targets, model.coefficients, ridge)
    return model
