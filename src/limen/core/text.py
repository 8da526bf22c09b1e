"""When two texts are the same name, label or category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limen.core.records import Array

BOOLEANS = {"true": 1.0, "false": 0.0}
PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?"


def fold(text: str) -> str:
    """The form in which texts are compared: whatever their case, stray spaces or Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def code_number(text: str) -> float | None:
    """The number that a code becomes in a numeric column: 2 for 2, 02, 2.0 and 2,0, and 1 for true."""
    text = fold(text)
    return float(digits) if re.fullmatch(PLAIN_NUMBER, digits := text.removesuffix(",0")) else BOOLEANS.get(text)


def ignores_case(levels: Sequence[str]) -> bool:
    """Not where case tells two levels apart, as it does the genotypes AA, Aa and aa."""
    return len(set(map(fold, levels))) == len(levels)


def level_numbers(levels: Sequence[str]) -> dict[float, int]:
    """The position of the level that each number stands for. Where there are both 1.1 and 1.10, neither has one."""
    numbers = list(map(code_number, levels))
    counts = Counter(numbers)
    return {number: at for at, number in enumerate(numbers) if number is not None and counts[number] == 1}


class Missing(NamedTuple):
    """The user's codes for no value: as folded text, and as the numbers and the days that they spell."""

    texts: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()
    days: tuple[float, ...] = ()

    def holds(self, text: str) -> bool:
        return fold(text) in self.texts or (bool(self.numbers) and code_number(text) in self.numbers)

    def values(self, kind: str) -> tuple[float, ...]:
        return self.days if kind == "date" else self.numbers

    def blank(self, values: Array, kind: str = "number") -> Array:
        """With NaN for each code, which may have passed through single precision, as -999.9 often has."""
        if not (codes := self.values(kind)):
            return values
        singles = [
            np.float32(code)
            for code in codes
            if kind == "number" and (code % 1 > 0 or 1e19 < abs(code) <= 3.4028235e38)
        ]
        return np.where(np.isin(values, np.r_[codes, singles]), np.nan, values)


NO_CODES = Missing()
