"""From held-out scores to the threshold, the probabilities and the evidence for what find reports."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace

from limen.core.records import Doubles, Floats
from limen.core.sample import Selection
from limen.maths.find.assessment import Evidence, Interval, Rates
from limen.maths.find.cross_fit import Examples, HeldOut, Scorer
from limen.maths.find.p_values import discovery_threshold
from limen.maths.find.settings import Criterion, FindSettings
from limen.maths.find.share import Membership, estimate_membership
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.find.statistics.gaussian import Gaussian
from limen.maths.find.threshold import (
    Curve,
    automatic_window,
    crossing_window,
    exact_quantiles,
    fixed_threshold,
    trace_curve,
)

_MIXING = (0, 1 / 3, 2 / 3, 1)  # the most of the scene's mean that a member's score may hold, in each scenario
_RESAMPLED = 2_000  # scores that stand for weighted examples
_CORE_PRIOR = 10  # members; the held-out estimate of how many reach the core weighs as much as these
_FEWEST_GROUPS = 10  # that can support a rate
_INDISTINCT = (
    "The examples score much like the other rows: either nearly all rows are of the class or these columns do not tell "
    "it apart, so no share or error rate is given."
)
_DRAWN = (
    "Polygons are no random sample of the class, so the share's interval is wide and the error rates are only ranges. "
    "For firm figures, label random points: see `limen sample`."
)
_DRAWN_AND_UNCALIBRATED = (
    "Polygons are no random sample of the class, and only the statistic 'auto' can allow for that, so no share or "
    "error rate is given."
)


@dataclass(frozen=True)
class Scores:
    """Sorted held-out scores.

    `members` holds each credible scenario for the members' scores, the plain one first and the one to decide by last.
    They come from `count` groups that weigh as `effective_size` single examples, or from the `exact` distribution.
    `final` is what the final model gives to the unlabelled rows. `calibrated` scores estimate `r / (1 + r)`; `drawn`
    examples are polygons.
    """

    members: list[Doubles]
    unlabelled: Doubles
    final: Floats
    count: int
    effective_size: float
    exact: bool
    bound: float | None
    calibrated: bool
    drawn: bool

    def curve(self, share: float, for_crossing: bool = False) -> Curve:
        """`a` and `F(a)`. The wider window steadies the place of a crossing, but would overstate the errors there."""
        members, rule = self.members[-1], crossing_window if for_crossing else automatic_window
        window = automatic_window(members, len(self.unlabelled)) if self.exact else rule(members, self.count)
        return trace_curve(members, self.unlabelled, share, window, exact=self.exact, bound=self.bound)


def gather_scores(
    held_out: HeldOut, examples: Examples, selection: Selection, statistic: Scorer, degrees_of_freedom: int | None
) -> Scores:
    """With `degrees_of_freedom`, members' scores follow chi-squared, as in the paper. Real classes seldom do."""
    drawn, calibrated = selection == "drawn", isinstance(statistic, Ensemble)
    if degrees_of_freedom is None:
        members = _member_scores(held_out, examples, drawn and calibrated)
    else:
        from scipy.stats import chi2

        members = [-exact_quantiles(chi2(degrees_of_freedom))[::-1]]
    return Scores(
        members,
        np.sort(held_out.unlabelled).astype(np.float64),
        held_out.final_unlabelled,
        count=examples.group_count,
        # Smoothing smears the edges of the class, which the logistic curve does not know; points then count half.
        effective_size=examples.effective_size if drawn else examples.group_count / (2 if held_out.smoother else 1),
        exact=degrees_of_freedom is not None,
        bound=0.0 if isinstance(statistic, Gaussian) else None,
        calibrated=calibrated,
        drawn=drawn,
    )


