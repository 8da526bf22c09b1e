"""From held-out scores to the threshold, the probabilities and the evidence for what find reports."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from limen.core.records import Doubles, Floats, Scorer
from limen.maths.find.assessment import Evidence, Rates, credible_miss_rates
from limen.maths.find.coverage import Edge
from limen.maths.find.cross_fit import Examples, Folds, HeldOut, mean_rank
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

_MIXING = 1.0  # the most of the scene's mean that a member's score may hold: at its edge a class fades out wholly
_RESAMPLED = 2_000  # scores that stand for weighted examples
_CORE_PRIOR = 10  # members; the held-out estimate of how many reach the core weighs as much as these
_FEWEST_GROUPS = 10  # that can support a rate; with fewer, none missed leaves a miss rate of a third credible
_SEPARATED = 0.9  # of the lead in mean rank that a class wholly apart would have; the rest allows for its fringe
_SLOPE = 2  # of the log-odds of membership in the logarithm of the score: 20% at half the outline's level, 80% at twice
_MOST_LOWERED = 0.8  # of the threshold, to find as many rows as held-out models did; below lies a gap, or all the rest
_LEAST_CUT = 0.005  # rows that no tree votes for all score 0, and are no members whatever the costs
_GAP, _MOST_FRINGE = 0.1, 0.35  # its width in scores, and the part of what is found that may be added to reach it
_MOST_LOST = 0.1  # of the members, for keeping counter-examples out
_DEARER = 2  # members count this much more than counter-examples, which were picked for being in the way
_FIRM_UP = "For firm figures, answer a few questions: see `limen ask`."
_INDISTINCT = (
    "The examples score much like the other rows: either nearly all rows are of the class or these columns do not tell "
    f"it apart, so no share or error rate is given. {_FIRM_UP}"
)
_MINGLED = (
    "The class does not stand clearly apart, and even rows that look just like the examples may not belong to it, so "
    f"its size and the precision have only upper bounds. {_FIRM_UP}"
)
_DRAWN = "Drawn or picked examples are no random sample of the class, so they give no estimate of its size or errors"
_LEAST_SIZE = "; the least size assumes only that whatever outscores a quarter of the examples belongs to the class"
_NO_RATE = "The false discovery rate cannot be kept with these examples, and none is claimed."


@dataclass(frozen=True)
class Scores:
    """Sorted held-out scores.

    `examples` are weighted by group. `members` are what the class is taken to score: the same, but lower for polygons.
    They come from `count` groups that weigh as `effective_size` single examples, or from the `exact` distribution.
    Those `against` are of counter-examples.
    `final` is what the final model gives to the unlabelled rows. `calibrated` scores estimate `r / (1 + r)`; `drawn`
    examples are polygons, and `outline` is the level of the class's edge in a scene. `lower_quartile` is of the
    examples' final scores. `edge` is where the examples stop dead in a column.
    """

    examples: Doubles
    members: Doubles
    unlabelled: Doubles
    against: Floats
    final: Floats
    count: int
    effective_size: float
    exact: bool
    bound: float | None
    calibrated: bool
    drawn: bool
    outline: float | None
    lower_quartile: float
    edge: Edge | None

    def curve(self, share: float, for_crossing: bool = False) -> Curve:
        """`a` and `F(a)`. The wider window steadies the place of a crossing, but would overstate the errors there."""
        members, rule = self.members, crossing_window if for_crossing else automatic_window
        window = automatic_window(members, len(self.unlabelled)) if self.exact else rule(members, self.count)
        return trace_curve(members, self.unlabelled, share, window, exact=self.exact, bound=self.bound)


def gather_scores(
    held_out: HeldOut, folds: Folds, statistic: Scorer, degrees_of_freedom: int | None, edge: Edge | None
) -> Scores:
    """With `degrees_of_freedom`, members' scores follow chi-squared, as in the paper. Real classes seldom do."""
    examples, drawn, calibrated = folds.examples, folds.sample.selection == "drawn", isinstance(statistic, Ensemble)
    if degrees_of_freedom is None:
        plain, members = _member_scores(held_out, examples, drawn and calibrated)
    else:
        from scipy.stats import chi2

        plain = members = -exact_quantiles(chi2(degrees_of_freedom))[::-1]
    return Scores(
        plain,
        members,
        np.sort(held_out.unlabelled).astype(np.float64),
        np.sort(held_out.against),
        held_out.final_unlabelled,
        count=examples.group_count,
        # Smoothing smears the edges of the class, which the logistic curve does not know; points then count half.
        effective_size=examples.effective_size if drawn else examples.group_count / (2 if held_out.smoothed else 1),
        exact=degrees_of_freedom is not None,
        bound=0.0 if isinstance(statistic, Gaussian) else None,
        calibrated=calibrated,
        drawn=drawn,
        outline=held_out.outline,
        lower_quartile=float(np.quantile(held_out.final_examples, 0.25)),
        edge=edge,
    )


