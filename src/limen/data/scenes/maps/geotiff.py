"""Bands written to a tiled, compressed GeoTIFF, with proof that it all arrived."""

import errno
import os
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import RasterioError

from limen.core.records import Array
from limen.core.threads import core_count
from limen.data.scenes.grid import Grid, Piece, Tiling
from limen.data.scenes.read.control_points import placing
from limen.data.scenes.read.rasters import first_cause, limit_cache

TILE = 256


class Sink(AbstractContextManager[Any]):
    """An output that is finished at the end of a `with` block, unless the block fails."""

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def abandon(self) -> None: ...

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.finish()
        finally:
            self.abandon()


class BandWriter(Sink):
    """Takes pieces row by row, and hands GDAL whole rows of tiles, so that each tile is compressed once.

    GDAL does not report every failed write, least of all on closing, so `finish` reads the file back.
    """

    def __init__(self, path: Path, grid: Grid, dtype: str, nodata: float, count: int = 1) -> None:
        self.path, self.grid = path, grid
        self._rows = np.empty((0, count, grid.width), dtype)  # from row `_top` on
        self._top = self._checksum = 0
        layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "bigtiff": "if_safer", "interleave": "band"}
        packing = {"compress": "deflate", "zlevel": 1, "predictor": 3 if np.dtype(dtype).kind == "f" else 1}
        packing["num_threads"] = core_count() if dtype == "float32" else 1  # scores are slow to compress
        place = placing(grid)
        limit_cache()
        with self._reporting():
            self.dataset: Any = rasterio.open(
                path, "w", "GTiff", *grid[1::-1], count, dtype=dtype, nodata=nodata, **place, **layout, **packing
            )

    def write(self, piece: Piece, values: Array) -> None:
        bottom = piece.row + piece.height
        if bottom - self._top > len(self._rows):
            held, self._rows = self._rows, np.empty((piece.height + TILE, *self._rows.shape[1:]), self._rows.dtype)
            self._rows[: piece.row - self._top] = held[: piece.row - self._top]
        down, across = piece.within(self.grid.whole._replace(row=self._top))
        self._rows.swapaxes(0, 1)[:, down, across] = values
        ready = (bottom if bottom == self.grid.height else bottom - bottom % TILE) - self._top
        if piece.column + piece.width == self.grid.width and ready:
            with self._reporting():
                window = Piece(self._top, 0, ready, self.grid.width).window
                for band in range(self._rows.shape[1]):
                    self.dataset.write(self._rows[None, :ready, band], [band + 1], window=window)
            self._checksum = zlib.crc32(self._rows[:ready].data, self._checksum)
            self._top += ready
            self._rows[: bottom - self._top] = self._rows[ready : ready + bottom - self._top]

    def finish(self, overviews: bool = True) -> None:
        if self._top != self.grid.height:
            raise RuntimeError(f"{self.path} was closed after {self._top} of {self.grid.height} rows")
        factors = [2**level for level in range(1, 32) if overviews and max(self.grid[:2]) > TILE * 2**level]
        with self._reporting():
            with self.dataset, rasterio.Env(GDAL_TIFF_OVR_BLOCKSIZE=TILE):
                if factors:
                    self.dataset.build_overviews(factors, Resampling.nearest)
            if not self._reads_back(len(factors)):
                raise RasterioError("it does not read back as written")

    def abandon(self) -> None:
        with suppress(Exception), rasterio.Env():
            self.dataset.close()

    def _reads_back(self, levels: int) -> bool:
        checksum = 0
        with rasterio.open(self.path) as written:
            for piece in Tiling(written.height, written.width, TILE, written.width):
                checksum = zlib.crc32(
                    np.ascontiguousarray(written.read(window=piece.window).swapaxes(0, 1)).data, checksum
                )
            if checksum != self._checksum or len(written.overviews(1)) != levels:
                return False
        size = self.path.stat().st_size
        for level in range(levels):
            with rasterio.open(self.path, overview_level=level) as overview:
                for (down, across), _ in overview.block_windows(1):
                    start, length = (
                        int(overview.get_tag_item(f"BLOCK_{item}_{across}_{down}", "TIFF", 1) or 0)
                        for item in ("OFFSET", "SIZE")
                    )
                    if not 0 < start < start + length <= size:
                        return False
        return True

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with rasterio.Env():
                yield
        except Exception as error:  # GDAL's own errors have no public class
            raise write_failure(self.path, error) from error


def write_failure(path: Path, error: Exception) -> OSError:
    """GDAL drops the system's reason for a failed write, so one more write to the spoilt file asks for it."""
    try:
        with path.open("ab") as file:
            file.write(bytes(1 << 22))
            os.fsync(file.fileno())
    except OSError as reason:
        return OSError(reason.errno, reason.strerror, str(path))
    return OSError(errno.EIO, f"Writing failed: {first_cause(error)}", str(path))
