"""A sketch of a scene's values, by which another scale or order of bands shows."""

import numpy as np

from limen.data.drawing import Map
from limen.data.scenes.bands import LEVELS, MOST_CORRELATED, Sketch
from limen.data.scenes.pixels import merge
from limen.data.scenes.scene import Scene
from limen.data.scenes.uniform import Effort, draw_uniform
from limen.errors import InputError
from limen.maths.records import Array, Doubles

PIXELS = 4_000
EFFORT = Effort(share=0.0, least_plots=8, small_bytes=10_000_000)
SCALE_OF_ALL, SCALE_OF_ONE = 8, 300  # factors that season, haze and land cover do not reach
BETTER_FIT = 0.7  # of the misfit, that another order may leave and be believed
CHANCE_GAIN = 0.05  # what exchanging two bands that are alike may gain by the luck of the draw
SHIFT_OF_ALL = 0.5  # of a narrow band's spread
UNEVEN_SHIFT = 0.35  # of the shift; haze and cloud move some bands and quantiles far more than others
PAIR_FIT, PAIR_GAIN = 0.6, 0.1  # as BETTER_FIT and CHANCE_GAIN, for the misfit of two bands alone


def draw_pixels(scene: Scene, map: Map) -> tuple[Array, bool]:
    """Rows for a few random pixels, and whether they come from all parts of the scene."""
    centres, parts = draw_uniform(scene, PIXELS, 0, EFFORT, 0, map)
    return merge(parts, centres).rows, scene.grid.height * scene.grid.width * scene.pixel_bytes <= EFFORT.small_bytes


def sketch(scene: Scene, map: Map) -> Sketch:
    values = draw_pixels(scene, map)[0].T
    ordered = np.sort(values)
    quantiles = np.ascontiguousarray(ordered[:, (np.array(LEVELS) * values.shape[1]).astype(int)], np.float64)
    if len(values) > MOST_CORRELATED:
        return Sketch(quantiles, np.zeros(0))
    ranks = np.array([np.searchsorted(known, band) for known, band in zip(ordered, values, strict=True)], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(min=1e-9)
    return Sketch(quantiles, (ranks @ ranks.T).round(3).ravel())


def check_scale(found: Doubles, learned: Doubles, scene: Scene) -> None:
    """Refuse quantiles that are many times the learned ones, that share no range with them, or that all moved alike."""
    sizes, known = (np.abs(quantiles[:, 1:-1]).max(axis=1) for quantiles in (found, learned))
    comparable = np.flatnonzero((sizes > 0) & (known > 0) & (learned[:, 1] < learned[:, -2]))
    if not len(comparable):
        return
    ratios = np.log10(known[comparable] / sizes[comparable])
    band = comparable[np.abs(ratios).argmax()]
    if ratios.min() > np.log10(SCALE_OF_ALL) or ratios.max() < -np.log10(SCALE_OF_ALL):
        used = scene.tiles[0].scaling
        factor = 10 ** np.round(np.median(ratios)) * (1 if used is None else used[0, band])
        remedy = f"give the --scale that converts it, perhaps {factor:g}"
    elif np.abs(ratios).max() > np.log10(SCALE_OF_ONE):
        remedy = "convert that band, or give --force if the units agree"
    elif shift := _common_shift(found[comparable], learned[comparable]):
        size = float(f"{shift:.2g}")
        remedy = f"every band is off by about {size:g}; undo that with --offset or --scale, or give --force"
    elif ((found[:, 0] > learned[:, -1]) | (found[:, -1] < learned[:, 0]))[comparable].all():
        remedy = "give the --scale and --offset that convert it, or --force"
    else:
        return
    raise InputError(
        f"{scene.name} seems to be on another scale than the model: {scene.names[band]} runs "
        f"from {found[band, 0]:.5g} to {found[band, -1]:.5g}, "
        f"and the model learned {learned[band, 0]:.5g} to {learned[band, -1]:.5g}; {remedy}"
    )


def _common_shift(found: Doubles, learned: Doubles) -> float:
    """What was added to every band, as 1,000 is to Sentinel-2's since 2022, or else 0."""
    moved = found - learned
    shift = float(np.median(moved[:, :4]))  # the dark pixels vary least from scene to scene
    if len(moved) < 3 or abs(shift) <= SHIFT_OF_ALL * np.quantile(learned[:, -2] - learned[:, 1], 0.25):
        return 0.0
    is_even = np.median(np.abs(moved / shift - 1)) < UNEVEN_SHIFT and (moved / shift).max(axis=1).min() > 0.5
    return shift if is_even else 0.0


def better_order(found: Sketch, learned: Sketch) -> Array | None:
    """An order of the found bands that fits the learned sketch much better than the one that they have."""
    count = len(found.quantiles)
    profile, known = _profile(found.quantiles), _profile(learned.quantiles)

    def misfit(orders: Array) -> Array:
        total = np.abs(profile[orders] - known).mean(axis=(-2, -1))
        if count > MOST_CORRELATED:
            return total
        correlations = found.correlations[orders[..., :, None] * count + orders[..., None, :]]
        return total + 2 * np.abs(correlations - learned.correlations.reshape(count, count)).mean(axis=(-2, -1))

    def improved(order: Array) -> Array:
        """Exchange two bands for as long as that helps."""
        one, other = np.triu_indices(count)  # the first of these exchanges nothing
        orders, each = np.tile(order, (len(one), 1)), np.arange(len(one))
        orders[each, one], orders[each, other] = order[other], order[one]
        best = misfit(orders).round(9).argmin()
        return improved(orders[best]) if best else order

    given = np.arange(count)
    by_brightness = profile.mean(axis=1).argsort()[known.mean(axis=1).argsort().argsort()]
    starts = (given, given[::-1], by_brightness)
    best = min((improved(start) if count <= MOST_CORRELATED else start for start in starts), key=misfit)
    before, after = misfit(given), misfit(best)
    is_same_scene = after < 1e-3 < before
    if is_same_scene or after < min(BETTER_FIT * before, before - CHANCE_GAIN):
        return best
    return _exchanged_pair(found, learned) if count <= MOST_CORRELATED else None


def _exchanged_pair(found: Sketch, learned: Sketch) -> Array | None:
    """Among many bands two misplaced ones hardly raise the mean misfit, so each pair is also judged by its own."""
    count = len(found.quantiles)
    order, others = np.arange(count), 1 - np.eye(count)
    # [a, b] is for found band a in the place of learned band b, and [a, b, c] for its correlation with a third band.
    values = np.abs(_profile(found.quantiles)[:, None] - _profile(learned.quantiles)).mean(axis=-1)
    links = np.abs(found.correlations.reshape(count, 1, count) - learned.correlations.reshape(count, count))
    third = 2 * others[:, None] * others / max(count - 2, 1)
    kept = values.diagonal()[:, None] + (links[order, order][:, None] * third).sum(axis=-1)
    moved = values + (links * third).sum(axis=-1)
    before, after = kept + kept.T, moved + moved.T
    margins = np.minimum(PAIR_FIT * before, before - PAIR_GAIN - np.median(before) / 2) - after
    one, other = np.unravel_index(margins.argmax(), margins.shape)
    order[[one, other]] = other, one
    return order if margins.max() > 0 else None


def _profile(quantiles: Doubles) -> Doubles:
    """The quantiles without the brightness and contrast that all bands share, which change from day to day."""
    centred = quantiles - quantiles[:, 2:-2].mean()
    return centred / (np.abs(centred).mean() or 1)
