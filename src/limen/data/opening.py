"""Tell a table from a scene, and open it as a source."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.data.memory import InMemory, Input, as_input, is_frame, libraries_of
from limen.data.options import ONLY_FOR_FIT, Outputs, options_of
from limen.data.run import Run
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.products.packages import find_products
from limen.data.source import Schema, Source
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
        "colours",
    ],
}


def open_source(data: Any, arguments: Mapping[str, Any], run: Run, schema: Schema | None = None) -> Source:
    """Each kind is imported on use, so that a table does not pay for GDAL, nor a scene for Arrow."""
    kind: Any
    if kind_of(data, arguments) == "table":
        from limen.data.tables.source import TableSource as kind
    else:
        from limen.data.scenes.source import SceneSource as kind
    kind.check_outputs(options_of(Outputs, arguments))
    return kind(paths_of(data) or data, arguments, run, schema)


def kind_of(data: Any, arguments: Mapping[str, Any]) -> str:
    """A "table" or a "scene". An argument that would have no effect on that kind is a mistake."""
    paths = paths_of(data)
    if any(find_products(path) for path in paths if not isinstance(path, InMemory)):
        paths = ()  # whatever lies beside a product is a layer, or one of its own files
    for folder in (Path(path) for path in paths if not isinstance(path, InMemory) and Path(path).is_dir()):
        for raster in (file for file in folder.iterdir() if file.suffix.lower() in (".tif", ".tiff", ".jp2")):
            raise InputError(f"{folder} is a folder of rasters; name its files, as in {folder / '*'}{raster.suffix}")
    tables = [is_table(path) for path in paths]
    if any(tables) and not all(tables):
        raise InputError(
            f"{paths[tables.index(True)]} is a table and {paths[tables.index(False)]} is not; "
            "give one kind as the data, and examples with `examples`"
        )
    kind, other = ("table", "scene") if any(tables) else ("scene", "table")
    for name in (name for name in _ONLY_FOR[other] if name not in _ONLY_FOR[kind]):
        value = arguments.get(name)
        is_idle = value is None or value is False or (isinstance(value, tuple | list) and not value)
        require(is_idle, f"`{name}` does not apply to a {kind}; leave it out")
    return kind


def paths_of(data: Any, argument: str = "data") -> tuple[Any, ...]:
    """Those of one table or its parts, or of a scene's rasters; a frame in their place; none for xarray or pystac."""
    if any({"xarray", "pystac"} & libraries_of(each) for each in (data if isinstance(data, list | tuple) else [data])):
        return ()
    if is_frame(data):
        return (as_input(data, argument),)
    require("dask" not in libraries_of(data), "this is a Dask collection; compute it, or name its files")
    is_one = isinstance(data, Input | Mapping) or hasattr(data, "shape") or not isinstance(data, Iterable)
    paths: Any = (data,) if is_one else tuple(data)
    require(not any(map(is_frame, paths)), "several frames were given; join them into one")
    require(len(paths) > 0, "no data was named; give a table or the files of a scene")
    require(
        all(isinstance(path, Input) for path in paths),
        f"the {argument} is of type {type(data).__name__}; name files, give a pandas or polars frame or an xarray "
        "object, or use limen.SignificanceClassifier or limen.BoundaryClassifier",
    )
    return paths
