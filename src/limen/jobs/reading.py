"""The options that say how files are read, sorted out by the kind of data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from limen.data.scenes.options import LabelOptions, SceneOptions
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions, is_table
from limen.errors import InputError
from limen.maths.records import require

Data: TypeAlias = PathLike | Sequence[PathLike] | Any
"""One table or its parts, rasters on one grid, or an xarray object."""


class TableReading(TypedDict, total=False):
    sheet: str
    delimiter: str
    decimal: str
    encoding: str
    header_line: int
    date_order: str
    missing: str | Sequence[str]


class SceneReading(TypedDict, total=False):
    bands: int | str | Sequence[int | str]
    nodata: float | str
    mask: PathLike | int | Sequence[PathLike | int]
    mask_values: float | Sequence[float]
    area: PathLike | Sequence[PathLike]
    scale: float
    offset: float


class ReadingOptions(TableReading, SceneReading, total=False):
    """For every job that reads data. Each means what the command's option of that name means."""


class LearningOptions(ReadingOptions, total=False):
    """For the jobs that also choose columns and read labels."""

    features: str | Sequence[str]
    ignore: str | Sequence[str]
    categories: str | Sequence[str]
    examples_sheet: str
    layer: str
    examples_crs: str


_LISTS = ("missing", "features", "ignore", "categories", "bands", "mask", "mask_values", "area")
_FOR_TABLES = (*TableReading.__annotations__, "features", "ignore", "categories")
_FOR_SCENES = tuple(SceneReading.__annotations__)


@dataclass(frozen=True)
class Reading:
    """A job's data, and how to read it."""

    data: Any
    paths: tuple[PathLike, ...]
    is_table: bool
    options: Mapping[str, Any]

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(**{name: self.options[name] for name in _FOR_TABLES if name in self.options})

    @property
    def scene_options(self) -> SceneOptions:
        return SceneOptions(**{name: self.options[name] for name in _FOR_SCENES if name in self.options})

    def label_options(self, field: str | None) -> LabelOptions:
        return LabelOptions(field, self.options.get("layer"), self.options.get("examples_crs"))

    def refuse(self, *, on_tables: Mapping[str, Any], on_scenes: Mapping[str, Any]) -> None:
        """An option that would have no effect on this kind of data is a mistake."""
        kind, unfit = ("table", on_tables) if self.is_table else ("scene", on_scenes)
        for name, value in unfit.items():
            require(
                value is None or value is False or value == (),
                f"--{name.replace('_', '-')} does not apply to a {kind}; leave it out",
            )


def sort_out(data: Data, options: Mapping[str, Any], known: Any = LearningOptions) -> Reading:
    """Tell a table from a scene, and check the options against that and against the `known` ones."""
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    given = {name: _normalise(name, value) for name, value in options.items() if value is not None}
    paths = _paths(data)
    for folder in (Path(path) for path in paths if Path(path).is_dir()):
        for raster in (file for file in folder.iterdir() if file.suffix.lower() in (".tif", ".tiff", ".jp2")):
            raise InputError(f"{folder} is a folder of rasters; name its files, as in {folder / '*'}{raster.suffix}")
    tables = [is_table(path) for path in paths]
    if any(tables) and not all(tables):
        raise InputError(
            f"{paths[tables.index(True)]} is a table and {paths[tables.index(False)]} is not; "
            "give one kind as the data, and examples with --examples"
        )
    reading = Reading(paths or data, paths, any(tables), given)
    reading.refuse(
        on_tables={name: given.get(name) for name in (*_FOR_SCENES, "layer", "examples_crs")},
        on_scenes={name: given.get(name) for name in (*_FOR_TABLES, "examples_sheet")},
    )
    return reading


def _paths(data: Data) -> tuple[PathLike, ...]:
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


def _normalise(name: str, value: Any) -> Any:
    if name not in _LISTS:
        return value
    values = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    return tuple(map(str, values)) if name in ("mask", "area") else values
