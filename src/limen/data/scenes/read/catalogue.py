"""The names of the bands that a scene's files hold, and the bands that a user means."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from limen.core.records import require
from limen.data.scenes.bands import Naming
from limen.data.scenes.read.rasters import Raster
from limen.errors import InputError, listing

WAVELENGTH = re.compile(r", central wavelength .*")  # how GDAL describes the spectral bands of Sentinel-2


@dataclass(frozen=True)
class Catalogue:
    """Every band of the files, in order. `stems` holds the file's name for a band that has a file to itself."""

    source: str
    names: tuple[str, ...]
    stems: tuple[str, ...]
    descriptions: tuple[str, ...]
    naming: Naming
    aliases: tuple[tuple[str, ...], ...] = ()

    def find(self, name: str) -> int | None:
        """The one band with this name or description, or else the one whose file name has it as a part."""
        if name in self.names:
            return self.names.index(name)
        words = _words(name)
        names = ["" if own == placeholder(position) else own for position, own in enumerate(self.names)]
        for texts in (names, self.descriptions, [text.partition(",")[0] for text in self.descriptions]):
            if found := [position for position, text in enumerate(texts) if text and _words(text) == words]:
                break
        found = found or [position for position, others in enumerate(self.aliases) if words in map(_words, others)]
        if not found and words and self.naming != "numbers":
            found = [position for position, text in enumerate(self.stems) if _holds(_words(text), words)]
        return found[0] if len(found) == 1 else None

    def with_layers(self, layers: Sequence[Raster]) -> "Catalogue":
        """Layers come last, and go by their files' names unless their bands are described."""
        names = list(self.names)
        for raster in layers:
            for number, band in enumerate(raster.bands, 1):
                name = band.description or stem(raster) + f"_{number}" * (len(raster.bands) > 1)
                names.append(f"{name}_{len(names) + 1}" if name in names else name)
        added = tuple(names[len(self.names) :])
        return replace(self, names=tuple(names), stems=self.stems + added, descriptions=self.descriptions + added)

    def choose(self, choices: Iterable[int | str], option: str) -> list[int]:
        """The positions of bands given by name, by number from 1, or as a range such as 2-5; or as a list of those."""
        texts = map(str, choices)
        parts = [part for text in texts for part in ([text] if self._is_name(text) else text.split(","))]
        chosen = [position for part in parts for position in self._expand(part.strip(), option)]
        for position, count in Counter(chosen).items():
            require(count == 1, f"{option} names {self.names[position]} {count} times; name each band once")
        return chosen

    def _is_name(self, text: str) -> bool:
        """A description may hold a comma."""
        return text in self.names or text in self.descriptions

    def _expand(self, choice: str, option: str) -> Sequence[int]:
        if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", choice):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            if 1 <= first <= last <= len(self.names):
                return range(first - 1, last)
        if (position := self.find(choice)) is None:
            alike = sum(_words(text) == _words(choice) for text in self.descriptions if text)
            raise InputError(
                f"{option}: {self.source} has {f'{alike} bands called' if alike else 'no band'} {choice!r}; "
                f"give a number from 1 to {len(self.names)} or one of {listing(self.names)}"
            )
        return [position]


def placeholder(position: int) -> str:
    return f"band_{position + 1}"


def list_bands(source: str, rasters: Sequence[Raster]) -> Catalogue:
    """Name bands by their descriptions if those tell them apart, else by their files, else by number."""
    stems = tuple(stem(raster) if len(raster.bands) == 1 else "" for raster in rasters for _ in raster.bands)
    descriptions = _descriptions(rasters)
    catalogue = partial(Catalogue, source, stems=stems, descriptions=descriptions)
    counts = Counter(map(_words, descriptions))
    names = tuple(
        f"{text}_{position + 1}" if text and counts[_words(text)] > 1 else text or placeholder(position)
        for position, text in enumerate(descriptions)
    )
    described = any(descriptions) and descriptions.count("") <= (len(rasters) == 1)  # a mask is often left without
    if described and len(counts) == len(names):
        return catalogue(names=names, naming="descriptions")
    # GDAL and rioxarray call variables Band1 or band_1 by their position. A file's name would end in a suffix.
    variables = all(re.search(rf"[: ]band_?{n}$", raster.name, re.IGNORECASE) for n, raster in enumerate(rasters, 1))
    if len(rasters) > 1 and not variables and len(set(by_file := _file_names(rasters))) == len(names):
        return catalogue(names=tuple(by_file), naming="files")
    if any(words and count == 1 for words, count in counts.items()) and all(descriptions):
        return catalogue(names=names, naming="descriptions")
    return catalogue(names=tuple(map(placeholder, range(len(names)))), naming="numbers")


def _descriptions(rasters: Sequence[Raster]) -> tuple[str, ...]:
    """ENVI writes "Band 1", "Band 2" where it has no names."""
    texts = tuple(band.description for raster in rasters for band in raster.bands)
    is_counted = all(text.casefold().replace(" ", "_") in ("", placeholder(n)) for n, text in enumerate(texts))
    return ("",) * len(texts) if is_counted else texts


def stem(raster: Raster) -> str:
    """The file's name without its suffix, or the variable's name in a container such as netCDF."""
    return Path(raster.name.rpartition(":")[2]).stem


def _file_names(rasters: Sequence[Raster]) -> list[str]:
    """What differs between the files' names: B3 and B4 of LT05_B3_sr.tif and LT05_B4_sr.tif."""
    parts = [re.split(r"[\W_]+", stem(raster)) for raster in rasters]
    start = _shared_length([part[:-1] for part in parts])
    end = _shared_length([part[:start:-1] for part in parts])
    names = []
    for raster, part in zip(rasters, parts, strict=True):
        own = "_".join(part[start : len(part) - end])
        if len(raster.bands) == 1:
            names.append(f"B{own}" if own.isdigit() else own)
        else:
            names += [f"{own}_{band.description or number}" for number, band in enumerate(raster.bands, 1)]
    return names


def _shared_length(lists: list[list[str]]) -> int:
    """How many items all the lists begin with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def _words(name: str) -> tuple[str, ...]:
    """A name without what varies between writers: B02, b2 and "Band 2" are the same."""
    name = re.sub(r"(?<![a-z])(?:band[\W_]*|b)0*(?=\d)", "b", WAVELENGTH.sub("", name).casefold())
    return tuple(re.findall(r"[^\W_]+", name))


def _holds(words: tuple[str, ...], part: tuple[str, ...]) -> bool:
    return any(words[start : start + len(part)] == part for start in range(len(words)))
