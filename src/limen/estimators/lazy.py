"""Dask arrays and frames: fitting fetches a sample of rows, and predicting stays lazy.

Dask is imported only once one of its collections has been seen.
"""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

import numpy as np

from limen.maths.find.sample import MAX_EXAMPLES, MAX_UNLABELLED
from limen.maths.records import Array, require
from limen.maths.rule.costs import MAX_CLASSES
from limen.maths.rule.learn import MAX_ROWS
from limen.maths.threads import as_worker


class _Drawn(NamedTuple):
    """Positions of a sample, ascending, and how many rows of the whole each one stands for."""

    positions: Array
    weights: Array
    row_count: int


def is_lazy(value: object) -> bool:
    return type(value).__module__.startswith("dask.")


def lazy_on_dask(method: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Any]:
    """Let a method of a fitted estimator answer a Dask array or frame in kind, to be computed on demand."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        return _map_rows(self, method.__name__, X) if is_lazy(X) else method(self, X)

    return dispatch


def gather_for_find(X: Any, y: Any, groups: Any, seed: int) -> tuple[Any, ...]:
    """The arguments of `SignificanceClassifier.fit` for a sample of the examples and of the unlabelled rows."""
    drawn = _draw_by_class(y, lambda counts: np.r_[[MAX_UNLABELLED] * (len(counts) - 1), MAX_EXAMPLES], seed)
    return tuple(_fetch(value, drawn) for value in (X, y, groups))


def gather_for_rule(X: Any, y: Any, weights: Any, row_costs: Any, groups: Any, seed: int) -> tuple[Any, ...]:
    """The arguments of `BoundaryClassifier.fit` for a sample. Rare classes keep more, and weights make up for that."""

    def quotas(counts: Array) -> Array:
        return np.maximum(counts * MAX_ROWS // counts.sum(), MAX_ROWS // (4 * len(counts)))

    drawn = _draw_by_class(y, quotas, seed)
    X, y, weights, row_costs, groups = (_fetch(value, drawn) for value in (X, y, weights, row_costs, groups))
    return X, y, drawn.weights * (1 if weights is None else np.asarray(weights)), row_costs, groups


def _draw_by_class(y: Any, quotas: Callable[[Array], Array], seed: int) -> _Drawn:
    """Draw `quotas(counts)` rows of the classes, in sorted order, uniformly and whatever the partitions are."""
    import dask

    parts = _partitions(y)
    counted = dask.compute(*(dask.delayed(_count_classes)(part) for part in parts))
    classes = np.unique(np.concatenate([labels for labels, _ in counted]))
    counts = np.zeros((len(parts) + 1, len(classes)), np.int64)
    for part, (labels, numbers) in enumerate(counted):
        counts[part + 1, np.searchsorted(classes, labels)] = numbers
    before = counts.cumsum(axis=0)  # rows of each class in the partitions before each one
    totals = before[-1]
    sizes = np.minimum(quotas(totals), totals)
    generator = np.random.default_rng(seed)
    ranks = [np.sort(generator.choice(total, size, replace=False)) for total, size in zip(totals, sizes, strict=True)]
    wanted = [_split(ranks[k], before[:, k]) for k in range(len(classes))]
    located = dask.compute(
        *(
            dask.delayed(_locate)(part, classes, [of_class[number] for of_class in wanted], before[number].sum())
            for number, part in enumerate(parts)
        )
    )
    positions = np.concatenate([of_part[k] for k in range(len(classes)) for of_part in located])
    order = np.argsort(positions)
    return _Drawn(positions[order], np.repeat(totals / sizes, sizes)[order], int(totals.sum()))


def _fetch(value: Any, drawn: _Drawn) -> Any:
    """The drawn rows of an array, frame or series, in memory. None stays None."""
    import dask

    if value is None:
        return None
    parts = _partitions(value)
    starts = np.cumsum([0, *_lengths(value, parts)])
    require(
        starts[-1] == drawn.row_count,
        f"Found input variables with inconsistent numbers of samples: [{starts[-1]}, {drawn.row_count}]",
    )
    wanted = zip(parts, _split(drawn.positions, starts), strict=True)
    taken = dask.compute(*(dask.delayed(_take)(part, rows) for part, rows in wanted if len(rows)))
    if isinstance(taken[0], np.ndarray):
        return np.concatenate(taken)
    from dask.dataframe.dispatch import concat

    return concat(list(taken))


def _map_rows(estimator: Any, method: str, X: Any) -> Any:
    # One made-up row tells the type and width of the answer, and shows wrong columns now instead of at compute().
    empty = getattr(estimator, method)(_made_up_row(X))[:0]
    answer = partial(_answer, copy.copy(estimator), method, empty)  # a later fit must not change this result
    if not hasattr(X, "chunks"):
        return X.map_partitions(partial(_indexed, answer), meta=_indexed(answer, X._meta))
    X = X.rechunk({1: -1})
    chunks = (X.chunks[0], *((width,) for width in empty.shape[1:]))
    return X.map_blocks(answer, chunks=chunks, drop_axis=1 if empty.ndim == 1 else None, meta=empty)


def _made_up_row(X: Any) -> Any:
    if hasattr(X, "chunks"):
        return np.zeros((1, *X.shape[1:]), X.dtype)
    from dask.dataframe.utils import meta_nonempty

    return meta_nonempty(X._meta).iloc[:1]


def _answer(estimator: Any, method: str, empty: Array, part: Any) -> Array:
    with as_worker():
        return getattr(estimator, method)(part) if len(part) else empty


def _indexed(answer: Callable[[Any], Array], frame: Any) -> Any:
    import pandas as pd

    values = answer(frame)
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, frame.index)


def _partitions(value: Any) -> list[Any]:
    """Runs of whole rows, in order, each a delayed array, frame or series."""
    if not is_lazy(value):
        return [value if hasattr(value, "iloc") else np.asarray(value)]
    if hasattr(value, "chunks"):
        return list(value.rechunk(dict.fromkeys(range(1, value.ndim), -1)).to_delayed().ravel())
    return value.to_delayed()


def _lengths(value: Any, parts: list[Any]) -> Any:
    import dask

    if not is_lazy(value):
        return [len(value)]
    if hasattr(value, "chunks") and not np.isnan(value.shape[0]):
        return value.chunks[0]
    return dask.compute(*(dask.delayed(len)(part) for part in parts))


def _split(ascending: Array, starts: Array) -> list[Array]:
    """Share positions out among partitions that begin at `starts`, counting from the beginning of each."""
    runs = np.split(ascending, np.searchsorted(ascending, starts[1:-1]))
    return [run - start for run, start in zip(runs, starts[:-1], strict=True)]


def _count_classes(labels: Any) -> tuple[Array, Array]:
    labels = np.asarray(labels).ravel()
    require(labels.dtype.kind != "f" or np.isfinite(labels).all(), "Input y contains NaN or infinity.")
    classes, counts = np.unique(labels, return_counts=True)
    require(len(classes) <= MAX_CLASSES, f"y holds over {MAX_CLASSES} different values; give class labels")
    return classes, counts


def _locate(labels: Any, classes: Array, ranks: list[Array], start: int) -> list[Array]:
    labels = np.asarray(labels).ravel()
    return [start + np.flatnonzero(labels == label)[wanted] for label, wanted in zip(classes, ranks, strict=True)]


def _take(part: Any, rows: Array) -> Any:
    return part.iloc[rows] if hasattr(part, "iloc") else part[rows]
