"""Decide which columns a model learns from, and keep the reason for each that it does not."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow.compute as pc

from limen.core.arrow import holds_any, is_date, is_text
from limen.core.features import MAX_FEATURES, Feature, Features
from limen.core.records import Array, Doubles
from limen.core.sample import UNLABELLED
from limen.core.text import category_key, count_texts, fold, learn_levels, spellings_differ
from limen.data.tables.cells import Cells, is_simple
from limen.data.tables.parse.dates import is_serial, looks_like_date
from limen.data.tables.parse.names import words
from limen.data.tables.parse.numbers import MISSING, is_infinity, looks_like_number
from limen.data.tables.parse.places import holds_places, is_named_as_place
from limen.data.tables.reservoir import LONGEST_TEXT
from limen.data.tables.table import Table
from limen.errors import InputError, listing

Kind: TypeAlias = Literal["number", "date"]

_MANY_LEVELS = 1_000
_PLACE = "a geometry or the key of a place"

_IDENTIFIER_WORDS = frozenset({"id", "uuid", "guid", "fid", "objectid", "rowid", "identifier"})
_NUMBERING_WORDS = frozenset({"no", "nr", "number", "code", "key"})
_ROW_NUMBER_NAMES = re.compile(r"#|index|idx|row ?(number|no|names?)?|unnamed: \d+|__index_level_\d+__")
_NUMBER_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?([^\d\s.,+-]\D{0,9})")
_COST_NAMES = re.compile(r"cost (tp|fp|fn|tn)|(tp|fp|fn|tn) cost")
_RESULT_NAMES = re.compile(r"(predicted|score|probability|p_value)(_\d+)?")
_RESULT_PARTS = re.compile(r"probability_.+|reason_\d+(_\d+)?")


class Columns(NamedTuple):
    """The features, why each other column is carried but not learned from, and sentences for the summary."""

    features: Features
    left_out: dict[str, str]
    notes: tuple[str, ...]


def _named_by(table: Table, option: str) -> list[str]:
    """The columns that an option names, singly, with commas between them, or with * for any characters."""
    chosen = []
    for pattern in getattr(table.options, option):
        for name in [pattern] if table.has(pattern) else filter(None, map(str.strip, pattern.split(","))):
            wildcard = re.compile(".*".join(map(re.escape, fold(name).split("*"))), re.DOTALL)
            found = [table.column(name)] if table.has(name) else [n for n in table.names if wildcard.fullmatch(fold(n))]
            if not found:
                raise InputError(f"`{option}`: {table.name} has no column {name!r}; it has {listing(table.names)}")
            chosen += found
    return chosen


def candidates(table: Table, roles: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The columns worth sampling, and why the others are not, as far as roles, options, names and types tell."""
    wanted = set(_named_by(table, "features"))
    categories = set(_named_by(table, "categories"))
    left_out = dict.fromkeys(_named_by(table, "ignore"), "named by `ignore`") | dict(roles)
    results = {match[0]: match[2] or "" for name in table.names if (match := _RESULT_NAMES.fullmatch(name))}
    beyond = table.names[table.names.index("predicted") :] if {"predicted", "score"} <= results.keys() else ()
    added = set(filter(_RESULT_PARTS.fullmatch, beyond))
    for name in table.names:
        if name in left_out:
            continue
        if wanted and name not in wanted:
            left_out[name] = "not among `features`"
        elif not all(is_simple(part.schema[part.position(name)].type) for part in table.parts):
            left_out[name] = "neither numbers, dates nor text"
        elif wanted or name in categories:
            continue
        elif name in table.parts[0].index_names:
            left_out[name] = "the index"
        elif name in table.parts[0].names.unnamed:
            left_out[name] = "without a name"
        elif _COST_NAMES.fullmatch(" ".join(words(name))):
            left_out[name] = "a cost"
        elif name in added or (
            name in results and {"predicted" + results[name], "score" + results[name]} <= results.keys()
        ):
            left_out[name] = "an earlier result"
    names = [name for name in table.names if name not in left_out]
    if len(names) > MAX_FEATURES:
        raise InputError(
            f"{table.name} has {len(names):,} columns to learn from; choose {MAX_FEATURES:,} at most with `features`"
        )
    return names, left_out


