"""Whatever a user passes as `X`, as one matrix of rows and a description of its columns."""

import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, validate_data

from limen.core.features import MAX_FEATURES, Feature, Features, numbered_features
from limen.core.kernels import kernel
from limen.core.records import Array, require
from limen.core.text import NO_CODES, Missing
from limen.core.threads import over_rows
from limen.errors import InputError
from limen.maths.applicability import FOREIGN

_MANY_VALUES = 500_000
_DENSE_CELLS = 4_000_000  # of a sparse matrix, that are made dense at once
_FEW_PIXELS = 25  # that show whether rows are on the scale of a model's scene

# Plain numbers never need Arrow, so it is imported only for other input.


class SparseRows:
    """A sparse matrix of which only the rows that are selected become dense, since a model learns from a sample."""

    ndim, dtype = 2, np.dtype(np.float64)

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, key: Any) -> Array:
        return self._matrix[key].astype(self.dtype).toarray()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self[:].astype(dtype or self.dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """The extremes of the columns, which a model keeps, are taken block by block."""
        if ufunc in (np.fmin, np.fmax) and method == "reduce" and not options:
            return ufunc.reduce([ufunc.reduce(block.toarray()) for block in sparse_blocks(self._matrix)])
        return getattr(ufunc, method)(*(self[:] if each is self else each for each in inputs), **options)


def sparse_blocks(X: Any) -> Iterator[Any]:
    """Runs of rows that are small enough to be made dense."""
    X, step = X.tocsr(), max(_DENSE_CELLS // max(X.shape[-1], 1), 1)
    return (X[start : start + step] for start in range(0, X.shape[0], step)) if X.shape[0] > step else iter([X])


def learn_rows(estimator: Any, X: Any, y: Any = None) -> tuple[Array, Features]:
    """Return the matrix and its features, and set `n_features_in_` and `feature_names_in_` on the estimator.

    `y` shows whether categories that differ only in case are one.
    """
    for name in ("_missing", "_applicability"):  # what a loaded model remembers ends with it
        vars(estimator).pop(name, None)
    X = _checked(estimator, X)
    validate_data(estimator, X, skip_check_array=True)
    width = X.shape[1]
    require(width <= MAX_FEATURES, f"X has {width:,} columns, over the limit of {MAX_FEATURES:,}; choose fewer")
    named = hasattr(estimator, "feature_names_in_")
    features = tuple(Feature(str(name)) for name in estimator.feature_names_in_) if named else numbered_features(width)
    if issparse(X):
        assert_all_finite(X, allow_nan=True, input_name="X")
        sparse: Any = SparseRows(X)
        return sparse if X.shape[0] * width > _DENSE_CELLS else sparse[:], features
    if _holds_plain_numbers(X):
        rows = _as_matrix(X)
    else:
        from limen.core.arrow import encode, learn_feature

        columns = _arrow_columns(X)
        outcomes = np.ravel(y) if y is not None and np.size(y) == X.shape[0] else None  # the caller refuses another y
        features = tuple(learn_feature(f.name, column, outcomes) for f, column in zip(features, columns, strict=True))
        rows = encode(columns, features)
    assert_all_finite(rows, allow_nan=True, input_name="X")
    return rows, features


def read_rows(estimator: Any, X: Any, features: Features) -> Array:
    """Return the matrix for a fitted model. A frame may have further columns, such as the label."""
    rows = _encoded(estimator, X, features, getattr(estimator, "_missing", NO_CODES))
    if rows.dtype.kind == "f" and _has_infinity(rows):
        for row, column in np.argwhere(np.isinf(rows))[:1]:
            raise InputError(f"X has an infinity in row {row}, column {features[column].name!r}; give NaN for no value")
    area = getattr(estimator, "_applicability", None)
    if area and len(rows) >= _FEW_PIXELS:
        require(
            np.median(area.distances(rows[:: len(rows) // _FEW_PIXELS].astype(np.float64), FOREIGN)) <= FOREIGN,
            "most of these rows are unlike the pixels that the model learned from; give them with the scene's scale "
            "and offset applied and without its nodata, or map the scene with limen.apply",
        )
    return rows


def _has_infinity(rows: Array) -> bool:
    """One pass on all cores. BLAS is as quick, but its threads then spin, and slow the scoring that follows."""
    if not rows.flags.forc or rows.size < _MANY_VALUES or rows.dtype.itemsize not in (4, 8):
        return bool(np.isinf(rows).any())
    values, found = rows.ravel("K"), list[bool]()
    over_rows(lambda start, stop: found.append(_any_infinite(values[start:stop])), len(values), _MANY_VALUES)
    return any(found)


@kernel
def _any_infinite(values: Array) -> bool:
    found = False
    for at in range(len(values)):
        found |= abs(values[at]) == np.inf
    return found


def _encoded(estimator: Any, X: Any, features: Features, missing: Missing) -> Array:
    all_numbers = {feature.kind for feature in features} == {"number"}
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.shape[1] == len(features) and len(X) > 0
    if all_numbers and is_matrix and X.dtype.kind in "fiub":
        return missing.blank(_as_matrix(X))
    X = _checked(estimator, X)
    X = X.toarray() if issparse(X) else X
    names = [feature.name for feature in features]
    if _is_frame(X) and set(names) < set(_column_names(X)):
        X = X.select(names) if hasattr(X, "schema") else X[names]
    validate_data(estimator, X, skip_check_array=True, reset=False)
    if all_numbers and _holds_plain_numbers(X):
        return missing.blank(_as_matrix(X))
    from limen.core.arrow import encode

    return encode(_arrow_columns(X), features, missing)


def adopt_features(estimator: Any, features: Features) -> None:
    """Set what `learn_rows` would have set, for an estimator made from a saved model."""
    estimator.n_features_in_ = len(features)
    names = [feature.name for feature in features]
    if names != [feature.name for feature in numbered_features(len(features))]:
        estimator.feature_names_in_ = np.array(names, dtype=object)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape")


def _column_names(frame: Any) -> list[Any]:
    return list(frame.schema.names if hasattr(frame, "num_columns") else frame.columns)


def _checked(estimator: Any, X: Any) -> Any:
    """A frame, a two-dimensional array or a CSR matrix; none empty."""
    if _is_frame(X):
        check_array(np.broadcast_to(0.0, X.shape), ensure_all_finite=False, estimator=estimator)
        return X
    array = check_array(X, "csr", dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, array)
    # NumPy turns the numbers of a mixed list into text.
    return np.array(X, dtype=object) if array.dtype.kind == "U" else array


def _holds_plain_numbers(X: Any) -> bool:
    dtypes = [X.dtype] if isinstance(X, np.ndarray) else set(X.dtypes) if hasattr(X, "iloc") else [None]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)


def _as_matrix(X: Any) -> Array:
    """In a type that the kernels read, without a copy where it has one already."""
    rows = np.asarray(X)
    return rows if rows.dtype.isnative and rows.dtype.char in "dfbBhHiIlLqQ" else rows.astype(np.float64)


def _arrow_columns(X: Any) -> list[Any]:
    import pyarrow as pa

    if isinstance(X, np.ndarray):
        return [_arrow_column(column) for column in X.T]
    if hasattr(X, "iloc"):
        return [_arrow_column(column) for _, column in X.items()]
    return list(pa.table(X).columns)


def _arrow_column(values: Any) -> Any:
    """One NumPy or pandas column. Objects are text if any is text, or else dates, or else numbers."""
    import pyarrow as pa

    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    missing = values.isna() if hasattr(values, "isna") else [_is_missing(value) for value in values]
    items = [None if absent else value for value, absent in zip(values, missing, strict=True)]
    if any(isinstance(item, str) for item in items):
        return pa.array([None if item is None else str(item) for item in items], pa.string())
    if any(isinstance(item, datetime.date) for item in items):
        return pa.array(items)
    return pa.array([None if item is None else float(item) for item in items], pa.float64())


def _is_missing(value: Any) -> bool:
    # pandas' NA cannot be compared, and is known by name so that pandas stays optional.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
