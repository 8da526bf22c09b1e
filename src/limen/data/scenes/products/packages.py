"""Find the metadata of products in folders and archives and at addresses. Only the standard library is loaded."""

import io
import os
import re
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any
from urllib.parse import urljoin, urlsplit, urlunsplit

from limen.errors import InputError

SENTINEL = re.compile(r"MTD_MSIL(1C|2A)\.xml$", re.IGNORECASE)
LANDSAT = re.compile(r"_MTL\.(txt|xml|json)$", re.IGNORECASE)
TARS = (".tar", ".tar.gz", ".tgz")
TIMEOUT = 60  # seconds of silence from a server
_ITEMS = re.compile(r"\.(geo)?json$|/items(/[^/]+)?/?$|/search$", re.IGNORECASE)  # a file, or a route of a STAC API
_PRODUCT_NAME = re.compile(r"^S2._MSI|^L[CEMOT]0\d_L[12]|\.SAFE", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error, HTTPException)


@dataclass(frozen=True)
class Metadata:
    """A product's metadata file: `member` of an `archive` that holds the `members`, or else a path or an address."""

    member: str
    archive: str | None = None
    members: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return self.archive or self.member

    @property
    def file_name(self) -> str:
        return _file_name(self.member)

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
        place = f"/vsicurl/{self.archive}" if is_address(self.archive) else Path(self.archive).absolute()
        return f"/vsi{'zip' if _is_zip(self.archive) else 'tar'}/{{{place}}}/{self.member}"

    def check(self) -> None:
        """GDAL reads the members of a zip without their checksums, and JPEG 2000 decodes whatever it is given."""
        if self.archive and _is_zip(self.archive) and not is_address(self.archive):
            try:
                with zipfile.ZipFile(self.archive) as archive, archive.open(self.member) as member:
                    while member.read(1 << 20):
                        pass
            except _DAMAGE as error:
                raise InputError(f"{self.archive} is damaged ({error}); download it again") from error

    def read(self) -> bytes:
        try:
            if is_address(self.member):
                from urllib.request import urlopen

                with urlopen(self.member, timeout=TIMEOUT) as response:
                    return response.read()
            if self.archive is None:
                return Path(self.member).read_bytes()
            if _is_zip(self.archive):
                with _opened(self.archive) as file, zipfile.ZipFile(file) as archive:
                    return archive.read(self.member)
            with _opened(self.archive) as file, tarfile.open(fileobj=file) as tar:
                found = next(each for each in tar if Path(each.name).as_posix() == self.member)
                return tar.extractfile(found).read()  # type: ignore[union-attr]
        except _DAMAGE as error:
            raise InputError(f"{self.name} cannot be read ({error}); check it and try again") from error


def is_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def find_products(name: str | Path) -> list[Metadata]:
    """The products that a name stands for, if any: a metadata file, or a folder or archive with some in it."""
    if is_address(str(name)):
        route = urlsplit(str(name)).path
        if route.lower().endswith(TARS[1:]):
            raise InputError(f"{name} is compressed as a whole, so no part of it can be fetched; download it")
        if _is_zip(route) or route.lower().endswith(".tar"):
            return _in_archive(str(name))
        return [Metadata(str(name))] if _ITEMS.search(route) or _is_metadata(route) else []
    path = Path(name)
    if os.path.isdir(name):  # noqa: PTH112, since Path raises on a long name
        if path.suffix.upper() == ".SAFE" and not any(map(_is_metadata, os.listdir(path))):  # noqa: PTH208
            inner = [found for each in path.glob("*.SAFE") for found in find_products(each)]
            return inner or _no_metadata(path)
        # Where a product lies both packed and unpacked, the later one counts.
        packed = (each for each in sorted(path.iterdir()) if each.name.lower().endswith((".zip", *TARS, ".safe")))
        found = [metadata for each in packed if not each.name.startswith(".") for metadata in _in_child(each)]
        files = (file for pattern in ("*MT[DL]*", "*/*MT[DL]*") for file in sorted(path.glob(pattern)))
        return list(dict.fromkeys([*found, *(Metadata(str(file)) for file in files if _is_metadata(file.name))]))
    if not os.path.isfile(name):  # noqa: PTH113
        return []
    if _is_zip(str(path)) or path.name.lower().endswith(TARS):
        return _in_archive(str(path))
    if path.name == "manifest.safe":
        return find_products(path.parent)
    is_item = path.suffix.lower() in (".json", ".geojson") and b'"stac_version"' in path.read_bytes()
    return [Metadata(str(path))] if is_item or _is_metadata(path.name) else []


def _in_child(path: Path) -> list[Metadata]:
    """A folder may hold any archive. Damage matters only in one that is named as a product."""
    try:
        return find_products(path)
    except InputError:
        if _PRODUCT_NAME.search(path.name):
            raise
        return []


def _no_metadata(path: Path) -> list[Metadata]:
    raise InputError(
        f"{path} has no MTD_MSIL1C.xml or MTD_MSIL2A.xml, so it is incomplete or no Sentinel-2 product; "
        "download it again, or name its band files"
    )


def _is_metadata(name: str) -> bool:
    """macOS adds a file that starts with ._ for each one that it packs."""
    return bool(SENTINEL.search(name) or LANDSAT.search(name)) and not Path(name).name.startswith("._")


def _file_name(name: str) -> str:
    return Path(urlsplit(name).path if "://" in name else name).name


def _is_zip(name: str) -> bool:
    return _file_name(name).lower().endswith(".zip")


def _in_archive(name: str) -> list[Metadata]:
    try:
        with _opened(name) as file:
            if _is_zip(name):
                with zipfile.ZipFile(file) as archive:
                    members = frozenset(archive.namelist())
            else:
                with tarfile.open(fileobj=file) as tar:
                    members = frozenset(Path(each).as_posix() for each in tar.getnames())
    except _DAMAGE as error:
        if is_address(name):
            raise InputError(f"{name} cannot be read ({error}); try again, or download it") from error
        raise InputError(f"{name} is damaged or cut short ({error}); download it again") from error
    return [Metadata(member, name, members) for member in sorted(members) if _is_metadata(member)]


def _opened(archive: str) -> IO[bytes]:
    return io.BufferedReader(_Ranges(archive), 1 << 16) if is_address(archive) else Path(archive).open("rb")


class _Ranges(io.RawIOBase):
    """A file on a server, of which only what is read is fetched."""

    def __init__(self, address: str) -> None:
        self._address, self._place = address, 0
        with self._request(0, 0) as response:
            size = response.headers.get("Content-Range", "").rpartition("/")[2]
        if not size.isdecimal():
            raise HTTPException("the server does not tell the file's size")
        self._size = int(size)

    def _request(self, first: int, last: int) -> Any:
        from urllib.request import Request, urlopen

        response = urlopen(Request(self._address, headers={"Range": f"bytes={first}-{last}"}), timeout=TIMEOUT)
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            response.close()
            raise HTTPException("the server gives only whole files")
        return response

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(offset + (0, self._place, self._size)[whence], 0)
        return self._place

    def readinto(self, buffer: Any) -> int:
        if (count := min(len(buffer), self._size - self._place)) <= 0:
            return 0
        with self._request(self._place, self._place + count - 1) as response:
            buffer[:count] = response.read()
        self._place += count
        return count
