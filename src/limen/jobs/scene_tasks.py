"""What a worker does with a rectangle of a scene, on a thread and on a cluster alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limen.data.scenes.grid import PIECE_PIXELS, Piece, Tiling
from limen.data.scenes.maps import NODATA
from limen.data.scenes.scene import Scene
from limen.data.workers import Workers
from limen.jobs.seams import map_with_margins
from limen.maths.applicability import FOREIGN, Applicability
from limen.maths.find.finder import Finder
from limen.maths.records import Array
from limen.maths.rule.rule import Rule

_LEAST_TASKS_PER_THREAD = 4


class Finished(NamedTuple):
    """A rectangle of the map, and of the "scores" and "probabilities" where they were asked for."""

    codes: Array
    layers: dict[str, Array]
    undecided: int
    tally: Array | None = None


def cut_into_tasks(tiling: Tiling, workers: Workers) -> list[Piece]:
    """Join the scene's pieces into rectangles that are worth a task. A piece of a wide cube may be a single row."""
    worthwhile = PIECE_PIXELS * workers.grain // (tiling.piece_height * tiling.piece_width)
    joined = max(1, min(worthwhile, len(tiling) // (_LEAST_TASKS_PER_THREAD * workers.thread_count())))
    across = min(joined, tiling.shape[1])
    height, width = tiling.piece_height * (joined // across), tiling.piece_width * across
    return list(Tiling(tiling.height, tiling.width, height, width))


@dataclass(frozen=True)
class Finding:
    scene: Scene
    finder: Finder
    layers: tuple[str, ...]
    guard: Applicability | None

    def over(self, tasks: Sequence[Piece], workers: Workers) -> Iterator[Finished]:
        if self.finder.radius == 0:
            return workers.map(self._score_and_finish, tasks)
        return map_with_margins(workers, self._score, self._finish, tasks, self.finder.radius)

    def _score_and_finish(self, task: Piece) -> Finished:
        return self._finish(task, self._score(task))

    def _score(self, task: Piece) -> Array:
        scores = np.empty(task.shape, np.float32)
        foreign = _fill(self.scene, self.guard, task, [scores], lambda rows: [self.finder.score(rows)])
        if foreign is not None:
            scores[foreign] = np.inf  # only so that they can be counted
        return scores

    def _finish(self, task: Piece, with_margin: Array) -> Finished:
        own, undecided = task.within(task.grown(self.finder.radius)), 0
        if self.guard is not None:
            undecided = int(np.count_nonzero(with_margin[own] == np.inf))
            with_margin = np.where(with_margin == np.inf, np.nan, with_margin)
        scores = np.ascontiguousarray(self.finder.blend(with_margin)[own])
        flat, nodata = scores.ravel(), np.isnan(scores)
        codes = self.finder.decide(flat).view(np.uint8).reshape(task.shape)
        codes[nodata] = NODATA
        layers = {"scores": scores} if "scores" in self.layers else {}
        if "probabilities" in self.layers:
            layers["probabilities"] = self.finder.probability(flat).reshape(task.shape)
            layers["probabilities"][nodata] = np.nan
        return Finished(codes, layers, undecided, self.finder.tally(flat))


@dataclass(frozen=True)
class Classifying:
    scene: Scene
    rule: Rule
    layers: tuple[str, ...]
    guard: Applicability | None
    codes: Array

    def over(self, tasks: Sequence[Piece], workers: Workers) -> Iterator[Finished]:
        return workers.map(self._classify, tasks)

    def _classify(self, task: Piece) -> Finished:
        codes = np.empty(task.shape, np.uint8)
        layers = {name: np.empty(task.shape, np.float32) for name in self.layers}
        foreign = _fill(self.scene, self.guard, task, [codes, *layers.values()], self._results)
        return Finished(codes, layers, 0 if foreign is None else int(foreign.sum()))

    def _results(self, rows: Array) -> list[Array]:
        if not self.layers:
            return [self.codes[self.rule.decide(rows)]]
        decisions, scores, probabilities = self.rule.results(rows)
        return [self.codes[decisions], *(scores if name == "scores" else probabilities for name in self.layers)]


def _fill(
    scene: Scene, guard: Applicability | None, task: Piece, grids: list[Array], compute: Callable[[Array], list[Array]]
) -> Array | None:
    """Read the task's pixels one piece at a time, and put what is computed from them into the grids.

    Return which pixels the guard left out.
    """
    foreign = None if guard is None else np.zeros(task.shape, bool)
    for piece in Tiling(*task.shape, scene.tiling.piece_height, scene.tiling.piece_width):
        block = scene.read(piece._replace(row=task.row + piece.row, column=task.column + piece.column))
        if guard is not None and foreign is not None:
            foreign[block.piece.within(task)] = block.spread(guard.distances(block.rows, FOREIGN) > FOREIGN, False)
            block.valid[foreign[block.piece.within(task)]] = False
        for grid, values in zip(grids, compute(block.rows), strict=True):
            grid[block.piece.within(task)] = block.spread(values, NODATA if grid.dtype == np.uint8 else np.nan)
    return foreign
