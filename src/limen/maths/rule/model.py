"""A fitted rule: plain data, with the one routine that every caller decides by."""

from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

import numpy as np

from limen.core.costs import check_costs, mistake_costs
from limen.core.features import Features
from limen.core.records import UNDECIDED, Array, Doubles, Label, Record, Results, map_codes, require
from limen.core.threads import over_rows
from limen.maths.drift import Profile, check_profile
from limen.maths.rule.costs import TIE, choose, class_pairs, decided_probabilities, pair_standings
from limen.maths.rule.formula import Formula
from limen.maths.rule.posterior import Posterior, reconciled
from limen.maths.rule.reasons import Reasons, strongest
from limen.maths.rule.scorecard.card import Card, card_lines, describe
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.newton import class_probabilities
from limen.maths.rule.wording import label_text, missing_value_lines, number_text, sum_lines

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


class Bands(Record, frozen=True):
    """The positions of the decisions from the lowest score to the highest, and the scores at which one band ends."""

    decisions: tuple[int, ...]
    cutoffs: tuple[float, ...]

    def __post_init__(self) -> None:
        require(len(self.decisions) == len(self.cutoffs) + 1, "the bands need a cut-off between each two")
        require(np.isfinite(self.cutoffs).all() and (np.diff(self.cutoffs) >= 0).all(), "the cut-offs must increase")


class Size(NamedTuple):
    formulas: int
    terms: int  # shared by the formulas
    coefficients: int  # that are not zero, without the constants


