"""The shapes and labels in a vector file or a table of coordinates, as stored."""

import json
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from limen.core.records import Array, require
from limen.data.memory import InMemory, Input
from limen.data.options import LabelOptions
from limen.data.scenes.labels.base import field_key
from limen.data.scenes.labels.downloads import members_of, unzipped_table, zipped_table
from limen.data.scenes.labels.kml import FOLDER, KML_SUFFIXES, POSITION, folders_of, union_of
from limen.data.tables.options import is_table
from limen.errors import InputError, listing

SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")


@dataclass(frozen=True)
class Vectors:
    """A shape (or None) for each record, its number as the user's software shows it, and its fields by name.

    `label` is the field that holds the classes by the format's own convention, if it has one.
    """

    shapes: Array
    numbers: Array
    unit: str
    fields: Mapping[str, Sequence[Any]]
    crs: str | None
    files: tuple[str, ...]
    label: str | None = None
    unpacked: object = None  # the file that the fields are read from, where it lasts no longer than they do


def read_vectors(path: Path | InMemory, options: LabelOptions) -> Vectors:
    if isinstance(path, InMemory):
        return _read_table(path, path, options)
    require(path.exists(), f"{path} does not exist")
    if path.suffix.lower() == ".zip" and (unpacked := zipped_table(path)):
        return replace(_read_table(unpacked.path, path, options), files=(str(path.absolute()),), unpacked=unpacked)
    if path.is_dir() and (occurrences := unzipped_table(path)):
        return _read_table(occurrences, path, options)
    if any(path.rglob("*.parquet")) if path.is_dir() else is_table(path):
        return _read_table(path, path, options)
    return _read_folders(path, options) if path.suffix.lower() in KML_SUFFIXES else _read_layer(path, options)


def find_field(name: str, names: Sequence[str]) -> str | None:
    """The field as the file spells it."""
    alike = [known for known in names if field_key(known) == field_key(name)]
    return name if name in names else alike[0] if len(alike) == 1 else None


@contextmanager
def _through_gdal(path: Path) -> Iterator[Any]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of heights, measures and open rings, none of which matters here
            yield pyogrio
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, shapely.errors.ShapelyError, UnicodeError) as error:
        cause = " ".join(str(error).partition("; It might help")[0].split())
        raise InputError(f"{path} cannot be read as shapes: {cause}") from error


def _read_folders(path: Path, options: LabelOptions) -> Vectors:
    """All the folders of a KML file, or those named as the `layer`, with the name of each as one more field."""
    with _through_gdal(path) as pyogrio:
        layers = [str(name) for name, _ in pyogrio.list_layers(path)]
    folders = dict(zip(layers, folders_of(path, layers), strict=True))
    if options.layer is not None:
        names = list(dict.fromkeys(folder or layer for layer, folder in folders.items()))
        name = find_field(options.layer, names) or options.layer
        layers = [layer for layer in layers if name in (layer, folders[layer])]
        require(bool(layers), f"{path} has no layer {options.layer!r}; its layers are {listing(names)}")
    require(bool(layers), f"{path} holds no shapes")
    with _through_gdal(path) as pyogrio:
        # The plain reader goes by GDAL's count of features, which for such a union is 0.
        meta, rows = pyogrio.raw.read_arrow(union_of(path, layers))
        shapes = shapely.force_2d(shapely.from_wkb(rows.columns[-1].to_numpy(), on_invalid="fix"))
        fields = rows.remove_column(rows.num_columns - 1).to_pydict()
    label = FOLDER if find_field(FOLDER, list(fields)) is None else f"kml_{FOLDER}"
    fields[label] = [folders[layers[int(position)]] for position in fields.pop(POSITION)]
    numbers, is_sorted = np.arange(1, len(shapes) + 1), len(set(fields[label]) - {None}) > 1
    return Vectors(
        shapes, numbers, "placemark", fields, meta["crs"], (str(path.absolute()),), label if is_sorted else None
    )


