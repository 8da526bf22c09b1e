"""Judge one column by a sample of the whole table: number, date, category, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow.compute as pc

from limen.data.tables.arrays import holds_any
from limen.data.tables.cells import Cells
from limen.data.tables.dates import is_serial, looks_like_date
from limen.data.tables.names import words
from limen.data.tables.numbers import MISSING, is_infinity, looks_like_number
from limen.data.tables.places import holds_places, is_named_as_place
from limen.data.tables.reservoir import LONGEST_TEXT
from limen.errors import InputError, listing
from limen.estimators.encoding import category_key, count_texts, is_date, is_text, learn_levels, spellings_differ
from limen.estimators.spelling import fold
from limen.maths.features import Feature
from limen.maths.records import Array, Doubles

Kind: TypeAlias = Literal["number", "date"]

MANY_LEVELS = 1_000
PLACE = "a geometry or the key of a place"

_IDENTIFIER_WORDS = frozenset({"id", "uuid", "guid", "fid", "objectid", "rowid", "identifier"})
_NUMBERING_WORDS = frozenset({"no", "nr", "number", "code", "key"})
_ROW_NUMBER_NAMES = re.compile(r"#|index|idx|row ?(number|no|names?)?|unnamed: \d+|__index_level_\d+__")
_NUMBER_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?([^\d\s.,+-]\D{0,9})")


@dataclass(frozen=True)
class Survey:
    """One column of the sample. A verdict is a feature, or the reason to leave the column out."""

    name: str
    own: Sequence[Cells]
    examples: Sequence[Cells]  # from another file: they may repeat rows of the table, and must follow its types
    outcomes: Array  # of each row of `sample`: its class or, for find, True if it is an example
    total_rows: int
    insisted: bool
    notes: list[str]

    @property
    def sample(self) -> list[Cells]:
        return [*self.own, *self.examples]

    def verdict(self) -> Feature | str:
        if any(is_date(cells.columns[self.name].type) for cells in self.own):
            return self._refusing_strays("date")
        parts = words(self.name)
        named_as_identifier = bool(_IDENTIFIER_WORDS.intersection(parts[:1] + parts[-1:]))
        numbers = np.concatenate([cells.attempt(self.name, "number") for cells in self.own])
        # A fraction is a measurement whatever its name, such as a pipe's inner diameter, ID.
        if named_as_identifier and not self.insisted and _all_whole(numbers[np.isfinite(numbers)]):
            return "an identifier"
        if not self.insisted and is_named_as_place(self.name, lambda: self._counts(self.own)):
            return PLACE
        if not np.isinf(numbers).any():
            if self._has_leading_zeros():
                return self.as_category(self.insisted)
            if np.isnan(numbers).all():
                return "empty"
            return self._refusing_strays("number") if self.examples else self._as_values("number", numbers)
        counts = self._counts(self.own)
        filled = Counter({text: count for text, count in counts.items() if fold(text) not in MISSING})
        if not self.insisted and holds_places(filled):
            return PLACE
        if _mostly(filled, lambda text: looks_like_number(text) or is_infinity(text)):
            return self._refusing_strays("number")
        if _mostly(filled, lambda text: looks_like_date(text) or is_serial(text)):
            return self._refusing_strays("date")
        self._refuse_units(filled)
        return self.as_category(self.insisted)

    def as_category(self, insisted: bool) -> Feature | str:
        counts = self._counts(self.sample)
        if any(len(text) >= LONGEST_TEXT for text in counts):
            return "free text"
        levels = learn_levels(counts, apart=False)
        spellings = {category_key(level): level for level in levels}
        others = sorted(counts.keys() - {"", *levels})
        reason = None if insisted else self._against_category(counts, levels)
        if others and (not reason or len(levels) == 1) and self._keeps_spellings_apart():
            levels, reason = learn_levels(counts, apart=True), None
            pair = f"{others[0]!r} and {spellings[category_key(others[0])]!r}"
            self.notes.append(f"In {self.name!r}, spellings such as {pair} differ in outcome, and were kept apart.")
        elif others and not reason:
            self.notes.append(
                f"In {self.name!r}, {others[0]!r} was taken to be {spellings[category_key(others[0])]!r}."
            )
        return reason or Feature(self.name, "category", levels)

    def _keeps_spellings_apart(self) -> bool:
        parts = [np.array(texts, object)[at] for texts, at in (cells.texts(self.name) for cells in self.sample)]
        cells, sources = np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
        if self.outcomes.dtype == bool:  # examples in a spelling that no other row has were typed elsewhere
            searched = set(cells[~self.outcomes])
            sources[[text not in searched for text in cells]] = -1
        if spellings_differ(cells, self.outcomes, sources):
            return True
        # Between sources, case is a habit in words, but may be the meaning of a code that one file has in two cases.
        mixed: set[str] = set()
        for part in parts:
            keys = Counter(map(fold, texts := set(part)))
            mixed |= {fold(text) for text in texts if keys[fold(text)] > 1 and _is_code(text)}
        rows = np.array([fold(text) in mixed for text in cells]) if mixed else np.zeros(len(cells), bool)
        if spellings_differ(cells[rows], self.outcomes[rows], np.zeros(rows.sum(), int)):
            raise InputError(
                f"column {self.name!r} holds {listing(sorted(set(cells[rows])))}, whose case may or may not matter; "
                "write each category one way, and so that no two differ only in case, or give the column to --ignore"
            )
        return False

    def _against_category(self, counts: Counter[str], texts: Sequence[str]) -> str | None:
        spellings = set(map(fold, texts))
        levels, filled = len(spellings), counts.total() - counts[""]
        own = filled * sum(map(len, self.own)) / sum(map(len, self.sample))
        if not levels:
            return "empty"
        if levels == 1 and not counts[""]:
            return "the same in every row"
        if (levels >= own and levels > 2) or (levels > 20 and levels > own / 2):
            return "free text" if sum(text.count(" ") for text in spellings) > 2 * levels else "an identifier"
        if levels > MANY_LEVELS:
            return f"in over {MANY_LEVELS:,} categories"
        if {"train", "training"} & spellings and {"test", "testing", "val", "valid", "validation"} & spellings:
            return "a split into training and test rows"
        return None

    def _as_values(self, kind: Kind, values: Doubles) -> Feature | str:
        known = values[~np.isnan(values)]
        if not len(known):
            return "empty"
        if self.insisted:
            return Feature(self.name, kind)
        if len(known) == len(values) and known.min() == known.max():
            return "the same in every row"
        if kind == "number" and _all_whole(known) and (reason := self._numbering(values[: sum(map(len, self.own))])):
            return reason
        return Feature(self.name, kind)

    def _numbering(self, values: Doubles) -> str | None:
        """Whether whole numbers only tell the rows apart."""
        if _ROW_NUMBER_NAMES.fullmatch(fold(self.name)):
            return "a row number" if len(np.unique(values)) > len(values) / 2 else None
        if len(np.unique(values)) < 0.9 * len(values) or np.isnan(values).any() or len(values) < 10:
            return None
        # Measurements would repeat by chance if so many fell in so narrow a range.
        narrow = np.ptp(values) < (2 if len(values) >= 50 else 1) * self.total_rows
        if narrow and len(np.unique(values)) == len(values):
            return "a row number"
        if _NUMBERING_WORDS.intersection(words(self.name)[-1:]) or 1e14 <= values.min() <= values.max() < 1e20:
            return "an identifier"
        return None

    def _refusing_strays(self, kind: Kind) -> Feature | str:
        try:
            values = np.concatenate([cells.values(Feature(self.name, kind)) for cells in self.sample])
        except InputError as error:
            raise InputError(f"{error} (or give the column to --categories or --ignore)") from None
        return self._as_values(kind, values)

    def _refuse_units(self, filled: Counter[str]) -> None:
        """As categories, measurements such as 12 kg would lose their order, or be dropped as identifiers."""
        matches = [_NUMBER_WITH_UNIT.fullmatch(text) for text in list(filled)[:200]]
        if len(filled) > 12 and all(matches) and len({match[1] for match in matches if match}) == 1:
            cells = next(cells for cells in self.sample if np.isinf(cells.attempt(self.name, "number")).any())
            row = int(np.isinf(cells.attempt(self.name, "number")).argmax())
            raise cells.fault(self.name, row, "has a unit; move it to the header, or give the column to --ignore")

    def _counts(self, sample: Sequence[Cells]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for cells in sample:
            counts.update(count_texts(*cells.texts(self.name)))
        return counts

    def _has_leading_zeros(self) -> bool:
        """007 is a code, not seven."""
        columns = [cells.columns[self.name] for cells in self.sample]
        texts = [column for column in columns if is_text(column.type) and not holds_any(column, ".,")]
        return any(pc.any(pc.match_substring_regex(column, r"^\s*0\d+\s*$")).as_py() for column in texts)


def _mostly(counts: Counter[str], fits: Callable[[str], bool]) -> bool:
    """Whether the texts that do not fit are slips, rather than categories like those in 0, 1, 2, 3+."""
    allowed = max(1, counts.total() // 20)
    strays, stray_cells = 0, 0
    for text, count in counts.items():
        if not fits(text):
            strays, stray_cells = strays + 1, stray_cells + count
            if strays > 5 and stray_cells > allowed:
                return False
    few_cells = stray_cells <= allowed and 2 * stray_cells < counts.total()
    return few_cells or (strays <= 5 and len(counts) - strays > 12)


def _is_code(text: str) -> bool:
    """Such as Aa or AaBb, rather than a word in one of its usual cases."""
    return sum(map(str.isalpha, text)) < 3 or text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def _all_whole(values: Doubles) -> bool:
    return bool((values == np.round(values)).all())
