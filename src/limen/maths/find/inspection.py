"""What a fitted finder can show of itself: other thresholds, doubtful examples, and the columns that it relies on."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limen.core.records import Array, Doubles
from limen.maths.find.assessment import Assessment, Output
from limen.maths.find.model import Finder

_STEPS = 80
_NEARLY_ALL = 0.995  # of the class; lower thresholds only add false alarms
_MOST_BLOCKS, _MOST_ROWS = 40, 1_500


class TradeOff(NamedTuple):
    """From strict to lenient: the fraction of rows found, and find's figures there. `chosen` is the model's own."""

    found: Doubles
    assessments: list[Assessment]
    chosen: int


def trade_off(finder: Finder, assessment: Assessment, found: float) -> TradeOff:
    """Extend the figures for the chosen threshold, at which the fraction `found` was accepted, to other thresholds."""
    curve = finder.curve
    along = (curve.acceptance + curve.accepted)[1:-1]
    enough = (curve.acceptance >= _NEARLY_ALL) & (curve.accepted >= 1.3 * curve.at(finder.threshold)[1])
    end = along[enough[1:-1]].min(initial=along[-1])
    cuts = np.unique(np.interp(np.linspace(along[0], end, _STEPS), along, curve.threshold[1:-1]))[::-1]
    stricter, laxer = cuts[cuts > finder.threshold].tolist(), cuts[cuts < finder.threshold].tolist()
    # The curve is of a sample. Bend it through what was really found.
    knots = [0, np.clip(curve.at(finder.threshold)[1], 1e-12, 1 - 1e-12), 1], [0, found, 1]
    fractions = [float(np.interp(curve.at(cut)[1], *knots)) for cut in stricter + laxer]
    figures = [_assess_at(finder, assessment, *step) for step in zip(stricter + laxer, fractions, strict=True)]
    fractions.insert(len(stricter), found)
    figures.insert(len(stricter), assessment)
    return TradeOff(np.array(fractions), figures, len(stricter))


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
