"""From a sample of several classes to their model."""

from dataclasses import replace

import msgspec
import numpy as np

from limen.core.records import Array, Floats, require
from limen.core.sample import Sample
from limen.core.threads import one_blas_thread
from limen.errors import InputError
from limen.maths.context import Surroundings
from limen.maths.drift import learn_profile
from limen.maths.find.learn import exclusions, learn_finder
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.model import SHARPNESS, MultiFinder, softmax
from limen.maths.find.several.votes import Votes, deal, learn_votes

_TREES, _SMOOTHED_TREES = 200, 50  # for each class; a mean over neighbours does the work of more trees
_MOST_OTHERS = 4_000  # unlabelled rows, which only set the scales and the shares
_MOST_TRIED = 500  # labelled pixels on which context is tried
_WORSE = 0.1  # of them, that context must decide wrongly beyond the pixels alone, for it to be dropped
_DISOWNED, _CLAIMED = 0.05, 0.9  # a wrong polygon's held-out votes for its own class, and for another


def learn_multi_finder(sample: Sample, settings: FindSettings) -> MultiFinder:
    """Each class's test has all other labelled classes as its counter-examples."""
    _refuse_idle(settings, sample.closed)
    rng = np.random.default_rng(settings.seed)
    groups = np.arange(len(sample.rows)) if sample.groups is None else sample.groups
    merged = replace(sample, labels=sample.labels.clip(max=sample.sought), groups=groups)
    known, others = merged.take(merged.labelled), merged.take(rng.permutation(merged.unlabelled)[:_MOST_OTHERS])
    trees, around, context = _TREES if sample.canvas is None else _SMOOTHED_TREES, None, None
    with one_blas_thread():
        votes = learn_votes(known, known.rows, others.rows, trees, rng)
        if doubted := _misplaced(known, _held_out(known, votes)) if sample.closed else []:
            known = known.take(np.flatnonzero(~np.isin(np.asarray(known.groups), doubted)))
            votes = learn_votes(known, known.rows, others.rows, trees, rng)
        if known.canvas and others.canvas:
            around = Surroundings(known.canvas)
            described = (around.context_rows(each.positions) for each in (known.canvas, others.canvas))
            contexts = learn_votes(known, next(described), next(described), trees, rng)
            around, context = (None, None) if _harms(known, around, votes, contexts) else (around, contexts[0])
        finders = [_learn_test(sample, each, settings, around) for each in range(sample.sought) if not sample.closed]
    # The classes' sizes are only guessed from the votes, so they count as priors to the power of one half.
    shares = softmax(votes[0].score(others.rows)).mean(axis=1)
    return MultiFinder(
        sample.features,
        sample.classes[: sample.sought],
        settings,
        votes[0],
        leads=np.log(shares / shares.max()) / 2 / SHARPNESS * sample.closed,
        finders=tuple(finders),
        neighbourhood=around.neighbourhood if around else None,
        context=context,
        doubted=(*doubted, *(group for finder in finders for group in finder.doubted)),
        profile=learn_profile(sample.rows, None, sample.labels.clip(max=0)),
    )


def _held_out(known: Sample, votes: list[Votes]) -> Floats:
    folds, scores = (
        deal(known.labels, np.asarray(known.groups)),
        np.empty((len(votes[0].forests), len(known.rows)), "f4"),
    )
    for fold in np.unique(folds):
        scores[:, folds == fold] = votes[1 + fold].score(known.rows[folds == fold])
    return scores


def _misplaced(known: Sample, held_out: Floats) -> list[int]:
    """For each class of three polygons or more, the one that is plainly of another class, if it is alone in that."""
    numbers, firsts, groups, sizes = np.unique(np.asarray(known.groups), True, True, True)
    if known.selection != "drawn" or len(numbers) == len(groups):
        return []
    means, labels = np.array([np.bincount(groups, each) for each in held_out]) / sizes, known.labels[firsts]
    own = means[labels, np.arange(len(labels))]
    wrong = (own < _DISOWNED) & (means.max(axis=0) > _CLAIMED)
    counts, doubts = np.bincount(labels), np.bincount(labels, own < 0.5)
    return numbers[wrong & (counts[labels] > 2) & (doubts[labels] <= np.maximum(counts[labels] // 5, 1))].tolist()


def _harms(known: Sample, around: Surroundings, votes: list[Votes], contexts: list[Votes]) -> bool:
    """Whether held-out pixels do clearly better alone, as where things are as small as a pixel."""
    assert known.canvas is not None
    tried = np.arange(0, len(known.rows), -(-len(known.rows) // _MOST_TRIED))
    folds, positions = deal(known.labels, np.asarray(known.groups))[tried], known.canvas.positions[tried]
    together: Array = np.empty(len(tried), np.intp)
    for fold in np.unique(folds):
        together[folds == fold] = around.scores_at(
            positions[folds == fold], votes[1 + fold], contexts[1 + fold]
        ).argmax(0)
    losses = (_held_out(known, votes).argmax(0)[tried] == known.labels[tried]) * 1 - (together == known.labels[tried])
    return bool(losses.mean() > _WORSE + losses.std() / len(np.unique(np.asarray(known.groups)[tried])) ** 0.5)


def _learn_test(sample: Sample, position: int, settings: FindSettings, around: Surroundings | None) -> Finder:
    name = sample.classes[position]
    require(np.count_nonzero(sample.labels == position) > 1, f"the class {name!r} has 1 example; give two at least")
    labels = np.where(sample.labels == position, 0, np.where(sample.labels == 0, position, sample.labels))
    one = replace(sample, labels=labels, sought=1, canvas=sample.canvas if around else None)
    finder = learn_finder(one, settings, shared=around)
    # Only true counter-examples are never found: another class's examples may well pass this test.
    known = np.where(sample.labels < 0, sample.labels, sample.labels >= sample.sought)
    excluded = exclusions(sample.rows, known) if sample.places is None else None
    return msgspec.structs.replace(finder, excluded=excluded, profile=None)


def _refuse_idle(settings: FindSettings, is_closed: bool) -> None:
    usable = ("seed",) if is_closed else ("seed", "criterion", "miss_cost")
    for name in settings.__struct_fields__:
        if name not in usable and getattr(settings, name) != getattr(FindSettings(), name):
            raise InputError(f"`{name}` is for finding one class; name that with `class_`, or leave `{name}` out")
