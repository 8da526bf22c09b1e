"""Jeon and Landgrebe's optimal significance test, from a sample to a fitted find model.

The paper                                       Here
`T(x)`, low within the class                    `-statistic.score(x)`, from `statistics/`
the distribution of `T` within the class        the examples' held-out scores, from `cross_fit`
`a`, the fraction of the class accepted         `acceptance`
`lambda(a)`, the `a`-quantile of `T`            `-threshold`
`F(a)`, the fraction of all rows accepted       `Curve.accepted`, from `threshold.trace_curve`
the class's prior probability                   `share`, from `share.estimate_membership`
omission and commission error (equation 3)      `miss_rate` and `false_alarm_rate`
the criteria (equation 5), with the cost `A`    `Curve.best`, with `miss_cost`
their minimum (equation 7)                      `calibration._optimum`

The statistic "gaussian" with the calibration "chi2" is the paper as printed. Each departure is stated where it is made.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from limen.core.records import Array, require
from limen.core.sample import Quota, Sample
from limen.maths.drift import learn_profile
from limen.maths.find.calibration import calibrate, gather_scores
from limen.maths.find.cross_fit import TrainingSet, arrange_examples, arrange_sample, arrange_unlabelled, score_held_out
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.find.statistics.gaussian import MAX_WIDTH, Gaussian, learn_printed_gaussian
from limen.maths.find.statistics.learners import LEARNERS, Learner
from limen.maths.find.statistics.mixture import Mixture
from limen.maths.find.statistics.preprocessing import learn_scaling

QUOTA = Quota(labelled=4_000, unlabelled=30_000)
_MOST_TRAINING_ROWS = 6_000  # unlabelled ones, for speed; the others only calibrate
_MOST_KEPT = 2_000  # unlabelled scores in the model, for plots
_FOLDS, _SLOW_FOLDS = 10, 5  # a rule or a foreign estimator is fitted anew for each


def learn_finder(sample: Sample, settings: FindSettings, learner: Learner | None = None) -> Finder:
    """Learn the statistic, score held-out examples, and choose the threshold. A `learner` replaces the statistic."""
    require(len(sample.labelled) > 1, "there is only 1 sample of the class; give two examples at least, better thirty")
    require(len(sample.unlabelled) > 1, "there is only 1 sample to search; give unlabelled rows beside the examples")
    rng, features = np.random.default_rng(settings.seed), sample.features
    sample = arrange_sample(sample, rng)
    examples = arrange_examples(sample, _SLOW_FOLDS if learner or settings.statistic == "rule" else _FOLDS, rng)
    folds, chosen = arrange_unlabelled(sample, examples)
    chosen = chosen[:_MOST_TRAINING_ROWS]
    unlabelled = sample.rows[sample.unlabelled[chosen]]
    scaling = learn_scaling(examples.rows, unlabelled, features)
    training = TrainingSet(features, scaling, examples, unlabelled, folds[chosen], rng)
    # One BLAS thread is as quick at these sizes, and keeps the model the same on any number of cores.
    with threadpool_limits(1, "blas"):
        models, freedom = _learn_statistic(training, settings, learner)
        # The paper takes each pixel alone, but land cover comes in patches. Only bounded scores can be averaged with
        # their neighbours' without one outlier swamping the rest.
        smoothed = bool(sample.windows) and isinstance(models[0], Ensemble)
        if smoothed or isinstance(models[0], Gaussian | Mixture):
            folds[:] = -1  # a scene's sample is a small part of it, and a Gaussian never saw these rows
        held_out = score_held_out(sample, models, examples.folds, folds, smoothed)
        result = calibrate(gather_scores(held_out, examples, sample.selection, models[0], freedom), settings)
    return Finder(
        features,
        settings,
        models[0],
        held_out.smoother,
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


def _learn_statistic(
    training: TrainingSet, settings: FindSettings, learner: Learner | None
) -> tuple[Sequence[Any], int | None]:
    """The statistic `T`, then one without each fold; and its degrees of freedom, where chi-squared calibrates it."""
    if settings.calibration == "chi2":
        gaussian, freedom = learn_printed_gaussian(training.scaling, training.examples.rows)
        return [gaussian], freedom
    # With more columns than unlabelled rows, any of those rows can be told from the examples, members too. There is
    # then nothing to learn from them, and "auto" describes the class alone.
    too_few = settings.statistic == "auto" and len(training.unlabelled) < training.scaling.width <= MAX_WIDTH
    return (learner or LEARNERS["gaussian" if too_few else settings.statistic])(training), None


def _thinned(scores: Array) -> Array:
    count = min(len(scores), _MOST_KEPT)
    return np.quantile(scores, (np.arange(count) + 0.5) / count, method="inverted_cdf").astype(np.float32)
