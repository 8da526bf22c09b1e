"""Keep blocks that were dear to get, decoded, in one temporary file.

A job comes back to a block several times: for the labels, for the sample, and for each piece that it reaches into. To
decode JPEG 2000 or to download takes a hundred times as long as to read the result back, and memory would not hold it.
"""

import os
import shutil
import tempfile
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Piece, Tiling
from limen.data.scenes.read.rasters import Raster, RasterFile, View

MOST_BYTES = 8 << 30
MOST_OF_FREE = 0.25
LEAST_HEIGHT = 128  # strips are joined, so that each is not a request of its own


class Spool:
    """A ring: when it is full, the oldest blocks give way. Its file goes once every reader has been released."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may call `release` at any point
        self._readers: set[int] = set()
        self._makers = [threading.Lock() for _ in range(257)]
        self._starts: OrderedDict[Hashable, int] = OrderedDict()  # counted on through the laps of the ring
        self._file: IO[bytes] | None = None
        self._size = self._end = 0

    def release(self, reader: int) -> None:
        with self._lock:
            self._readers.discard(reader)
            if self._file and not self._readers:
                self._file.close()
                self._file, self._starts, self._end = None, OrderedDict(), 0

    def rows(self, key: tuple[Any, ...], make: Callable[[], Array], first: int, out: Array) -> Array:
        """Rows of a block of (height, bands, width), from the first on. Of threads that want it, only one makes it.

        The key starts with the number of its reader.
        """
        with self._makers[hash(key) % len(self._makers)]:
            with self._lock:
                self._readers.add(key[0])
                if self._file and key in self._starts:
                    self._file.seek(self._starts[key] % self._size + first * out[0].nbytes)
                    self._file.readinto(out.data.cast("B"))  # type: ignore[attr-defined]
                    return out
            block = np.ascontiguousarray(make())
            with self._lock, suppress(OSError):  # without room on the disk, the block is made again when needed
                self._keep(key, block)
        return block[first : first + len(out)]

    def _keep(self, key: Hashable, block: Array) -> None:
        if self._file is None:
            self._size = min(MOST_BYTES, int(MOST_OF_FREE * shutil.disk_usage(tempfile.gettempdir()).free))
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115, since `release` closes it
        if block.nbytes > self._size:
            return
        if self._end % self._size + block.nbytes > self._size:
            self._end += -self._end % self._size
        start, self._end = self._end, self._end + block.nbytes
        while self._starts and next(iter(self._starts.values())) < self._end - self._size:
            self._starts.popitem(last=False)
        self._file.seek(start % self._size)
        if self._file.write(block.data.cast("B")) == block.nbytes:
            self._starts[key] = start


_SPOOL = Spool()
if hasattr(os, "register_at_fork"):  # or a child would write its blocks over its parent's
    os.register_at_fork(after_in_child=_SPOOL.forget)


class Spooled(View):
    """Each opening has its own blocks, since the file may have changed."""

    def __init__(self, source: Raster) -> None:
        super().__init__(source, source.bands)
        self._opening, (height, width) = uuid.uuid4().int, source.block
        self._blocks = Tiling(*source.grid[:2], height * -(-LEAST_HEIGHT // height), width)
        weakref.finalize(self, _SPOOL.release, self._opening)

    def release(self) -> None:
        _SPOOL.release(self._opening)

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        dtype = self.bands[bands[0]].dtype
        out = np.empty((len(bands), *piece.shape), dtype) if out is None else out
        for block in self._blocks.touched_by([piece]):
            part = block.overlap(piece) or block
            (down, across), spare = part.within(block), np.empty((part.height, len(bands), block.width), dtype)
            rows = _SPOOL.rows((self._opening, *bands, block), partial(self._decode, bands, block), down.start, spare)
            out[:, *part.within(piece)] = rows[..., across].swapaxes(0, 1)
        return out

    def _decode(self, bands: Sequence[int], block: Piece) -> Array:
        return self.source.read(bands, block).swapaxes(0, 1)


def spool_under(raster: Raster) -> Spooled | None:
    if isinstance(raster, Spooled):
        return raster
    return spool_under(raster.source) if isinstance(raster, View) else None


def spooled(file: RasterFile, most_pixels: float = np.inf) -> Raster:
    """The file through the spool if it is slow, or if its tiles have more pixels than are read at once."""
    height, width = file.block
    is_split = height * width > most_pixels and width < file.grid.width
    return Spooled(file) if file.is_remote or file.driver.startswith("JP2") or is_split else file
