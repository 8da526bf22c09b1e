"""Jeon and Landgrebe's choice of the acceptance probability.

With `a` the fraction of the class accepted, `F(a)` the fraction of unlabelled rows accepted and `share` the class's
share of those, the class-averaged error is least where `F(a) - a` is, and the generalised total error (equation 5.c)
where `F(a) - (1 + miss_cost) share a` is. The overlap (F1) is greatest at the latter's minimum for one particular
cost, which the data sets: there the probability of membership is half of the F1 (Lipton and others, 2014).
"""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from limen.core.records import Doubles, Record, require
from limen.maths.find.settings import Criterion, FindSettings
from limen.maths.find.share import estimate_membership

_NODES = np.linspace(-4, 4, 65)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def automatic_window(scores: Doubles, count: float) -> float:
    """Silverman's rule of thumb (1986, equation 3.31) for `count` independent scores spread like these."""
    low, high = np.quantile(scores, [0.25, 0.75])
    deviation = scores.std()
    return float(0.9 * (min(deviation, (high - low) / 1.34) or deviation) * count**-0.2)


def crossing_window(scores: Doubles, count: float) -> float:
    """The window for finding where two estimated densities cross.

    Blurring both alike hardly moves the crossing, so twice the window that suits one density costs little bias.
    """
    return 2 * automatic_window(scores, count)


def fraction_above(
    scores: Doubles, cuts: Doubles, window: float, bound: float | None = None, reflect: bool = True
) -> Doubles:
    """The estimate's mass from each cut up to the bound, for sorted scores."""

    def above(at: Doubles) -> Doubles:
        # Counting above shifted cuts and averaging over the kernel costs nothing per score.
        return (len(scores) - np.searchsorted(scores, at[:, None] + window * _NODES)) @ _WEIGHTS / len(scores)

    if bound is None or window == 0:
        return above(cuts)
    return above(cuts) - above(2 * bound - cuts if reflect else np.array([bound]))


NEVER = float(np.finfo(np.float32).max)  # a threshold that no score reaches; its negative accepts every row
_STEPS = 200
_UNSEEN = 1e-5  # of the rows: members that the data holds even if its sample has none


