"""What answers add to a model: the mean of a Gaussian process, for each class.

    latent = level + slope * likeness + sum(heights * covariance(row, answered row))

The likeness comes from the examples. The covariance is high between rows that look alike. In the scene that was asked
about it is also high within a region, and highest between pixels that are both alike and near, as in one field.
"""

from typing import NamedTuple, Self

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Doubles, Floats, Integers, Mask, Record, require
from limen.core.tiles import score_in_chunks, untile
from limen.maths.context import Neighbourhood
from limen.maths.find.statistics.preprocessing import Embedding

# The prior variance of each part of the covariance. Each falls as `1 / (1 + squared distance)^2`.
ALIKE, REGIONAL, LOCAL = np.float32(4.4), np.float32(1.44), np.float32(2.25)
_FIELD = np.float32(40.0**-2)  # pixels; with `_STRICTER`, the distances of the local part
_STRICTER = np.float32(2.3)
_RUN = 512  # rows at a time
_NOTHING = np.empty((0, 0), np.float32)


class Inputs(NamedTuple):
    """A column for each row: its likeness to each class, how it looks, and its place if that counts."""

    likeness: Floats
    looks: Floats
    places: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.hstack, zip(*parts, strict=True)))

    def take(self, positions: Array) -> Self:
        return type(self)(*(each.take(positions, axis=1) for each in self))


class Looks(Record, frozen=True):
    """Stretched `inputs` of an `embedding` or, without one, of a neighbourhood's smoothed components."""

    inputs: Integers
    stretches: Floats
    embedding: Embedding | None = None

    def __post_init__(self) -> None:
        fits = self.inputs.shape == self.stretches.shape == (self.inputs.size,) and self.inputs.size > 0
        require(fits and self.inputs.min() >= 0, "the refinement's inputs have the wrong shape")

    def check(self, columns: int, neighbourhood: Neighbourhood | None) -> None:
        width = self.embedding.width if self.embedding else len(neighbourhood.axes) if neighbourhood else 0
        fits = self.embedding is None or (self.embedding.scaling.columns_needed <= columns and not neighbourhood)
        require(fits and self.inputs.max() < width, "the refinement does not suit the model")

    def of_rows(self, rows: Array, neighbourhood: Neighbourhood | None) -> Floats:
        if self.embedding:
            return self.of_values(untile(self.embedding.tiles(rows), len(rows)).T)
        assert neighbourhood is not None
        return self.of_values(neighbourhood.planes(rows, np.empty((0, len(rows)))))

    def of_values(self, values: Array) -> Floats:
        return np.multiply(values[self.inputs], self.stretches[:, None], dtype=np.float32, order="C")


