"""A job's outputs appear together and whole, or not at all.

Each is written under its own name in a hidden folder beside its place, and moved there when all are complete.
"""

import json
import os
import platform
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from traceback import format_exception
from types import TracebackType
from typing import BinaryIO, Self, TypeAlias

from limen.errors import InputError, redacted

PathLike: TypeAlias = str | Path

# Other programs keep statistics, overviews, places and indexes beside a file. Left there, they describe the old one.
SIDECARS = (".aux.xml", ".ovr", ".msk", ".ovr.aux.xml", ".msk.ovr", ".vat.dbf", ".vat.cpg", ".aux")
_OF_A_TIFF = (".tfw", ".tifw", ".tiffw", ".wld", ".aux", ".rrd")
_OF_A_SHAPEFILE = (".qix", ".sbn", ".sbx", ".fbn", ".fbx", ".ain", ".aih", ".idm", ".ind", ".prj", ".qpj", ".cpg")
_IN_PLACE_OF_THE_SUFFIX = {".tif": _OF_A_TIFF, ".tiff": _OF_A_TIFF, ".shp": _OF_A_SHAPEFILE}
_SHARED = {".wld", ".aux", ".rrd", ".prj"}  # which may belong to a file of the same stem and one of these kinds:
_OTHER_OWNERS = {".png", ".jpg", ".jpeg", ".jp2", ".gif", ".bmp", ".img", ".asc", ".bil", ".tex"}
OWN_STYLE = "<!-- limen wrote this style, and replaces it with the map. One that QGIS saves here is kept. -->"
_JOURNALS = ("-wal", "-shm", "-journal")  # SQLite's, which it would play into whatever file has the name

_PARTS = {"lock", "host", "new", "old", "stamps", "replaced"}  # of a hidden folder
_DAY = 86_400
_WINDOWS = sys.platform == "win32"
_under_way: set["Staging"] = set()


