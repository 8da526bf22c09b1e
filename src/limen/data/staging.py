"""A job's outputs appear together and whole, or not at all.

Each is written under its own name in a hidden folder beside its place, and moved there when all are complete.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import Self, TypeAlias

from limen.errors import InputError

PathLike: TypeAlias = str | Path

# GDAL and QGIS keep statistics, overviews and masks beside a raster. Left there, they would describe the old one.
SIDECARS = (".aux.xml", ".ovr", ".msk")
_under_way: set["Staging"] = set()


class Staging:
    """Check the outputs, then hold them back until the `with` block ends without an error."""

    def __init__(self, outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None], overwrite: bool) -> None:
        self._outputs = [Path(output) for output in outputs if output is not None]
        self._overwrite = overwrite
        self._inputs: list[Path] = []
        self._folders: dict[Path, Path] = {}
        self._moves: list[tuple[Path, Path]] = []
        self.protect(inputs)
        for position, output in enumerate(self._outputs):
            self._check_place(output)
            if any(output.resolve() == other.resolve() for other in self._outputs[:position]):
                raise InputError(f"{output} is named for two outputs; give each its own name")

    def protect(self, inputs: Iterable[PathLike | None]) -> None:
        """Refuse any output that is one of these files, or lies in one of these folders."""
        self._inputs += [Path(path) for path in inputs if path is not None and os.path.exists(path)]  # noqa: PTH110
        for output in self._outputs:
            self._check_not_input(output)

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
                self._folders[output] = Path(tempfile.mkdtemp(prefix=".limen-", dir=output.resolve().parent))
                for part in ("new", "old"):
                    (self._folders[output] / part).mkdir()
        except OSError as error:
            self._clean_up()
            raise InputError(f"{output} cannot be written: {error.strerror}; choose another folder") from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._publish()
            else:
                error.args = tuple(self._with_real_names(part) for part in error.args)
                if isinstance(error, OSError) and error.filename:
                    error.filename = self._with_real_names(str(error.filename))
        finally:
            self._clean_up()

    def _check_place(self, output: Path) -> None:
        if not output.resolve().parent.is_dir():
            raise InputError(f"{output} cannot be written: there is no folder {output.parent}; make it first")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is a folder or a device; name a file to write")
        if output.exists() and not self._overwrite:
            raise InputError(f"{output} exists; choose another name, or replace it with --overwrite (overwrite=True)")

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

    def _plan_moves(self, output: Path) -> list[tuple[Path, Path]]:
        """Move aside what is being replaced, so that it can be put back, and then move the new files in."""
        staged = self.path(output)
        places = {new: output.with_name(new.name) for new in sorted(staged.parent.iterdir())} | {staged: output}
        sidecars = [output.with_name(output.name + suffix) for suffix in SIDECARS]
        for new, place in places.items():
            self._check_not_input(place)
            if place not in sidecars:
                self._check_place(place)  # again, since the job may have run for hours
            with new.open("rb+") as file:
                os.fsync(file.fileno())
            if place.exists():
                shutil.copymode(place, new)
        replaced = [place for place in dict.fromkeys([*places.values(), *sidecars]) if place.exists()]
        for place in replaced:
            self._check_not_input(place)
        aside = [(place.resolve(), self._folders[output] / "old" / place.name) for place in replaced]
        return aside + [(new, place.resolve()) for new, place in places.items()]

    def _clean_up(self) -> None:
        """Undo an unfinished publication and remove the hidden folders. Safe to call at any moment."""
        while self._moves:
            source, destination = self._moves[-1]
            if not source.exists():
                destination.replace(source)
            self._moves.pop()
        for folder in self._folders.values():
            shutil.rmtree(folder, ignore_errors=True)
        _under_way.discard(self)

    def _with_real_names(self, part: object) -> object:
        for output in self._outputs:
            part = part.replace(str(self.path(output)), str(output)) if isinstance(part, str) else part
        return part


def abandon_outputs() -> None:
    """Remove every unfinished output of this process, which is about to end."""
    for staging in list(_under_way):
        staging._clean_up()
