"""A scene as a source: its pixels are sampled with their neighbours, and decided into a map."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from limen.core.records import Array, require
from limen.core.sample import Quota
from limen.data.options import LabelOptions, Outputs, options_of
from limen.data.run import Run
from limen.data.scenes.grid import PIECE_PIXELS, Piece, Tiling
from limen.data.scenes.maps.class_map import NODATA
from limen.data.scenes.maps.seams import map_with_margins
from limen.data.scenes.maps.sinks import MapSink, ScoreSink, legend_xml
from limen.data.scenes.matching import describe_bands, draw_pixels, open_matching
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.scene import Scene, SceneBlock
from limen.data.source import Decider, Draw, Schema, Source, Written
from limen.data.workers import Workers
from limen.errors import InputError

_LAYERS = {"scores": "score", "probabilities": "probability"}  # the argument, and the name of its band
_GEOTIFF = (".tif", ".tiff", ".gtif", ".gtiff")
_LEAST_TASKS_PER_THREAD = 4


class SceneSource(Source):
    unit = "pixel"

    def __init__(self, data: Any, arguments: Mapping[str, Any], run: Run, schema: Schema | None) -> None:
        options, self._overview = options_of(SceneOptions, arguments), None
        if schema is None:
            self.data = open_scene(data, options)
        else:
            checking, force = run.mapper("Checking the bands"), bool(arguments.get("force"))
            self.data, self._overview = open_matching(data, schema.features, schema.bands, options, checking, force)
        run.staging.protect(self.data.files)

    @staticmethod
    def check_outputs(outputs: Outputs) -> None:
        for name in ("output", *_LAYERS, "regions"):
            kind, suffixes = ("a GeoPackage", (".gpkg",)) if name == "regions" else ("a GeoTIFF", _GEOTIFF)
            if (path := getattr(outputs, name)) and Path(path).suffix.lower() not in suffixes:
                raise InputError(f"{path} will be {kind}; end its name with {suffixes[0]}")

    def draw(self, labels: LabelOptions, quota: Quota, seed: int, run: Run) -> Draw:
        from limen.data.scenes.labels.opening import open_labels
        from limen.data.scenes.sampling import sample_scene

        if labels.examples is None:
            raise InputError("a scene needs `examples`: polygons, points, a table of coordinates or a label raster")
        scene, opened = self.data, open_labels(labels.examples, self.data.grid, labels)
        bands = {part.raster.files[0] for tile in scene.tiles for part in tile.runs if part.raster.files}
        require(
            bands.isdisjoint(opened.files),
            f"{labels.examples} is also among the bands, which gives the answer away; leave it out",
        )
        run.staging.protect(opened.files)
        draw = sample_scene(scene, opened, labels, quota, seed, run.mapper("Sampling"))
        return replace(draw, schema=Schema(scene.features, bands=describe_bands(scene, self.overview(run)[0])))

    def overview(self, run: Run) -> tuple[Array, bool]:
        self._overview = self._overview or draw_pixels(self.data, run.mapper("Sampling"))
        return self._overview

    def write(self, decider: Decider, outputs: Outputs, run: Run) -> Written:
        """Workers read and score while this thread writes."""
        scene, legend, map_path = self.data, decider.legend, run.staging.path(outputs.output)
        layers = {
            name: run.staging.path(path) for option, name in _LAYERS.items() if (path := getattr(outputs, option))
        }
        tasks, totals = cut_into_tasks(scene.tiling, run.workers), None
        run.progress("Mapping", 0.0)
        with ExitStack() as stack:
            sink = stack.enter_context(MapSink(map_path, scene.grid, legend, outputs.min_area, outputs.min_pixels))
            sinks: list[Any] = [
                sink,
                *(stack.enter_context(ScoreSink(path, scene.grid, name)) for name, path in layers.items()),
            ]
            finished = _Mapping(scene, decider, tuple(layers)).over(tasks, run.workers)
            for done, (task, (grids, more)) in enumerate(zip(tasks, finished, strict=True), 1):
                for target, grid in zip(sinks, grids, strict=True):
                    target.write(task, grid)
                totals = more if totals is None else totals.joined(more)
                run.progress("Mapping", done / len(tasks))
            run.progress("Finishing the map", None)
        codes, (pixels, hectares), regions = list(legend), sink.totals, None
        require(pixels[codes].any(), f"every pixel of {scene.name} is nodata or masked; check `nodata`, `mask`, `area`")
        Path(f"{map_path}.aux.xml").write_text(legend_xml(legend), encoding="utf-8")
        if outputs.regions is not None:
            from limen.data.scenes.maps.regions import write_regions

            run.progress("Outlining regions", None)
            outlined = [code for code in codes if code != decider.model.background]
            regions = write_regions(map_path, run.staging.path(outputs.regions), outlined)
        areas = None if hectares is None else hectares[codes]
        return Written(pixels[codes], totals, (), areas, int(pixels[NODATA]), codes, regions)


def cut_into_tasks(tiling: Tiling, workers: Workers) -> list[Piece]:
    """Join the scene's pieces into rectangles that are worth a task. A piece of a wide cube may be a single row."""
    worthwhile = PIECE_PIXELS * workers.grain // (tiling.piece_height * tiling.piece_width)
    joined = max(1, min(worthwhile, len(tiling) // (_LEAST_TASKS_PER_THREAD * workers.thread_count())))
    across = min(joined, tiling.shape[1])
    height, width = tiling.piece_height * (joined // across), tiling.piece_width * across
    return list(Tiling(tiling.height, tiling.width, height, width))


@dataclass(frozen=True)
class _Mapping:
    """A task gives a rectangle of the map and of each layer, and the decider's totals."""

    scene: Scene
    decider: Decider
    layers: tuple[str, ...]

    def over(self, tasks: Sequence[Piece], workers: Workers) -> Iterator[tuple[list[Array], Any]]:
        if self.decider.model.radius == 0:
            return workers.map(self._decide, tasks)
        return map_with_margins(workers, self._score, self._finish, tasks, self.decider.model.radius)

    def _decide(self, task: Piece) -> tuple[list[Array], Any]:
        grids, totals = [np.empty(task.shape, kind) for kind in ("u1", *["f4"] * len(self.layers))], None
        for block in self._blocks(task):
            results, more = self.decider.decide(block.rows, self.layers)
            for grid, values in zip(grids, (self._coded(results.decisions), *results.layers.values()), strict=True):
                grid[block.piece.within(task)] = block.spread(values, NODATA if grid.dtype == np.uint8 else np.nan)
            totals = more if totals is None else totals.joined(more)
        return grids, totals

    def _score(self, task: Piece) -> Array:
        scores = np.empty(task.shape, np.float32)
        for block in self._blocks(task):
            scores[block.piece.within(task)] = block.spread(self.decider.score(block.rows), np.nan)
        return scores

    def _finish(self, task: Piece, scores: Array) -> tuple[list[Array], Any]:
        results, totals = self.decider.finish(scores, task.within(task.grown(self.decider.model.radius)), self.layers)
        return [each.reshape(task.shape) for each in (self._coded(results.decisions), *results.layers.values())], totals

    def _blocks(self, task: Piece) -> Iterator[SceneBlock]:
        for piece in Tiling(*task.shape, self.scene.tiling.piece_height, self.scene.tiling.piece_width):
            yield self.scene.read(piece._replace(row=task.row + piece.row, column=task.column + piece.column))

    def _coded(self, decisions: Array) -> Array:
        codes = list(self.decider.legend)
        if codes == list(range(len(codes))):
            return decisions.astype(np.uint8, copy=False)
        return np.array([*codes, *[NODATA] * (256 - len(codes))], np.uint8)[decisions]
