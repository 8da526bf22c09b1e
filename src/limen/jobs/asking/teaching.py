"""What a model learns from in a study: the examples that it was opened with, and those that were picked since."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from limen.core.clusters import squared_distances
from limen.core.records import Array
from limen.core.sample import UNLABELLED, Sample, random_keys
from limen.data.questions.population import Population
from limen.data.run import Run
from limen.data.source import Draw
from limen.jobs.asking.words import NONE, key_of
from limen.maths.find.statistics.preprocessing import learn_scaling

FEWEST = 8  # rows of a class; fewer are made up with their nearest
_MOST_OF_A_SHAPE, _MOST_PICKED, _MOST_GIVEN = 300, 200, 10


class Picked(NamedTuple):
    """Rows that were picked together, the key of their class, what a user calls them, and how many are examples."""

    sample: Sample
    key: str
    name: str
    size: int


def rows_of(ids: Array, population: Population, run: Run) -> Sample:
    """Of a shape, a bounded draw. A single pixel comes first, and brings the likest half of its neighbours."""
    if len(ids) != 1:
        return population.pick(np.sort(ids[np.argsort(random_keys(ids, 0))[:_MOST_OF_A_SHAPE]]), run)
    rows = population.pick(population.around(int(ids[0])), run)
    is_own = np.asarray(rows.ids) == ids[0]
    if is_own.all() or not is_own.any():
        return rows.take(np.flatnonzero(is_own))
    steps = (rows.rows - rows.rows[is_own].astype(float)) / (population.pool.rows[:2_000].std(axis=0) + 1e-30)
    return rows.take(np.lexsort((np.square(steps).sum(axis=1), ~is_own))[: (len(steps) + 1) // 2])


def taught_examples(sample: Sample, picked: range, seed: int) -> tuple[Sample, list[str], Array]:
    """For the process: one row each of a few groups of every class, and of the latest groups that were `picked`.

    Each has the key of its class, and is used beyond so many answers. Being chosen, too many would flatter the model.
    """
    labelled = sample.labelled[np.argsort(random_keys(sample.labelled, seed))]
    groups = labelled if sample.groups is None else sample.groups[labelled]
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    rows, is_picked = labelled[firsts], np.isin(groups[firsts], picked)
    labels, ranks = sample.labels[rows].clip(max=sample.sought), np.zeros(len(rows), int)
    for own in (labels == np.unique(labels)[:, None]) & ~is_picked:
        ranks[own] = np.arange(own.sum()) * sample.sought
    kept = np.where(is_picked, groups[firsts] >= picked.stop - _MOST_PICKED, ranks < _MOST_GIVEN)
    keys = [key_of(sample.classes[label]) if label < sample.sought else NONE for label in labels[kept]]
    return sample.take(rows[kept]), keys, ranks[kept]


def without_erased(draw: Draw, examples: Array, against: Array) -> Draw:
    """Without the examples and counter-examples that have these ids."""
    if not len(examples) + len(against):
        return draw
    is_gone = np.isin(np.asarray(draw.sample.ids), np.r_[examples, against]) & (draw.sample.labels != UNLABELLED)
    sample, account = draw.sample.take(np.flatnonzero(~is_gone)), dict(draw.account)
    account |= {"used": account["used"] - len(examples), "drawn": len(sample.examples), "erased": len(examples)}
    if left := account.pop("counter_examples", 0) - len(against):
        account["counter_examples"] = left
    return replace(draw, sample=sample, account=account)


def with_picked(draw: Draw, picked: Sequence[Picked], sought: Sequence[Any], closed: bool) -> Draw:
    """Its classes are those of the `sought` that have examples. All others are counter-examples."""
    sample, held = draw.sample, [key_of(name) for name in draw.sample.classes]
    is_example = (sample.labels >= 0) & (sample.labels < sample.sought)
    present = {held[label] for label in np.unique(sample.labels[is_example])} | {each.key for each in picked}
    sought = [name for name in sought if key_of(name) in present]
    keys = [key_of(name) for name in sought]
    if not picked and keys == held[: sample.sought] and np.bincount(sample.labels[is_example], None, 1).min() > 1:
        return replace(draw, sample=replace(sample, closed=closed))
    if sample.groups is None:  # the names are those of the examples, in their order
        sample = replace(sample, groups=np.argsort(np.argsort(~is_example, kind="stable")))
    groups = np.asarray(sample.groups)
    positions = np.array([*(keys.index(key) if key in keys else len(keys) for key in held), UNLABELLED])
    sample = replace(sample, labels=positions[sample.labels], groups=groups + len(picked) * (groups >= len(draw.names)))
    parts = []
    for number, each in enumerate(picked, len(draw.names)):
        label, count = keys.index(each.key) if each.key in keys else len(keys), len(each.sample.rows)
        parts.append(replace(each.sample, labels=np.full(count, label), groups=np.full(count, number)))
    if parts:  # the later word on a row stands
        is_new = ~np.isin(np.asarray(sample.ids), np.concatenate([np.asarray(part.ids) for part in parts]))
        sample = sample.take(np.flatnonzero(is_new | (sample.labels == UNLABELLED))).joined(*parts)
    examples, against = ([each for each in picked if (each.key in keys) == side] for side in (True, False))
    account = dict(draw.account)
    account["used"] += sum(each.size for each in examples)
    account["drawn"] += sum(min(each.size, len(each.sample.rows)) for each in examples)
    if against:
        account["counter_examples"] = account.get("counter_examples", 0) + sum(each.size for each in against)
    added = sum(len(each.sample.rows) for each in examples)
    is_random = sample.selection == "random" and 4 * added < is_example.sum() > 1
    sample = replace(
        sample,
        classes=(*sought, "other"),
        sought=len(sought),
        closed=closed and len(sought) > 1,
        selection="random" if is_random else "drawn",
    )
    names = [*draw.names, *(each.name for each in picked)]
    return replace(draw, sample=_made_up(sample), account=account, names=names)


def _made_up(sample: Sample) -> Sample:
    """One row says nothing of how a class varies. Those that are most like it say a little, and answers do the rest."""
    counts = np.bincount(sample.labels[sample.examples], minlength=sample.sought)
    if not len(counts) or counts.min() >= FEWEST:
        return sample
    others, labels, groups = sample.unlabelled, sample.labels.copy(), np.array(sample.groups)
    points = learn_scaling(sample.rows[sample.examples], sample.rows[others], sample.features).matrix(sample.rows)
    for label in np.flatnonzero(counts < FEWEST):
        own, free = np.flatnonzero(labels == label), others[labels[others] == UNLABELLED]
        distances: Array = squared_distances(points[free], points[own])
        nearest = np.argsort(distances.min(axis=1), kind="stable")[: min(FEWEST - len(own), len(free) // 4)]
        labels[free[nearest]], groups[free[nearest]] = label, groups[own[distances[nearest].argmin(axis=1)]]
    return replace(sample, labels=labels, groups=groups)
