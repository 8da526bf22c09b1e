"""The scores beside a table's decisions, paired with the truth as the decisions were."""

import re
from collections.abc import Iterator

import numpy as np

from limen.assess.classes import Matching, is_found_or_not
from limen.assess.pairs import STRATUM, STRATUM_SIZE, TRUTH, Pairs
from limen.assess.ranking import Rankings, auc_and_ks
from limen.core.records import Array, Doubles
from limen.core.text import label_key
from limen.data.tables.forms import ROW
from limen.data.tables.table import Table

_MOST_VALUES = 20_000_000


def rankings(
    table: Table,
    column: str,
    truth: Table,
    label: str | None,
    key: str | None,
    ending: str | None,
    pairs: Pairs,
    matching: Matching,
) -> Rankings:
    """The AUC and KS of each class that has a score. `column` holds the decisions, and `ending` marks a sample."""
    scored = _score_columns(table, column, pairs, matching)
    if not scored:
        return {}
    known = dict(zip(map(label_key, pairs.labels), matching.truths, strict=True))
    label = truth.column(label or f"{TRUTH}{ending}")
    blocks = (cells.texts(label) for cells in truth.cells([label]))
    truths = np.concatenate([np.array([known.get(label_key(text), -1) for text in texts])[at] for texts, at in blocks])
    if key is not None:
        rows = _rows_by_key(table, truth, key)
    else:
        rows = np.arange(len(truths)) if ending is None else truth.numbers(f"{ROW}{ending}").astype(np.int64) - 1
    kept, weights = (truths >= 0) & (rows >= 0), None
    if ending is not None:  # each row of a sample stands for its share of its stratum
        strata = np.unique(truth.numbers(f"{STRATUM}{ending}")[kept], return_inverse=True)[1]
        weights = truth.numbers(f"{STRATUM_SIZE}{ending}")[kept] / np.bincount(strata)[strata]
    found = {}
    for position, scores in zip(scored, _read(table, list(scored.values()), rows[kept]), strict=True):
        has = np.isfinite(scores)
        found[position] = auc_and_ks(
            scores[has], truths[kept][has] == position, None if weights is None else weights[has]
        )
    return found | ({0: found[1]} if matching.one_class else {})


def _score_columns(table: Table, column: str, pairs: Pairs, matching: Matching) -> dict[int, str]:
    """Those that limen wrote together with these decisions. Of one class against the rest, only that class's."""
    if not (written := re.fullmatch(r"predicted(_\d+)?", column, re.IGNORECASE)):
        return {}
    ending = written[1] or ""
    matches = filter(None, (re.fullmatch(rf"probability_(.+){ending}", name, re.IGNORECASE) for name in table.names))
    offered = {label_key(match[1]): match[0] for match in matches}
    if is_found_or_not(pairs.decided) and matching.one_class:
        return {1: f"score{ending}"} if table.has(f"score{ending}") else {}
    classes = list(enumerate(map(label_key, matching.classes)))[matching.one_class :]
    return {position: offered[key] for position, key in classes if key in offered}


def _rows_by_key(table: Table, truth: Table, key: str) -> Array:
    """For each row of the truth, that of the table, or -1."""
    keys = truth.texts(key)
    wanted, rows, start = {text: row for row, text in enumerate(keys) if text}, np.full(len(keys), -1), 0
    for cells in table.cells([key]):
        texts, positions = cells.texts(key)
        matched = np.array([wanted.get(text, -1) for text in texts])[positions]
        rows[matched[matched >= 0]] = start + np.flatnonzero(matched >= 0)
        start += len(cells)
    return rows


def _read(table: Table, names: list[str], rows: Array) -> Iterator[Doubles]:
    """These rows of each column, NaN beyond the table's end. One pass reads as many columns as memory should hold."""
    order, step = np.argsort(rows), max(_MOST_VALUES // max(len(rows), 1), 1)
    ordered = rows[order]
    for some in (names[first : first + step] for first in range(0, len(names), step)):
        values, start = np.full((len(some), len(rows)), np.nan), 0
        for cells in table.cells(some):
            here = order[slice(*np.searchsorted(ordered, [start, start + len(cells)]))]
            values[:, here] = [cells.attempt(name, "number")[rows[here] - start] for name in some]
            start += len(cells)
        yield from values
