"""What a job hands back."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from limen.core.records import require
from limen.data.memory import Published, Stamp, stamp
from limen.errors import InputError
from limen.jobs.text.notebook import as_html
from limen.maths.find.model import Finder
from limen.maths.find.several.model import MultiFinder
from limen.model_file.schema import SavedModel


class Answer(NamedTuple):
    """To a question, or something picked by hand. `ids` are of its row or pixels, and `word` is as in a file.

    For one class, `score` is what the model would give it without that answer.
    """

    name: str
    word: str
    ids: Any
    is_question: bool
    score: float | None


@dataclass(frozen=True, repr=False, eq=False)
class Result(Mapping[str, Any]):
    """The summary of a job: a mapping with the keys of `--json`, which prints in plain words.

    Attributes
    ----------
    map : xarray.DataArray
        For a scene, the codes of the classes on its grid, with 255 for nodata. That of a large scene is lazy.
    table : frame
        For a table, its rows with the decisions added: a frame of the kind given, or for a file one of pandas.
        For `sample`, the points or rows to label.
    summary : dict
        The same keys and values as a plain dictionary.
    text : str
        The summary in words.
    arguments : dict
        The arguments of the job, enough to repeat it, but with *** for an address's signature or password.
    saved : SavedModel or None
        The model as its file holds it. `limen.apply`, `limen.save` and `limen.export` accept the result itself.
    data : Scene, Table or None
        The opened data.
    draw : object or None
        The rows that the model learned from, and where they lie.
    validation : object or None
        For fit, the held-out decisions and probabilities of those rows.
    staged : mapping
        For a job's `writers` only: where each output lies until it is published.
    kept : object or None
        What `map` or `table` is made from, when it is first asked for.
    stamps : mapping
        If nothing is kept: the size and time of each file that has yet to be decided.
    answered : tuple
        For find with answers, each of those and where it lies.
    has_unsaved_answers : bool
        Whether a `Study` held answers that the `arguments` lack.
    sweep : callable or None
        For the `writers` of find only: gives the summaries at other thresholds.
    """

    summary: dict[str, Any]
    text: str
    arguments: dict[str, Any]
    saved: SavedModel | None = None
    data: Any = None
    draw: Any = None
    validation: Any = None
    staged: Mapping[str, Path] = field(default_factory=dict)
    kept: Any = None
    stamps: Mapping[Any, Stamp] = field(default_factory=dict)
    answered: tuple[Answer, ...] = ()
    has_unsaved_answers: bool = False
    sweep: Any = None

    @cached_property
    def map(self) -> Any:
        require(self["command"] != "check", "the result of check has no map")
        require(self["unit"] == "pixel", "this result has no map; its rows are in .table")
        return self.decided().map()

    @cached_property
    def table(self) -> Any:
        require(self["command"] != "check", "the result of check has no table; its figures are in .summary")
        require(self["unit"] != "pixel", "this result has no table; its pixels are in .map")
        return self.decided().table()

    def decided(self) -> Any:
        """What is `kept`. Without an `output`, fit has yet to decide its data."""
        if self.kept is not None:
            return self.kept
        from limen.jobs.apply import apply

        for file, then in self.stamps.items():
            require(stamp(Path(file)) == then, f"{file} has been moved or changed since the fit; use `limen.apply`")
        shared = inspect.signature(apply).parameters.keys() & self.arguments.keys() - {"model", "bands"}  # it has those
        arguments = {name: self.arguments[name] for name in shared}
        if (frame := getattr(self.data, "frame", None)) is not None:
            arguments["data"] = frame  # as it was then
        return apply(self, force=True, **arguments).kept

    def as_input(self) -> Any:
        """Its decisions or its sample, for another job to read."""
        require(self["command"] != "check", "the result of check holds no decisions; give that of find, fit or apply")
        if self["command"] == "sample" and "output" in self["outputs"] and "table" not in vars(self):
            return self["outputs"]["output"]  # which has been labelled since
        if isinstance(file := getattr(self.kept, "file", None), Published) and self["command"] != "sample":
            return file.locate()
        return self.map if self["unit"] == "pixel" else self.table

    @property
    def estimator(self) -> Any:
        """The model as a fitted scikit-learn estimator."""
        return as_estimator(self.saved)

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.summary)

    def __len__(self) -> int:
        return len(self.summary)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return as_html(self.text, self.kept)


def as_estimator(saved: SavedModel | None) -> Any:
    from limen.estimators.boundary import BoundaryClassifier
    from limen.estimators.significance import SignificanceClassifier

    if saved is None:
        raise InputError("this result holds no model; those of find, fit and apply do")
    require(not isinstance(saved.model, MultiFinder), "a model of several classes has no estimator; use `limen.apply`")
    kind: Any = SignificanceClassifier if isinstance(saved.model, Finder) else BoundaryClassifier
    estimator = kind.from_model(saved.model)
    estimator._saved = saved  # so that saving or applying it does not forget its bands
    estimator._applicability = saved.model.profile and saved.model.profile.applicability
    if saved.missing:
        from limen.data.tables.parse.notation import read_missing

        estimator._missing = read_missing(saved.missing)
    return estimator