def _member_scores(held_out: HeldOut, examples: Examples, drawn: bool) -> list[Doubles]:
    """Sorted scores of members under each credible scenario, the most cautious last.

    The paper's examples are a random draw from the class. Polygons are not: people draw them in its purest parts, and
    even a held-out polygon scores higher than the mixed and marginal pixels that make up much of any class. So `drawn`
    examples' scores are also moved towards the scene's mean, by a fraction spread evenly up to each of `_MIXING`.
    """
    if examples.group_count == len(examples.groups):
        return [np.sort(held_out.examples).astype(np.float64)]
    picked = np.searchsorted(np.cumsum(examples.weights), (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED)
    scores = held_out.examples[picked].astype(np.float64)
    if not drawn:
        return [np.sort(scores)]
    # Some of the class lies in the very fields that were drawn, and scores as they do under the final model.
    scores = (scores + held_out.final_examples[picked]) / 2
    # Multiples of the golden ratio spread evenly within every polygon.
    fractions = np.arange(_RESAMPLED) * (5**0.5 - 1) / 2 % 1 * (1 - examples.group_count / len(examples.groups))
    towards = held_out.unlabelled.mean() - scores
    return [np.sort(scores + most * fractions * towards) for most in _MIXING]


@dataclass(frozen=True)
class Calibration:
    threshold: float
    acceptance: float
    curve: Curve
    membership: Membership
    evidence: Evidence


def calibrate(scores: Scores, settings: FindSettings) -> Calibration:
    """Estimate the share, which the paper is given; trace `a` and `F(a)`; and take the criterion's minimum."""
    members = scores.members[-1]
    membership = _membership(scores, scores.members, settings)
    curve = scores.curve(membership.share)
    cautious = membership if len(scores.members) == 1 else _membership(scores, [members], settings)
    optimum = cache(lambda criterion: _optimum(scores, cautious, criterion, settings.miss_cost))
    if settings.acceptance is not None:
        threshold = fixed_threshold(scores.curve(membership.share, for_crossing=True), members, settings.acceptance)
    elif settings.false_discovery_rate is not None:
        # Too high a share would hide false discoveries, so it is taken a third of the way down its interval.
        low_share = (2 * membership.share + membership.interval[0]) / 3
        threshold = discovery_threshold(members, scores.unlabelled, low_share, settings.false_discovery_rate)
    else:
        threshold = optimum(settings.criterion)
    threshold = float(np.float32(threshold))
    acceptance = curve.at(threshold)[0] if settings.acceptance is None else settings.acceptance
    interval = membership.interval
    if scores.drawn and settings.share is None:
        interval = _widened(interval, scores, optimum("balanced"))
    evidence = _evidence(scores, curve, replace(membership, interval=interval), threshold, optimum("total"))
    return Calibration(threshold, acceptance, curve, membership, evidence)


def _membership(scores: Scores, scenarios: list[Doubles], settings: FindSettings) -> Membership:
    return estimate_membership(scenarios, scores.unlabelled, scores.effective_size, scores.calibrated, settings.share)


def _optimum(scores: Scores, membership: Membership, criterion: Criterion, miss_cost: float) -> float:
    """The threshold at the minimum of `F(a) - a`, or of `F(a) - (1 + miss_cost) share a`.

    There `dF/da` is 1, or `(1 + miss_cost) share` (equation 7), and `dF/da` is the share over the probability of
    membership. The paper estimates it with a Parzen window, which wanders where examples are few or the class fills
    the data. For calibrated scores the logistic curve of that probability is steadier, and is solved instead.
    """
    if scores.calibrated:
        return membership.score_at(membership.share if criterion == "balanced" else 1 / (1 + miss_cost))
    # Blurring both densities leaves their crossing in place only where they weigh the same.
    curve = scores.curve(membership.share, for_crossing=criterion == "balanced")
    return float(curve.threshold[curve.best(criterion, miss_cost)])


def _widened(interval: Interval, scores: Scores, balanced: float) -> Interval:
    """All that polygons can show of the share.

    At least the rows that beat the median example are members. At most all that the balanced threshold finds are, with
    the worst miss rate on top.
    """
    least = float(np.mean(scores.final >= np.median(scores.members[0])))
    most = float(np.mean(scores.final >= balanced)) / max(1 - _miss_range(scores, balanced)[1], 1e-9)
    return min(interval[0], least), min(max(interval[1], most), 1.0)


def _miss_range(scores: Scores, threshold: float) -> Interval:
    misses = [float(np.mean(members < threshold)) for members in scores.members]
    # None of n examples missed still leaves a miss rate of up to about 3.5 / n credible.
    margin = 1 - 0.03 ** (1 / scores.count)
    return max(min(misses) - margin, 0.0), max(misses) + margin * (1 - max(misses))


def _evidence(scores: Scores, curve: Curve, membership: Membership, threshold: float, total: float) -> Evidence:
    def rates(cut: float) -> Rates:
        cut = float(np.float32(cut))
        return Rates(cut, curve.at(cut)[0], float(np.mean(scores.final >= np.float32(cut))))

    share, interval, miss_range, doubt = membership.share, membership.interval, None, None
    caveats: tuple[str, ...] = ()
    if scores.drawn or scores.count < _FEWEST_GROUPS:
        miss_range = _miss_range(scores, threshold)
        few = (
            f"With {scores.count} independent examples the error rates are only ranges; give {_FEWEST_GROUPS} or more."
        )
        caveats = (_DRAWN if scores.drawn else few,)
    if scores.drawn and not scores.calibrated:
        doubt, caveats = _DRAWN_AND_UNCALIBRATED, ()
    elif interval[0] < interval[1] and _indistinct(scores):  # a share that was given has no interval
        doubt = _INDISTINCT
    core, rows = rates(np.median(scores.members[-1])), len(scores.final)
    # The final model's scores are steadier than held-out ones; where members are many, count how many reach the core.
    core = replace(core, members=(core.rows * rows + _CORE_PRIOR * core.members) / (share * rows + _CORE_PRIOR))
    return Evidence(share, interval, rates(threshold), core, rates(total), miss_range, doubt, caveats)


def _indistinct(scores: Scores) -> bool:
    """Whether the examples' mean rank among the unlabelled rows is within chance of the middle (Mann and Whitney)."""
    below, up_to = (np.searchsorted(scores.unlabelled, scores.members[0], side) for side in ("left", "right"))
    mean_rank = (below + up_to).mean() / (2 * len(scores.unlabelled))
    return bool(
        mean_rank - 0.5 < 2 * np.sqrt((1 / max(scores.effective_size, scores.count) + 1 / len(scores.unlabelled)) / 12)
    )
