"""The rows that a model learns from, and how they are drawn from a table, a scene or a matrix alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Doubles, Mask, require

UNLABELLED = -1
EXAMPLE, COUNTER_EXAMPLE = 1, 2  # what is known of a row that is being decided; 0 is nothing
_ALIGNMENT = 4  # rows of a canvas that stay together, since context is learned in cells of that side
_BY_ROW = ("rows", "labels", "groups", "weights", "row_costs", "places", "ids")

Selection: TypeAlias = Literal["random", "drawn"]
"""How the labelled rows were chosen: at random within their class, or drawn by someone where it is plainest."""
Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""The built-in `map`, or one that runs on workers and keeps the order."""


class Canvas(NamedTuple):
    """Parts of a scene as one image of (bands, height, width), and each sampled pixel's flat position in it, or -1.

    `measured` marks the bands that are no categories; None stands for all.
    """

    values: Array
    valid: Mask
    positions: Array
    measured: Mask | None = None

    @property
    def rows(self) -> Array:
        return self.values.reshape(len(self.values), -1).take(self.positions, axis=1).T.copy()

    @classmethod
    def joined(cls, parts: Sequence["Canvas"]) -> "Canvas":
        """One below another. Each must end in a margin of nodata, and parts that are the same image share it."""
        images = list({id(part.values): part for part in parts}.values())
        width, tops = max(part.valid.shape[1] for part in parts), {}
        valid: list[Mask] = []
        for image in images:
            tops[id(image.values)] = sum(map(len, valid))
            margins = (0, -len(image.valid) % _ALIGNMENT), (0, width - image.valid.shape[1])
            valid.append(np.pad(image.valid, margins))
        values = np.zeros((len(parts[0].values), sum(map(len, valid)), width), parts[0].values.dtype)
        for image in images:
            values[:, tops[id(image.values)] :][:, : len(image.valid), : image.valid.shape[1]] = image.values
        places = (np.divmod(part.positions, part.valid.shape[1]) for part in parts)
        positions = [
            np.where(row < 0, -1, (row + tops[id(part.values)]) * width + column)
            for part, (row, column) in zip(parts, places, strict=True)
        ]
        return cls(values, np.concatenate(valid), np.concatenate(positions), parts[0].measured)

    def trimmed(self, radius: int) -> "Canvas":
        """Without the rows that are farther than this from every position."""
        rows, columns = np.divmod(self.positions, self.valid.shape[1])
        reach = -(-radius // _ALIGNMENT)
        bands = np.unique(rows // _ALIGNMENT)[:, None] + np.arange(-reach, reach + 1)
        kept = (np.unique(bands)[:, None] * _ALIGNMENT + np.arange(_ALIGNMENT)).ravel()
        kept = kept[(kept >= 0) & (kept < len(self.valid))]
        if len(kept) == len(self.valid):
            return self
        positions = np.searchsorted(kept, rows) * self.valid.shape[1] + columns
        return Canvas(self.values.take(kept, axis=1), self.valid[kept], positions, self.measured)


@dataclass(frozen=True)
class Sample:
    """Rows, each with a position in `classes` or `UNLABELLED`.

    Rows of one of the `groups`, such as a polygon or a customer, are held out together. `weights` say how much each
    row counts, and `row_costs` what each decision costs for it. Pixels have `places`, a row and a column each.
    For find, `ids` tell where each lies in the data: a pixel's id, a row's number, or -1 if it is from elsewhere.

    For find, the first `sought` classes are to be found, and any others are counter-examples. If the classes are
    `closed`, every row is of one of them.
    """

    rows: Array
    features: Features
    labels: Array
    classes: tuple[Any, ...]
    groups: Array | None = None
    weights: Doubles | None = None
    row_costs: Doubles | None = None
    selection: Selection = "random"
    places: Array | None = None
    canvas: Canvas | None = None
    sought: int = 1
    closed: bool = False
    ids: Array | None = None
    further: tuple[Any, ...] = ()  # for fit, the decisions beyond the classes

    def __post_init__(self) -> None:
        require(self.selection in get_args(Selection), f"`selection` is {self.selection!r}; choose random or drawn")

    @property
    def labelled(self) -> Array:
        return np.flatnonzero(self.labels != UNLABELLED)

    @property
    def examples(self) -> Array:
        return np.flatnonzero((self.labels != UNLABELLED) & (self.labels < self.sought))

    @property
    def unlabelled(self) -> Array:
        return np.flatnonzero(self.labels == UNLABELLED)

    def take(self, positions: Array) -> "Sample":
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        canvas = self.canvas and self.canvas._replace(positions=self.canvas.positions[positions])
        return replace(self, canvas=canvas, **{name: a[positions] for name, a in by_row.items() if a is not None})

    def joined(self, *others: "Sample") -> "Sample":
        """With their rows after its own."""
        parts: list[Any] = [self, *others]
        names = (name for name in _BY_ROW if getattr(self, name) is not None)
        by_row: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(self, canvas=self.canvas and Canvas.joined([part.canvas for part in parts]), **by_row)


class Quota(NamedTuple):
    """The most rows to draw: of all classes together, small ones being kept whole, and without a label."""

    labelled: int
    unlabelled: int = 0

    def per_class(self, counts: Array) -> int:
        """The most that one class may give, so that all together give the quota. Larger counts can only lower it."""
        ordered = np.sort(counts)
        shares = (self.labelled - (np.cumsum(ordered) - ordered)) // np.arange(len(ordered), 0, -1)
        return max(1, int(shares[ordered > shares][0])) if ordered.sum() > self.labelled else self.labelled

    def sizes(self, counts: Array) -> Array:
        """How many to draw of the unlabelled rows and then of each class, given how many there are."""
        return np.minimum(counts, [self.unlabelled, *[self.per_class(counts[1:])] * (len(counts) - 1)])

    def within(self, most: int) -> "Quota":
        """For a memory that holds only so many rows, of which a third at most are labelled if others are wanted."""
        labelled = min(self.labelled, most // 3 if self.unlabelled else most)
        return Quota(labelled, min(self.unlabelled, most - labelled))

    def draw(self, labels: Array, seed: int) -> tuple[Array, Doubles]:
        """The ascending positions of the rows drawn, and how many rows each stands for."""
        counts = np.bincount(labels + 1)
        sizes = self.sizes(counts)
        kept = (sizes == counts)[labels + 1]
        for stratum in np.flatnonzero(sizes < counts):
            members = np.flatnonzero(labels + 1 == stratum)
            kept[members[np.argpartition(random_keys(members, seed), sizes[stratum])[: sizes[stratum]]]] = True
        return np.flatnonzero(kept), (counts / sizes.clip(1))[labels[kept] + 1]


def random_keys(positions: Array, seed: int, stream: int = 0) -> Array:
    """64 random bits for each row or pixel that depend on nothing but its position, by the SplitMix64 mixer.

    No two tie. Those with the lowest keys are a uniform sample, however the data is cut and whoever reads the pieces.
    """
    state = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return state
