"""How much of the class there is, and how probable membership is at each score.

Let a row with score `s` be a member with probability `p(s)`. The share is then the mean of `p` over the unlabelled
rows, and members' scores have the unlabelled density times `p(s) / share`, which gives a likelihood for which rows are
the examples. `p` is a logistic curve, and the posterior over its slope and midpoint is summed on a grid. That `p` tends
to 1 is the assumption that makes a share identifiable at all: the most class-like rows are of the class.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from limen.core.records import Array, Doubles, Record, require

_BINS = 128  # of the scores; the likelihood needs only their histograms
_DEVIATIONS = np.linspace(-2.5, 6, 18)  # of the logarithm of the slope, under its normal prior
_ANCHOR = 2  # the weight, in rows, of the assumption that rows like the best tenth of the examples are members
_MOST_EVIDENCE = 300  # examples; beyond that the error is in the curve's shape, which more of them do not mend
_TAIL = 0.03  # of the posterior, cut from each end; it is overconfident, so this makes a 90% interval


class Membership(Record, frozen=True):
    """The probability of membership at ascending scores, and the share that it implies, with a 90% interval."""

    scores: Doubles
    probabilities: Doubles
    share: float
    interval: tuple[float, float]

    def __post_init__(self) -> None:
        require(
            self.scores.shape == self.probabilities.shape == (self.scores.size,), "the probabilities differ in shape"
        )
        require(self.scores.size > 0 and 0 <= self.share < 1, "the share is not a fraction")

    def probability(self, scores: Array) -> Doubles:
        return np.interp(scores, self.scores, self.probabilities)

    def with_prior(self, prior: float, balanced_threshold: float) -> "Membership":
        """The probabilities where the class has another share: by Bayes' rule, exactly `prior` at that threshold."""
        scores = np.unique(np.r_[self.scores, np.clip(balanced_threshold, self.scores[0], self.scores[-1])])
        odds = prior / (1 - prior) * self.probability(scores) / self.probability(np.array(balanced_threshold))
        return Membership(scores, odds / (1 + odds), self.share, self.interval)

    def score_at(self, probability: float) -> float:
        return float(np.interp(probability, self.probabilities, self.scores))


@dataclass(frozen=True)
class _Axis:
    """Bins of a scale on which the logistic curve is drawn, the score at each, and the prior of the curve's slope."""

    edges: Doubles
    scores: Doubles
    slopes: Doubles

    def histogram(self, scores: Doubles) -> Doubles:
        bins = np.searchsorted((self.scores[1:] + self.scores[:-1]) / 2, scores)
        return np.bincount(bins, minlength=_BINS) / len(scores)


def estimate_membership(
    members: Doubles, unlabelled: Doubles, count: float, calibrated: bool = False, share: float | None = None
) -> Membership:
    """Estimate from sorted scores, those of `members` being worth `count` independent examples.

    `calibrated` scores estimate `r / (1 + r)`; of others only the order is used. A known `share` is taken as exact.
    """
    axis = _axis(members, unlabelled, calibrated)
    density = axis.histogram(unlabelled)
    curves = _curves(axis, density, share)
    shares, posterior = curves @ density, _posterior(axis, curves, members, count, unlabelled)
    if share is not None:
        return Membership(axis.scores, np.tensordot(posterior, curves, 2).clip(0, 1), share, (share, share))
    order = np.argsort(shares, axis=None)
    weights = posterior.ravel()[order]
    low, share, high = np.interp(
        [_TAIL, 0.5, 1 - _TAIL], np.cumsum(weights) - weights / 2, shares.ravel()[order]
    ).tolist()
    share = min(max(share, 1e-9), 1 - 1e-9)
    # Which unlabelled rows happened to be drawn adds its own error.
    drawing = 1.645 * np.sqrt((share * (1 - share) + 1 / len(unlabelled)) / len(unlabelled))
    interval = max(share - math.hypot(share - low, drawing), 0.0), min(share + math.hypot(high - share, drawing), 1.0)
    return replace(estimate_membership(members, unlabelled, count, calibrated, share), interval=interval)


def _posterior(axis: _Axis, curves: Doubles, members: Doubles, count: float, unlabelled: Doubles) -> Doubles:
    """The weight of each slope and midpoint."""
    count, density = min(count, _MOST_EVIDENCE), axis.histogram(unlabelled)
    shares = curves @ density
    # The odds that a row with this score is an example rather than an unlabelled row.
    odds = count / len(unlabelled) * curves / shares[..., None]
    log_unlabelled = -np.log1p(odds)
    log_example = np.log(odds) + log_unlabelled
    log_likelihood = count * log_example @ axis.histogram(members) + len(unlabelled) * log_unlabelled @ density
    # Even steps of the midpoint crowd the shares near 0 and 1, which the second term undoes.
    best = min(int(np.searchsorted(axis.scores, np.quantile(members, 0.9))), _BINS - 1)
    log_prior = -(_DEVIATIONS[:, None] ** 2) / 2 + np.log(shares * (1 - shares) + 1e-12)
    log_posterior = log_likelihood + log_prior + _ANCHOR * np.log(curves[..., best])
    weights = np.exp(log_posterior - log_posterior.max())
    return weights / weights.sum()


def _axis(members: Doubles, unlabelled: Doubles, calibrated: bool) -> _Axis:
    if calibrated:
        edges = np.linspace(min(members[0], unlabelled[0]), max(members[-1], unlabelled[-1]) + 1e-9, _BINS + 1)
        return _Axis(edges, (edges[1:] + edges[:-1]) / 2, 9 * np.exp(0.45 * _DEVIATIONS))
    # Ranks among members and unlabelled rows, weighted equally.
    levels = np.linspace(0, 1, 4 * _BINS)
    pooled = np.concatenate([np.quantile(scores, levels, method="nearest") for scores in (members, unlabelled)])
    scores = np.quantile(pooled, np.linspace(0, 1, _BINS), method="nearest")
    return _Axis(np.linspace(0, 1, _BINS + 1), scores, 8 * np.exp(0.7 * _DEVIATIONS))


def _curves(axis: _Axis, density: Doubles, share: float | None) -> Doubles:
    """`p` at each bin (last index) for each slope and midpoint; with a known share, only the midpoints that give it."""
    low, high = axis.edges[0], axis.edges[-1]
    positions = (axis.edges[1:] + axis.edges[:-1]) / 2

    def logistic(midpoints: Doubles) -> Doubles:
        return 1 / (1 + np.exp((axis.slopes[:, None, None] * (midpoints[..., None] - positions)).clip(-40, 40)))

    if share is None:
        return logistic(np.linspace(low - 0.1, high, 110)[None])
    midpoints, step = np.full((len(axis.slopes), 1), (low + high) / 2), 10.0
    for _ in range(30):
        midpoints += np.where(logistic(midpoints) @ density > share, step, -step)
        step /= 2
    return logistic(midpoints)
