"""What every export writes down, whichever kind of model it came from."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from limen.data.tables.numbers import read_number
from limen.errors import InputError
from limen.estimators.spelling import fold
from limen.maths.features import Feature, Features
from limen.maths.find.finder import Finder
from limen.maths.records import Label, require
from limen.maths.rule.choice import TIE, class_pairs
from limen.maths.rule.formula import Formula
from limen.maths.rule.rule import Rule
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_LONGEST_CHAIN = 100  # of additions; parsers limit how deep an expression may be


@dataclass(frozen=True)
class Decision:
    """With two labels, the second is decided where the one sum exceeds `threshold`. With more, the label that stands
    highest is, each standing being lowered by its `handicap`. `missing` holds the user's own spellings of no value.
    """

    features: Features
    formula: Formula
    labels: tuple[Label, ...]
    missing: tuple[str, ...]
    threshold: float = TIE
    is_pairwise: bool = False

    @classmethod
    def of(cls, model: Rule | Finder, missing: Sequence[str]) -> "Decision":
        missing = tuple(map(fold, missing))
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
    def missing_numbers(self) -> list[str]:
        numbers = (read_number(text, "point") for text in self.missing)
        return [number_text(number) for number in numbers if np.isfinite(number)]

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


def ignores_case(feature: Feature) -> bool:
    """As in `limen.estimators.encoding.level_positions`."""
    return len(set(map(fold, feature.levels))) == len(feature.levels)


def level_keys(feature: Feature, factor: Factor) -> list[str]:
    """What to compare trimmed text with, after lowering it where case is ignored."""
    levels = [feature.levels[level] for level in factor.levels]
    if not ignores_case(feature):
        return levels
    forms = (
        form for level in levels for form in (level.lower(), fold(level), unicodedata.normalize("NFD", level.lower()))
    )
    return list(dict.fromkeys(forms))


def shifted(value: str, knot: float) -> str:
    return f"{value} {'+' if knot < 0 else '-'} {number_text(abs(knot))}" if knot else value


def _bracketed(products: Sequence[str], gap: str) -> Sequence[str]:
    if len(products) <= _LONGEST_CHAIN:
        return products
    starts = range(0, len(products), _LONGEST_CHAIN)
    return [f"+ (0 {gap.join(products[start : start + _LONGEST_CHAIN])})" for start in starts]
