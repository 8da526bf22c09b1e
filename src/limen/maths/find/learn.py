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

from typing import Any, NamedTuple

import numpy as np

from limen.core.kin import digests
from limen.core.records import Array, require
from limen.core.sample import Quota, Sample
from limen.core.threads import one_blas_thread
from limen.maths.context import Neighbourhood, Surroundings
from limen.maths.drift import learn_profile
from limen.maths.find.calibration import Calibration, calibrate, gather_scores
from limen.maths.find.coverage import abrupt_edge
from limen.maths.find.cross_fit import Folds, HeldOut, TrainingSet, arrange, score_held_out
from limen.maths.find.model import Finder
from limen.maths.find.pixels.learn import learn_from_polygons, with_context
from limen.maths.find.settings import FindSettings
from limen.maths.find.statistics.ensemble import Ensemble, boxed, learn_ensembles
from limen.maths.find.statistics.gaussian import MAX_WIDTH, Gaussian, learn_printed_gaussian
from limen.maths.find.statistics.learners import LEARNERS, Learner
from limen.maths.find.statistics.mixture import Mixture

QUOTA = Quota(labelled=4_000, unlabelled=30_000)  # enough to measure any fraction of either to within a point
_MOST_KEPT = 2_000  # unlabelled scores in the model, for plots
_FOLDS, _SLOW_FOLDS = 10, 5  # a rule or a foreign estimator is fitted anew for each
_NONE_DOUBTED = np.empty(0), np.empty(0, int)


class _Learned(NamedTuple):
    """The statistic `T` and its held-out scores, on `folds` that lack any `doubted` examples (scores and groups)."""

    statistic: Any
    folds: Folds
    held_out: HeldOut
    degrees_of_freedom: int | None = None
    neighbourhood: Neighbourhood | None = None
    context: Ensemble | None = None
    doubted: tuple[Array, Array] = _NONE_DOUBTED


def learn_finder(
    sample: Sample, settings: FindSettings, learner: Learner | None = None, shared: Surroundings | None = None
) -> Finder:
    """Learn the statistic, score held-out examples, and choose the threshold.

    A `learner` replaces the statistic. Surroundings that are `shared` with other classes are always used.
    """
    require(len(sample.examples) > 1, "there is only 1 sample of the class; give two examples at least, better thirty")
    searched = "only 1 sample" if len(sample.unlabelled) else "nothing"
    require(len(sample.unlabelled) > 1, f"there is {searched} to search; give unlabelled rows beside the examples")
    is_slow = learner is not None or settings.statistic == "rule"
    # One BLAS thread is as quick at these sizes, and keeps the model the same on any number of cores.
    with one_blas_thread():
        folds = arrange(sample, _SLOW_FOLDS if is_slow else _FOLDS, np.random.default_rng(settings.seed))
        training = folds.training()
        learned = _learn_statistic(folds, training, settings, learner, shared)
        edge = abrupt_edge(training) if sample.places is None and sample.selection == "random" else None
        scores = gather_scores(learned.held_out, learned.folds, learned.statistic, learned.degrees_of_freedom, edge)
        calibration = calibrate(scores, settings)
        return _finder(sample, settings, learned, calibration, is_alone=shared is None)


def exclusions(rows: Array, labels: Array) -> Array | None:
    """The digests of the counter-examples, but for those that are the same as an example."""
    if not (labels > 0).any():
        return None
    return np.setdiff1d(digests(rows[labels > 0]).view(np.int64), digests(rows[labels == 0]).view(np.int64))


def _learn_statistic(
    folds: Folds, training: TrainingSet, settings: FindSettings, learner: Learner | None, shared: Surroundings | None
) -> _Learned:
    """Whichever was asked for. Each learner gives the statistic of all rows, then one without each fold."""
    if settings.calibration == "chi2":
        gaussian, freedom = learn_printed_gaussian(training.scaling, training.examples.rows)
        return _Learned(gaussian, folds, score_held_out(folds, [gaussian], examples_only=True), freedom)
    if learner is None and settings.statistic == "auto":
        if shared or not len(training.unlabelled) < training.scaling.width <= MAX_WIDTH:
            return _learn_default(folds, training, shared)
        # With more columns than unlabelled rows, any of those rows can be told from the examples, members too. There
        # is then nothing to learn from them, and the class is described alone.
        learner = LEARNERS["gaussian"]
    models = (learner or LEARNERS[settings.statistic])(training)
    return _Learned(models[0], folds, score_held_out(folds, models, isinstance(models[0], Gaussian | Mixture)))


def _learn_default(folds: Folds, training: TrainingSet, shared: Surroundings | None) -> _Learned:
    """The paper takes each pixel alone, but land cover comes in patches.

    Only this statistic's scores are bounded, so that in a mean over neighbours no outlier swamps the rest.
    """
    if folds.sample.selection == "drawn" and folds.examples.group_count < len(folds.examples.rows):
        folds, models, doubted = learn_from_polygons(folds)
    else:
        models, doubted = learn_ensembles(training), _NONE_DOUBTED
    if folds.sample.places is not None:
        models = boxed(models, folds.examples.rows, len(folds.sample.features))
    held_out, neighbourhood, context = score_held_out(folds, models, examples_only=False), None, None
    if folds.sample.canvas is not None:
        held_out, neighbourhood, context = with_context(folds, models, held_out, shared)
    return _Learned(models[0], folds, held_out, None, neighbourhood, context, doubted)


def _finder(
    sample: Sample, settings: FindSettings, learned: _Learned, calibration: Calibration, is_alone: bool
) -> Finder:
    used, (doubted_scores, doubted_groups) = learned.folds.sample, learned.doubted
    return Finder(
        sample.features,
        settings,
        learned.statistic,
        smoother=None,
        threshold=calibration.threshold,
        acceptance=calibration.acceptance,
        curve=calibration.curve,
        membership=calibration.membership,
        evidence=calibration.evidence,
        example_scores=np.r_[learned.held_out.examples, doubted_scores].astype(np.float32),
        example_groups=np.r_[np.asarray(used.groups)[used.examples], doubted_groups].astype(np.int32),
        unlabelled_scores=_thinned(learned.held_out.unlabelled),
        degrees_of_freedom=learned.degrees_of_freedom,
        profile=learn_profile(used.rows, None, used.labels.clip(max=0)) if is_alone else None,
        neighbourhood=learned.neighbourhood,
        context=learned.context,
        doubted=tuple(np.unique(doubted_groups).tolist()),
        excluded=exclusions(sample.rows, sample.labels) if sample.places is None else None,
    )


def _thinned(scores: Array) -> Array:
    count = min(len(scores), _MOST_KEPT)
    return np.quantile(scores, (np.arange(count) + 0.5) / count, method="inverted_cdf").astype(np.float32)
