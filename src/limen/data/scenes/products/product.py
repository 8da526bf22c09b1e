"""What the metadata of any product comes to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from limen.data.scenes.grid import Grid
from limen.data.scenes.products.packages import Metadata
from limen.data.scenes.read.rasters import Raster, RasterFile, Use
from limen.data.scenes.read.spool import spooled
from limen.errors import InputError


class Meaning(NamedTuple):
    """A band's common name, its others with the product's own first, and how to read it; None for as its file says."""

    name: str
    aliases: tuple[str, ...] = ()
    use: Use = "feature"
    scale: float | None = None
    offset: float | None = None
    nodata: float | None = None


class Member(NamedTuple):
    file: Metadata
    bands: tuple[Meaning, ...]

    def open(self, keep_open: bool, grid: Grid | None) -> Raster:
        """`grid` is that of the product's first band, for a member that has none of its own."""
        self.file.check()
        # The driver is fixed, since a download that poses as a band could be a VRT that reads any other file.
        driver = "JP2OpenJPEG" if self.file.file_name.lower().endswith(".jp2") else "GTiff"
        raster = RasterFile(self.file.for_gdal(), keep_open, driver)
        meanings = self.bands
        if len(meanings) == 1 < len(raster.bands):
            name = meanings[0].name
            meanings = tuple(meanings[0]._replace(name=f"{name}_{n + 1}", aliases=()) for n in range(len(raster.bands)))
        if len(meanings) != len(raster.bands):
            raise InputError(f"{raster.name} has {len(raster.bands)} bands, and its metadata lists {len(meanings)}")
        raster.bands = tuple(
            replace(
                band,
                description=meaning.name,
                aliases=meaning.aliases,
                use=meaning.use,
                **{key: value for key in ("scale", "offset", "nodata") if (value := getattr(meaning, key)) is not None},
            )
            for band, meaning in zip(raster.bands, meanings, strict=True)
        )
        raster.files = (self.file.archive,) if self.file.archive else raster.files
        return spooled(raster)


@dataclass(frozen=True)
class Product:
    """One acquisition. `date` is in days since 1970, and `level` is what the bands measure, if that is known."""

    name: str
    kind: str
    level: str
    date: float | None
    members: tuple[Member, ...]
    notes: tuple[str, ...] = ()


SURFACE, TOP = "surface reflectance", "top-of-atmosphere reflectance"


@contextmanager
def parsing(metadata: Metadata, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ParseError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{metadata.name} is damaged or no {kind} ({cause}); download it again") from error
