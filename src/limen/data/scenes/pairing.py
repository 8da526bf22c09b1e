"""Pair a map with points, polygons or a raster of the truth."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from limen.data.pairs import STRATUM, STRATUM_SIZE, TRUTH, Classes, Pairs, number_strata
from limen.data.scenes.labels import is_vector, open_labels
from limen.data.scenes.maps import NODATA, ClassMap
from limen.data.scenes.options import LabelOptions
from limen.data.scenes.preview import thin_map
from limen.data.scenes.sample_points import map_classes
from limen.data.scenes.truth import codes_at, compare
from limen.data.scenes.vectors import Vectors, find_field, read_vectors
from limen.data.tables.numbers import read_number
from limen.maths.accuracy import Observations
from limen.maths.records import Array, Bytes, Doubles, require


class Overview(NamedTuple):
    """Every `step`-th pixel of a map; and the row and column of each observation, where those are points."""

    codes: Bytes
    step: int
    places: Array | None


def pair_map(class_map: ClassMap, path: Path, options: LabelOptions) -> tuple[Pairs, tuple[str, ...]]:
    """The pairs, and the files that the truth was read from."""
    vectors = read_vectors(path, options) if is_vector(path) else None
    is_sample = vectors is not None and all(find_field(name, list(vectors.fields)) for name in (STRATUM, STRATUM_SIZE))
    if is_sample and options.field is None:
        options = replace(options, field=TRUTH)
    labels: Any = open_labels(path, class_map.grid, options)
    require(labels.classes != (None,), f"give --label to say which field of {path} holds the true classes")
    decided = map_classes(class_map)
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
