"""Frames and arrays that are given in place of files, and the outputs that a result hands back as such."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeAlias

from limen.core.records import require
from limen.errors import InputError

_FRAMES = {"pandas", "geopandas", "polars", "pyarrow", "shapely"}
_ARRAYS = {"xarray", "numpy"}


@dataclass(frozen=True, eq=False)
class InMemory:
    """It stands where a path would, and in a message reads as its name."""

    value: Any
    name: str

    @property
    def is_frame(self) -> bool:
        return is_frame(self.value)

    def __str__(self) -> str:
        return self.name


Input: TypeAlias = str | Path | InMemory
Stamp: TypeAlias = tuple[int, int] | None


def libraries_of(value: Any) -> set[str]:
    """Of its class and those that it inherits from. Going by name keeps all of them optional, and unimported."""
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def is_frame(value: Any) -> bool:
    return not _FRAMES.isdisjoint(libraries_of(value))


def is_in_memory(value: Any) -> bool:
    return is_frame(value) or (not _ARRAYS.isdisjoint(libraries_of(value)) and getattr(value, "ndim", 2) > 1)


def as_input(value: Any, argument: str) -> Any:
    """What was given for an argument that takes a file: a path as it is, and an object under a name."""
    if is_in_memory(value):
        words = ["the", *[argument] * (argument != "data"), "frame" if is_frame(value) else "array"]
        return InMemory(value, " ".join(words))
    require(
        isinstance(value, Input | None),
        f"`{argument}` is of type {type(value).__name__}; name a file, or give a frame or an xarray object",
    )
    return value


def as_path(given: Input) -> Path | InMemory:
    return given if isinstance(given, InMemory) else Path(given)


def notebook_library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"this needs {name}; install limen with its extra 'notebook'") from error


@dataclass(frozen=True)
class Published:
    """An output that a result reads when it is asked to, provided that it is still the job's own."""

    staged: Path
    path: Path
    stamp: Stamp

    @classmethod
    def of(cls, staged: Path, output: str | Path) -> Self:
        return cls(staged, Path(output).absolute(), stamp(staged))

    @property
    def is_intact(self) -> bool:
        return self.staged.exists() or stamp(self.path) == self.stamp

    def locate(self) -> Path:
        require(self.is_intact, f"{self.path} has been moved or changed since this result was made; open that file")
        return self.staged if self.staged.exists() else self.path


def stamp(path: Path) -> Stamp:
    """By which a later change of a file shows, or that its name now leads to another."""
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None