def _read_layer(path: Path, options: LabelOptions) -> Vectors:
    with _through_gdal(path) as pyogrio:
        source, layer = _choose_layer(path, options)
        meta, numbers, shapes, columns = pyogrio.raw.read(source, layer=layer, return_fids=True, force_2d=True)
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    is_shapefile = path.suffix.lower() in SHAPEFILE_PARTS
    if is_shapefile and path.with_suffix(".shp").exists():
        _check_length(path.with_suffix(".shp"))
    if path.suffix.lower() in (".geojson", ".json"):
        _check_count(path, len(shapes))
    files = [path, *(path.with_suffix(suffix) for suffix in SHAPEFILE_PARTS if is_shapefile)]
    fields = dict(zip(meta["fields"], columns, strict=True))
    for name, dtype in zip(meta["fields"], meta["dtypes"], strict=True):
        if dtype == "bool" and fields[name].dtype != bool:  # a column with gaps arrives as floats
            fields[name] = [None if np.isnan(value) else bool(value) for value in fields[name]]
    present = tuple(dict.fromkeys(str(file.absolute()) for file in files if file.exists()))
    return Vectors(shapes, numbers, "feature", fields, meta["crs"], present)


def _check_length(path: Path) -> None:
    """GDAL reads the missing end of a shapefile as features without shapes. The header gives its length in words."""
    with path.open("rb") as file:
        expected = 2 * int.from_bytes(file.read(28)[24:], "big")
    require(path.stat().st_size >= expected, f"{path} cannot be read as shapes: it is cut short; copy it again")


def _check_count(path: Path, count: int) -> None:
    """GDAL passes over a member of a GeoJSON collection that does not call itself a Feature."""
    listed = 0
    with suppress(ValueError, KeyError, TypeError):  # GDAL also reads single shapes, and JSON that is not strict
        listed = len(json.loads(path.read_bytes())["features"])
    require(
        count >= listed, f'{path} lists {listed} features, of which {count} can be read; each needs "type": "Feature"'
    )


def _choose_layer(path: Path, options: LabelOptions) -> tuple[str, str]:
    """The layer asked for, or the only one with shapes, or the only one with the label field."""
    import pyogrio

    sources = [str(path)]
    if path.suffix.lower() == ".zip":  # GDAL looks only at the top of an archive
        with zipfile.ZipFile(path) as archive:
            inner = [name for name in members_of(archive) if name.lower().endswith((".shp", ".gpkg", ".geojson"))]
        sources = [f"/vsizip/{path.absolute()}/{name}" for name in inner] or sources
    layers = [(source, str(name)) for source in sources for name, kind in pyogrio.list_layers(source) if kind]
    require(bool(layers), f"{path} holds no shapes")
    names = listing(name for _, name in layers)
    if options.layer is not None:
        name = find_field(options.layer, [name for _, name in layers])
        layers = [layer for layer in layers if layer[1] == name]
        require(bool(layers), f"{path} has no layer {options.layer!r}; its layers are {names}")
    elif len(layers) > 1 and options.label is not None:
        fields = [list(pyogrio.read_info(source, layer=name)["fields"]) for source, name in layers]
        layers = [layer for layer, known in zip(layers, fields, strict=True) if find_field(options.label, known)]
    require(len(layers) == 1, f"{path} has the layers {names}; choose one with `layer`")
    return layers[0]


def _read_table(source: Input, path: Input, options: LabelOptions) -> Vectors:
    """`source` holds the rows of what the user named as `path`."""
    from limen.data.scenes.labels.columns import Fields, locate_rows
    from limen.data.tables.options import TableOptions
    from limen.data.tables.table import open_table

    table = open_table([source], TableOptions(sheet=options.layer))
    shapes, crs, used = locate_rows(table, str(path), bool(options.examples_crs))
    files, fields = tuple(map(str, table.files)), Fields(table, used)
    if table.frame is None:
        return Vectors(shapes, np.arange(1, len(shapes) + 1), "record", fields, crs, files)
    index = np.asarray(getattr(table.frame, "index", ()))
    is_numbered = len(index) and index.dtype.kind in "iu" and table.frame.index.is_unique
    return Vectors(shapes, index if is_numbered else np.arange(len(shapes)), "row", fields, crs, files)
