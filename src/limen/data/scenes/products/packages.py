"""Find the metadata of products in folders and archives and at addresses. Only the standard library is loaded."""

import os
import re
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urljoin, urlsplit, urlunsplit

from limen.errors import InputError

SENTINEL = re.compile(r"MTD_MSIL(1C|2A)\.xml$", re.IGNORECASE)
LANDSAT = re.compile(r"_MTL\.(txt|xml|json)$", re.IGNORECASE)
TARS = (".tar", ".tar.gz", ".tgz")
TIMEOUT = 60  # seconds of silence from a server
_ITEMS = re.compile(r"\.(geo)?json$|/items(/[^/]+)?/?$|/search$", re.IGNORECASE)  # a file, or a route of a STAC API
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


@dataclass(frozen=True)
class Metadata:
    """A product's metadata file: `member` of an `archive` that holds the `members`, or else a path or an address."""

    member: str
    archive: Path | None = None
    members: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return str(self.archive or self.member)

    @property
    def file_name(self) -> str:
        return Path(urlsplit(self.member).path if "://" in self.member else self.member).name

    def beside(self, relative: str) -> "Metadata":
        """Another file of the product. An address keeps its query, which may be a signature for the whole folder."""
        if is_address(self.member):
            own, address = urlsplit(self.member), urlsplit(urljoin(self.member, relative))
            if address[:2] != own[:2]:
                raise InputError(f"{self.name} names {relative}, which does not lie beside it; download the product")
            return Metadata(urlunsplit(address._replace(query=address.query or own.query)))
        path = Path(self.member).parent / relative
        return Metadata(path.as_posix() if self.archive else str(path), self.archive, self.members)

    def exists(self) -> bool:
        """What lies at an address shows only when it is opened."""
        return self.member in self.members if self.archive else "://" in self.member or Path(self.member).is_file()

    def for_gdal(self) -> str:
        if self.archive is None:
            return self.member
        return f"/vsi{'zip' if _is_zip(self.archive) else 'tar'}/{{{self.archive.absolute()}}}/{self.member}"

    def read(self) -> bytes:
        try:
            if is_address(self.member):
                from urllib.request import urlopen

                with urlopen(self.member, timeout=TIMEOUT) as response:
                    return response.read()
            if self.archive is None:
                return Path(self.member).read_bytes()
            if _is_zip(self.archive):
                with zipfile.ZipFile(self.archive) as archive:
                    return archive.read(self.member)
            with tarfile.open(self.archive) as tar:
                found = next(each for each in tar if Path(each.name).as_posix() == self.member)
                return tar.extractfile(found).read()  # type: ignore[union-attr]
        except (*_DAMAGE, HTTPException) as error:
            raise InputError(f"{self.name} cannot be read ({error}); check it and try again") from error


def is_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def find_products(name: str | Path) -> list[Metadata]:
    """The products that a name stands for, if any: a metadata file, or a folder or archive with some in it."""
    if is_address(str(name)):
        route = urlsplit(str(name)).path
        return [Metadata(str(name))] if _ITEMS.search(route) or _is_metadata(route) else []
    path = Path(name)
    if os.path.isdir(name):  # noqa: PTH112, since Path raises on a long name
        if path.suffix.upper() == ".SAFE" and not any(map(_is_metadata, os.listdir(path))):  # noqa: PTH208
            inner = [found for each in path.glob("*.SAFE") for found in find_products(each)]
            return inner or _no_metadata(path)
        files = (file for pattern in ("*MT[DL]*", "*/*MT[DL]*") for file in sorted(path.glob(pattern)))
        return [Metadata(str(file)) for file in files if _is_metadata(file.name)]
    if not os.path.isfile(name):  # noqa: PTH113
        return []
    if _is_zip(path) or path.name.lower().endswith(TARS):
        members = _members(path)
        return [Metadata(member, path, members) for member in sorted(members) if _is_metadata(member)]
    if path.name == "manifest.safe":
        return find_products(path.parent)
    is_item = path.suffix.lower() in (".json", ".geojson") and b'"stac_version"' in path.read_bytes()
    return [Metadata(str(path))] if is_item or _is_metadata(path.name) else []


def _no_metadata(path: Path) -> list[Metadata]:
    raise InputError(
        f"{path} has no MTD_MSIL1C.xml or MTD_MSIL2A.xml, so it is incomplete or no Sentinel-2 product; "
        "download it again, or name its band files"
    )


def _is_metadata(name: str) -> bool:
    """macOS adds a file that starts with ._ for each one that it packs."""
    return bool(SENTINEL.search(name) or LANDSAT.search(name)) and not Path(name).name.startswith("._")


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _members(path: Path) -> frozenset[str]:
    try:
        if _is_zip(path):
            with zipfile.ZipFile(path) as archive:
                return frozenset(archive.namelist())
        with tarfile.open(path) as tar:
            return frozenset(Path(name).as_posix() for name in tar.getnames())
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}); download it again") from error
