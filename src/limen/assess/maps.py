"""Auditing a map: random points to label, and pairing it with points, polygons or a raster of the truth."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from limen.assess.accuracy import Observations
from limen.assess.allocation import StratifiedDraw
from limen.assess.classes import is_found_or_not
from limen.assess.pairs import STRATUM, STRATUM_SIZE, TRUTH, Classes, Pairs, number_strata
from limen.core.records import Array, Bytes, Doubles, Label, require
from limen.data.memory import Input, as_input, as_path
from limen.data.options import LabelOptions, options_of
from limen.data.run import Run
from limen.data.scenes.grid import Grid
from limen.data.scenes.labels.base import CONFLICT, Labels
from limen.data.scenes.labels.forms import check_form_name, points_at, write_form
from limen.data.scenes.labels.opening import is_vector, open_labels
from limen.data.scenes.labels.vectors import Vectors, find_field, read_vectors
from limen.data.scenes.maps.area import ground_area
from limen.data.scenes.maps.class_map import NODATA, ClassMap, open_map
from limen.data.scenes.maps.kept import KeptPoints
from limen.data.scenes.maps.preview import thin_map
from limen.data.tables.parse.numbers import read_number
from limen.errors import InputError


class Comparison(NamedTuple):
    """`counts[true class, map code]`, in pixels."""

    classes: tuple[Label | None, ...]
    counts: Array
    outside: int
    on_nodata: int
    conflicting: int


def compare(class_map: ClassMap, labels: Labels) -> Comparison:
    """Every pixel that the labels cover counts once."""
    counts, conflicting = np.zeros(len(labels.classes) * 256, np.int64), 0
    for piece in labels.pieces(class_map.tiling, None):
        classes, codes = labels.burn(piece).classes, class_map.read(piece)
        conflicting += int((classes == CONFLICT).sum())
        counts += np.bincount(classes[classes >= 0].astype(np.int64) * 256 + codes[classes >= 0], minlength=len(counts))
    table = counts.reshape(-1, 256)
    outside, on_nodata = int(labels.outside.sum()), int(table[:, NODATA].sum())
    return Comparison(labels.classes, table[:, :NODATA], outside, on_nodata, conflicting)


def codes_at(class_map: ClassMap, rows: Array, columns: Array) -> Bytes:
    """The map under each point. Points that share a pixel all count: they are draws of a sample, not a drawing."""
    codes, numbers = np.empty(len(rows), np.uint8), class_map.tiling.numbers_at(rows, columns)
    for number in np.unique(numbers):
        piece, here = class_map.tiling[number], numbers == number
        codes[here] = class_map.read(piece)[rows[here] - piece.row, columns[here] - piece.column]
    return codes


_EVEN = 1e-3  # pixels whose areas differ by less are drawn alike


class Points(NamedTuple):
    """Pixels, and the position of each one's class."""

    rows: Array
    columns: Array
    strata: Array


def map_classes(class_map: ClassMap) -> Classes:
    pixels, hectares = class_map.totals()
    codes = np.flatnonzero(pixels[:NODATA]).tolist()
    require(bool(codes), f"every pixel of {class_map.raster.name} is nodata")
    names = tuple(class_map.classes.get(code, str(code)) for code in codes)
    areas = None if hectares is None else hectares[codes]
    return Classes(names, pixels[codes], areas, tuple(codes), class_map.classes or None, class_map.colours(codes))


def draw_points(class_map: ClassMap, classes: Classes, counts: Array, seed: int) -> Points:
    """So many different pixels of each class, every hectare of it being as likely as any other."""
    by_code = np.zeros(256, np.int64)
    by_code[np.array(classes.codes)] = counts
    draw, area = StratifiedDraw(by_code, seed), ground_area(class_map.grid)
    if area is not None and np.ptp(area.hectares) < _EVEN * area.hectares.max():
        area = None
    for piece in class_map.tiling:
        draw.add(class_map.read(piece).ravel(), None if area is None else area.of_pixels(piece).ravel())
    numbers, codes = draw.drawn()
    tops, lefts, heights, widths = np.array(list(class_map.tiling)).T
    starts = np.cumsum(heights * widths) - heights * widths
    pieces = np.searchsorted(starts, numbers, "right") - 1
    rows, columns = np.divmod(numbers - starts[pieces], widths[pieces])
    return Points(tops[pieces] + rows, lefts[pieces] + columns, np.searchsorted(np.array(classes.codes), codes))


def points_to_label(points: Points, classes: Classes, grid: Grid) -> KeptPoints:
    """Pixel centres, with an empty field for the truth."""
    x, y = points_at(grid, points.rows, points.columns)
    fields = {
        "point": np.arange(1, len(x) + 1, dtype=np.int32),
        TRUTH: np.full(len(x), None, object),
        STRATUM: points.strata.astype(np.int32) + 1,
        STRATUM_SIZE: classes.sizes[points.strata],
    }
    return KeptPoints(fields, x, y, grid.crs)


