"""Several classes at once.

Forests of each labelled class against the others say which of them a row is most like. Unless every row is of one of
them, each class that is sought also has its own significance test, and a row that passes none is "other".
"""

from collections.abc import Collection

import numpy as np

from limen.core.features import Features
from limen.core.records import UNDECIDED, Array, Floats, Label, Mask, Record, Results, map_codes, require
from limen.maths.context import RADIUS, Neighbourhood
from limen.maths.drift import Profile, check_profile
from limen.maths.find.answers.refinement import Refinement, smoothed_components
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.votes import Votes
from limen.maths.rule.posterior import reconciled

SHARPNESS = 6  # of the softmax of the votes, at which it has the least log loss on scenes with a reference
_LEAD = 0.5  # of a lead in votes, as a likeness: the root of one class's score spans about that much


class MultiFinder(Record, frozen=True, tag="find-several"):
    """`votes` has a forest for each of the `classes`, and one more if there were counter-examples. The
    `leads` are added to their votes.

    There are `finders` for all classes or, if every row is of one, for none. With a `refinement` from answers, the
    scores are its latents, one for each of the `decided`.
    """

    features: Features
    classes: tuple[Label, ...]
    settings: FindSettings
    votes: Votes
    leads: Floats
    finders: tuple[Finder, ...]
    neighbourhood: Neighbourhood | None
    context: Votes | None
    doubted: tuple[int, ...]
    profile: Profile | None
    refinement: Refinement | None = None

    def __post_init__(self) -> None:
        count, forests = len(self.classes), len(self.votes.forests)
        require(2 <= count == len(set(self.classes)) < UNDECIDED, "the classes are too few, too many or alike")
        require(len(self.finders) in (0, count), "the tests do not suit the number of classes")
        require(count <= forests <= count + bool(self.finders), "the forests do not suit the number of classes")
        require(self.leads.shape == (forests,), "the leads do not suit the number of classes")
        require(self.votes.columns_needed <= len(self.features), "the forests read a column that is absent")
        require(all(len(each.features) == len(self.features) for each in self.finders), "a test has other columns")
        contexts = [self.context, *(finder.context for finder in self.finders)]
        require(self.neighbourhood is not None or not any(contexts), "there is a context without a neighbourhood")
        if self.neighbourhood:
            self.neighbourhood.check(len(self.features), contexts)
            require(self.context is not None and len(self.context.forests) == forests, "the context has other forests")
        if self.refinement:
            self.refinement.check(len(self.decided), len(self.features), self.neighbourhood)
        check_profile(self.profile, self.features)

    @property
    def radius(self) -> int:
        return RADIUS if self.neighbourhood else 0

    @property
    def background(self) -> int | None:
        return 0 if self.finders else None

    @property
    def decided(self) -> tuple[Label, ...]:
        """The classes, after any "other"."""
        if not self.finders:
            return self.classes
        is_taken = any(str(label).lower() == "other" for label in self.classes)
        return "none of these" if is_taken else "other", *self.classes

    @property
    def labels(self) -> Array:
        return np.array(self.decided)

    def legend(self, target: Label | None) -> dict[int, str]:
        codes = [0, *map_codes(self.classes, least=1)] if self.finders else map_codes(self.classes)
        return dict(zip(codes, map(str, self.decided), strict=True))

    def plain_scores(self, rows: Array) -> Floats:
        """A row of votes for each forest, then of scores for each test."""
        return np.vstack([self.votes.score(rows), *(finder.score(rows) for finder in self.finders)])

    def likeness(self, plain: Floats) -> Floats:
        """For each of the `decided`, how far it is from losing the decision or, if negative, from winning it."""
        votes, tests = np.split(plain, [len(self.votes.forests)])
        votes = votes + self.leads.reshape(-1, *[1] * (votes.ndim - 1))
        best = votes.max(axis=0)
        second = np.where(votes == best, -np.inf, votes).max(axis=0).clip(best - 1)
        margins = (votes - np.where(votes == best, second, best))[: len(self.classes)] * np.float32(_LEAD)
        if not self.finders:
            return margins
        cuts = (np.float32(np.clip(finder.threshold, 0, 1) ** 0.5) for finder in self.finders)
        passed = np.max([np.sqrt(own.clip(0)) - cut for own, cut in zip(tests, cuts, strict=True)], axis=0)
        margins = np.minimum(margins, passed)
        return np.concatenate([-margins.max(axis=0, keepdims=True), margins])

    def score(self, rows: Array) -> Floats:
        plain = self.plain_scores(rows)
        return self.refinement.of_rows(self.likeness(plain), rows, self.neighbourhood) if self.refinement else plain

    def planes(self, rows: Array) -> Array:
        assert self.neighbourhood is not None
        return self.neighbourhood.planes(rows, self.plain_scores(rows))

    def finish(self, planes: Array, valid: Mask, origin: tuple[int, int]) -> Floats:
        assert self.neighbourhood is not None
        contexts: list = [self.context, *(finder.context for finder in self.finders)]
        scores = self.neighbourhood.finish(planes, valid, origin, contexts)
        if self.refinement is None:
            return scores
        components = smoothed_components(self.neighbourhood, planes, valid)
        return self.refinement.of_grid(self.likeness(scores), components, origin)

    def results(self, rows: Array, layers: Collection[str]) -> Results:
        return self.results_of(self.score(rows), layers)

    def results_of(self, scores: Floats, layers: Collection[str]) -> Results:
        """The score is the vote for the likest class, and the probability that of the decision."""
        require("p_value" not in layers, "`p_values` are for one class; name it with `class_`")
        votes, tests = (scores, scores[:0]) if self.refinement else np.split(scores, [len(self.votes.forests)])
        votes = votes if self.refinement else votes + self.leads[:, None]
        best, decisions = votes[0].copy(), np.zeros(votes.shape[1], np.uint8)
        for position in range(1, len(votes)):  # argmax is slow down columns
            np.maximum(decisions, (votes[position] > best) * np.uint8(position), out=decisions)
            np.maximum(best, votes[position], out=best)
        if len(tests):
            passes = np.any([finder.decide(own) for finder, own in zip(self.finders, tests, strict=True)], axis=0)
            decisions = (decisions + np.uint8(1)) * (passes & (decisions < len(self.classes)))
        made = {"score": best}
        if {"probability", "probabilities"} & set(layers):
            made["probabilities"] = self._probabilities(votes, tests, decisions)
            made["probability"] = made["probabilities"][decisions, np.arange(len(decisions))]
        return Results(decisions, {name: made[name] for name in layers})

    def tally(self, scores: Array | None) -> Array:
        return np.zeros(0)

    def _probabilities(self, votes: Floats, tests: Floats, decisions: Array) -> Floats:
        if self.refinement:  # with one spread for all, the likeliest class is the one that is decided
            return self.refinement.probabilities(votes, self.refinement.spreads.mean() ** 2 - 1).astype(np.float32)
        shares = softmax(votes)
        if not self.finders:
            return shares
        chances = [finder.probability(own) for finder, own in zip(self.finders, tests, strict=True)]
        shares = shares[: len(self.classes)] * np.max(chances, axis=0)
        whole = np.vstack([(1 - shares.sum(axis=0)).clip(0), shares]).astype(float)
        return reconciled(whole, decisions, 1 - np.eye(len(whole))).astype(np.float32)


def softmax(votes: Floats) -> Floats:
    weights = np.exp(SHARPNESS * votes)
    return weights / weights.sum(axis=0)
