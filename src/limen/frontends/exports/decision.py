"""What every export writes down, whichever kind of model it came from."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from limen.core.features import Features
from limen.core.records import Doubles, Label, require
from limen.core.text import BOOLEANS, Missing, fold, ignores_case, label_key, level_numbers
from limen.data.tables.parse.notation import read_missing
from limen.data.tables.parse.numbers import MISSING
from limen.errors import InputError, listing
from limen.maths.find.model import Finder
from limen.maths.rule.costs import TIE, class_pairs
from limen.maths.rule.formula import Formula
from limen.maths.rule.model import Bands, Rule
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

Value: TypeAlias = Literal["decision", "score", "probability"]

_LONGEST_CHAIN = 100  # of additions; parsers limit how deep an expression may be
WIDE_SPACES = "".join(map(chr, (0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)))


class Choice(NamedTuple):
    """Some categories: the texts that spell them, trimmed and lowered where case is ignored, and their numbers."""

    texts: list[str]
    numbers: list[str]

    @classmethod
    def of(cls, texts: Sequence[str], numbers: Sequence[float]) -> "Choice":
        """Exports read only plain numbers, so the other spellings that `code_number` knows are listed as text."""
        finite = list(filter(math.isfinite, numbers))
        words = [word for word, number in BOOLEANS.items() if number in finite]
        commas = [f"{number:.0f},0" for number in finite if number.is_integer()]
        return cls(list(dict.fromkeys([*texts, *words, *commas])), list(map(number_text, finite)))


@dataclass(frozen=True)
class Decision:
    """The first `deciding_sums` of the formula decide, and any others give the log-odds of the classes.

    With `bands`, the one deciding sum picks among those positions of labels by the `cutoffs` that it exceeds. Otherwise
    the label that stands highest is decided, each standing being lowered by its `handicap`. A score or probability is
    that of the label at `wanted`. `missing` holds the user's own spellings of no value, and `flags` the features that
    may be booleans. `levels` are those of the posterior, and `regrets` what each decision costs beyond the right one.
    """

    features: Features
    formula: Formula
    labels: tuple[Label, ...]
    missing: Missing
    flags: frozenset[int]
    value: Value = "decision"
    deciding_sums: int = 1
    bands: tuple[int, ...] = ()
    cutoffs: tuple[str, ...] = ()
    is_pairwise: bool = False
    wanted: int = 0
    levels: tuple[float, ...] = ()
    regrets: Doubles = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def of(cls, model: Rule | Finder, codes: Sequence[str], value: Value, class_: Label | None) -> "Decision":
        missing = read_missing(tuple(codes))
        if isinstance(model, Rule):
            whole = cls(
                model.features, model.discriminant, model.decisions, missing, _flags(model, model.discriminant), value
            )
            return whole._of_rule(model, _wanted(model, value, class_))
        if not isinstance(model.statistic, Formula):
            raise InputError("this model's statistic is not a formula; run find with the statistic 'rule' to export it")
        require(
            model.radius == 0,
            "this model also weighs neighbouring pixels, which a formula cannot see; use limen apply, "
            "or run find on a table of pixels",
        )
        require(
            value != "probability", "the probabilities of find are no formula; export the score, or use limen apply"
        )
        require(class_ is None, "a model from find has one score; leave out `class_`")
        # Scores are compared in single precision, to which everything past this midpoint rounds up.
        least = np.float32(model.threshold)
        below = max(float(np.nextafter(least, np.float32(-np.inf))), -1e300)
        cutoff = number_text((float(least) + below) / 2)
        flags = _flags(model, model.statistic)
        return cls(model.features, _stacked([model.statistic]), (0, 1), missing, flags, value, 1, (0, 1), (cutoff,))

    def _of_rule(self, rule: Rule, wanted: int) -> "Decision":
        deciding, odds = [rule.discriminant], []
        regrets = rule.costs - rule.costs.diagonal()[:, None]
        if self.value == "probability":
            odds, deciding = [rule.posterior.formula], deciding * _needs_reconciling(rule, regrets)
        elif self.value == "score" and rule.card:
            deciding = [rule.score_formula]
        elif self.value == "score" and len(rule.discriminant.constants) > 1 and not rule.is_pairwise:
            whole = rule.discriminant
            deciding = [Formula(whole.terms, whole.constants[[wanted]], whole.coefficients[[wanted]])]
        bands = rule.bands or (Bands((0, 1), (0.0,)) if len(rule.decisions) == 2 else None)
        return replace(
            self,
            formula=_stacked(deciding + odds),
            deciding_sums=sum(len(formula.constants) for formula in deciding),
            bands=bands.decisions if bands else (),
            cutoffs=tuple(f"{cutoff + TIE:.15g}" for cutoff in bands.cutoffs) if bands else (),
            is_pairwise=rule.is_pairwise,
            wanted=wanted,
            levels=tuple(rule.posterior.levels) if odds else (),
            regrets=regrets,
        )

    @property
    def is_long(self) -> bool:
        """Whether it uses its steps so often that they need names."""
        return bool(self.levels) or (self.value == "probability" and self.deciding_sums > 1)

    @property
    def used(self) -> list[int]:
        return self.formula.used.tolist()

    @property
    def blanks(self) -> list[str]:
        """The texts that stand for no number or date."""
        return sorted({*MISSING, *self.missing.texts})

    @property
    def no_category(self) -> Choice:
        return Choice.of(["", *self.missing.texts], self.missing.numbers)

    def codes(self, index: int) -> list[float]:
        """The finite numbers or days that stand for no value."""
        return list(filter(math.isfinite, self.missing.values(self.features[index].kind)))

    def choice(self, factor: Factor) -> Choice:
        """The levels that a factor tests for, as `limen.core.arrow.level_positions` matches them."""
        levels = self.features[factor.feature].levels
        texts = [levels[level] for level in factor.levels]
        if ignores_case(levels):
            forms = ((text.lower(), fold(text), unicodedata.normalize("NFD", text.lower())) for text in texts)
            texts = [form for of_text in forms for form in of_text]
        return Choice.of(texts, [number for number, at in level_numbers(levels).items() if at in factor.levels])

    def fill(self, index: int) -> float | None:
        """What a missing value counts as, where the formula computes with the feature."""
        return next((f.fill for f in self.formula.factors if f.feature == index and f.is_numeric), None)

    def is_tested_for_missing(self, index: int) -> bool:
        return Factor(index, "missing") in self.formula.factors

    def handicap(self, position: int) -> str:
        return f" - {position * TIE:g}" if position else ""

    def leads(self, position: int) -> list[tuple[int, int]]:
        """The sums of which a class's standing is the least, each with its sign."""
        if not self.is_pairwise:
            return [(position, 1)]
        pairs = enumerate(class_pairs(len(self.labels)))
        return [(index, 1 if position == pair[1] else -1) for index, pair in pairs if position in pair]

    def terms(self, write: Callable[[Factor], str], times: str = " * ") -> list[str]:
        written = {factor: write(factor) for factor in dict.fromkeys(self.formula.factors)}
        return [times.join(written[factor] for factor in term) for term in self.formula.terms]

    def sums(self, terms: Sequence[str], gap: str) -> list[str]:
        """Each sum in the arithmetic that all the languages share, with `gap` between its terms."""
        sums = []
        for constant, coefficients in zip(self.formula.constants, self.formula.coefficients, strict=True):
            products = [
                f"{'-' if coefficient < 0 else '+'} {number_text(abs(coefficient))} * {term}"
                for coefficient, term in zip(coefficients, terms, strict=True)
                if coefficient
            ]
            sums.append(gap.join([number_text(constant), *_bracketed(products, gap)]))
        return sums


