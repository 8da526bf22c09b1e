"""Decide every pixel of a scene and write the map."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from limen.data.model_file import SavedModel
from limen.data.scenes.grid import Piece
from limen.data.scenes.scene import Scene
from limen.data.scenes.sinks import NODATA, MapSink, ScoreSink, legend_xml
from limen.jobs.job import Job
from limen.jobs.outputs import Decided, Outputs
from limen.jobs.seams import map_with_margins
from limen.maths.find.finder import Finder
from limen.maths.records import Array, Label, require
from limen.maths.rule.rule import Rule

_LAYERS = {"scores": "score", "probabilities": "probability"}  # the argument, and the name of its band


class _Finished(NamedTuple):
    codes: Array
    layers: dict[str, Array]
    tally: Array | None = None


def decide_scene(job: Job, saved: SavedModel, scene: Scene, outputs: Outputs, tally: bool = False) -> Decided:
    """Stream the scene through the model. Workers read and score while this thread writes."""
    legend, map_path = _legend(saved), job.staging.path(outputs.output)
    layers = {name: job.staging.path(path) for name, path in outputs.paths.items() if name in _LAYERS}
    pieces = list(scene.pieces())
    total: Any = None
    job.progress("Mapping", 0.0)
    with ExitStack() as stack:
        sink = stack.enter_context(MapSink(map_path, scene.grid, legend, outputs.min_area, outputs.min_pixels))
        sinks = {name: stack.enter_context(ScoreSink(path, scene.grid, _LAYERS[name])) for name, path in layers.items()}
        results = _map_pieces(job, saved.model, scene, pieces, tuple(layers), tally)
        for done, (piece, finished) in enumerate(zip(pieces, results, strict=True), 1):
            sink.write(piece, finished.codes)
            for name, values in finished.layers.items():
                sinks[name].write(piece, values)
            total = finished.tally if total is None else total + finished.tally
            job.progress("Mapping", done / len(pieces))
        job.progress("Finishing the map", None)
    codes, (pixels, hectares) = list(legend), sink.totals
    require(pixels[codes].any(), f"every pixel of {scene.name} is nodata or masked; check --nodata, --mask and --area")
    Path(f"{map_path}.aux.xml").write_text(legend_xml(legend), encoding="utf-8")
    return Decided(
        counts=pixels[codes],
        tally=total,
        hectares=None if hectares is None else hectares[codes],
        nodata=int(pixels[NODATA]),
        codes=codes,
        regions=_write_regions(job, outputs, codes[1:] if isinstance(saved.model, Finder) else codes),
    )


def map_codes(classes: tuple[Label, ...]) -> list[int]:
    """Classes that are small whole numbers keep them in a map; others count from 1."""
    require(len(classes) < NODATA, f"a map holds at most {NODATA - 1} classes, and there are {len(classes)}")
    own = [label for label in classes if type(label) is int and 0 <= label < NODATA]
    return own if len(own) == len(classes) else list(range(1, len(classes) + 1))


def _legend(saved: SavedModel) -> dict[int, str]:
    if isinstance(saved.model, Finder):
        return {0: "other", 1: "found" if saved.target is None else str(saved.target)}
    return dict(zip(map_codes(saved.model.classes), map(str, saved.model.classes), strict=True))


def _write_regions(job: Job, outputs: Outputs, codes: list[int]) -> int | None:
    if outputs.regions is None:
        return None
    from limen.data.scenes.regions import write_regions

    job.progress("Outlining regions", None)
    return write_regions(job.staging.path(outputs.output), job.staging.path(outputs.regions), codes)


def _map_pieces(
    job: Job, model: Finder | Rule, scene: Scene, pieces: list[Piece], layers: tuple[str, ...], tally: bool
) -> Iterator[_Finished]:
    if isinstance(model, Rule):
        return job.workers.map(_Classify(scene, model, layers, np.array(map_codes(model.classes), np.uint8)), pieces)
    find = _Find(scene, model, layers, tally)
    if model.radius == 0:
        return job.workers.map(find, pieces)
    return map_with_margins(job.workers, find.score, find.finish, pieces, model.radius)


@dataclass(frozen=True)
class _Find:
    scene: Scene
    finder: Finder
    layers: tuple[str, ...]
    tally: bool

    def __call__(self, piece: Piece) -> _Finished:
        return self.finish(piece, self.score(piece))

    def score(self, piece: Piece) -> Array:
        block = self.scene.read(piece)
        return block.spread(self.finder.score(block.rows), np.nan)

    def finish(self, piece: Piece, with_margin: Array) -> _Finished:
        inner = (slice(self.finder.radius, self.finder.radius + side) for side in (piece.height, piece.width))
        scores = np.ascontiguousarray(self.finder.blend(with_margin)[tuple(inner)])
        flat, nodata = scores.ravel(), np.isnan(scores)
        codes = self.finder.decide(flat).view(np.uint8).reshape(scores.shape)
        codes[nodata] = NODATA
        layers = {"scores": scores} if "scores" in self.layers else {}
        if "probabilities" in self.layers:
            layers["probabilities"] = self.finder.probability(flat).reshape(scores.shape)
            layers["probabilities"][nodata] = np.nan
        return _Finished(codes, layers, self.finder.tally(flat) if self.tally else None)


@dataclass(frozen=True)
class _Classify:
    scene: Scene
    rule: Rule
    layers: tuple[str, ...]
    codes: Array

    def __call__(self, piece: Piece) -> _Finished:
        block = self.scene.read(piece)
        decisions, *values = self.rule.results(block.rows) if self.layers else (self.rule.decide(block.rows),)
        named = dict(zip(_LAYERS, values, strict=False))
        layers = {name: block.spread(named[name].astype(np.float32), np.nan) for name in self.layers}
        return _Finished(block.spread(self.codes[decisions], NODATA), layers)
