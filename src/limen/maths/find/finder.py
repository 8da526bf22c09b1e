"""A fitted find model."""

from typing import TypeAlias

import numpy as np

from limen.maths.features import Features
from limen.maths.find.assessment import Assessment
from limen.maths.find.blend import Blend
from limen.maths.find.gaussian import Gaussian
from limen.maths.find.mixture import Mixture
from limen.maths.find.sample import RADIUS
from limen.maths.find.settings import FindSettings
from limen.maths.find.threshold import Curve
from limen.maths.records import Array, Floats, Integers, Label, Mask, Record, require

Statistic: TypeAlias = Gaussian | Mixture


class Finder(Record, tag="find"):
    """A statistic, its threshold, and the held-out scores that they were calibrated on."""

    features: Features
    settings: FindSettings
    statistic: Statistic
    blending: Blend | None
    threshold: float
    acceptance: float
    curve: Curve
    example_scores: Floats
    example_groups: Integers
    unlabelled_scores: Floats
    classes: tuple[Label, Label] = (0, 1)

    def __post_init__(self) -> None:
        require(self.statistic.columns_needed <= len(self.features), "the statistic reads more columns than there are")

    @property
    def radius(self) -> int:
        return RADIUS if self.blending else 0

    def score(self, rows: Array) -> Floats:
        return self.statistic.score(rows)

    def blend(self, scores: Floats) -> Floats:
        return self.blending.image(scores) if self.blending else scores

    def decide(self, scores: Floats) -> Mask:
        return scores >= np.float32(self.threshold)

    def probability(self, scores: Floats) -> Floats:
        density = np.diff(self.curve.acceptance) / np.diff(self.curve.accepted).clip(1e-9)
        rising = np.maximum.accumulate((self.curve.share * density[-2:0:-1]).clip(0, 1))
        return np.interp(scores, self.curve.threshold[-3:0:-1], rising).astype(np.float32)

    def p_values(self, scores: Floats) -> Array:
        return (1 + np.searchsorted(np.sort(self.example_scores), scores, "right")) / (len(self.example_scores) + 1)

    def tally(self, scores: Floats) -> Array:
        return np.array([np.count_nonzero(scores == scores), np.count_nonzero(self.decide(scores))])

    def assess(self, tally: Array | None = None) -> Assessment:
        curve, share = self.curve, self.curve.share
        at = np.abs(curve.threshold - self.threshold).argmin()
        precision = min(share * self.acceptance / max(curve.accepted[at], 1e-9), 1.0)
        by_total = curve.accepted[curve.best("total")]
        figures = (1 - self.acceptance, curve.false_alarm_rate[at], precision, by_total)
        return Assessment(share, None, *map(float, figures), ("No interval is estimated for the share.",))
