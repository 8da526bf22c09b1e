"""Decide which columns a model learns from, and keep the reason for each that it does not."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from limen.data.tables.cells import Cells, is_simple
from limen.data.tables.names import words
from limen.data.tables.survey import Survey
from limen.data.tables.table import Table
from limen.errors import InputError, listing
from limen.estimators.spelling import fold
from limen.maths.features import MAX_FEATURES, Feature, Features
from limen.maths.records import Array

_COST_NAMES = re.compile(r"cost (tp|fp|fn|tn)|(tp|fp|fn|tn) cost")
_RESULT_NAMES = re.compile(r"(predicted|score|probability|p_value)(_\d+)?")


class Columns(NamedTuple):
    """The features, why each other column is carried but not learned from, and sentences for the summary."""

    features: Features
    left_out: dict[str, str]
    notes: tuple[str, ...]


def select(table: Table, patterns: Sequence[str], flag: str) -> list[str]:
    """The columns that an option names, singly, with commas between them, or with * for any characters."""
    chosen = []
    for pattern in patterns:
        for name in [pattern] if table.has(pattern) else filter(None, map(str.strip, pattern.split(","))):
            wildcard = re.compile(".*".join(map(re.escape, fold(name).split("*"))), re.DOTALL)
            found = [table.column(name)] if table.has(name) else [n for n in table.names if wildcard.fullmatch(fold(n))]
            if not found:
                raise InputError(f"{flag}: {table.name} has no column {name!r}; it has {listing(table.names)}")
            chosen += found
    return chosen


def candidates(table: Table, roles: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The columns worth sampling, and why the others are not, as far as roles, options, names and types tell."""
    options, first = table.options, table.parts[0]
    wanted = set(select(table, options.features, "--features"))
    categories = set(select(table, options.categories, "--categories"))
    left_out = dict.fromkeys(select(table, options.ignore, "--ignore"), "named by --ignore") | dict(roles)
    results = {match[0]: match[2] or "" for name in table.names if (match := _RESULT_NAMES.fullmatch(name))}
    for name in table.names:
        if name in left_out:
            continue
        if wanted and name not in wanted:
            left_out[name] = "not among --features"
        elif not all(is_simple(part.schema[part.position(name)].type) for part in table.parts):
            left_out[name] = "neither numbers, dates nor text"
        elif wanted or name in categories:
            continue
        elif name in first.names.unnamed:
            left_out[name] = "without a name"
        elif _COST_NAMES.fullmatch(" ".join(words(name))):
            left_out[name] = "a cost"
        elif name in results and {"predicted" + results[name], "score" + results[name]} <= results.keys():
            left_out[name] = "an earlier result"
    names = [name for name in table.names if name not in left_out]
    if len(names) > MAX_FEATURES:
        raise InputError(
            f"{table.name} has {len(names):,} columns to learn from; choose {MAX_FEATURES:,} at most with --features"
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
    categories = set(select(table, table.options.categories, "--categories"))
    features, reasons, notes = [], dict(left_out), table.notes
    for name in table.names:
        if name in reasons:
            continue
        survey = Survey(name, sample, examples, outcomes, total_rows, bool(table.options.features), notes)
        verdict = survey.as_category(insisted=True) if name in categories else survey.verdict()
        if isinstance(verdict, Feature):
            features.append(verdict)
        else:
            reasons[name] = verdict
    reasons = {name: reasons[name] for name in table.names if name in reasons}
    if not features:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:10])
        raise InputError(f"{table.name} has no column to learn from ({why}); name some with --features")
    return Columns(tuple(features), reasons, tuple(notes))
