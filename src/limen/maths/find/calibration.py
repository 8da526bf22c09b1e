"""From held-out scores to the threshold, the probabilities and the evidence for what find reports."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace

from limen.core.records import Doubles, Floats
from limen.maths.find.assessment import Evidence, Interval, Rates
from limen.maths.find.p_values import discovery_threshold
from limen.maths.find.settings import Criterion, FindSettings
from limen.maths.find.share import Membership, estimate_membership
from limen.maths.find.threshold import NEVER, Curve, automatic_window, crossing_window, fixed_threshold, trace_curve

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

    `members` holds each credible account of the members' scores, the plain one first and the one to decide by last.
    They come from `count` groups that are `worth` so many single examples, or from the `exact` distribution.
    `final` is what the final model gives to the unlabelled rows. `calibrated` scores estimate `r / (1 + r)`; `drawn`
    examples are polygons.
    """

    members: list[Doubles]
    unlabelled: Doubles
    final: Floats
    count: int
    worth: float
    exact: bool = False
    bound: float | None = None
    calibrated: bool = False
    drawn: bool = False

    def curve(self, share: float, window: float) -> Curve:
        return trace_curve(self.members[-1], self.unlabelled, share, window, exact=self.exact, bound=self.bound)


@dataclass(frozen=True)
class Calibration:
    threshold: float
    acceptance: float
    curve: Curve
    membership: Membership
    evidence: Evidence


def calibrate(scores: Scores, settings: FindSettings) -> Calibration:
    members = scores.members[-1]
    membership = estimate_membership(scores.members, scores.unlabelled, scores.worth, scores.calibrated, settings.share)
    window = (
        automatic_window(members, len(scores.unlabelled)) if scores.exact else crossing_window(members, scores.count)
    )
    smooth = scores.curve(membership.share, window)
    # The wide window steadies the place of the minimum, but would overstate the errors there.
    curve = smooth if scores.exact else scores.curve(membership.share, window / 2)

    @cache
    def optimum(criterion: Criterion) -> float:
        if len(scores.members) > 1:
            # A handful of polygons would need a window wider than the scores, so the logistic curve decides alone.
            cautious = estimate_membership([members], scores.unlabelled, scores.worth, True, settings.share)
            return cautious.score_at(cautious.share if criterion == "balanced" else 1 / (1 + settings.miss_cost))
        # Blurring both densities leaves their crossing in place only where they weigh the same.
        parzen = smooth if criterion == "balanced" else curve
        return _optimum(parzen, membership if scores.calibrated else None, criterion, settings.miss_cost)

    if settings.acceptance is not None:
        threshold = fixed_threshold(smooth, members, settings.acceptance)
    elif settings.false_discovery_rate is not None:
        cautious_share = (2 * membership.share + membership.interval[0]) / 3
        threshold = discovery_threshold(members, scores.unlabelled, cautious_share, settings.false_discovery_rate)
    else:
        threshold = optimum(settings.criterion)
    threshold = float(np.float32(threshold))
    acceptance = curve.at(threshold)[0] if settings.acceptance is None else settings.acceptance
    interval = membership.interval
    if scores.drawn and settings.share is None:
        interval = _widened(interval, scores, optimum("balanced"))
    evidence = _evidence(scores, curve, replace(membership, interval=interval), threshold, optimum("total"))
    return Calibration(threshold, acceptance, curve, membership, evidence)


def _optimum(curve: Curve, membership: Membership | None, criterion: Criterion, miss_cost: float) -> float:
    """The criterion's minimum on the Parzen curve, averaged with its minimum on the logistic one where that is known.

    Equation 7 puts the second where the probability of membership is the share, or `1 / (1 + miss_cost)`. The two
    estimates err differently, the first most when the class fills the data and the curve is flat.
    """
    parzen = float(curve.threshold[curve.best(criterion, miss_cost)])
    if membership is None:
        return parzen
    fitted = membership.score_at(membership.share if criterion == "balanced" else 1 / (1 + miss_cost))
    if abs(parzen) == NEVER:
        return fitted
    return (parzen + fitted) / 2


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
    core = replace(core, members=(core.rows * rows + 10 * core.members) / (share * rows + 10))
    return Evidence(share, interval, rates(threshold), core, rates(total), miss_range, doubt, caveats)


def _indistinct(scores: Scores) -> bool:
    """Whether the examples' mean rank among the unlabelled rows is within chance of the middle (Mann and Whitney)."""
    below, up_to = (np.searchsorted(scores.unlabelled, scores.members[0], side) for side in ("left", "right"))
    mean_rank = (below + up_to).mean() / (2 * len(scores.unlabelled))
    return bool(mean_rank - 0.5 < 2 * np.sqrt((1 / max(scores.worth, scores.count) + 1 / len(scores.unlabelled)) / 12))
