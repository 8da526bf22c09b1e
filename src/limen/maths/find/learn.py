"""From a sample to a fitted find model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from limen.core.records import Array, require
from limen.core.sample import Quota, Sample
from limen.maths.drift import learn_profile
from limen.maths.find.calibration import Scores, calibrate
from limen.maths.find.folds import Examples, arrange_examples, arrange_sample, arrange_unlabelled
from limen.maths.find.held_out import HeldOut, score_held_out
from limen.maths.find.members import plausible_members
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.find.statistics.gaussian import MAX_WIDTH, Gaussian, learn_printed_gaussian
from limen.maths.find.statistics.learners import LEARNERS, Learner
from limen.maths.find.statistics.mixture import Mixture
from limen.maths.find.statistics.preprocessing import learn_scaling
from limen.maths.find.statistics.training import TrainingSet
from limen.maths.find.threshold import exact_quantiles

QUOTA = Quota(labelled=4_000, unlabelled=30_000)
_MOST_TAUGHT = 6_000  # unlabelled rows; the others only calibrate
_MOST_KEPT = 2_000  # unlabelled scores in the model, for plots


def learn_finder(sample: Sample, settings: FindSettings, learner: Learner | None = None) -> Finder:
    """Learn the statistic, score held-out examples, and choose the threshold. A `learner` replaces the statistic."""
    require(len(sample.labelled) > 1, "there is only 1 sample of the class; give two examples at least, better thirty")
    require(len(sample.unlabelled) > 1, "there is only 1 sample to search; give unlabelled rows beside the examples")
    rng, features = np.random.default_rng(settings.seed), sample.features
    sample = arrange_sample(sample, rng)
    examples = arrange_examples(sample, 5 if learner or settings.statistic == "rule" else 10, rng)
    folds, chosen = arrange_unlabelled(sample, examples)
    taught = sample.rows[sample.unlabelled[chosen[:_MOST_TAUGHT]]]
    scaling = learn_scaling(examples.rows, taught, features)
    lesson = TrainingSet(features, scaling, examples, taught, folds[chosen[:_MOST_TAUGHT]], bool(sample.windows), rng)
    # One BLAS thread is as quick at these sizes, and keeps the model the same on any number of cores.
    with threadpool_limits(1, "blas"):
        models, freedom = _teach(lesson, settings, learner)
        # Only bounded scores can be averaged with their neighbours' without one outlier swamping the rest.
        blended = lesson.blended and isinstance(models[0], Ensemble)
        if blended or isinstance(models[0], Gaussian | Mixture):
            folds[:] = -1  # a scene's sample is a small part of it, and a Gaussian never saw these rows
        held_out = score_held_out(sample, models, examples.folds, folds, blended)
        result = calibrate(_scores(sample, examples, held_out, models[0], freedom), settings)
    return Finder(
        features,
        settings,
        models[0],
        held_out.blend,
        result.threshold,
        result.acceptance,
        result.curve,
        result.membership,
        result.evidence,
        held_out.examples,
        np.asarray(sample.groups, np.int32)[sample.labelled],
        _thinned(held_out.unlabelled),
        freedom,
        profile=learn_profile(sample.rows, None, sample.labels),
    )


def _teach(lesson: TrainingSet, settings: FindSettings, learner: Learner | None) -> tuple[Sequence[Any], int | None]:
    """The statistic, then one without each fold; and its degrees of freedom, where chi-squared calibrates it."""
    if settings.calibration == "chi2":
        gaussian, freedom = learn_printed_gaussian(lesson.scaling, lesson.examples.rows)
        return [gaussian], freedom
    # With more columns than unlabelled rows, any of those rows can be told from the examples, members too. There is
    # then nothing to learn from them, and "auto" describes the class alone.
    too_few = settings.statistic == "auto" and len(lesson.unlabelled) < lesson.scaling.width <= MAX_WIDTH
    return (learner or LEARNERS["gaussian" if too_few else settings.statistic])(lesson), None


def _scores(sample: Sample, examples: Examples, held_out: HeldOut, statistic: Any, freedom: int | None) -> Scores:
    drawn = sample.selection == "drawn"
    calibrated = isinstance(statistic, Ensemble)
    return Scores(
        plausible_members(held_out, examples, drawn and calibrated) if freedom is None else [_chi_squared(freedom)],
        np.sort(held_out.unlabelled).astype(np.float64),
        held_out.final_unlabelled,
        count=examples.group_count,
        # Blending smears the edges of the class, which the logistic curve does not know; points then count half.
        worth=examples.independent if drawn else examples.group_count / (2 if held_out.blend else 1),
        exact=freedom is not None,
        bound=0.0 if isinstance(statistic, Gaussian) else None,
        calibrated=calibrated,
        drawn=drawn,
    )


def _chi_squared(degrees_of_freedom: int) -> Array:
    from scipy.stats import chi2

    return -exact_quantiles(chi2(degrees_of_freedom))[::-1]


def _thinned(scores: Array) -> Array:
    count = min(len(scores), _MOST_KEPT)
    return np.quantile(scores, (np.arange(count) + 0.5) / count, method="inverted_cdf").astype(np.float32)