class Rule(Record, frozen=True, tag="fit"):
    """The discriminant has one sum for two classes. For more it has one for each class, or with the published
    solver one for each pair. With `costs_by_row`, `costs` holds the mean costs of each class's training rows.

    `further` decisions follow the classes. With them there is a sum for each decision, or one sum and its `bands`.
    `factor_means` are those of the discriminant's factors over the training rows. A scorecard has a `card`.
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
    further: tuple[Label, ...] = ()
    bands: Bands | None = None
    factor_means: tuple[float, ...] = ()
    card: Card | None = None

    radius: ClassVar[int] = 0
    background: ClassVar[None] = None

    def __post_init__(self) -> None:
        count = len(self.classes)
        require(len(set(self.classes)) == count >= 2, "a rule needs at least two classes, all different")
        choices = len(self.decisions)
        require(len(set(self.decisions)) == choices, "a further decision has the name of another")
        require(self.costs.shape == (count, choices), "the costs do not suit the number of classes")
        if not self.costs_by_row:
            check_costs(self.costs, count, len(self.further))
        if self.bands:
            require(count == 2 and set(self.bands.decisions) <= {*range(choices)}, "the bands do not suit the rule")
        require(not (self.further and self.is_pairwise), "a rule of pairs has no further decisions")
        require(len(self.factor_means) in (0, len(self.discriminant.factors)), "the means do not suit the formula")
        sums = 1 if choices == 2 or self.bands else count * (count - 1) // 2 if self.is_pairwise else choices
        require(len(self.discriminant.constants) == sums, "the formula does not suit the number of classes")
        self.discriminant.check(self.features)
        self.posterior.formula.check(self.features)
        self.posterior.check(count)
        check_profile(self.profile, self.features)
        if self.card:
            self.card.check(self)

    @property
    def decisions(self) -> tuple[Label, ...]:
        return *self.classes, *self.further

    @property
    def labels(self) -> Array:
        """The decisions in one type, as a column needs them."""
        return np.array(self.decisions)

    @property
    def is_reconciled(self) -> bool:
        """Whether probabilities are moved to agree with the decision."""
        return not (self.costs_by_row or self.further or self.settings.min_recall)

    @property
    def is_pairwise(self) -> bool:
        return self.settings.solver == "paper" and len(self.classes) > 2

    @property
    def size(self) -> Size:
        coefficients = self.discriminant.coefficients
        return Size(len(coefficients), len(self.discriminant.terms), int(np.count_nonzero(coefficients)))

    @property
    def score_formula(self) -> Formula:
        """The discriminant, or the points of a scaled card."""
        return self.card.score(self.discriminant) if self.card else self.discriminant

    def scorecard(self) -> dict[str, Any] | None:
        return describe(self) if self.card else None

    def standings(self, rows: Array) -> Doubles:
        """Shape (decisions, rows), the highest being decided; or (1, rows), rising towards the second class."""
        sums = self.discriminant.sums(rows)
        return pair_standings(sums, len(self.classes)) if self.is_pairwise else sums

    def decide(self, rows: Array) -> Array:
        """The position of each row's decision."""
        return self._choose(self.standings(rows))

    def probabilities(self, rows: Array) -> Doubles:
        """Shape (rows, classes). If `is_reconciled`, the decision is the one they would give."""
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
        decisions, made = self._choose(standings), {}
        if "score" in layers and self.card:
            made["score"] = self.score_formula.score(rows)
        elif "score" in layers:
            made["score"] = standings[0] if len(standings) == 1 else np.ptp(np.sort(standings, axis=0)[-2:], axis=0)
        if "probability" in layers or "probabilities" in layers:
            probabilities = self._probabilities(rows, decisions)
            if "probability" in layers:
                made["probability"] = decided_probabilities(probabilities, decisions)
            if "probabilities" in layers:
                made["probabilities"] = probabilities.astype("f4")
        require(len(made) == len(layers), "only a model from find gives `p_values`; leave it out")
        return Results(decisions, made)

    def tally(self, scores: Array | None) -> Array:
        return np.zeros(0)

    def legend(self, target: Label | None) -> dict[int, str]:
        """A further decision that has no code of its own takes the first that is free."""
        codes = list(map_codes(self.decisions))
        if tuple(codes) != self.decisions:
            codes = list(map_codes(self.classes))
            codes += [code for code in range(1, UNDECIDED) if code not in codes][: len(self.further)]
        return dict(zip(codes, map(str, self.decisions), strict=True))

    @property
    def means(self) -> tuple[float, ...]:
        """`factor_means`, for those who cannot do without."""
        require(
            len(self.factor_means) == len(self.discriminant.factors),
            "this model is from a release that kept no average row to explain a decision against; fit it again",
        )
        return self.factor_means

    def reasons(self, rows: Array, count: int) -> Reasons:
        """The features that speak most for each row's decision, against the runner-up.

        For a band between two others they are those that speak for the class that is dearer to miss.
        """
        standings, coefficients = self.standings(rows), self.discriminant.coefficients
        decisions, choices = self._choose(standings), len(self.decisions)
        if len(standings) == 1:
            bands, stakes = self.bands.decisions if self.bands else (0, 1), mistake_costs(self.costs)
            signs = np.full(choices, 1 if stakes[1] >= stakes[0] else -1)
            if len(bands) > 1:
                signs[[bands[0], bands[-1]]] = -1, 1
            leads, pairs = np.outer(signs, coefficients), decisions
        else:
            standings[decisions, np.arange(len(rows))] = -np.inf
            met, pairs = np.unique(decisions * choices + standings.argmax(axis=0), return_inverse=True)
            winners, rivals = np.divmod(met, choices)
            if self.is_pairwise:
                sums = np.zeros((choices, choices), np.intp)
                sums[np.triu_indices(choices, 1)] = range(len(coefficients))
                leads = np.sign(winners - rivals)[:, None] * coefficients[(sums + sums.T)[winners, rivals]]
            else:
                leads = coefficients[winners] - coefficients[rivals]
        return strongest(self.discriminant, self.features, self.means, rows, leads, pairs, count)

    def formula(self) -> str:
        """The whole rule, in the user's names, units and labels."""
        if self.card:
            return "\n".join([*card_lines(describe(self)), *self.notes])
        labels, formula = [label_text(label) for label in self.decisions], self.discriminant
        if self.bands:
            names, decision = ["score"], _band_text(self.bands, labels, bool(self.settings.min_recall))
        elif len(labels) == 2:
            names, decision = ["score"], f"Decide {labels[1]} where score > 0, otherwise {labels[0]}."
        elif self.is_pairwise:
            names = [f"lead({labels[later]}, {labels[earlier]})" for earlier, later in class_pairs(len(labels))]
            decision = "Decide the class whose smallest lead is the highest, where lead(a, b) = -lead(b, a)."
        else:
            what = "Take the decision" if self.further else "Decide the class"
            names, decision = [f"score({label})" for label in labels], f"{what} with the highest score."
        lines = [decision]
        for name, constant, coefficients in zip(names, formula.constants, formula.coefficients, strict=True):
            lines += sum_lines(name, constant, coefficients, formula.terms, self.features)
        return "\n".join([*lines, *missing_value_lines(formula.terms, self.features), *self.notes])

    def _choose(self, standings: Doubles) -> Array:
        if self.bands is None:
            return choose(standings)
        return np.array(self.bands.decisions)[np.searchsorted(np.add(self.bands.cutoffs, TIE), standings[0])]

    def _probabilities(self, rows: Array, decisions: Array) -> Doubles:
        log_odds = self.posterior.log_odds(rows)
        probabilities = class_probabilities(log_odds.round(9) if self.card else log_odds)  # equal totals must tie
        return reconciled(probabilities, decisions, self.costs) if self.is_reconciled else probabilities


def _band_text(bands: Bands, labels: list[str], has_recall: bool) -> str:
    lowest, *higher = (labels[position] for position in bands.decisions)
    tests = [f"{label} where score > {number_text(end)}" for label, end in zip(higher, bands.cutoffs, strict=True)]
    text = f"Decide {', otherwise '.join([*tests[::-1], lowest])}."
    unused = [label for position, label in enumerate(labels) if position not in bands.decisions]
    terms = "these costs and this recall" if has_recall else "these costs"
    return f"{text} At {terms} it never pays to decide {' or '.join(unused)}." if unused else text
