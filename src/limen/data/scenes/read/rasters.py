"""One raster file: what it declares, and its pixels."""

import glob
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.read.control_points import grid_of
from limen.data.scenes.read.dates import netcdf_dates
from limen.errors import InputError, redacted

DATA_SUFFIXES = {"", ".bil", ".bip", ".bsq", ".bin", ".dat", ".envi", ".flt", ".img", ".raw"}
MOST_OPEN_FILES = 48  # each thread holds a handle on each; beyond this, files are opened for every read
CACHE_BYTES = 32 << 20  # each block is read once, so GDAL's default of 5% of memory would only fill up
REMOTE = re.compile(r"(?:^|\+)(?:https?|ftp|s3|gs|az|oss)://|/vsi(?:curl|s3|gs|az|adls|oss|swift)", re.IGNORECASE)
# By itself GDAL gives up at a server's first hiccup, and waits for ever on one that falls silent.
PATIENCE = {
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.2",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
}

# A plain picture is a fine scene. The filter is set once, because `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

Use: TypeAlias = Literal["feature", "spare", "quality"]
"""A spare band of a product is read only if it is named, and a quality layer only as a mask."""


@dataclass(frozen=True)
class Band:
    """What a raster declares about one band. One on a time axis has a `date`, and is that date's `variable`."""

    dtype: str
    description: str = ""
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    has_mask: bool = False
    tagged_alpha: bool = False
    is_bad: bool = False
    has_palette: bool = False
    aliases: tuple[str, ...] = ()
    use: Use = "feature"
    date: float | None = None
    variable: str = ""


class Raster(Protocol):
    """Bands on one grid, counted from 0."""

    name: str
    files: tuple[str, ...]
    grid: Grid
    block: tuple[int, int]
    bands: tuple[Band, ...]

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        """Values as stored, of shape (bands, height, width). The bands have one type."""

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        """True where the stored masks of all these bands say that there is data."""


class View:
    """Base of a `Raster` that reads through another."""

    def __init__(self, source: Raster, bands: tuple[Band, ...]) -> None:
        self.source, self.bands = source, bands
        self.name, self.files, self.grid, self.block = source.name, source.files, source.grid, source.block

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        return self.source.read(bands, piece, out)

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        return self.source.read_mask(bands, piece)


class RasterFile:
    """A `Raster` that GDAL reads. A GDAL handle serves one thread at a time, so idle ones wait in a list."""

    def __init__(self, path: str | Path, keep_open: bool = True, driver: str | None = None) -> None:
        self.name, self.path = redacted(str(path)), _locate(str(path))
        self._idle: list[Any] = []
        self._keep_open, self._driver = keep_open, driver
        self.is_remote = bool(REMOTE.search(self.path))
        self._settings = {key: value for key, value in PATIENCE.items() if self.is_remote and key not in os.environ}
        if self.is_remote and driver:  # a product's band has no sidecars, and asking for each costs a request
            self._settings["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
        with self.handle() as dataset:
            _check_size(dataset)
            self.files, self.driver = tuple(dataset.files), dataset.driver
            self.subdatasets = _pixel_subdatasets(dataset) if dataset.count == 0 else ()
            self.grid = grid_of(dataset)
            self.block: tuple[int, int] = dataset.block_shapes[0] if dataset.count else (1, 1)
            self.bands = _declared_bands(dataset)
            self._one_mask = all(MaskFlags.per_dataset in flags for flags in dataset.mask_flag_enums)
        require(not self.grid.transform.is_degenerate, f"{self.name}: its pixels have no size; mend its geotransform")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}

    @contextmanager
    def handle(self) -> Iterator[Any]:
        """Lend an open dataset, and turn GDAL's complaints into an error that names the file."""
        try:
            dataset = self._idle.pop()
        except IndexError:
            dataset = self._open()
        try:
            with rasterio.Env(**self._settings):  # sends this thread's GDAL messages to the log, not the terminal
                yield dataset
        except RasterioError as error:
            if self.is_remote:
                self._forget_answers()
                raise InputError(
                    f"the server failed while {self.name} was read ({first_cause(error)}); try again, or download it"
                ) from error
            raise InputError(f"{self.name} is damaged or cut short ({first_cause(error)}); copy it again") from error
        if self._keep_open:
            self._idle.append(dataset)
        else:
            dataset.close()

    def _forget_answers(self) -> None:
        """GDAL keeps a broken answer too, so that another try would fail. It drops those of a file that closes so."""
        with suppress(RasterioError), rasterio.Env(**self._settings, CPL_VSIL_CURL_NON_CACHED="/vsi"):
            rasterio.open(self.path, driver=self._driver).close()

    def _open(self) -> Any:
        limit_cache()
        try:
            with rasterio.Env(**self._settings):
                return rasterio.open(self.path, driver=self._driver)
        except RasterioError as error:
            if self.is_remote and self.path.startswith(("/vsizip/{", "/vsitar/{")):  # the archive was seen to hold it
                raise InputError(f"the server failed while {self.name} was read; try again, or download it") from error
            hint = "; if it is one, the server failed, so try again" * self.is_remote  # GDAL may not say so
            raise InputError(f"{self.name} cannot be read as a raster: {first_cause(error)}{hint}") from error

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        with self.handle() as dataset:
            return dataset.read([band + 1 for band in bands], window=piece.window, out=out)

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        with self.handle() as dataset:
            indexes = [band + 1 for band in (bands[:1] if self._one_mask else bands)]
            return dataset.read_masks(indexes, window=piece.window).all(axis=0)