class Staging:
    """Check the outputs, then hold them back until the `with` block ends without an error."""

    def __init__(self, outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None], overwrite: bool) -> None:
        self._outputs = [Path(output) for output in outputs if output is not None]
        self._overwrite = overwrite
        self._inputs: list[Path] = []
        self._secrets: list[str] = []
        self._folders: dict[Path, Path] = {}
        self._moves: list[tuple[Path, Path]] = []
        self._locks = ExitStack()
        for parent in {output.resolve().parent for output in self._outputs}:
            for folder in parent.glob(".limen-????????"):
                with suppress(OSError, ValueError):  # in use, or another user's
                    _clear_if_abandoned(folder)
        self.protect(inputs)
        for position, output in enumerate(self._outputs):
            self._check_place(output)
            if any(output.resolve() == other.resolve() for other in self._outputs[:position]):
                raise InputError(f"{output} is named for two outputs; give each its own name")

    def protect(self, inputs: Iterable[PathLike | None]) -> None:
        """Refuse any output that is one of these files, or lies in one of these folders."""
        names = [str(path) for path in inputs if path is not None]
        self._inputs += map(Path, filter(os.path.exists, names))
        # GDAL's messages call a file by what follows the last slash, which may be the end of a signature.
        ends = [(name.rpartition("/")[2], name) for name in names if "?" in name]
        self._secrets += [end for end, name in ends if len(end) > 3 and end not in redacted(name)]
        for output in self._outputs:
            for place in (output, *_companions(output)):
                self._check_not_input(place)

    def path(self, output: PathLike) -> Path:
        """Where to write that output for now. Files written beside it move with it."""
        return self._folders[Path(output)] / "new" / Path(output).name

    def write_behind(self, output: PathLike) -> None:
        """Start what is written so far on its way to the disk, so that publishing need not wait for all of it."""
        if hasattr(os, "posix_fadvise") and self.path(output).exists():
            with self.path(output).open("rb") as file:
                # Linux answers this advice by writing the dirty pages without blocking, and reusing the clean ones.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def __enter__(self) -> Self:
        _under_way.add(self)
        try:
            for output in self._outputs:
                self._make_folder(output)
        except OSError as error:
            self._clean_up()
            raise InputError(f"{output} cannot be written: {error.strerror}; choose another folder") from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._publish()
            else:
                self._reword(error)
        finally:
            self._clean_up()

    def _make_folder(self, output: Path) -> None:
        folder = output.resolve().with_name(f".limen-{os.urandom(4).hex()}")
        # On Windows 0o700, as mkdtemp asks for, shuts out other users, and a file keeps that when it is moved.
        folder.mkdir(0o777 if _WINDOWS else 0o700)
        self._folders[output] = folder
        lock = self._locks.enter_context((folder / "lock").open("ab"))
        with suppress(OSError):  # on a disk without locks, no later run can take this one either
            _lock(lock)
            (folder / "host").write_text(platform.node(), encoding="utf-8")
        for part in ("new", "old"):
            (folder / part).mkdir()

    def _check_place(self, output: Path) -> None:
        if not output.resolve().parent.is_dir():
            raise InputError(f"{output} cannot be written: there is no folder {output.parent}; make it first")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is a folder or a device; name a file to write")
        if output.exists() and not self._overwrite:
            raise InputError(f"{output} exists; choose another name, or replace it with `overwrite`")
        for journal in filter(os.path.exists, (f"{output.resolve()}{ending}" for ending in _JOURNALS)):
            raise InputError(
                f"{output} is open in another program; close it there, or choose another name. "
                f"If nothing has it open, delete {Path(journal).name}"
            )
        for place in filter(Path.exists, (output, *_companions(output))) if _WINDOWS else ():
            try:
                place.rename(place)  # which Windows refuses for an open file
            except PermissionError as error:
                raise InputError(f"{place} is open in another program, or protected; close it there") from error

    def _check_not_input(self, output: Path) -> None:
        for path in self._inputs:
            if output.exists() and output.samefile(path):
                raise InputError(f"{output} is also an input, and limen never changes those; choose another name")
            if output.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{output} would become part of the input {path}; write it outside that folder")

    def _publish(self) -> None:
        moves = [move for output in self._outputs for move in self._plan_moves(output)]
        for move in moves:
            self._moves.append(move)
            move[0].replace(move[1])
        self._moves = []
        for folder in self._folders.values():
            with suppress(OSError):
                (folder / "old").rename(folder / "replaced")  # no longer to be put back

    def _plan_moves(self, output: Path) -> list[tuple[Path, Path]]:
        """Move aside what is being replaced, so that it can be put back, and then move the new files in."""
        staged = self.path(output)
        places = {new: output.with_name(new.name) for new in sorted(staged.parent.iterdir())} | {staged: output}
        sidecars = _companions(output)
        for new, place in places.items():
            self._check_not_input(place)
            if place.name.removeprefix(output.name) not in SIDECARS and not _is_own_style(place):
                self._check_place(place)  # again, since the job may have run for hours
            with new.open("rb+") as file:
                os.fsync(file.fileno())
            if place.exists():
                shutil.copymode(place, new)
        replaced = [place for place in dict.fromkeys([*places.values(), *sidecars]) if place.exists()]
        for place in replaced:
            self._check_not_input(place)
        aside = [(place.resolve(), self._folders[output] / "old" / place.resolve().name) for place in replaced]
        stamps = {new.name: [place.resolve().name, *_stamp(new)] for new, place in places.items()}
        (self._folders[output] / "stamps").write_text(json.dumps(stamps))
        return aside + [(new, place.resolve()) for new, place in places.items()]

    def _clean_up(self) -> None:
        """Undo an unfinished publication and remove the hidden folders. Safe to call at any moment."""
        while self._moves:
            source, destination = self._moves[-1]
            if not source.exists():
                destination.replace(source)
            self._moves.pop()
        self._locks.close()
        for folder in self._folders.values():
            shutil.rmtree(folder, ignore_errors=True)
        _under_way.discard(self)

    def _reword(self, error: BaseException) -> None:
        """Give outputs their real names, and hide the secrets of addresses in all that a traceback would show."""

        def reworded(part: object) -> object:
            if not isinstance(part, str):
                return part
            for output in self._outputs:
                part = part.replace(str(self.path(output)), str(output))
            part = redacted(part)
            for secret in self._secrets:
                part = part.replace(secret, "***")
            return part

        with suppress(AttributeError):  # those of GDAL's errors are read-only
            error.args = tuple(map(reworded, error.args))
        if isinstance(error, OSError) and error.filename:
            error.filename = reworded(str(error.filename))
        if reworded(shown := "".join(format_exception(error))) != shown:
            error.__cause__ = None


