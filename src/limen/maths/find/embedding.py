"""The inputs of the learned statistic: scaled columns and their principal components, with tails drawn in."""

import numpy as np

from limen.maths.compiled import kernel
from limen.maths.find.scaling import Scaling
from limen.maths.lanes import LANES, repeat, store
from limen.maths.records import Array, Floats, Record, require
from limen.maths.tiles import TILE, four_products, untile

LIMIT = 3.0  # inputs lie strictly between -LIMIT and LIMIT
_COMPONENTS = 16


class Embedding(Record, frozen=True):
    """Each scaled column `z` as `z / (1 + |z| / LIMIT)`; then `axes @ those + offsets`, softened in the same way."""

    scaling: Scaling
    axes: Floats
    offsets: Floats

    def __post_init__(self) -> None:
        require(self.offsets.ndim == 1, "the embedding's offsets are not a list")
        require(self.axes.shape == (len(self.offsets), self.scaling.width), "the embedding's axes have the wrong shape")

    @property
    def width(self) -> int:
        return self.scaling.width + len(self.offsets)

    def tiles(self, rows: Array) -> Floats:
        scaled = self.scaling.tiles(rows)
        inputs = np.empty((len(scaled), self.width, TILE), np.float32)
        _embed(scaled, self.axes, self.offsets, inputs)
        return inputs


def learn_embedding(scaling: Scaling, rows: Array, rng: np.random.Generator) -> Embedding:
    """Components give trees oblique cuts, and weight to the small differences between strongly correlated bands."""
    plain = Embedding(scaling, np.empty((0, scaling.width), np.float32), np.empty(0, np.float32))
    points = untile(plain.tiles(rows), len(rows))
    mean = points.mean(axis=0)
    points = points - mean
    # Subspace iteration: exact for few columns, and linear in their number for many.
    basis = rng.standard_normal((scaling.width, min(2 * _COMPONENTS, scaling.width)))
    for _ in range(3):
        basis = np.linalg.qr((points.T @ (points @ basis.astype(np.float32))).astype(np.float64))[0]
    along = (points @ basis.astype(np.float32)).astype(np.float64)
    variances, turns = np.linalg.eigh(along.T @ along / len(points))
    floor = 1e-3 * variances.sum() / scaling.width + 1e-12
    axes = (basis @ turns / np.sqrt(variances.clip(0) + floor)).T[::-1][:_COMPONENTS]
    return Embedding(scaling, np.ascontiguousarray(axes, np.float32), (-axes @ mean).astype(np.float32))


@kernel(inline="always")
def _soften(value: np.float32) -> np.float32:
    return value / (np.float32(1) + abs(value) * np.float32(1 / LIMIT))


@kernel
def _embed(scaled: Floats, axes: Floats, offsets: Floats, inputs: Floats) -> None:
    components, columns = axes.shape
    for tile in range(len(scaled)):
        source, target = scaled[tile].ravel(), inputs[tile].ravel()
        for place in range(len(source)):
            target[place] = _soften(source[place])
        for lane in range(0, TILE, LANES):
            for row in range(0, components, 4):
                products = four_products(axes, row, target, lane, TILE, columns)
                for step in range(min(4, components - row)):
                    store(target, (columns + row + step) * TILE + lane, products[step] + repeat(offsets[row + step]))
        rest = target[len(source) :]
        for place in range(len(rest)):
            rest[place] = _soften(rest[place])
