"""A Gaussian process over a pool of rows: its prior from a model of the examples, and its posterior given answers."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from limen.core.clusters import squared_distances
from limen.core.records import Array, Doubles, Floats
from limen.core.sample import Sample
from limen.core.threads import map_threads, one_blas_thread
from limen.maths.find.answers.probit import fit_sites
from limen.maths.find.answers.refinement import ALIKE, LOCAL, REGIONAL, Inputs, Looks, Refinement, smoothed_components
from limen.maths.find.model import Finder
from limen.maths.find.several.model import MultiFinder
from limen.maths.find.statistics.ensemble import Ensemble

# The latent's prior, as a line in the likeness: its slope, its level at the examples' threshold, and their deviations.
# The level is low because the examples are in the fit too, and lift whatever is near them.
_SLOPE, _LEVEL, _SLOPE_DOUBT, _LEVEL_DOUBT = 13.0, -1.0, 6.0, 0.55
_PIXEL_SPREAD, _ROW_SPREAD = 0.51, 0.7  # of the pool's looks about their mean, in the units of the covariance
_REGION = 0.7  # of the pool's distance from its middle
_MOST_COLUMNS = 48  # beyond these, rows are compared by their principal components
_PART = 120_000  # pixels of a canvas
_NEIGHBOURS = 4_000  # rows of the pool among which an answer's nearest are sought


class Prior:
    """A model of the examples, and what it makes of a pool of unlabelled rows."""

    def __init__(self, model: Finder | MultiFinder, pool: Sample) -> None:
        self.model, self._rows = model, pool.rows
        if described := model.neighbourhood and self._described(pool):
            # Halfway to whitening: the lesser components tell covers apart, but are noisier.
            stretches = (described.looks.std(axis=1) + 1) ** -0.5
            plain, spread = Looks(np.arange(len(stretches), dtype=np.int32), stretches), _PIXEL_SPREAD
            values = plain.of_values(described.looks)
        else:
            plain, spread = _embedded(model), _ROW_SPREAD
            values = plain.of_rows(pool.rows, None)
        scale = np.float32(spread / max(np.sqrt(values.var(axis=1).sum()), 1e-9))
        self.looks = replace(plain, stretches=plain.stretches * scale)
        self.pool = described._replace(looks=self.looks.of_values(described.looks)) if described else self.inputs(pool)
        self.reach = max(_REGION * float(np.sqrt(self.pool.places.var(axis=1).sum())), 1.0)
        self.zero = np.float32(np.clip(model.threshold, 0.01, 0.95) ** 0.5 if isinstance(model, Finder) else 0)

    def inputs(self, sample: Sample) -> Inputs:
        if self.model.neighbourhood:
            described = self._described(sample)
            return described._replace(looks=self.looks.of_values(described.looks))
        return Inputs(*self._alone(sample.rows), np.empty((0, len(sample.rows)), np.float32))

    def sketch(self, rows: Array, places: Array) -> Inputs:
        """Of pixels whose neighbours are not at hand.

        Alone, a pixel is noisier than among those, and a class would shrink or spread. So each gets the true likeness
        of the pool's pixel that has its rank.
        """
        likeness, looks = self._alone(rows)
        ranked = np.array([np.interp(*each) for each in zip(likeness, *self._quantiles, strict=True)], np.float32)
        return Inputs(ranked, looks, np.ascontiguousarray(places.T, np.float32))

    @cached_property
    def _quantiles(self) -> tuple[Array, Array]:
        """Of the pool's likeness alone and in truth, closest at the ends, where a rare class lies."""
        levels = (1 - np.cos(np.linspace(0, np.pi, 128))) / 2
        alone, true = (np.quantile(each, levels, axis=1).T for each in (self._alone(self._rows)[0], self.pool.likeness))
        return alone, true

    def _alone(self, rows: Array) -> tuple[Floats, Floats]:
        model = self.model
        return model.likeness(model.plain_scores(rows)), self.looks.of_rows(rows, model.neighbourhood)

    def _described(self, sample: Sample) -> Inputs:
        """As the whole scene will be, but with the looks unstretched. A part at a time stays in the core's cache."""
        assert sample.canvas is not None
        order = np.argsort(sample.canvas.positions, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(sample.canvas.positions[order] // _PART)) + 1)
        return Inputs.joined(map_threads(lambda part: self._of_part(sample.take(part)), parts)).take(np.argsort(order))

    def _of_part(self, sample: Sample) -> Inputs:
        model = self.model
        assert sample.canvas is not None and sample.places is not None and model.neighbourhood is not None
        values, valid, positions, _ = sample.canvas.trimmed(model.radius)
        kept = np.flatnonzero(valid)
        own = model.planes(values.reshape(len(values), -1).take(kept, axis=1).T)
        planes = np.zeros((len(own), *valid.shape), own.dtype)
        for plane, known in zip(planes, own, strict=True):
            plane[valid] = known
        scores, components = (
            model.finish(planes, valid, (0, 0)),
            smoothed_components(model.neighbourhood, planes, valid),
        )
        likeness = model.likeness(scores.reshape(*scores.shape[:-2], -1)[..., positions])
        places = np.ascontiguousarray(sample.places.T, np.float32)
        return Inputs(likeness, components.reshape(len(components), -1).take(positions, axis=1), places)


def _embedded(model: Finder | MultiFinder) -> Looks:
    """For one class, along the inputs that were found to matter."""
    if isinstance(model, Finder):
        assert isinstance(model.statistic, Ensemble)
        ridge = model.statistic.kernel_ridge
        return Looks(ridge.inputs, ridge.stretches, model.statistic.embedding)
    embedding = model.votes.embedding
    columns = embedding.scaling.width
    inputs = np.arange(columns) if columns <= _MOST_COLUMNS else np.arange(columns, embedding.width)
    return Looks(inputs.astype(np.int32), np.ones(len(inputs), np.float32), embedding)


class Posterior:
    """`signs` has a row for each class, with 1 for an answer that is of it, -1 for one that is not, and 0 if unknown.

    Unless it is `local`, places do not count.
    """

    def __init__(self, prior: Prior, answers: Inputs, signs: Array, local: bool = True) -> None:
        self.prior, self._answers, self._signs = prior, answers, signs
        self._is_local = local and len(answers.places) > 0
        if prior.looks.embedding:
            answers = answers._replace(looks=_blurred(answers.looks, prior.pool.looks))
        count, sites = len(signs), answers.places if self._is_local else None
        blank = np.zeros(count, np.float32)
        layout = Refinement(prior.looks, blank, blank, blank, 0 * signs.astype("f4"), answers.looks, sites, prior.reach)
        covariances, self._margins = layout.covariances(answers).astype(float), answers.likeness - prior.zero
        heights, self._held_out = np.zeros(signs.shape), np.zeros((2, *signs.shape))
        self._inverses = []
        for position, (margins, own) in enumerate(zip(self._margins.astype(float), signs != 0, strict=True)):
            covariance = covariances + _line_covariance(margins, margins)
            means = _LEVEL + _SLOPE * margins
            fit = fit_sites(covariance[np.ix_(own, own)], means[own], signs[position, own])
            heights[position, own] = fit.heights
            self._held_out[0, position] = means + covariance @ heights[position]
            self._held_out[:, position, own] = fit.means, fit.variances
            self._inverses.append(fit.inverse.astype(np.float32))
        slopes = _SLOPE + _SLOPE_DOUBT**2 * (heights * self._margins).sum(axis=1)
        levels = _LEVEL + _LEVEL_DOUBT**2 * heights.sum(axis=1) - slopes * prior.zero
        parts = {"levels": levels, "slopes": slopes, "heights": heights}
        self._mean = replace(layout, **{name: values.astype(np.float32) for name, values in parts.items()})

    @cached_property
    def latents(self) -> Floats:
        """Of the pool, as are `variances` and `probabilities`."""
        return self._mean.latents(self.prior.pool)

    @cached_property
    def variances(self) -> Floats:
        pool, variances = self.prior.pool, []
        covariances, own_variance = self._mean.covariances(pool), ALIKE + (REGIONAL + LOCAL) * self._is_local
        for position, margins in enumerate(pool.likeness - self.prior.zero):
            own = self._signs[position] != 0
            across = covariances[own] + _line_covariance(self._margins[position, own], margins)
            with one_blas_thread():  # the last digits decide which rows are asked about
                explained = np.einsum("ij,ij->j", self._inverses[position] @ across, across)
            variances.append(own_variance + _LEVEL_DOUBT**2 + (_SLOPE_DOUBT * margins) ** 2 - explained)
        return np.array(variances).clip(0)

    @cached_property
    def probabilities(self) -> Doubles:
        return self._mean.probabilities(self.latents, self.variances)

    @property
    def held_out(self) -> tuple[Doubles, Doubles]:
        """The latents and probabilities of each answer, had it not been given."""
        return self._held_out[0], self._mean.probabilities(*self._held_out)

    @cached_property
    def refinement(self) -> Refinement:
        """A model keeps one variance for each class: that of the rows which are in doubt."""
        doubt = self.probabilities * (1 - self.probabilities) + 1e-12
        spreads = np.sqrt(1 + np.average(self.variances, axis=1, weights=doubt), dtype=np.float32)
        away = Posterior(self.prior, self._answers, self._signs, False).refinement if self._is_local else None
        return replace(self._mean, spreads=spreads, away=away)


def _line_covariance(margins: Array, others: Array) -> Array:
    return _LEVEL_DOUBT**2 + np.outer(_SLOPE_DOUBT**2 * margins, others)


def _blurred(looks: Floats, pool: Floats) -> Floats:
    """Each as the mean of itself and two others that are near, so that no model holds a row of a table."""
    others = pool[:, :: -(-pool.shape[1] // _NEIGHBOURS)].T
    distances = squared_distances(looks.T, others)
    distances[distances < 1e-5] = np.inf
    nearest = np.argpartition(distances, 1, axis=1)[:, :2]
    return np.ascontiguousarray((looks + others[nearest].sum(axis=1).T) / 3, np.float32)
