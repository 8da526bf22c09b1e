"""Decide every pixel of a scene and write the map."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from limen.data.model_file import SavedModel
from limen.data.scenes.scene import Scene
from limen.data.scenes.sinks import NODATA, MapSink, ScoreSink, legend_xml
from limen.jobs.drift import Drift
from limen.jobs.job import Job
from limen.jobs.outputs import Decided, Outputs
from limen.jobs.scene_tasks import Classifying, Finding, cut_into_tasks
from limen.maths.find.finder import Finder
from limen.maths.records import Label, require
from limen.maths.rule.rule import Rule

_LAYERS = {"scores": "score", "probabilities": "probability"}  # the argument, and the name of its band


def decide_scene(job: Job, saved: SavedModel, scene: Scene, outputs: Outputs, drift: Drift | None = None) -> Decided:
    """Stream the scene through the model. Workers read and score while this thread writes."""
    legend, map_path = _legend(saved), job.staging.path(outputs.output)
    layers = {name: job.staging.path(path) for name, path in outputs.paths.items() if name in _LAYERS}
    pieces = cut_into_tasks(scene.tiling, job.workers)
    total: Any = None
    undecided = 0
    job.progress("Mapping", 0.0)
    with ExitStack() as stack:
        sink = stack.enter_context(MapSink(map_path, scene.grid, legend, outputs.min_area, outputs.min_pixels))
        sinks = {name: stack.enter_context(ScoreSink(path, scene.grid, _LAYERS[name])) for name, path in layers.items()}
        results = _work(saved.model, scene, tuple(layers), drift.guard if drift else None).over(pieces, job.workers)
        for done, (piece, finished) in enumerate(zip(pieces, results, strict=True), 1):
            sink.write(piece, finished.codes)
            for name, values in finished.layers.items():
                sinks[name].write(piece, values)
            total = finished.tally if total is None else total + finished.tally
            undecided += finished.undecided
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
        undecided=undecided,
        drift=drift,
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


def _work(model: Finder | Rule, scene: Scene, layers: tuple[str, ...], guard: Any) -> Finding | Classifying:
    if isinstance(model, Finder):
        return Finding(scene, model, layers, guard)
    return Classifying(scene, model, layers, guard, np.array(map_codes(model.classes), np.uint8))