class Overview(NamedTuple):
    """Every `step`-th pixel of a map; and the row and column of each observation, where those are points."""

    codes: Bytes
    step: int
    places: Array | None


def pair_map(
    class_map: ClassMap, decided: Classes, path: Input, options: LabelOptions
) -> tuple[Pairs, tuple[str, ...]]:
    """The pairs, and the files that the truth was read from."""
    vectors = read_vectors(as_path(path), options) if is_vector(path) else None
    is_sample = vectors is not None and all(find_field(name, list(vectors.fields)) for name in (STRATUM, STRATUM_SIZE))
    if is_sample and options.label is None:
        options = replace(options, label=TRUTH)
    labels: Any = open_labels(path, class_map.grid, options, () if is_found_or_not(decided) else decided.names)
    require(labels.classes != (None,), f"give `label` to say which field of {path} holds the true classes")
    if vectors is None or labels.points is None:
        return _pair_pixels(class_map, decided, labels), labels.files
    return _pair_points(class_map, decided, labels, vectors, is_sample), labels.files


def _pair_pixels(class_map: ClassMap, decided: Classes, labels: Any) -> Pairs:
    comparison = compare(class_map, labels)
    counts = comparison.counts[:, np.array(decided.codes)]
    truths, decisions = np.nonzero(counts)
    seen = Observations(decisions, truths, decisions, counts[truths, decisions])
    left_out = {name: getattr(comparison, name) for name in ("outside", "on_nodata", "conflicting")}
    overview = Overview(*thin_map(class_map), None)
    return Pairs(decided, tuple(map(str, labels.classes)), seen, "pixel", None, left_out, labels.notes, overview)


def _pair_points(class_map: ClassMap, decided: Classes, labels: Any, vectors: Vectors, is_sample: bool) -> Pairs:
    codes = codes_at(class_map, *labels.points[:2])
    kept = codes != NODATA
    rows, columns, truths = labels.points[:, kept]
    decisions = np.searchsorted(np.array(decided.codes), codes[kept])
    strata, sizes = decisions, None
    if is_sample:
        order = np.argsort(vectors.numbers)
        records = order[np.searchsorted(vectors.numbers, labels.numbers[labels.spots[2, kept]], sorter=order)]
        strata, sizes = number_strata(lambda name: _numbers(vectors, name, records), labels.name)
    left_out = {
        "unlabelled": len(vectors.numbers) - len(np.unique(labels.numbers)),
        "outside": int(labels.outside.sum()),
        "on_nodata": int(np.count_nonzero(~kept)),
    }
    seen = Observations(strata, truths, decisions, np.ones(len(truths), np.int64))
    overview = Overview(*thin_map(class_map), np.column_stack([rows, columns]))
    notes = tuple(note for note in labels.notes if "want of a label" not in note)  # counted above
    return Pairs(decided, tuple(map(str, labels.classes)), seen, "point", sizes, left_out, notes, overview)


def _numbers(vectors: Vectors, name: str, records: Array) -> Doubles:
    """A spreadsheet may have saved them with a decimal comma."""
    cells = vectors.fields[find_field(name, list(vectors.fields)) or name]
    texts = [str(cells[record]) for record in records]
    return np.array([read_number(text, "comma" if text.rfind(",") > text.rfind(".") else "point") for text in texts])


class DecidedMap:
    def __init__(self, arguments: Mapping[str, Any], run: Run) -> None:
        if arguments.get("output") is not None:
            check_form_name(Path(arguments["output"]))
        elif "truth" in arguments and arguments["truth"] is None:
            raise InputError("a map needs `truth`: a labelled sample, other points, polygons or a raster")
        self._arguments, self._run, self._map = arguments, run, open_map(as_input(arguments["result"], "result"))
        self.classes = map_classes(self._map)

    def write_sample(self, counts: Array, seed: int) -> tuple[str, KeptPoints]:
        points = points_to_label(draw_points(self._map, self.classes, counts, seed), self.classes, self._map.grid)
        if (output := self._arguments["output"]) is not None:
            path, is_on_ground = self._run.staging.path(output), self.classes.hectares is not None
            write_form(path, points.fields, shapely.points(points.x, points.y), points.crs, is_on_ground, {})
        return TRUTH, points

    def pair(self) -> Pairs:
        options = options_of(LabelOptions, self._arguments)
        pairs, files = pair_map(self._map, self.classes, as_input(self._arguments["truth"], "truth"), options)
        self._run.staging.protect(files)
        return pairs
