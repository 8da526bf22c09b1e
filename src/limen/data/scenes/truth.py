"""A map against labels that are taken to be true."""

from typing import NamedTuple

import numpy as np

from limen.data.scenes.maps import NODATA, ClassMap
from limen.data.scenes.marks import CONFLICT, Labels
from limen.maths.records import Array, Bytes, Label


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
