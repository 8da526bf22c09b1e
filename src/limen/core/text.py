"""When two texts are the same name, label or category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from limen.core.records import Array

BOOLEANS = {"true": 1.0, "false": 0.0}
PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?"
_FALSE_ALARMS = 0.001  # the chance, at most, that stray spellings in a column are taken to differ in outcome


def fold(text: str) -> str:
    """The form in which texts are compared: whatever their case, stray spaces or Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def label_key(label: object) -> str:
    """Case and stray spaces do not count, nor a closing full stop, nor the .0 that pandas adds to whole numbers."""
    return re.sub(r"^(-?\d+)[.,]0$|(?<=\w)\.$", r"\1", fold(str(label)))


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


def count_texts(texts: Sequence[str], positions: Array) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(positions).tolist(), strict=False):
        counts[text] += count
    return +counts


def category_key(text: str) -> str:
    """What the spellings of one category share: north and North, 2 and 2.0, true and 1, but not 7 and 007."""
    text = fold(text)
    return f"{BOOLEANS[text]:g}" if text in BOOLEANS else re.sub(r"^(-?\d+)(\.0+|,0)$", r"\1", text)


def commonest_by_key(counts: Mapping[str, int], key: Callable[[str], str]) -> dict[str, str]:
    """For each key but the empty one, the way it is most often typed."""
    rarest_first = sorted(counts, key=lambda text: (counts[text], text))
    return {key(text): text for text in rarest_first if key(text)}


def learn_levels(counts: Counter[str], apart: bool) -> tuple[str, ...]:
    """The commonest spelling of each category, or every spelling if they are to stay `apart`."""
    levels = commonest_by_key(counts, str if apart else category_key)
    return tuple(sorted(levels.values(), key=lambda text: (fold(text), text)))


def spellings_differ(cells: Array, outcomes: Array, sources: Array) -> bool:
    """Whether some spelling goes with an outcome more often than the other spellings of its category do.

    These are Fisher's exact tests with Bonferroni's correction. Rows are compared only within their source, since
    two files may well differ both in their habits of spelling and in their outcomes.
    """
    keys = {text: category_key(text) for text in set(cells)}
    if len(set(keys.values())) == len(keys):
        return False
    from scipy.stats import hypergeom

    tables: dict[tuple[str, int], Counter[tuple[str, object]]] = {}
    for (text, outcome, source), count in Counter(zip(cells, outcomes.tolist(), sources.tolist(), strict=True)).items():
        tables.setdefault((keys[text], source), Counter())[text, outcome] = count
    tests = []
    for table in tables.values():
        spellings, classes = Counter[str](), Counter[object]()
        for (text, outcome), count in table.items():
            spellings[text] += count
            classes[outcome] += count
        if len(spellings) > 1 and len(classes) > 1:
            total = spellings.total()
            tests += [
                (table[text, of] - 1, total, spellings[text], classes[of]) for text in spellings for of in classes
            ]
    return bool(tests) and bool(hypergeom.sf(*np.transpose(tests)).min() * len(tests) < _FALSE_ALARMS)
