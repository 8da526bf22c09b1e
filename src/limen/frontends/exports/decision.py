"""What every export writes down, whichever kind of model it came from."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limen.core.features import Features
from limen.core.records import Label, require
from limen.core.text import BOOLEANS, Missing, fold, ignores_case, level_numbers
from limen.data.tables.parse.notation import read_missing
from limen.data.tables.parse.numbers import MISSING
from limen.errors import InputError
from limen.maths.find.model import Finder
from limen.maths.rule.costs import TIE, class_pairs
from limen.maths.rule.formula import Formula
from limen.maths.rule.model import Rule
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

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
    """With two labels, the second is decided where the one sum exceeds `threshold`. With more, the label that stands
    highest is, each standing being lowered by its `handicap`. `missing` holds the user's own spellings of no value.
    """

    features: Features
    formula: Formula
    labels: tuple[Label, ...]
    missing: Missing
    threshold: float = TIE
    is_pairwise: bool = False

    @classmethod
    def of(cls, model: Rule | Finder, codes: Sequence[str]) -> "Decision":
        missing = read_missing(tuple(codes))
        if isinstance(model, Rule):
            return cls(model.features, model.discriminant, model.classes, missing, is_pairwise=model.is_pairwise)
        if not isinstance(model.statistic, Formula):
            raise InputError("this model's statistic is not a formula; run find with the statistic 'rule' to export it")
        require(
            model.radius == 0,
            "this model also weighs neighbouring pixels, which a formula cannot see; use limen apply, "
            "or run find on a table of pixels",
        )
        # Scores are compared in single precision, to which everything past this midpoint rounds up.
        least = np.float32(model.threshold)
        below = max(float(np.nextafter(least, np.float32(-np.inf))), -1e300)
        return cls(model.features, model.statistic, (0, 1), missing, (float(least) + below) / 2)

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
        return [times.join(map(write, term)) for term in self.formula.terms]

    def sums(self, write: Callable[[Factor], str], gap: str) -> list[str]:
        """Each sum in the arithmetic that all the languages share, with `gap` between its terms."""
        terms, sums = self.terms(write), []
        for constant, coefficients in zip(self.formula.constants, self.formula.coefficients, strict=True):
            products = [
                f"{'-' if coefficient < 0 else '+'} {number_text(abs(coefficient))} * {term}"
                for coefficient, term in zip(coefficients, terms, strict=True)
                if coefficient
            ]
            sums.append(gap.join([number_text(constant), *_bracketed(products, gap)]))
        return sums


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