def _wanted(rule: Rule, value: Value, class_: Label | None) -> int:
    """Of two classes, the second unless another is named."""
    has_one = value == "decision" or (value == "score" and len(rule.discriminant.constants) == 1)
    if has_one:
        require(class_ is None, f"this rule has only one {value}; leave out `class_`")
        return 0
    labels = rule.classes if value == "probability" else rule.decisions
    if class_ is None:
        require(value == "probability" and len(labels) == 2, f"say whose {value} with `class_`: {listing(labels)}")
        return 1
    # The estimator tells apart labels that differ only in case.
    matches = [at for spell in (str, label_key) for at, label in enumerate(labels) if spell(label) == spell(class_)]
    require(bool(matches), f"`class_`: the rule has no {value} for {class_!r}; choose from {listing(labels)}")
    return matches[0]


def _needs_reconciling(rule: Rule, regrets: Doubles) -> bool:
    """Not where the likeliest class is decided, by the very formula of the probabilities."""
    own, odds = rule.discriminant, rule.posterior.formula
    is_same = own.terms == odds.terms and np.array_equal(own.constants, odds.constants)
    is_same = is_same and np.array_equal(own.coefficients, odds.coefficients)
    return rule.is_reconciled and not (is_same and np.ptp(regrets[~np.eye(len(regrets), dtype=bool)]) == 0)


def _stacked(formulas: Sequence[Formula]) -> Formula:
    """All their sums in one formula, without the terms that none of them needs."""
    terms = dict.fromkeys(term for formula in formulas for term in formula.terms)
    places = {term: place for place, term in enumerate(terms)}
    parts = [np.zeros((len(formula.constants), len(places))) for formula in formulas]
    for part, formula in zip(parts, formulas, strict=True):
        np.add.at(part.T, [places[term] for term in formula.terms], formula.coefficients.T)
    coefficients = np.vstack(parts)
    needed: Any = coefficients.any(axis=0).tolist()
    constants = np.concatenate([formula.constants for formula in formulas])
    return Formula(tuple(compress(terms, needed)), constants, coefficients[:, needed])


def _flags(model: Rule | Finder, formula: Formula) -> frozenset[int]:
    """The columns whose least value, deciles and greatest were all 0 or 1; without a profile, by their factors."""
    if model.profile is None:
        return frozenset(each.feature for each in formula.factors if each.fill in (0, 1) and 0 <= each.knot <= 1)
    return frozenset(model.profile.columns[np.isin(model.profile.edges, (0, 1)).all(axis=1)].tolist())


def numeric_factor(factor: Factor, value: str, positive: str, test: str = "({})") -> str:
    """A factor of a number or date, given how the language writes the positive part of a number and a truth as 1."""
    knot = number_text(factor.knot)
    shifted = f"{value} {'+' if factor.knot < 0 else '-'} {knot.lstrip('-')}" if factor.knot else value
    return {
        "value": f"({shifted})" if factor.knot else value,
        "excess": positive.format(shifted),
        "shortfall": positive.format(f"{knot} - {value}"),
        "over": test.format(f"{value} > {knot}"),
        "up_to": test.format(f"{value} <= {knot}"),
    }[factor.kind]


def _bracketed(products: Sequence[str], gap: str) -> Sequence[str]:
    if len(products) <= _LONGEST_CHAIN:
        return products
    starts = range(0, len(products), _LONGEST_CHAIN)
    return [f"+ (0 {gap.join(products[start : start + _LONGEST_CHAIN])})" for start in starts]