def _companions(output: Path) -> list[Path]:
    """The files beside an output that describe it."""
    beside, suffix = _namesakes(output), output.suffix.lower()
    endings = {*(suffix + ending for ending in SIDECARS), *_IN_PLACE_OF_THE_SUFFIX.get(suffix, ())}
    if not output.exists() or _OTHER_OWNERS.intersection(beside.values()):
        endings -= _SHARED
    if suffix in (".tif", ".tiff") and _is_own_style(output.with_suffix(".qml")):
        endings.add(".qml")
    return [path for path, ending in beside.items() if ending in endings]


def _namesakes(output: Path) -> dict[Path, str]:
    """The files whose names start with its stem, and how they end."""
    with suppress(OSError):
        names = (path for path in output.parent.iterdir() if path.name.startswith(output.stem))
        return {path: path.name.removeprefix(output.stem).lower() for path in names if path.is_file()}
    return {}


def _is_own_style(path: Path) -> bool:
    if path.suffix != ".qml" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(OWN_STYLE)) == OWN_STYLE.encode()


def style_obstacle(output: Path) -> Path | None:
    """QGIS gives NAME.qml to every raster of that stem. None is written over the user's, or beside another raster."""
    others = {*_OTHER_OWNERS, ".tif", ".tiff", ".vrt", ".nc", ".hdr", ".qml"} - {output.suffix.lower(), ".tex"}
    return next((path for path, end in _namesakes(output).items() if end in others and not _is_own_style(path)), None)


def _lock(file: BinaryIO) -> None:
    """Hold the file until it is closed or the process dies. Raise OSError if someone else holds it."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def _clear_if_abandoned(folder: Path) -> None:
    """Remove the hidden folder of a run that was killed."""
    parts, host = list(folder.iterdir()), folder / "host"
    if any(map(Path.is_symlink, [folder, *parts])) or not _PARTS.issuperset(part.name for part in parts):
        return
    # Some shared disks show a lock only to the machine that holds it, so another's folder must also have lain still.
    is_local = host.exists() and host.read_text(encoding="utf-8") == platform.node()
    if not is_local and any(time.time() - path.stat().st_mtime < _DAY for path in [folder, *folder.rglob("*")]):
        return
    with (folder / "lock").open("ab") as lock:
        _lock(lock)
        if (folder / "old").exists():
            _put_back(folder)
    shutil.rmtree(folder)


def _put_back(folder: Path) -> None:
    """Undo a publication that was cut short, unless the output has been changed or written anew since."""
    stamps = json.loads((folder / "stamps").read_text() or "{}") if (folder / "stamps").exists() else {}
    moved = {
        folder.with_name(name): (staged, stamp)
        for new, (name, *stamp) in stamps.items()
        if not (staged := (folder / "new" / "any").with_name(new)).exists() and folder.with_name(name).exists()
    }
    old = {path: folder.with_name(path.name) for path in (folder / "old").iterdir()}
    if all(_stamp(place) == stamp for place, (_, stamp) in moved.items()) and all(
        place in moved or not place.exists() for place in old.values()
    ):
        for source, destination in [*((place, staged) for place, (staged, _) in moved.items()), *old.items()]:
            source.replace(destination)


def abandon_outputs() -> None:
    """Remove every unfinished output of this process, which is about to end."""
    for staging in list(_under_way):
        staging._clean_up()
