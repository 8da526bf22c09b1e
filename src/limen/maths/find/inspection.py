"""What a fitted finder can show of itself: other thresholds, doubtful examples, and the columns that it relies on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limen.core.records import Array, Doubles
from limen.maths.find.assessment import Assessment, Output
from limen.maths.find.model import Finder

_STEPS = 60
_NEARLY_ALL = 0.995  # of the class; lower thresholds only add false alarms
_MOST_BLOCKS, _MOST_ROWS = 40, 1_500


class TradeOff(NamedTuple):
    """From strict to lenient: the fraction of rows found, and find's figures there. `chosen` is the model's own."""

    found: Doubles
    assessments: list[Assessment]
    chosen: int


def thresholds_around(finder: Finder) -> tuple[list[float], int]:
    """Descending, spread over the class and the rows, in as few digits as keep them apart; and where its own is."""
    curve = finder.curve
    along = (curve.acceptance + curve.accepted)[1:-1]
    enough = (curve.acceptance >= _NEARLY_ALL) & (curve.accepted >= 1.3 * curve.at(finder.threshold)[1])
    end = along[enough[1:-1]].min(initial=along[-1])
    cuts = np.unique(np.interp(np.linspace(along[0], end, _STEPS), along, curve.threshold[1:-1]))
    gaps = np.minimum(np.diff(cuts, prepend=-np.inf), np.diff(cuts, append=np.inf)).clip(1e-12, 1e12)
    rounded = (round(cut, math.ceil(-math.log10(gap))) for cut, gap in zip(cuts.tolist(), gaps, strict=True))
    distinct = {np.float32(cut): cut + 0.0 for cut in (*rounded, finder.threshold)}
    thresholds = sorted(distinct.values(), reverse=True)
    return thresholds, thresholds.index(finder.threshold)


def trade_off(finder: Finder, assessment: Assessment, found: float) -> TradeOff:
    """Extend the figures for the chosen threshold, at which the fraction `found` was accepted, to other thresholds."""
    (cuts, chosen), curve = thresholds_around(finder), finder.curve
    # The curve is of a sample. Bend it through what was really found.
    knots = [0, np.clip(curve.at(finder.threshold)[1], 1e-12, 1 - 1e-12), 1], [0, found, 1]
    fractions = np.interp([curve.at(cut)[1] for cut in cuts], *knots)
    figures = [_assess_at(finder, assessment, *step) for step in zip(cuts, fractions.tolist(), strict=True)]
    fractions[chosen], figures[chosen] = found, assessment
    return steady(TradeOff(fractions, figures, chosen))[0]


def steady(steps: TradeOff) -> tuple[TradeOff, list[int]]:
    """The most steps, with the chosen one, along which more is found, misses never rise and false alarms never fall.

    The true rates behave so. An estimate of false alarms is what is found less the members thought to be in it, and
    its noise can make it dip. Also returns the positions of the steps that are kept.
    """
    found, assessments, chosen = steps
    ends = np.array([[*_ends(each, "false_alarm_rate"), *-_ends(each, "miss_rate")] for each in assessments])
    may_follow = (found[:, None] < found) & ~(ends[:, None] > ends + 1e-12).any(axis=2)
    stricter = _longest_chain(may_follow.T, range(chosen, -1, -1))
    kept = stricter[:0:-1] + _longest_chain(may_follow, range(chosen, len(found)))
    return TradeOff(found[kept], [assessments[step] for step in kept], len(stricter) - 1), kept


def _ends(figures: Assessment, key: str) -> Doubles:
    """The least and the most that are stated of a rate. An estimate counts as the most; NaN compares with none."""
    estimate, extremes = getattr(figures, key), getattr(figures, f"{key}_range")
    return np.array((None, estimate) if estimate is not None else extremes or (None, None), float)


def _longest_chain(may_follow: Array, order: Sequence[int]) -> list[int]:
    """From the first of the steps, in their order."""
    chains = [[order[0]]]
    for step in order[1:]:
        if before := [chain for chain in chains if may_follow[chain, step].all()]:
            chains.append([*max(before, key=len), step])
    return max(chains, key=len)


def _assess_at(finder: Finder, stated: Assessment, cut: float, found: float) -> Assessment:
    if stated.share_interval is None:
        return Assessment()
    evidence = finder.cut_at(cut).evidence
    share = min(evidence.share, stated.share_interval[1]) if stated.share is None else stated.share
    evidence = replace(evidence, share=share, interval=stated.share_interval)
    return evidence.assess(Output(found), evidence.core.rows, evidence.total.rows)


class Group(NamedTuple):
    """A polygon or other group of examples, or a single one, and its scores while it was held out."""

    number: int
    size: int
    quartiles: Doubles
    found: float


def groups_by_likeness(finder: Finder) -> list[Group]:
    """The least like the others first."""
    groups = []
    for number in np.unique(finder.example_groups).tolist():
        scores = finder.example_scores[finder.example_groups == number]
        quartiles = np.quantile(scores, [0.25, 0.5, 0.75]) if len(scores) > 1 else scores.repeat(3)
        groups.append(Group(number, len(scores), quartiles, float(finder.decide(scores).mean())))
    return sorted(groups, key=lambda group: group.quartiles[1])


def reliance(finder: Finder, rows: Array) -> tuple[list[Array], Doubles]:
    """Blocks of columns, and the fraction of decisions that change when each is shuffled among the rows.

    In wide data neighbouring columns go together: one wavelength of hundreds would never be missed.
    """
    rng = np.random.default_rng(0)
    rows = rows[rng.permutation(len(rows))[:_MOST_ROWS]]
    blocks = np.array_split(
        np.arange(rows.shape[1]), rows.shape[1] if rows.shape[1] <= 2 * _MOST_BLOCKS else _MOST_BLOCKS
    )
    decisions, changed = finder.decide(finder.score(rows)), []
    for block in blocks:
        shuffled = rows.copy()
        shuffled[:, block] = np.roll(rows[:, block], 1, axis=0)
        changed.append(np.mean(finder.decide(finder.score(shuffled)) != decisions))
    return blocks, np.array(changed)
