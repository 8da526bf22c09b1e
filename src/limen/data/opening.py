"""Tell a table from a scene, and open it as a source."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.data.options import ONLY_FOR_FIT, Outputs, options_of
from limen.data.run import Run
from limen.data.scenes.options import SceneOptions
from limen.data.source import Schema, Source
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions, is_table
from limen.errors import InputError

_ONLY_FOR = {
    "table": [
        *(option.name for option in fields(TableOptions)),
        *("examples_sheet", "group", "weight", "p_values", "column", "key"),
        *ONLY_FOR_FIT,
    ],
    "scene": [
        *(option.name for option in fields(SceneOptions)),
        *("layer", "examples_crs", "no_neighbours", "scores", "probabilities", "regions", "min_area", "min_pixels"),
    ],
}


def open_source(data: Any, arguments: Mapping[str, Any], run: Run, schema: Schema | None = None) -> Source:
    """Each kind is imported on use, so that a table does not pay for GDAL, nor a scene for Arrow."""
    kind: Any
    if kind_of(data, arguments) == "table":
        from limen.data.tables.source import TableSource as kind
    else:
        from limen.data.scenes.source import SceneSource as kind
    outputs = options_of(Outputs, arguments)
    if outputs.output is None:
        require(not outputs.reasons, "`reasons` are columns of the decided table; name that with `output`")
        require(not any(vars(outputs).values()), "the options for a map need the map itself; name it with `output`")
    else:
        kind.check_outputs(outputs)
    return kind(paths_of(data) or data, arguments, run, schema)


def kind_of(data: Any, arguments: Mapping[str, Any]) -> str:
    """A "table" or a "scene". An argument that would have no effect on that kind is a mistake."""
    paths = paths_of(data)
    for folder in (Path(path) for path in paths if Path(path).is_dir()):
        for raster in (file for file in folder.iterdir() if file.suffix.lower() in (".tif", ".tiff", ".jp2")):
            raise InputError(f"{folder} is a folder of rasters; name its files, as in {folder / '*'}{raster.suffix}")
    tables = [is_table(path) for path in paths]
    if any(tables) and not all(tables):
        raise InputError(
            f"{paths[tables.index(True)]} is a table and {paths[tables.index(False)]} is not; "
            "give one kind as the data, and examples with `examples`"
        )
    kind, other = ("table", "scene") if any(tables) else ("scene", "table")
    for name in _ONLY_FOR[other]:
        value = arguments.get(name)
        is_idle = value is None or value is False or (isinstance(value, tuple | list) and not value)
        require(is_idle, f"`{name}` does not apply to a {kind}; leave it out")
    return kind


def paths_of(data: Any) -> tuple[PathLike, ...]:
    """Those of one table or its parts, or of a scene's rasters; none for an xarray object."""
    if type(data).__module__.startswith("xarray."):
        return ()
    paths: Any = (data,) if isinstance(data, str | Path) or hasattr(data, "shape") else tuple(data)
    require(len(paths) > 0, "no data was named; give a table or the files of a scene")
    require(
        all(isinstance(path, str | Path) for path in paths),
        f"the data is a {type(data).__name__}; name files, or give arrays and frames in memory to "
        "limen.SignificanceClassifier or limen.BoundaryClassifier",
    )
    return paths