def limit_cache() -> None:
    """Keep GDAL's block cache small, unless the user has sized it."""
    if "GDAL_CACHEMAX" not in os.environ and get_gdal_config("GDAL_CACHEMAX") > CACHE_BYTES:
        set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)


def first_cause(error: BaseException) -> str:
    """GDAL's own words, which rasterio keeps at the end of a chain of errors."""
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")


def _locate(name: str) -> str:
    """The name under which GDAL opens the raster, from any working directory."""
    path = Path(name)
    if not os.path.exists(name):  # noqa: PTH110, since Path.exists raises on a long address
        require(":" in name or name.startswith("/vsi"), f"{name} does not exist")
        return name
    return str((_data_file(path) if path.suffix.lower() == ".hdr" else path).absolute())


def _data_file(header: Path) -> Path:
    """The file that a header describes: `scene.hdr` and `scene.bil.hdr` both describe `scene.bil`."""
    if header.with_suffix("").is_file():
        return header.with_suffix("")
    beside = header.parent.glob(f"{glob.escape(header.stem)}.*")
    found = sorted(path for path in beside if path.stem == header.stem and path.suffix.lower() in DATA_SUFFIXES)
    require(bool(found), f"{header} has no data file beside it; give the data file itself")
    require(len(found) == 1, f"{header} could describe {' or '.join(path.name for path in found)}; give one of them")
    return found[0]


def envi_header(dataset: Any) -> dict[str, str]:
    """ENVI reads its keys in any case, and GDAL passes them on as they are written."""
    return {key.lower(): value for key, value in dataset.tags(ns="ENVI").items()}


def _pixel_subdatasets(dataset: Any) -> tuple[str, ...]:
    """A netCDF file lists the bounds of its cells and times among its variables, each as a raster two pixels wide."""
    tags = dataset.tags(ns="SUBDATASETS")
    bounds = {
        name.rpartition(":")[2]
        for key, name in tags.items()
        if key.endswith("_NAME") and re.match(r"\[\d+x2\]", tags.get(key.replace("_NAME", "_DESC"), ""))
    }
    return tuple(name for name in dataset.subdatasets if name.rpartition(":")[2] not in bounds)


def _check_size(dataset: Any) -> None:
    """Refuse a file that disagrees with its header, also behind a VRT. GDAL would read the missing part as zeros."""
    for part in dataset.files[1:] if dataset.driver == "VRT" else ():
        if Path(part).with_suffix(".hdr").exists() or Path(f"{part}.hdr").exists() or part.endswith((".vrt", ".jp2")):
            with rasterio.open(part) as source:
                _check_size(source)
    path, header = Path(dataset.name), envi_header(dataset)
    if dataset.driver.startswith("JP2") and path.is_file():
        # A download may reserve the whole size first. A codestream ends in a marker, but zeros decode as a blur.
        is_whole = np.memmap(path, np.uint8, "r")[-1024:].any()
        require(is_whole, f"{path} is cut short: it ends in zeros, as an unfinished download does; copy it again")
    if dataset.driver != "ENVI" or not path.is_file() or header.get("file_compression", "0") != "0":
        return
    band_bytes = dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    expected, size = int(header.get("header_offset", 0)) + dataset.count * band_bytes, path.stat().st_size
    sizes = f"it has {size:,} bytes and its header describes {expected:,}"
    require(size >= expected, f"{path} is cut short: {sizes}; copy it again")
    require(
        size < expected + band_bytes, f"{path} does not fit its header: {sizes}; check the size and data type there"
    )


def _bad_bands(dataset: Any) -> set[int]:
    """The positions that an ENVI header's bad band list marks with 0."""
    listed = envi_header(dataset).get("bbl", "").strip("{} ").replace(",", " ").split()
    require(
        len(listed) in (0, dataset.count),
        f"{dataset.name}: its bad band list has {len(listed)} entries for {dataset.count} bands; mend its header",
    )
    return {position for position, flag in enumerate(listed) if not flag.lower().partition("e")[0].strip("0.")}


def _declared_bands(dataset: Any) -> tuple[Band, ...]:
    require(
        not any(dtype.startswith("complex") for dtype in dataset.dtypes),
        f"{dataset.name} holds complex numbers; convert it to amplitude or intensity first",
    )
    bad = _bad_bands(dataset)
    implied = {MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha}
    declared = zip(
        dataset.dtypes,
        dataset.descriptions,
        dataset.nodatavals,
        dataset.scales,
        dataset.offsets,
        dataset.mask_flag_enums,
        dataset.colorinterp,
        netcdf_dates(dataset),
        strict=True,
    )
    return tuple(
        Band(
            dtype,
            (description or "").strip(),
            nodata,
            scale,
            offset,
            # GDAL marks a colour that stands for no data in all bands at once as both per_dataset and nodata.
            has_mask=not implied.intersection(flags) or {MaskFlags.per_dataset, MaskFlags.nodata} <= set(flags),
            tagged_alpha=colour == ColorInterp.alpha,
            is_bad=position in bad,
            has_palette=colour == ColorInterp.palette and _is_coloured(dataset.colormap(position + 1)),
            date=date,
            variable=variable,
        )
        for position, (dtype, description, nodata, scale, offset, flags, colour, (date, variable)) in enumerate(
            declared
        )
    )


def _is_coloured(palette: dict[int, tuple[int, ...]]) -> bool:
    """False for a ramp of greys, under which the values are still measurements."""
    return bool(np.ptp(np.array(list(palette.values()))[:, :3], axis=1).any())
