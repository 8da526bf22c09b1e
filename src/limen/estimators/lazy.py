"""Dask arrays and frames: fitting fetches a sample of rows, and predicting stays lazy.

Dask is imported only once one of its collections has been seen.
"""

import copy
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
from scipy.sparse import issparse

from limen.core.costs import MAX_CLASSES
from limen.core.records import Array, require
from limen.core.sample import Quota
from limen.core.threads import as_worker
from limen.estimators.inputs import sparse_blocks


def is_lazy(value: object) -> bool:
    return type(value).__module__.startswith("dask.")


def lazy_on_dask(method: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Any]:
    """Let a method of a fitted estimator answer a Dask array or frame in kind, to be computed on demand.

    A sparse matrix is answered block by block.
    """

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if issparse(X):
            return np.concatenate([method(self, block) for block in sparse_blocks(X)])
        return _map_rows(self, method.__name__, X) if is_lazy(X) else method(self, X)

    return dispatch


def gather(values: tuple[Any, ...], quota: Quota, seed: int) -> tuple[list[Any], Array]:
    """The same rows of each value, in memory, and how many rows of the whole each one stands for.

    The second value holds the classes, of which the first is the unlabelled rows if the quota has any. The draw does
    not depend on the partitions. A shuffle orders its rows anew each time, so all values come from one computation.
    """
    import dask

    _require_one_order([value for value in values if value is not None])
    parts = [[] if value is None else _partitions(value) for value in values]
    counted, lengths = dask.compute(
        [dask.delayed(_count_classes)(part) for part in parts[1]],
        [_lengths(value, own) for value, own in zip(values, parts, strict=True)],
    )
    starts = [np.cumsum([0, *own]) for own in lengths]
    sizes = [int(own[-1]) for own, value in zip(starts, values, strict=True) if value is not None]
    require(len(set(sizes)) == 1, f"Found input variables with inconsistent numbers of samples: {sizes}")
    classes = np.unique(np.concatenate([labels for labels, _ in counted]))
    counts = np.zeros((len(counted) + 1, len(classes)), np.int64)
    for part, (labels, numbers) in enumerate(counted):
        counts[part + 1, np.searchsorted(classes, labels)] = numbers
    before = counts.cumsum(axis=0)  # rows of each class in the partitions before each one
    totals, generator = before[-1], np.random.default_rng(seed)
    drawn = quota.sizes(totals if quota.unlabelled else np.r_[0, totals])[-len(totals) :]
    ranks = [np.sort(generator.choice(total, size, replace=False)) for total, size in zip(totals, drawn, strict=True)]
    wanted = zip(*(_split(ranks[k], before[:, k]) for k in range(len(classes))), strict=True)
    located = [dask.delayed(_locate)(classes, *each) for each in zip(parts[1], wanted, starts[1], strict=False)]

    def taken(part: Any, start: int, stop: int) -> Any:
        first, last = np.searchsorted(starts[1], [start, stop - 1], "right")
        return dask.delayed(_take)(part, start, located[first - 1 : last])

    pieces = [
        [taken(*each) for each in zip(own, edges, edges[1:], strict=False) if each[1] < each[2]]
        for own, edges in zip(parts, starts, strict=True)
    ]
    fetched = [_joined(own) if own else None for own in dask.compute(*pieces)]
    return fetched, (totals / drawn)[np.searchsorted(classes, np.asarray(fetched[1]).ravel())]


def gather_with_marked(values: tuple[Any, ...], marks: Any, quota: Quota, seed: int) -> list[Any]:
    """As `gather`, but with every row that `marks` is true for; the marks come last."""
    drawn = gather((*values, marks), quota, seed)[0]
    first, own_marks, *rest = gather((values[0], marks, *values[1:]), Quota(sys.maxsize, 1), seed)[0]
    is_unmarked, is_marked = np.ravel(drawn[-1]) == 0, np.ravel(own_marks) != 0
    return [
        None if some is None else _joined([some[is_unmarked], every[is_marked]])
        for some, every in zip(drawn, (first, *rest, own_marks), strict=True)
    ]


def _require_one_order(values: list[Any]) -> None:
    """Rows can be paired by position only if all values have passed through the very same shuffles."""
    require(
        len(set(map(_shuffles, values))) == 1,
        "X and y come out of different Dask shuffles, such as merges, so their rows are in no common order; take both "
        "as columns of one Dask frame, or persist that frame first",
    )


def _shuffles(value: Any) -> frozenset[str]:
    """The names of their tasks, but for the scratch ones, which are named at random."""
    names = (str(key[0]) for key in (_partitions(value)[0].dask if is_lazy(value) else ()) if isinstance(key, tuple))
    return frozenset(name for name in names if "shuffle" in name and not name.startswith("shuffle-partition"))


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    from dask.dataframe.dispatch import concat

    return concat(pieces)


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
        return list(value.rechunk(dict.fromkeys(range(1, value.ndim), -1)).to_delayed(optimize_graph=False).ravel())
    return value.to_delayed(optimize_graph=False)  # optimising would give X and y each a shuffle of its own


def _lengths(value: Any, parts: list[Any]) -> Any:
    import dask

    if not is_lazy(value):
        return [len(part) for part in parts]
    if hasattr(value, "chunks") and not np.isnan(value.shape[0]):
        return value.chunks[0]
    return [dask.delayed(len)(part) for part in parts]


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


def _locate(classes: Array, labels: Any, ranks: list[Array], start: int) -> Array:
    labels = np.asarray(labels).ravel()
    found = [np.flatnonzero(labels == label)[wanted] for label, wanted in zip(classes, ranks, strict=True)]
    return start + np.sort(np.concatenate(found))


def _take(part: Any, start: int, located: list[Array]) -> Any:
    rows = np.concatenate(located) - start
    rows = rows[(rows >= 0) & (rows < len(part))]
    return part.iloc[rows] if hasattr(part, "iloc") else part[rows]
