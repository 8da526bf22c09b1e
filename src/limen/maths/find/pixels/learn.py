"""The default statistic for a scene: learned from polygons, and averaged with one of each pixel's context."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limen.core.records import Array, Floats, Mask
from limen.core.threads import side_by_side
from limen.maths.context import SMOOTHING_RADIUS, Neighbourhood, Surroundings
from limen.maths.find.cross_fit import Folds, HeldOut, TrainingSet, arrange, mean_rank, rescored
from limen.maths.find.pixels.outline import steepest_contour
from limen.maths.find.pixels.polygons import disowned, useful_bands, widened
from limen.maths.find.statistics.ensemble import Ensemble, boxed, learn_ensembles

# Context is dropped if held-out examples are outscored by this many times the pixels, and this fraction more. The
# margin is wide because a few polygons measure that roughly, and context nearly always helps.
_WORSE, _CHANCE = 1.5, 0.02
_LEAST_PIXELS = (2 * SMOOTHING_RADIUS + 1) ** 2  # in a smaller scene all pixels have the same surroundings
_IN_DOUBT = 0.15  # pixels for each clear member; real scenes in which context helps have over 0.2


def learn_from_polygons(folds: Folds) -> tuple[Folds, list[Ensemble], tuple[Array, Array]]:
    """The folds without doubtful polygons and useless bands; the statistics; and the scores and groups left out."""
    sample = folds.sample
    if _is_spectral(folds) and not len(folds.against):
        folds = replace(folds, columns=useful_bands(folds.examples, sample.rows[folds.background]))
    doubtful, scores = doubtful_examples(folds)
    doubted = scores[doubtful], np.asarray(sample.groups)[: len(scores)][doubtful]
    if doubtful.any():
        kept = sample.take(np.setdiff1d(np.arange(len(sample.rows)), np.flatnonzero(doubtful)))
        folds = replace(arrange(kept, max(folds.examples.fold_count, 4), folds.rng), columns=folds.columns)
    return folds, learn_ensembles(_widened(folds, folds.training())), doubted


def doubtful_examples(folds: Folds) -> tuple[Mask, Floats]:
    """And the held-out scores that show them. Counter-examples would make any polygon near them look wrong."""
    sample = folds.sample
    plain = replace(folds, background=sample.unlabelled[: len(folds.background)]) if len(folds.against) else folds
    models, blank = learn_ensembles(plain.training()), np.zeros(len(sample.rows), np.float32)
    scores = rescored(folds, models, blank, sample.labels == 0)[sample.examples]
    return disowned(folds.examples, scores), scores


def with_context(
    folds: Folds, models: Sequence[Ensemble], alone: HeldOut, shared: Surroundings | None
) -> tuple[HeldOut, Neighbourhood | None, Ensemble | None]:
    """The scores with context and smoothing, and what gives them; unless pixels do better `alone`."""
    sample, canvas = folds.sample, folds.sample.canvas
    assert canvas is not None
    is_drawn, typical = sample.selection == "drawn", float(np.median(alone.examples))
    if shared is None and _stands_clear(alone.final_unlabelled / max(typical, 1e-6)):
        return alone._replace(outline=typical / 2 if is_drawn and typical > 0 else None), None, None
    if shared is None and canvas.valid.sum() < _LEAST_PIXELS:
        return alone, None, None
    around = shared or Surroundings(canvas, folds.columns)
    rows = around.context_rows(canvas.positions)
    if shared is None and not np.ptp(rows[folds.background], axis=0).any():
        return alone, None, None
    contexts = learn_ensembles(_widened(folds, folds.training(rows)))
    contexts = boxed(contexts, rows[sample.examples], len(around.neighbourhood.axes))  # the means, not the texture
    grid = around.scores(models[0], contexts[0])

    def smoothed() -> HeldOut:
        final = around.smooth(grid.copy())[0, canvas.positions]
        held = final.copy()
        for fold, pair in enumerate(zip(models[1:], contexts[1:], strict=True)):
            own = np.flatnonzero((folds.of_row == fold) & (sample.labels >= 0))
            held[own] = around.scores_at(canvas.positions[own], *pair)[0] if len(own) else 0
        return HeldOut.of(sample, held, final)

    together, outline = side_by_side(smoothed, lambda: steepest_contour(grid[0], around.valid) if is_drawn else None)
    together = together._replace(smoothed=True, outline=outline)
    before, after = (1 - mean_rank(each.examples, np.sort(each.unlabelled)) for each in (alone, together))
    if shared is None and after > _WORSE * before + _CHANCE:
        return alone, None, None
    return together, around.neighbourhood, contexts[0]


def _stands_clear(scores: Floats) -> bool:
    """Whether hardly a pixel is in doubt, for scores that are 1 for a typical example.

    Neighbours then have no speckle to mend, and could only blur edges and wipe out streams and ponds.
    """
    return bool(np.count_nonzero(abs(scores - 0.5) < 0.25) <= _IN_DOUBT * np.count_nonzero(scores >= 0.75))


def _is_spectral(folds: Folds) -> bool:
    """Whether it makes sense to mix rows."""
    return all(each.kind == "number" for each in folds.sample.features) and bool(np.isfinite(folds.sample.rows).all())


def _widened(folds: Folds, training: TrainingSet) -> TrainingSet:
    if folds.sample.selection != "drawn" or not _is_spectral(folds):
        return training
    examples, others = training.examples, None if len(folds.against) else training.unlabelled
    rows: Floats = widened(examples.rows, examples.groups, others, training.rng)
    return replace(training, examples=replace(examples, rows=rows))
