"""A small picture of a scene and of its map, pixel for pixel."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, Bytes
from limen.core.sample import Map
from limen.data.scenes.grid import Piece
from limen.data.scenes.maps.class_map import NODATA, ClassMap, open_map
from limen.data.scenes.scene import Scene

NANOMETRES = {"red": 650, "green": 550, "blue": 470}


class Preview(NamedTuple):
    """Every `step`-th pixel: an RGBA image made of three named bands, and the map's codes."""

    image: Bytes
    codes: Bytes
    step: int
    bands: tuple[str, ...]


def preview(scene: Scene, map_path: str | Path, longest: int = 900, map: Map = map) -> Preview:
    """Read the scene once more, and keep at most `longest` pixels along each side."""
    class_map = open_map(map_path)
    codes, step = thin_map(class_map, longest)
    bands = shown_bands(scene)
    values = np.zeros((3, *codes.shape), np.float32)
    pieces = [
        piece for piece in scene.pieces() if -piece.row % step < piece.height and -piece.column % step < piece.width
    ]
    for piece, part in zip(pieces, map(partial(_thin, scene, bands, step), pieces), strict=True):
        values[:, *_place(piece, step)] = part
    shown = codes != NODATA
    image = np.stack([*(stretched(band, *usual_range(band[shown])) for band in values), shown * np.uint8(255)], axis=-1)
    return Preview(image, codes, step, tuple(scene.names[band] for band in bands))


def shown_bands(scene: Scene) -> list[int]:
    """The features to show as red, green and blue."""
    own = [scene.catalogue.names[position] for position in scene.positions[: len(scene.band_features)]]
    return [scene.band_features[band] for band in visible_bands(own if scene.derivation else scene.names)]


def thin_map(class_map: ClassMap, longest: int = 900) -> tuple[Bytes, int]:
    """Every so many pixels of a map, and that step."""
    step = -(-max(class_map.grid[:2]) // longest)
    codes = np.full([-(-size // step) for size in class_map.grid[:2]], NODATA, np.uint8)
    for piece in class_map.tiling:
        codes[_place(piece, step)] = class_map.read(piece)[_kept(piece, step)]
    return codes, step


def _kept(piece: Piece, step: int) -> tuple[slice, slice]:
    return slice(-piece.row % step, None, step), slice(-piece.column % step, None, step)


def _place(piece: Piece, step: int) -> tuple[slice, ...]:
    return tuple(slice(-(-start // step), -(-stop // step)) for start, stop in piece.window)


def _thin(scene: Scene, bands: list[int], step: int, piece: Piece) -> Array:
    block, kept = scene.read(piece), _kept(piece, step)
    return np.where(block.valid[kept], block.values[bands, *kept], 0)


def visible_bands(names: Sequence[str]) -> list[int]:
    """Red, green and blue by name or wavelength; else where satellites usually keep them."""
    lowered = [name.casefold() for name in names]
    for usual in (NANOMETRES, ("b04", "b03", "b02")):  # the latter as Sentinel-2 and HLS spell them
        if all(name in lowered for name in usual):
            return [lowered.index(name) for name in usual]
    waves = [re.search(r"([\d.]*\d)\s*(nm|nano|µm|um|micro)", name) for name in lowered]
    if all(waves):
        lengths = np.array([float(wave[1]) * (1 if wave[2][0] == "n" else 1000) for wave in waves if wave])
        if lengths.min() < 500:
            return [int(np.abs(lengths - length).argmin()) for length in NANOMETRES.values()]
    count = len(names)
    numbers = [int(match[1]) if (match := re.match(r"b(\d+)", name)) else 0 for name in lowered]
    order = np.argsort(numbers, kind="stable")  # a shell lists B10 before B2
    if count > 20:
        return order[[count // 7, count // 12, count // 25]].tolist()
    if count <= 3:
        return [0, 1, 2] if count == 3 else [0, count - 1, 0]
    return order[[3, 2, 1] if count > 11 else [2, 1, 0]].tolist()  # the first band of 12 or 13 is for aerosols


def usual_range(values: Array) -> Array:
    """From the 2nd to the 98th percentile along the last axis."""
    return np.percentile(values, [2, 98], axis=-1) if values.size else np.add.outer([0, 1], values.sum(axis=-1))


def stretched(band: Array, low: float, high: float) -> Bytes:
    """With the shadows lifted."""
    return (255 * np.nan_to_num((band - np.float32(low)) / np.float32(high - low or 1)).clip(0, 1) ** 0.75).astype(
        np.uint8
    )