def _member_scores(held_out: HeldOut, examples: Examples, drawn: bool) -> tuple[Doubles, Doubles]:
    """The sorted scores of the examples, each group by its weight, and those of the class's members.

    The paper's examples are a random draw from the class. Polygons are not: people draw them in its purest parts, and
    even a held-out polygon scores higher than the mixed and marginal pixels that make up much of any class. So `drawn`
    examples' scores are also moved towards the scene's mean, by a fraction spread evenly up to `_MIXING`.
    """
    scores, is_grouped = held_out.examples.astype(np.float64), examples.group_count < len(examples.groups)
    picked = np.searchsorted(np.cumsum(examples.weights), (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED)
    scores = scores[picked] if is_grouped else scores
    if not (drawn and is_grouped):
        return np.sort(scores), np.sort(scores)
    # Some of the class lies in the very fields that were drawn, and scores as they do under the final model.
    scores = (scores + held_out.final_examples[picked]) / 2
    # Multiples of the golden ratio spread evenly within every polygon.
    fractions = np.arange(_RESAMPLED) * (5**0.5 - 1) / 2 % 1 * (1 - examples.group_count / len(examples.groups))
    towards = held_out.unlabelled.mean() - scores
    return np.sort(scores), np.sort(scores + _MIXING * fractions * towards)


@dataclass(frozen=True)
class Calibration:
    threshold: float
    acceptance: float
    curve: Curve
    membership: Membership
    evidence: Evidence


def calibrate(scores: Scores, settings: FindSettings) -> Calibration:
    """Estimate the share, which the paper is given; trace `a` and `F(a)`; and take the criterion's minimum."""
    members = scores.members
    fitted = membership = estimate_membership(
        members, scores.unlabelled, scores.effective_size, scores.calibrated, settings.share
    )
    if scores.outline is not None and settings.share is None:
        membership = _around_outline(scores, scores.outline)
    curve = scores.curve(membership.share)

    def optimum(criterion: Criterion) -> float:
        if criterion == "overlap" and membership is not fitted:
            return scores.outline or 0.0
        cut = _optimum(scores, fitted if criterion == "balanced" else membership, criterion, settings.miss_cost)
        return max(cut, _LEAST_CUT) if scores.calibrated else cut

    if settings.acceptance is not None:
        threshold = fixed_threshold(scores.curve(membership.share, for_crossing=True), members, settings.acceptance)
    elif settings.false_discovery_rate is not None:
        # Too high a share would hide false discoveries, so it is taken a third of the way down its interval.
        low_share = (2 * membership.share + membership.interval[0]) / 3
        threshold = discovery_threshold(members, scores.unlabelled, low_share, settings.false_discovery_rate)
    else:
        threshold = _keeping_out(scores, optimum(settings.criterion))
    threshold = float(np.float32(threshold))
    acceptance = curve.at(threshold)[0] if settings.acceptance is None else settings.acceptance
    evidence = _evidence(scores, curve, membership, threshold, optimum("total"))
    if settings.false_discovery_rate is not None and (evidence.bounded or evidence.doubt):
        evidence = replace(evidence, caveats=(_NO_RATE, *evidence.caveats))
    return Calibration(threshold, acceptance, curve, membership, evidence)


def _around_outline(scores: Scores, outline: float) -> Membership:
    """Even odds at the class's edge."""
    levels = np.geomspace(1e-3, 1.5, 128)
    probabilities = 1 / (1 + (outline / levels) ** _SLOPE)
    share = float(np.interp(scores.final, levels, probabilities).mean())
    return Membership(levels, probabilities, share, (0.0, 1.0))


def _into_gap(scores: Scores, cut: float) -> float:
    """Lowered into a stretch that next to no row has, if that lies just under the weakest example.

    A threshold that cuts the fringe off a class which stands quite apart gains nothing by it.
    """
    found, tops = np.sort(scores.final), np.linspace(cut, min(cut, scores.examples[0]) - _GAP, 20)
    above, within = len(found) - found.searchsorted(tops), found.searchsorted(tops) - found.searchsorted(tops - _GAP)
    is_gap = (within <= 0.002 * above) & (above <= (1 + _MOST_FRINGE) * above[0]) & (tops > _GAP)
    return float(tops[is_gap.argmax()] - _GAP / 2) if is_gap.any() else cut


def _keeping_out(scores: Scores, threshold: float) -> float:
    """Raised where that shuts out many held-out counter-examples, and loses few members.

    It is never lowered: counter-examples are a chosen few, and say nothing of what else scores a little less.
    """
    members, against = scores.members, scores.against
    if not len(against):
        return threshold
    cuts = np.r_[threshold, members[members > threshold]]
    lost, shut_out = (
        np.divide(side.searchsorted(cuts) - side.searchsorted(threshold), len(side)) for side in (members, against)
    )
    gains = np.where(lost <= _MOST_LOST, shut_out - _DEARER * lost, 0)
    return float(cuts[gains.argmax()]) if gains.max() > len(against) ** -0.5 else threshold


def _optimum(scores: Scores, membership: Membership, criterion: Criterion, miss_cost: float) -> float:
    """The threshold at the minimum of `F(a) - a`, or of `F(a) - (1 + miss_cost) share a`.

    There `dF/da` is 1, or `(1 + miss_cost) share` (equation 7), and `dF/da` is the share over the probability of
    membership. The paper estimates it with a Parzen window, which wanders where examples are few or the class fills
    the data. For calibrated scores the logistic curve of that probability is steadier, and is solved instead.
    """
    if scores.calibrated and criterion == "overlap":
        # The sample may hold no member of a rare class, but the data does.
        chances = np.r_[1, membership.probability(scores.unlabelled[::-1])]
        overlaps = 2 * np.cumsum(chances) / (np.arange(1, len(chances) + 1) + chances.sum())
        # The curve understates the fringe of a class that stands well apart, where Parzen's window does better. Too
        # strict a threshold costs the most, and the final model scores the members that it saw unlabelled lower.
        curve = scores.curve(membership.share)
        cut = min(
            membership.score_at(overlaps.max() / 2), curve.threshold[curve.best(criterion)].clip(scores.members[0])
        )
        as_many = np.quantile(scores.final, np.mean(scores.unlabelled < cut))
        return _into_gap(scores, float(min(max(as_many, _MOST_LOWERED * cut), cut)))
    if scores.calibrated:
        return membership.score_at(membership.share if criterion == "balanced" else 1 / (1 + miss_cost))
    # Blurring both densities leaves their crossing in place only where they weigh the same.
    curve = scores.curve(membership.share, for_crossing=criterion == "balanced")
    return float(curve.threshold[curve.best(criterion, miss_cost)])


def _evidence(scores: Scores, curve: Curve, membership: Membership, threshold: float, total: float) -> Evidence:
    """Each figure rests on an assumption, and is only bounded or left out where that fails its test."""

    def rates(cut: float) -> Rates:
        cut = float(np.float32(cut))
        return Rates(cut, curve.at(cut)[0], float(np.mean(scores.final >= np.float32(cut))))

    share, (low, high), miss_range, doubt, caveats = membership.share, membership.interval, None, None, []
    missed = credible_miss_rates(scores.examples, scores.count, threshold)
    is_given, rank = low == high, mean_rank(scores.examples, scores.unlabelled)
    if scores.drawn:
        low = float(np.mean(scores.final >= scores.lower_quartile)) * scores.calibrated
        high, miss_range = 1.0, (missed[0], 1.0)
        caveats.append(f"{_DRAWN}{_LEAST_SIZE if scores.calibrated else ''}. {_FIRM_UP}")
    elif rank - 0.5 < 2 * np.sqrt((1 / scores.count + 1 / len(scores.unlabelled)) / 12) and not is_given:
        doubt = _INDISTINCT  # by Mann and Whitney's test
    elif scores.count < _FEWEST_GROUPS:
        low, miss_range = 0.0, missed
        caveats.append(f"{scores.count} independent examples give only bounds; give {_FEWEST_GROUPS} or more.")
    # If no other row scored like a member, an example would outrank all of those and half of the members.
    elif rank - 0.5 < _SEPARATED * (1 - share) / 2 and not is_given:
        low = 0.0
        caveats.append(_MINGLED)
    if scores.edge and not scores.drawn and not doubt:
        high, miss_range = 1.0, (missed[0], 1.0)
        caveats.insert(0, scores.edge.caveat)
    core, rows = rates(np.median(scores.members)), len(scores.final)
    # The final model's scores are steadier than held-out ones; where members are many, count how many reach the core.
    core = replace(core, members=(core.rows * rows + _CORE_PRIOR * core.members) / (share * rows + _CORE_PRIOR))
    interval = membership.interval if is_given else (low, high)
    return Evidence(
        share, interval, rates(threshold), core, rates(total), miss_range, doubt, tuple(caveats), bool(caveats)
    )