class Curve(Record, frozen=True):
    """The errors at each candidate threshold, from accepting nothing to accepting everything.

    `acceptance` is the paper's `a` and `accepted` its `F(a)`. The false-alarm rate needs the share; the others do not.
    """

    threshold: Doubles
    acceptance: Doubles
    accepted: Doubles
    share: float

    def __post_init__(self) -> None:
        shapes = {array.shape for array in (self.threshold, self.acceptance, self.accepted)}
        require(shapes == {(self.threshold.size,)} and self.threshold.size > 1, "the curve's arrays differ in shape")
        require(0 <= self.share < 1, "the curve's share is not a fraction")

    @property
    def miss_rate(self) -> Doubles:
        return 1 - self.acceptance

    @property
    def false_alarm_rate(self) -> Doubles:
        return ((self.accepted - self.share * self.acceptance) / (1 - self.share)).clip(0, 1)

    @property
    def balanced_error(self) -> Doubles:
        return (self.miss_rate + self.false_alarm_rate) / 2

    @property
    def total_error(self) -> Doubles:
        return self.share * self.miss_rate + (1 - self.share) * self.false_alarm_rate

    @property
    def overlap(self) -> Doubles:
        """The F1 score: twice the members found, over the members and the found rows together."""
        unseen = _UNSEEN * self.acceptance
        hits = np.minimum(self.share * self.acceptance, self.accepted) + unseen
        return 2 * hits / (self.share + _UNSEEN + self.accepted + unseen)

    def at(self, threshold: float) -> tuple[float, float]:
        """`a` and `F(a)` at a threshold, for scores that are higher in the class."""
        a, accepted = (np.interp(threshold, self.threshold[::-1], y[::-1]) for y in (self.acceptance, self.accepted))
        return float(a), float(accepted)

    def best(self, criterion: Criterion, miss_cost: float = 1.0) -> int:
        """The position of the global minimum, ends included; of a flat stretch, the middle."""
        slope = 1.0 if criterion == "balanced" else (1 + miss_cost) * self.share
        error = -self.overlap if criterion == "overlap" else self.accepted - slope * self.acceptance
        least = np.flatnonzero(error <= error.min() + 1e-12)
        return int(least[len(least) // 2])


@dataclass(frozen=True)
class Threshold:
    """A chosen threshold, the fraction of the class that it accepts, and what it was chosen from."""

    threshold: float
    acceptance: float
    share: float
    window: float
    curve: Curve


def optimal_threshold(
    example_scores: Any,
    unlabelled_scores: ArrayLike,
    criterion: Criterion = "balanced",
    *,
    miss_cost: float = 1.0,
    share: float | None = None,
    acceptance: float | None = None,
    higher_is_class: bool = True,
    window: float | Literal["auto"] = "auto",
    bound: float | None = None,
    reflect: bool = True,
) -> Threshold:
    """Choose the threshold that separates one class from the rest, without examples of the rest.

    Parameters
    ----------
    example_scores : array of shape (n_examples,), or a frozen `scipy.stats` distribution
        Scores of known members that the scoring model has not seen, or their exact distribution.
    unlabelled_scores : array of shape (n_unlabelled,)
    criterion, miss_cost, share, acceptance
        As for `SignificanceClassifier`.
    higher_is_class : bool, default=True
        Rows at or above the threshold are accepted. Pass False for a distance, to accept those at or below it.
    window : float or "auto", default="auto"
        Deviation of the Gaussian Parzen kernel, in the units of the scores; 0 counts the scores as they are.
    bound : float, optional
        The most class-like score there can be, such as 0 for a distance.
    reflect : bool, default=True
        Fold the kernels back at `bound`. Without that the density just inside it is too low.

    Returns
    -------
    Threshold
        With `threshold`, `acceptance`, `share`, `window` and the error curves in `curve`.
    """
    FindSettings(criterion=criterion, miss_cost=miss_cost, share=share, acceptance=acceptance)  # refuses bad ones
    require(window == "auto" or window >= 0, f"window is {window}; give 'auto' or a number from 0 up")
    sign, exact = (1 if higher_is_class else -1), hasattr(example_scores, "ppf")
    if exact:
        example_scores = exact_quantiles(example_scores)
    examples, unlabelled = _sorted(example_scores, sign, "example"), _sorted(unlabelled_scores, sign, "unlabelled")
    top = None if bound is None else sign * bound
    require(top is None or max(examples[-1], unlabelled[-1]) <= top, f"some scores lie beyond the bound {bound}")
    if window == "auto":
        window = automatic_window(examples, len(unlabelled)) if exact else crossing_window(examples, len(examples))
    if share is None:
        share = estimate_membership(examples, unlabelled, len(examples)).share
    curve = trace_curve(examples, unlabelled, share, window, exact=exact, bound=top, reflect=reflect)
    if acceptance is None:
        best = curve.best(criterion, miss_cost)
        threshold, acceptance = float(curve.threshold[best]), float(curve.acceptance[best])
    else:
        threshold = fixed_threshold(curve, examples, acceptance)
    curve = msgspec.structs.replace(curve, threshold=sign * curve.threshold)
    return Threshold(sign * threshold, acceptance, share, window, curve)


def _sorted(scores: ArrayLike, sign: int, whose: str) -> Doubles:
    values = np.asarray(scores, np.float64)
    require(values.ndim == 1 and values.size > 0, f"the {whose} scores have shape {values.shape}; give one per row")
    require(np.isfinite(values).all(), f"the {whose} scores hold NaN or infinity; drop those rows")
    return np.sort(sign * values)


def trace_curve(
    examples: Doubles,
    unlabelled: Doubles,
    share: float,
    window: float,
    *,
    exact: bool = False,
    bound: float | None = None,
    reflect: bool = True,
) -> Curve:
    """The error curves of sorted scores.

    The paper knows the class's distribution (`exact`) and smooths only the unlabelled rows. Examples get the same
    kernel as those, so that what the two share is blurred alike and cancels.
    """
    quantiles = np.quantile(examples, np.linspace(0, 1, _STEPS + 1))
    tail = np.linspace(quantiles[0] - 4 * window, quantiles[_STEPS // 4], _STEPS // 2)
    body = np.linspace(quantiles[_STEPS // 4], quantiles[-1], _STEPS // 4)
    cuts = np.unique(np.r_[quantiles, tail, body])[::-1]
    acceptance = fraction_above(examples, cuts, 0.0 if exact else window, bound, reflect)
    accepted = fraction_above(unlabelled, cuts, window, bound, reflect)
    return Curve(np.r_[NEVER, cuts, -NEVER], np.r_[0, acceptance, 1], np.r_[0, accepted, 1], share)


def fixed_threshold(curve: Curve, examples: Doubles, acceptance: float) -> float:
    """The threshold that accepts a new member with at least this probability, for sorted scores of examples.

    Such a member is equally likely to fall in each of the n + 1 gaps between them. Beyond the lowest example no
    guarantee is possible, and the Parzen estimate's tail is used.
    """
    if acceptance in (0, 1):
        return -NEVER if acceptance else NEVER
    rank = min(int((1 - acceptance) * (len(examples) + 1) + 1e-9), len(examples))
    if rank > 0:
        return float(examples[rank - 1])
    return float(min(np.interp(acceptance, curve.acceptance[1:-1], curve.threshold[1:-1]), examples[0]))


def exact_quantiles(distribution: Any) -> Doubles:
    """Scores that stand for a frozen `scipy.stats` distribution."""
    return distribution.ppf((np.arange(9_999) + 1) / 10_000)
