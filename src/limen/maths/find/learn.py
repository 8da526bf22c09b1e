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
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from limen.core.kin import digests
from limen.core.records import Array, require
from limen.core.sample import Quota, Sample
from limen.maths.context import Surroundings
from limen.maths.drift import learn_profile
from limen.maths.find.calibration import calibrate, gather_scores
from limen.maths.find.coverage import abrupt_edge
from limen.maths.find.cross_fit import Folds, HeldOut, TrainingSet, arrange, score_held_out
from limen.maths.find.model import Finder
from limen.maths.find.pixels.learn import learn_from_polygons, with_context
from limen.maths.find.settings import FindSettings
from limen.maths.find.statistics.gaussian import MAX_WIDTH, Gaussian, learn_printed_gaussian
from limen.maths.find.statistics.learners import LEARNERS, Learner
from limen.maths.find.statistics.mixture import Mixture

QUOTA = Quota(labelled=4_000, unlabelled=30_000)
_MOST_KEPT = 2_000  # unlabelled scores in the model, for plots
_FOLDS, _SLOW_FOLDS = 10, 5  # a rule or a foreign estimator is fitted anew for each


def learn_finder(
    sample: Sample, settings: FindSettings, learner: Learner | None = None, shared: Surroundings | None = None
) -> Finder:
    """Learn the statistic, score held-out examples, and choose the threshold.

    A `learner` replaces the statistic. Surroundings that are `shared` with other classes are always used.
    """
    require(len(sample.examples) > 1, "there is only 1 sample of the class; give two examples at least, better thirty")
    require(len(sample.unlabelled) > 1, "there is only 1 sample to search; give unlabelled rows beside the examples")
    is_slow = learner is not None or settings.statistic == "rule"
    folds = arrange(sample, _SLOW_FOLDS if is_slow else _FOLDS, np.random.default_rng(settings.seed))
    training, freedom, doubted, neighbourhood, context = folds.training(), None, None, None, None
    models: Sequence[Any]
    # With more columns than unlabelled rows, any of those rows can be told from the examples, members too. There is
    # then nothing to learn from them, and "auto" describes the class alone.
    is_auto = settings.statistic == "auto" and learner is None
    too_few = is_auto and shared is None and len(training.unlabelled) < training.scaling.width <= MAX_WIDTH
    # One BLAS thread is as quick at these sizes, and keeps the model the same on any number of cores.
    with threadpool_limits(1, "blas"):
        if is_auto and not too_few and sample.selection == "drawn":
            folds, models, doubted = learn_from_polygons(folds)
        else:
            models, freedom = _learn_statistic(
                training, settings, learner or LEARNERS["gaussian" if too_few else settings.statistic]
            )
        held_out = score_held_out(folds, models, isinstance(models[0], Gaussian | Mixture))
        # The paper takes each pixel alone, but land cover comes in patches. Only bounded scores can be averaged with
        # their neighbours' without one outlier swamping the rest.
        if is_auto and not too_few and sample.canvas is not None:
            held_out, neighbourhood, context = with_context(folds, models, held_out, shared)
        edge = abrupt_edge(training) if sample.places is None and sample.selection == "random" else None
        scores = gather_scores(held_out, folds.examples, sample.selection, models[0], freedom)
        result = calibrate(replace(scores, edge=edge), settings)
    example_scores, example_groups = _of_examples(folds, held_out, doubted)
    return Finder(
        sample.features,
        settings,
        models[0],
        None,
        result.threshold,
        result.acceptance,
        result.curve,
        result.membership,
        result.evidence,
        example_scores,
        example_groups,
        _thinned(held_out.unlabelled),
        freedom,
        profile=None if shared else learn_profile(folds.sample.rows, None, folds.sample.labels.clip(max=0)),
        neighbourhood=neighbourhood,
        context=context,
        doubted=() if doubted is None else tuple(np.unique(doubted[1]).tolist()),
        excluded=None if sample.places is not None else exclusions(sample.rows, sample.labels),
    )


def exclusions(rows: Array, labels: Array) -> Array | None:
    """The digests of the counter-examples, but for those that are the same as an example."""
    if not (labels > 0).any():
        return None
    return np.setdiff1d(digests(rows[labels > 0]).view(np.int64), digests(rows[labels == 0]).view(np.int64))


def _learn_statistic(
    training: TrainingSet, settings: FindSettings, learner: Learner
) -> tuple[Sequence[Any], int | None]:
    """The statistic `T`, then one without each fold; and its degrees of freedom, where chi-squared calibrates it."""
    if settings.calibration == "chi2":
        gaussian, freedom = learn_printed_gaussian(training.scaling, training.examples.rows)
        return [gaussian], freedom
    return learner(training), None


def _of_examples(folds: Folds, held_out: HeldOut, doubted: tuple[Array, Array] | None) -> tuple[Array, Array]:
    """The held-out score and the group of each example, also of those that were left out."""
    kept = held_out.examples, np.asarray(folds.sample.groups)[folds.sample.examples]
    scores, groups = kept if doubted is None else map(np.concatenate, zip(kept, doubted, strict=True))
    return scores.astype(np.float32), groups.astype(np.int32)


def _thinned(scores: Array) -> Array:
    count = min(len(scores), _MOST_KEPT)
    return np.quantile(scores, (np.arange(count) + 0.5) / count, method="inverted_cdf").astype(np.float32)
