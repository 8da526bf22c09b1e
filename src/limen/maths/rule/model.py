"""A fitted rule: plain data, with the one routine that every caller decides by."""

from collections.abc import Collection
from typing import ClassVar, NamedTuple

import numpy as np

from limen.core.costs import check_costs
from limen.core.features import Features
from limen.core.records import Array, Doubles, Label, Record, Results, map_codes, require
from limen.core.threads import over_rows
from limen.maths.drift import Profile, check_profile
from limen.maths.rule.costs import choose, class_pairs, pair_standings
from limen.maths.rule.formula import Formula
from limen.maths.rule.posterior import Posterior, reconciled
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.newton import class_probabilities
from limen.maths.rule.terms import evaluate
from limen.maths.rule.wording import label_text, missing_value_lines, sum_lines

_CHUNK_ROWS = 16_384  # a series of rules needs some hundred bytes a row


class History(Record, frozen=True):
    """The solver's steps. The published iteration holds out no rows, and has no `held_out_costs`."""

    costs: Doubles
    held_out_costs: Doubles
    chosen: int

    def __post_init__(self) -> None:
        require(self.costs.ndim == 1 and 0 <= self.chosen < len(self.costs), "the chosen step is not in the history")
        require(self.held_out_costs.shape in ((0,), self.costs.shape), "the history needs a cost for each step")


class Path(Record, frozen=True):
    """The held-out cost of a grown formula of 0, 1, 2... terms, with its standard error."""

    costs: Doubles
    errors: Doubles
    chosen: int

    def __post_init__(self) -> None:
        require(self.costs.ndim == 1 and self.errors.shape == self.costs.shape, "the path needs an error for each cost")
        require(0 <= self.chosen < len(self.costs), "the chosen number of terms is not on the path")


class Size(NamedTuple):
    formulas: int
    terms: int  # shared by the formulas
    coefficients: int  # that are not zero, without the constants


class Rule(Record, frozen=True, tag="fit"):
    """The discriminant has one sum for two classes. For more it has one for each class, or with the published
    solver one for each pair. With `costs_by_row`, `costs` holds the mean costs of each class's training rows.
    """

    features: Features
    classes: tuple[Label, ...]
    costs: Doubles
    costs_by_row: bool
    settings: RuleSettings
    discriminant: Formula
    posterior: Posterior
    history: History
    path: Path | None
    notes: tuple[str, ...]
    profile: Profile | None = None

    radius: ClassVar[int] = 0
    background: ClassVar[None] = None

    def __post_init__(self) -> None:
        count = len(self.classes)
        require(len(set(self.classes)) == count >= 2, "a rule needs at least two classes, all different")
        require(self.costs.shape == (count, count), "the costs do not suit the number of classes")
        if not self.costs_by_row:
            check_costs(self.costs, count)
        sums = count * (count - 1) // 2 if count == 2 or self.is_pairwise else count
        require(len(self.discriminant.constants) == sums, "the formula does not suit the number of classes")
        self.discriminant.check(self.features)
        self.posterior.formula.check(self.features)
        self.posterior.check(count)
        check_profile(self.profile, self.features)

    @property
    def labels(self) -> Array:
        return np.array(self.classes)

    @property
    def is_pairwise(self) -> bool:
        return self.settings.solver == "paper" and len(self.classes) > 2

    @property
    def size(self) -> Size:
        coefficients = self.discriminant.coefficients
        return Size(len(coefficients), len(self.discriminant.terms), int(np.count_nonzero(coefficients)))

    def standings(self, rows: Array) -> Doubles:
        """Shape (classes, rows), the highest being decided; for two classes (1, rows), positive for the second."""
        sums = self.discriminant.sums(rows)
        return pair_standings(sums, len(self.classes)) if self.is_pairwise else sums

    def decide(self, rows: Array) -> Array:
        """The position of each row's class."""
        return choose(self.standings(rows))

    def probabilities(self, rows: Array) -> Doubles:
        """Shape (rows, classes). Under a cost matrix, the decision is the one they would give."""
        probabilities = np.empty((len(rows), len(self.classes)))

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, _CHUNK_ROWS):
                chunk = rows[first : min(first + _CHUNK_ROWS, stop)]
                probabilities[first : first + len(chunk)] = self._probabilities(chunk, self.decide(chunk)).T

        over_rows(work, len(rows))
        return probabilities

    def results(self, rows: Array, layers: Collection[str]) -> Results:
        """The score is the lead over the runner-up among more than two classes, and the probability the decision's."""
        standings = self.standings(rows)
        decisions, made = choose(standings), {}
        if "score" in layers:
            made["score"] = standings[0] if len(standings) == 1 else np.ptp(np.sort(standings, axis=0)[-2:], axis=0)
        if "probability" in layers:
            made["probability"] = self._probabilities(rows, decisions)[decisions, np.arange(len(rows))].astype("f4")
        require(len(made) == len(layers), "only a model from find gives `p_values`; leave it out")
        return Results(decisions, made)

    def tally(self, scores: Array | None) -> Array:
        return np.zeros(0)

    def legend(self, target: Label | None) -> dict[int, str]:
        return dict(zip(map_codes(self.classes), map(str, self.classes), strict=True))

    def effects(self, rows: Array) -> Doubles:
        """Shape (features, sums, rows), for the features in `discriminant.used`: what each adds to each sum.

        Effects are measured from their mean over the rows. A product is shared equally by its two factors.
        """
        formula = self.discriminant
        values = evaluate(formula.terms, np.ascontiguousarray(rows.T, np.float64))
        effects = np.zeros((len(formula.used), len(formula.constants), len(rows)))
        for term, coefficients, value in zip(formula.terms, formula.coefficients.T, values, strict=True):
            for factor in term:
                effects[np.searchsorted(formula.used, factor.feature)] += np.outer(coefficients, value) / len(term)
        return effects - effects.mean(axis=2, keepdims=True)

    def formula(self) -> str:
        """The whole rule, in the user's names, units and labels."""
        labels, formula = [label_text(label) for label in self.classes], self.discriminant
        if len(labels) == 2:
            names, decision = ["score"], f"Decide {labels[1]} where score > 0, otherwise {labels[0]}."
        elif self.is_pairwise:
            names = [f"lead({labels[later]}, {labels[earlier]})" for earlier, later in class_pairs(len(labels))]
            decision = "Decide the class whose smallest lead is the highest, where lead(a, b) = -lead(b, a)."
        else:
            names, decision = [f"score({label})" for label in labels], "Decide the class with the highest score."
        lines = [decision]
        for name, constant, coefficients in zip(names, formula.constants, formula.coefficients, strict=True):
            lines += sum_lines(name, constant, coefficients, formula.terms, self.features)
        return "\n".join([*lines, *missing_value_lines(formula.terms, self.features), *self.notes])

    def _probabilities(self, rows: Array, decisions: Array) -> Doubles:
        probabilities = class_probabilities(self.posterior.log_odds(rows))
        return probabilities if self.costs_by_row else reconciled(probabilities, decisions, self.costs)
