"""From a sample to a fitted find model."""

import numpy as np

from limen.maths.features import Features
from limen.maths.find.blend import Blend
from limen.maths.find.finder import Finder
from limen.maths.find.folds import deal_folds
from limen.maths.find.gaussian import learn_gaussians
from limen.maths.find.sample import Sample
from limen.maths.find.scaling import learn_scaling
from limen.maths.find.settings import FindSettings
from limen.maths.find.threshold import optimal_threshold
from limen.maths.records import require


def learn_finder(sample: Sample, features: Features, settings: FindSettings) -> Finder:
    """Learn the statistic, score held-out examples, and choose the threshold."""
    require(len(sample.examples) > 1, "there is only one example; give at least two")
    rng = np.random.default_rng(settings.seed)
    groups = sample.groups if sample.groups is not None and np.ptp(sample.groups) else np.arange(len(sample.examples))
    folds, examples = deal_folds(groups, rng), sample.rows[sample.examples]
    scaling = learn_scaling(sample.rows[np.r_[sample.examples, sample.unlabelled]], features)
    statistic, *others = learn_gaussians(scaling, examples, folds)
    held_out = np.empty(len(examples), np.float32)
    for fold, other in enumerate(others):
        held_out[folds == fold] = other.score(examples[folds == fold])
    unlabelled = np.sort(statistic.score(sample.rows[sample.unlabelled]))
    options = {"miss_cost": settings.miss_cost, "share": settings.share, "acceptance": settings.acceptance}
    choice = optimal_threshold(held_out, unlabelled, settings.criterion, **options)  # type: ignore[arg-type]
    blend = Blend(1.0, float(held_out.std()) + 1e-6) if sample.neighbours else None
    return Finder(
        features, settings, statistic, blend, float(np.float32(choice.threshold)), choice.acceptance, choice.curve,
        held_out, groups.astype(np.int32), unlabelled[:: len(unlabelled) // 2000 + 1],
    )  # fmt: skip