def choose_columns(
    table: Table,
    sample: Sequence[Cells],
    outcomes: Array,
    total_rows: int,
    left_out: Mapping[str, str],
    examples: Sequence[Cells] = (),
) -> Columns:
    """Judge each column that is not left out already, by a sample of the table and any examples from another file."""
    categories = set(_named_by(table, "categories"))
    features, reasons, notes = [], dict(left_out), table.notes
    for name in table.names:
        if name in reasons:
            continue
        column = _ColumnSample(name, sample, examples, outcomes, total_rows, bool(table.options.features), notes)
        verdict = column.as_category(insisted=True) if name in categories else column.verdict()
        if isinstance(verdict, Feature):
            features.append(verdict)
        else:
            reasons[name] = verdict
    reasons = {name: reasons[name] for name in table.names if name in reasons}
    if not features:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:10])
        raise InputError(f"{table.name} has no column to learn from ({why}); name some with `features`")
    return Columns(tuple(features), reasons, tuple(notes))


@dataclass(frozen=True)
class _ColumnSample:
    """One column of the sample. A verdict is a feature, or the reason to leave the column out."""

    name: str
    own: Sequence[Cells]
    examples: Sequence[Cells]  # from another file: they may repeat rows of the table, and must follow its types
    outcomes: Array  # of each row of `sample`: its class, or `UNLABELLED`
    total_rows: int
    insisted: bool
    notes: list[str]

    @property
    def sample(self) -> list[Cells]:
        return [*self.own, *self.examples]

    def verdict(self) -> Feature | str:
        if any(self.name in cells.file.categories for cells in self.own):
            return self.as_category(self.insisted)
        if any(is_date(cells.columns[self.name].type) for cells in self.own):
            return self._refusing_strays("date")
        parts = words(self.name)
        named_as_identifier = bool(_IDENTIFIER_WORDS.intersection(parts[:1] + parts[-1:]))
        numbers = np.concatenate([cells.attempt(self.name, "number") for cells in self.own])
        # A fraction is a measurement whatever its name, such as a pipe's inner diameter, ID.
        if named_as_identifier and not self.insisted and _all_whole(numbers[np.isfinite(numbers)]):
            return "an identifier"
        if not self.insisted and is_named_as_place(self.name, lambda: self._counts(self.own)):
            return _PLACE
        if not np.isinf(numbers).any():
            if self._has_leading_zeros():
                return self.as_category(self.insisted)
            if np.isnan(numbers).all():
                return "empty"
            return self._refusing_strays("number") if self.examples else self._as_values("number", numbers)
        counts = self._counts(self.own)
        filled = Counter({text: count for text, count in counts.items() if fold(text) not in MISSING})
        if not self.insisted and holds_places(filled):
            return _PLACE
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
        if searched := set(cells[self.outcomes == UNLABELLED]):
            # Examples in a spelling that no other row has were typed elsewhere.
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
                "write each category one way, and so that no two differ only in case, or give the column to `ignore`"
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
        if levels > _MANY_LEVELS:
            return f"in over {_MANY_LEVELS:,} categories"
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
            raise InputError(f"{error} (or give the column to `categories` or `ignore`)") from None
        return self._as_values(kind, values)

    def _refuse_units(self, filled: Counter[str]) -> None:
        """As categories, measurements such as 12 kg would lose their order, or be dropped as identifiers."""
        matches = [_NUMBER_WITH_UNIT.fullmatch(text) for text in list(filled)[:200]]
        if len(filled) > 12 and all(matches) and len({match[1] for match in matches if match}) == 1:
            cells = next(cells for cells in self.sample if np.isinf(cells.attempt(self.name, "number")).any())
            row = int(np.isinf(cells.attempt(self.name, "number")).argmax())
            raise cells.fault(self.name, row, "has a unit; move it to the header, or give the column to `ignore`")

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
