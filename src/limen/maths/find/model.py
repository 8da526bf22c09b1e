"""A fitted find model."""

from collections.abc import Collection
from typing import TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from limen.core.features import Features
from limen.core.kin import digests
from limen.core.records import Array, Doubles, Floats, Integers, Label, Mask, Record, Results, require
from limen.maths import context as surroundings
from limen.maths.context import Neighbourhood
from limen.maths.drift import Profile, check_profile
from limen.maths.find.answers.refinement import Refinement, smoothed_components
from limen.maths.find.assessment import UNLIKE, Assessment, Evidence, Output, Rates, credible_miss_rates
from limen.maths.find.p_values import conformal_p_values
from limen.maths.find.pixels import smoothing
from limen.maths.find.settings import FindSettings
from limen.maths.find.share import Membership
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.find.statistics.gaussian import Gaussian
from limen.maths.find.statistics.mixture import Mixture
from limen.maths.find.threshold import NEVER, Curve
from limen.maths.rule.formula import Formula

Statistic: TypeAlias = Ensemble | Gaussian | Mixture | Formula


class Finder(Record, frozen=True, tag="find"):
    """A statistic, its threshold, and the held-out scores that they were calibrated on.

    Scores are higher for rows more like the class. In a scene they pass through `finish` before anything uses them.
    `degrees_of_freedom` is set under the chi-squared calibration. `unlabelled_scores` is a sorted, thinned sample.
    `doubted` are the groups of examples that were left out, and `excluded` the digests of counter-examples.
    With a `refinement` from answers, a score is its latent, which starts from the statistic's `likeness`.
    """

    features: Features
    settings: FindSettings
    statistic: Statistic
    smoother: smoothing.Smoother | None
    threshold: float
    acceptance: float
    curve: Curve
    membership: Membership
    evidence: Evidence
    example_scores: Floats
    example_groups: Integers
    unlabelled_scores: Floats
    degrees_of_freedom: int | None = None
    classes: tuple[Label, Label] = (0, 1)
    profile: Profile | None = None
    neighbourhood: Neighbourhood | None = None
    context: Ensemble | None = None
    doubted: tuple[int, ...] = ()
    excluded: NDArray[np.int64] | None = None
    refinement: Refinement | None = None

    def __post_init__(self) -> None:
        if isinstance(self.statistic, Formula):
            self.statistic.check(self.features)
            require(len(self.statistic.constants) == 1, "a statistic must be a single formula")
        else:
            require(self.statistic.columns_needed <= len(self.features), "the statistic reads a column that is absent")
        check_profile(self.profile, self.features)
        if self.neighbourhood:
            self.neighbourhood.check(len(self.features), [self.context])
        if self.refinement:
            self.refinement.check(1, len(self.features), self.neighbourhood)
        require(max(map(abs, (self.threshold, *self._cuts))) <= NEVER, "a threshold is out of range")
        shapes = {self.example_scores.shape, self.example_groups.shape}
        require(shapes == {(self.example_scores.size,)}, "the examples' scores and groups differ in shape")
        require(
            self.degrees_of_freedom is None or self.degrees_of_freedom > 0, "the degrees of freedom are not positive"
        )

    @property
    def radius(self) -> int:
        """How far `finish` looks, in pixels."""
        return surroundings.RADIUS if self.neighbourhood else smoothing.RADIUS if self.smoother else 0

    @property
    def labels(self) -> Array:
        """What a table says for each decision."""
        return np.array([0, 1], np.int8)

    @property
    def background(self) -> int | None:
        """The code of the class that is only what is left over."""
        return 0

    def legend(self, target: Label | None) -> dict[int, str]:
        """The code and the name of each decision in a map."""
        return {0: "other", 1: "found" if target is None else str(target)}

    def plain_scores(self, rows: Array) -> Floats:
        return self.statistic.score(rows).astype(np.float32, copy=False)

    def likeness(self, plain: Floats) -> Floats:
        """The root evens out the noise of a score that is a share of votes."""
        return np.sqrt(plain.clip(0))[None]

    def score(self, rows: Array) -> Floats:
        """A counter-example that would be found, or be tallied in the core, scores as the least of the sample does."""
        scores = self.plain_scores(rows)
        if self.refinement:
            [scores] = self.refinement.of_rows(self.likeness(scores), rows, self.neighbourhood)
        if self.excluded is not None:
            found = np.flatnonzero(scores >= np.float32(min(self.threshold, self.evidence.core.cut)))
            with np.errstate(over="ignore"):  # below a threshold that takes everything there is only -inf
                least = min(self.unlabelled_scores[0], np.nextafter(np.float32(self.threshold), -np.inf))
            scores[found[np.isin(digests(rows[found]).view(np.int64), self.excluded)]] = least
        return scores

    def planes(self, rows: Array) -> Array:
        """What `finish` needs of each pixel, and a spare plane."""
        scores = self.plain_scores(rows)[None]
        return self.neighbourhood.planes(rows, scores) if self.neighbourhood else scores.repeat(2, axis=0)

    def finish(self, planes: Array, valid: Mask, origin: tuple[int, int]) -> Floats:
        """Let neighbours weigh in on a grid of planes that starts at this place in a scene."""
        if self.neighbourhood and self.context:
            [scores] = self.neighbourhood.finish(planes, valid, origin, [self.context])
            if self.refinement:
                components = smoothed_components(self.neighbourhood, planes, valid)
                [scores] = self.refinement.of_grid(self.likeness(scores), components, origin)
            return scores
        assert self.smoother is not None
        return self.smoother.image(np.where(valid, planes[0], np.float32(np.nan)))

    def decide(self, scores: Floats) -> Mask:
        return scores >= np.float32(self.threshold)

    def probability(self, scores: Floats) -> Floats:
        return self.membership.probability(scores).astype(np.float32)

    def results(self, rows: Array, layers: Collection[str]) -> Results:
        return self.results_of(self.score(rows), layers)

    def results_of(self, scores: Floats, layers: Collection[str]) -> Results:
        """For scores that have been smoothed already."""
        makers = {"score": np.asarray, "probability": self.probability, "p_value": self.p_values}
        return Results(self.decide(scores).view(np.uint8), {name: makers[name](scores) for name in layers}, scores)  # type: ignore[operator]

    def p_values(self, scores: Floats) -> Doubles:
        """The chance that a member scores this low."""
        require(not self.refinement, "a model that learned from answers has no `p_values`; use its probabilities")
        if self.degrees_of_freedom is None:
            return conformal_p_values(scores, self.example_scores)
        from scipy.special import chdtrc

        return chdtrc(self.degrees_of_freedom, -scores.astype(np.float64))

    def tally(self, scores: Floats) -> Array:
        """Counts that add up over blocks and let `assess` speak of all rows rather than of the sample."""
        return np.array([np.count_nonzero(scores >= np.float32(cut)) for cut in (-np.inf, *self._cuts)])

    def assess(self, tally: Array | None = None, other_data: bool = False, output: Output | None = None) -> Assessment:
        """The figures for the sample, or for the tallied rows: those that it was drawn from, unless `other_data`."""
        if tally is None or tally[0] == 0:
            return self.evidence.assess(
                Output(self.evidence.chosen.rows), self.evidence.core.rows, self.evidence.total.rows
            )
        accepted, in_core, by_total = (tally[1:] / tally[0]).tolist()
        if other_data and not self.evidence.fits(accepted, in_core):
            return Assessment(caveats=(UNLIKE,))
        # A minimum mapping unit changes the doubtful pixels first, as another threshold would.
        output = output or Output(accepted)
        before, after = np.interp([accepted, output.found], self.curve.accepted, self.curve.acceptance)
        return self.evidence.assess(output._replace(gain=after - before), in_core, by_total)

    def among_all_rows(self, examples: int, rows: int) -> "Finder":
        """Allow for labels that are really complete: many examples, and hardly a member among the other rows.

        The probability for an unlabelled row is then nil whatever its score. What is wanted is that for a new row.
        """
        hidden = self.membership.share * (rows - examples)
        settings = self.settings
        imposed = (settings.share, settings.acceptance, settings.false_discovery_rate) != (None, None, None)
        if 3 * examples < rows or 4 * hidden > examples or imposed or settings.criterion == "total":
            return self
        # The classes are of like size, and the balanced threshold is as good for the overlap.
        balanced = self.curve.threshold[self.curve.best("balanced")]
        finder = self if settings.criterion == "balanced" else self.cut_at(balanced)
        return msgspec.structs.replace(finder, membership=self.membership.with_prior(examples / rows, finder.threshold))

    def cut_at(self, threshold: float) -> "Finder":
        """With another threshold."""
        cut, evidence = float(np.float32(threshold)), self.evidence
        acceptance, accepted = self.curve.at(cut)
        if (miss_range := evidence.miss_range) and self.refinement:  # each end moves as the miss rate does
            before = [0, np.clip(1 - self.acceptance, 1e-9, 1 - 1e-9), 1]
            low, high = (float(np.interp(1 - acceptance, before, [0, end, 1])) for end in miss_range)
            miss_range = low, high
        elif miss_range:
            low, high = credible_miss_rates(self.example_scores, len(np.unique(self.example_groups)), cut)
            # Examples that are no random draw from the class set no upper limit.
            miss_range = low, high if evidence.bounded and miss_range[1] < 1 else 1.0
        evidence = msgspec.structs.replace(evidence, chosen=Rates(cut, acceptance, accepted), miss_range=miss_range)
        return msgspec.structs.replace(self, threshold=cut, acceptance=acceptance, evidence=evidence)

    def formula(self) -> str:
        """The statistic "rule" and its threshold, in the user's names and units."""
        assert isinstance(self.statistic, Formula)
        return f"{self.statistic.text(self.features)}\nfound where score >= {np.float32(self.threshold)!s}"

    @property
    def _cuts(self) -> tuple[float, float, float]:
        return self.evidence.chosen.cut, self.evidence.core.cut, self.evidence.total.cut
