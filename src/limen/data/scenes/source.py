"""A scene as a source: its pixels are sampled with their neighbours, and decided into a map."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from limen.core.records import UNDECIDED, Array, Mask, require, settle
from limen.core.sample import Quota
from limen.data.memory import Published
from limen.data.options import LabelOptions, Outputs, options_of
from limen.data.run import Run
from limen.data.scenes.grid import PIECE_PIXELS, Piece, Tiling
from limen.data.scenes.maps.class_map import NODATA
from limen.data.scenes.maps.colours import colours_of, read_colours
from limen.data.scenes.maps.kept import KeptMap, scratch_map
from limen.data.scenes.maps.legends import legend_xml, qgis_style
from limen.data.scenes.maps.seams import map_with_margins
from limen.data.scenes.maps.sinks import MapSink, ScoreSink
from limen.data.scenes.matching import describe_bands, draw_pixels, open_matching
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.pixels import ids_in
from limen.data.scenes.read.arrays import array_rasters
from limen.data.scenes.scene import Scene, SceneBlock
from limen.data.source import Corrections, Decider, Draw, Schema, Settled, Source, Written
from limen.data.staging import style_obstacle
from limen.data.workers import Workers
from limen.errors import InputError

_LAYERS = {"scores": "score", "probabilities": "probability"}  # the argument, and the name of its band
_GEOTIFF = (".tif", ".tiff", ".gtif", ".gtiff")
_LEAST_TASKS_PER_THREAD = 4

Others: TypeAlias = Callable[[Piece], Mask | None]
"""The pixels of a piece that are known to be of no class that is sought, if there are any."""


class SceneSource(Source):
    unit = "pixel"

    def __init__(self, data: Any, arguments: Mapping[str, Any], run: Run, schema: Schema | None) -> None:
        options, self._overview = options_of(SceneOptions, arguments), None
        self._others: Others | None = None
        self._labels: tuple[Any, Any] | None = None  # with their roles
        if schema is None:
            self.data = open_scene(data, options)
        else:
            checking, force = run.mapper("Checking the bands"), bool(arguments.get("force"))
            self.data, self._overview = open_matching(data, schema.features, schema.bands, options, checking, force)
            if (corrections := schema.corrections) and corrections.scene == self._digest(run):
                codes = np.zeros(len(corrections.pixels), np.uint8) if corrections.codes is None else corrections.codes
                self.settled, self.is_home = Settled(corrections.pixels, codes), True
        self._array = _image_among(data, self.data)
        run.staging.protect(self.data.files)

    @staticmethod
    def check_outputs(outputs: Outputs) -> None:
        for name in ("output", *_LAYERS, "regions"):
            kind, suffixes = ("a GeoPackage", (".gpkg",)) if name == "regions" else ("a GeoTIFF", _GEOTIFF)
            if (path := getattr(outputs, name)) and Path(path).suffix.lower() not in suffixes:
                raise InputError(f"{path} will be {kind}; end its name with {suffixes[0]}")
        read_colours(outputs.colours)

    def draw(self, labels: LabelOptions, quota: Quota, seed: int, run: Run) -> Draw:
        from limen.data.scenes.derived.unseen import without_unseen_steps
        from limen.data.scenes.labels.opening import open_labels
        from limen.data.scenes.sampling import roles_of, sample_scene, sample_without_labels

        if not quota.labelled:
            draw = sample_without_labels(self.data, quota.unlabelled, seed, run.mapper("Sampling"))
            return self._with_bands(draw, run)
        if labels.examples is None:
            raise InputError("a scene needs `examples`: polygons, points, a table of coordinates or a label raster")
        scene, opened = self.data, open_labels(labels.examples, self.data.grid, labels)
        tiles = filter(None, (*scene.tiles, scene.layers))
        bands = {part.raster.files[0] for tile in tiles for part in tile.runs if part.raster.files}
        require(
            bands.isdisjoint(opened.files),
            f"{labels.examples} is also among the bands, which gives the answer away; leave it out",
        )
        run.staging.protect(opened.files)
        if scene.derivation:
            roles = roles_of(opened, labels) if quota.unlabelled else None
            sought = roles.sought if roles and not roles.closed else None
            scene = without_unseen_steps(scene, opened, sought, run.mapper("Sampling"))
            self.data, self._overview = scene, None
        draw = sample_scene(scene, opened, labels, quota, seed, run.mapper("Sampling"))
        self._labels = (opened, roles_of(opened, labels)) if quota.unlabelled else None
        if self._labels and (against := self._labels[1].against):
            self._others = partial(
                _labelled, opened, against, frozenset(opened.pieces(scene.tiling, None)), scene.tiling
            )
        return self._with_bands(draw, run)

    def examples_on(self, ids: Array) -> tuple[Array, Array]:
        from limen.data.scenes.labels.touching import touched

        if self._labels is None:
            return super().examples_on(ids)
        (ids, classes), roles = touched(self.data, self._labels[0], ids), self._labels[1]
        return ids[np.isin(classes, roles.sought)], ids[np.isin(classes, roles.against)]

    def _with_bands(self, draw: Draw, run: Run) -> Draw:
        return replace(draw, schema=Schema(self.data.features, bands=describe_bands(self.data, self.overview(run)[0])))

    def overview(self, run: Run) -> tuple[Array, bool]:
        self._overview = self._overview or draw_pixels(self.data, run.mapper("Sampling"))
        return self._overview

    def scores(self, decider: Decider, run: Run) -> Iterator[Array]:
        tasks = cut_into_tasks(self.data.tiling, run.workers, decider.model.radius)
        run.progress("Ranking", None)
        mapping = _Mapping(self.data, decider, ("score",), self._others, self.revoked, self.settled)
        for (found, scores), *_ in mapping.over(tasks, run.workers):
            yield scores[found == 1]

    def _digest(self, run: Run) -> str:
        return hashlib.sha256(repr(self.data.grid[:2]).encode() + self.overview(run)[0].tobytes()).hexdigest()

    def write(self, decider: Decider, outputs: Outputs, run: Run) -> Written:
        output, colours = outputs.output, colours_of(decider.legend, read_colours(outputs.colours))
        with scratch_map() if output is None else nullcontext(run.staging.path(output)) as path:
            written = self._write(path, colours, decider, outputs, run)
            geotiff = path.read_bytes() if output is None else Published.of(path, output)
        notes = () if output is None else _describe(path, Path(output), decider.legend, colours)
        return written._replace(
            notes=notes, kept=KeptMap(geotiff, self.data.grid, decider.legend, colours, self._array)
        )

    def _write(self, map_path: Path, colours: Any, decider: Decider, outputs: Outputs, run: Run) -> Written:
        """Workers read and score while this thread writes."""
        scene, legend = self.data, decider.legend
        layers = {
            name: run.staging.path(path) for option, name in _LAYERS.items() if (path := getattr(outputs, option))
        }
        if decider.probability_names and "probability" in layers:
            layers["probabilities"] = layers.pop("probability")
        bands = {name: decider.probability_names if name == "probabilities" else [name] for name in layers}
        tasks, totals, corrected = cut_into_tasks(scene.tiling, run.workers, decider.model.radius), None, []
        run.progress("Mapping", 0.0)
        with ExitStack() as stack:
            sink = stack.enter_context(
                MapSink(map_path, scene.grid, legend, outputs.min_area, outputs.min_pixels, colours)
            )
            sinks: list[Any] = [
                sink,
                *(stack.enter_context(ScoreSink(path, scene.grid, *bands[name])) for name, path in layers.items()),
            ]
            mapping = _Mapping(scene, decider, tuple(layers), self._others, self.revoked, self.settled)
            finished = mapping.over(tasks, run.workers)
            for done, (task, (grids, more, changed)) in enumerate(zip(tasks, finished, strict=True), 1):
                for target, grid in zip(sinks, grids, strict=True):
                    target.write(task, grid)
                totals = more if totals is None else totals.joined(more)
                corrected.append(changed)
                run.progress("Mapping", done / len(tasks))
            run.progress("Finishing the map", None)
        codes, (pixels, hectares), regions = list(legend), sink.totals, None
        require(pixels[codes].any(), f"every pixel of {scene.name} is nodata or masked; check `nodata`, `mask`, `area`")
        if outputs.regions is not None:
            from limen.data.scenes.maps.regions import write_regions

            run.progress("Outlining regions", None)
            outlined = [code for code in codes if code != decider.model.background]
            regions = write_regions(map_path, run.staging.path(outputs.regions), outlined)
        areas = None if hectares is None else hectares[codes]
        ids, decisions = np.hstack(corrected)
        order, corrections = np.argsort(ids), None
        if len(ids) or self.settled:  # even with none, a model that learned from answers must know its scene again
            corrections = Corrections(self._digest(run), ids[order], decisions[order].astype(np.uint8))
        return Written(pixels[codes], totals, (), None, areas, int(pixels[NODATA]), codes, regions, corrections)


def _image_among(data: Any, scene: Scene) -> Any:
    """The xarray object, if any, whose coordinates the map is to have."""
    grid = scene.tiles[0].runs[0].raster.grid
    arrays = [each for each in (data if isinstance(data, list | tuple) else [data]) if hasattr(each, "dims")]
    return next((each for each in arrays if each is data or array_rasters(each)[0].grid == grid), None)


def _describe(staged: Path, output: Path, legend: Mapping[int, str], colours: Any) -> tuple[str, ...]:
    """Write the sidecars that give a GIS the legend, and return any note."""
    Path(f"{staged}.aux.xml").write_text(legend_xml(legend), encoding="utf-8")
    if (other := style_obstacle(output)) is None:
        staged.with_suffix(".qml").write_text(qgis_style(legend, colours), encoding="utf-8")
        return ()
    if other.suffix.lower() == ".qml":
        return (f"Your style {other.name} was kept, and QGIS will show this map in it.",)
    return (f"No style for QGIS was written, since it would apply to {other.name} too; for one, rename the map.",)


def _labelled(
    labels: Any, classes: Sequence[int], pieces: frozenset[Piece], tiling: Tiling, task: Piece
) -> Mask | None:
    return None if pieces.isdisjoint(tiling.touched_by([task])) else np.isin(labels.burn(task).classes, classes)


def cut_into_tasks(tiling: Tiling, workers: Workers, radius: int = 0) -> list[Piece]:
    """Join the scene's pieces into rectangles that are worth a task. A piece of a wide cube may be a single row.

    A task's margins are finished too, so it is at least twice as high as they are.
    """
    worthwhile = PIECE_PIXELS * workers.grain // (tiling.piece_height * tiling.piece_width)
    joined = max(1, min(worthwhile, len(tiling) // (_LEAST_TASKS_PER_THREAD * workers.thread_count())))
    stacked = tiling.stacked if workers.grain > 1 else 1  # a cluster's workers do not share what they have decoded
    across = min(-(-joined // stacked), tiling.shape[1])
    down = max(stacked, joined // across, -(-4 * radius // tiling.piece_height))
    return list(Tiling(tiling.height, tiling.width, tiling.piece_height * down, tiling.piece_width * across))


@dataclass(frozen=True)
class _Mapping:
    """A task gives a rectangle of the map and of each layer, the decider's totals, and what was corrected."""

    scene: Scene
    decider: Decider
    layers: tuple[str, ...]
    others: Others | None
    revoked: Settled | None
    settled: Settled | None

    def over(self, tasks: Sequence[Piece], workers: Workers) -> Iterator[tuple[list[Array], Any, Array]]:
        if self.decider.model.radius == 0:
            return workers.map(self._decide, tasks)
        return map_with_margins(workers, self._planes, self._finish, tasks, self.decider.model.radius)

    def _decide(self, task: Piece) -> tuple[list[Array], Any, Array]:
        parts, totals = [], None
        for block in self._blocks(task):
            results, more = self.decider.decide(block.rows, self.layers)
            values = [block.spread(each, np.nan) for each in results.layers.values()]
            parts.append((block.piece, [block.spread(self._coded(results.decisions), NODATA), *values]))
            totals = more if totals is None else totals.joined(more)
        return self._corrected(task, _assembled(task, parts), totals)

    def _planes(self, task: Piece) -> Array:
        parts = [(each.piece, [each.spread(self.decider.planes(each.rows), 0)]) for each in self._blocks(task)]
        return _assembled(task, parts)[0]

    def _finish(self, task: Piece, planes: Array) -> tuple[list[Array], Any, Array]:
        around = task.grown(self.decider.model.radius)
        results, totals = self.decider.finish(planes, around[:2], task.within(around), self.layers)
        flat = self._coded(results.decisions), *results.layers.values()
        return self._corrected(task, [each.reshape(*each.shape[:-1], *task.shape) for each in flat], totals)

    def _corrected(self, task: Piece, grids: list[Array], totals: Any) -> tuple[list[Array], Any, Array]:
        """A pixel whose class is known keeps it. The ids of those that this changes stand above their decisions."""
        others, width = self.others and self.others(task), self.scene.grid.width
        span = np.multiply(task.window[0], width)
        revoked, settled = (each and each.between(*span) for each in (self.revoked, self.settled))
        if others is None and not (settled and len(settled.ids)):
            return grids, totals, np.empty((2, 0), np.int64)
        known = np.where(np.zeros(task.shape, bool) if others is None else others, np.uint8(0), np.uint8(UNDECIDED))
        for near in filter(None, (revoked, settled)):
            rows, columns = np.divmod(near.ids, width)
            inside = task.holds(rows, columns)
            known[rows[inside] - task.row, columns[inside] - task.column] = near.decisions[inside]
        wrong = (known != UNDECIDED) & (grids[0] != self._coded(known)) & (grids[0] != NODATA)
        grids[0][wrong] = self._coded(known[wrong])
        settle(dict(zip(self.layers, grids[1:], strict=True)), wrong, known[wrong])
        return grids, totals, np.array([ids_in(task, self.scene.grid)[wrong], known[wrong]])

    def _blocks(self, task: Piece) -> Iterator[SceneBlock]:
        for piece in Tiling(*task.shape, self.scene.tiling.piece_height, self.scene.tiling.piece_width):
            yield self.scene.read(piece._replace(row=task.row + piece.row, column=task.column + piece.column))

    def _coded(self, decisions: Array) -> Array:
        codes = list(self.decider.legend)
        if codes == list(range(len(codes))):
            return decisions.astype(np.uint8, copy=False)
        return np.array([*codes, *[NODATA] * (256 - len(codes))], np.uint8)[decisions]


def _assembled(task: Piece, parts: list[tuple[Piece, list[Array]]]) -> list[Array]:
    """Each grid of a task from those of its pieces."""
    if len(parts) == 1:
        return parts[0][1]
    grids = [np.empty((*each.shape[:-2], *task.shape), each.dtype) for each in parts[0][1]]
    for piece, own in parts:
        for grid, values in zip(grids, own, strict=True):
            grid[(..., *piece.within(task))] = values
    return grids