class Refinement(Record, frozen=True):
    """Each class has a level, a slope, a row of heights, and the typical `spread` of its latent about this mean.

    `centres` and `sites` have a column for each answer. Places count only if there are `sites`; `reach` is then the
    size of a region in pixels, and `away` what holds in any other scene.
    """

    looks: Looks
    levels: Floats
    slopes: Floats
    spreads: Floats
    heights: Floats
    centres: Floats
    sites: Floats | None = None
    reach: float = 1.0
    away: "Refinement | None" = None

    def __post_init__(self) -> None:
        count, answers = self.levels.size, self.centres.shape[-1]
        fits = self.levels.shape == self.slopes.shape == self.spreads.shape == (count,) and self.reach > 0
        fits &= self.heights.shape == (count, answers) and self.centres.shape == (len(self.looks.inputs), answers)
        require(fits and (self.sites is None or self.sites.shape == (2, answers)), "the refinement has the wrong shape")

    def check(self, classes: int, columns: int, neighbourhood: Neighbourhood | None) -> None:
        require(len(self.levels) == classes, "the refinement is of other classes")
        require((self.away is None) == (self.sites is None), "the refinement says nothing of other scenes")
        self.looks.check(columns, neighbourhood)
        if self.away:
            require(self.away.sites is None, "the refinement for other scenes has places")
            self.away.check(classes, columns, neighbourhood)

    def latents(self, inputs: Inputs) -> Floats:
        sums = self.levels[:, None] + self.slopes[:, None] * inputs.likeness
        _add_covariances(inputs.looks, inputs.places, *self._answers, self.heights, sums, _NOTHING)
        return sums

    def covariances(self, inputs: Inputs) -> Floats:
        """Of each answer (rows) with each of the inputs."""
        each = np.empty((self.centres.shape[1], inputs.looks.shape[1]), np.float32)
        _add_covariances(inputs.looks, inputs.places, *self._answers, _NOTHING, _NOTHING, each)
        return each

    def of_rows(self, likeness: Floats, rows: Array, neighbourhood: Neighbourhood | None) -> Floats:
        """The latents of rows that have no neighbours and no place."""
        plain = self.away or self

        def score(some: Array) -> Floats:
            looks = plain.looks.of_rows(rows[some[0] : some[-1] + 1], neighbourhood)
            return plain.latents(Inputs(likeness[:, some], looks, _NOTHING))

        if not len(rows):
            return likeness
        return score_in_chunks(score, np.arange(len(rows)), rows.shape[1], (len(likeness),))

    def of_grid(self, likeness: Floats, components: Floats, origin: tuple[int, int]) -> Floats:
        """The latents of a grid that starts at this place in a scene."""
        places = np.indices(likeness.shape[1:], np.float32).reshape(2, -1) + np.array(origin, np.float32)[:, None]
        looks = self.looks.of_values(components.reshape(len(components), -1))
        return self.latents(Inputs(likeness.reshape(len(likeness), -1), looks, places)).reshape(likeness.shape)

    def probabilities(self, latents: Array, variances: Array | None = None) -> Doubles:
        """Of one class against the rest, or of several that sum to 1."""
        from scipy.special import ndtr

        spreads = self.spreads[:, None] if variances is None else np.sqrt(1 + variances)
        chances = ndtr((latents / spreads).astype(np.float64).clip(-8))
        return chances / chances.sum(axis=0) if len(chances) > 1 else chances

    @property
    def _answers(self) -> tuple[Floats, Floats, np.float32]:
        return self.centres, _NOTHING if self.sites is None else self.sites, np.float32(self.reach**-2)


def smoothed_components(neighbourhood: Neighbourhood, planes: Array, valid: Mask) -> Floats:
    components = planes[-1 - len(neighbourhood.axes) : -1]
    return neighbourhood.smooth(components.astype(np.float32, order="C"), components, valid)


@kernel
def _add_covariances(
    looks: Floats,
    places: Floats,
    centres: Floats,
    sites: Floats,
    per_region: np.float32,
    heights: Floats,
    sums: Floats,
    each: Floats,
) -> None:
    values, one = np.empty(_RUN, np.float32), np.float32(1)
    for start in range(0, looks.shape[1], _RUN):
        count = min(_RUN, looks.shape[1] - start)
        for answer in range(centres.shape[1]):
            values[:] = 0
            for axis in range(len(looks)):
                own, centre = looks[axis, start:], centres[axis, answer]
                for at in range(count):
                    values[at] += (own[at] - centre) * (own[at] - centre)
            if len(sites):
                rows, columns, row, column = places[0, start:], places[1, start:], sites[0, answer], sites[1, answer]
                for at in range(count):
                    apart = (rows[at] - row) * (rows[at] - row) + (columns[at] - column) * (columns[at] - column)
                    alike, regional = one / (one + values[at]), one / (one + apart * per_region)
                    local = one / (one + apart * _FIELD + values[at] * _STRICTER)
                    values[at] = ALIKE * alike * alike + REGIONAL * regional * regional + LOCAL * local * local
            else:
                for at in range(count):
                    values[at] = ALIKE / ((one + values[at]) * (one + values[at]))
            for position in range(len(heights)):
                total, height = sums[position, start:], heights[position, answer]
                for at in range(count):
                    total[at] += height * values[at]
            if len(each):
                kept = each[answer, start:]
                for at in range(count):
                    kept[at] = values[at]
