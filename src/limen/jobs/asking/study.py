"""`limen.Study`."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from limen.core.phrases import listed
from limen.core.records import Label, require
from limen.data.memory import stamp
from limen.data.options import Outputs
from limen.data.staging import PathLike
from limen.jobs.asking import concluding
from limen.jobs.asking.files import open_inquiry, require_all_held, save_ledger
from limen.jobs.asking.rounds import draw_questions
from limen.jobs.asking.words import NONE, OF_NO_CLASS, YES, key_of
from limen.jobs.find import check_options, find
from limen.jobs.job import OUTPUTS, Job, Running, answer_files, starting
from limen.jobs.result import Result
from limen.jobs.text.decisions import decision_words

_OF_WRITING = {"model", *(field.name for group in (Outputs, Running) for field in fields(group))}


@dataclass(frozen=True)
class Question:
    """Is this row or pixel of the class? Rows and columns count from 0; `x` and `y` are in the scene's CRS."""

    id: int
    row: int
    column: int | None = None
    x: float | None = None
    y: float | None = None


class Study:
    """Find a class by examples and answers. limen asks where an answer helps most, and learns from each.

    The questions are drawn with known chances, so the same answers give the class's size, the precision and the miss
    rate, with intervals. A sample stays in memory, and only `write` reads all the data again.

    Parameters
    ----------
    data : path, list of paths, frame or xarray object
    examples, label, class_ : optional
        As for `find`. Without examples, start with `add_examples`.
    answers : path, frame, or list of them, optional
        What `limen ask` or `save_answers` wrote, with any answers that were filled in.
    precision : float, default=0.1
        The margin of the class's size that the advice on stopping aims at, as a fraction of that size.
    **options
        Any other argument of `find`.

    Examples
    --------
    >>> study = limen.Study("scene.tif", examples="forest.gpkg")  # doctest: +SKIP
    >>> questions = study.ask(10)  # doctest: +SKIP
    >>> study.answer({question.id: is_forest(question.x, question.y) for question in questions})  # doctest: +SKIP
    >>> study.write("forest.tif")  # doctest: +SKIP
    """

    def __init__(self, data: Any, *, precision: float = concluding.PRECISION, **options: Any) -> None:
        require(0 < precision < 1, f"`precision` is {precision}; give a fraction, as 0.1 for 10%")
        bound = inspect.signature(find).bind(list(data) if isinstance(data, Iterator) else data, **options)
        bound.apply_defaults()
        self._arguments, self._precision = bound.arguments, precision
        files = answer_files(self._arguments["answers"])
        self._stamps = {None, *(stamp(Path(file)) for file in files if isinstance(file, PathLike))}  # of what it holds
        with starting(dict(self._arguments), reads_model=False) as job:
            check_options(job)
            self._inquiry = open_inquiry(job)
        self._filed = self._arguments["answers"], self._answered()

    def ask(self, n: int = 10) -> list[Question]:
        """Draw `n` new questions. Rounds of about ten teach the most, since each starts from the answers so far."""
        with self._running():
            return [self._question(entry) for entry in draw_questions(self._inquiry, n)]

    @property
    def unanswered(self) -> list[Question]:
        """The questions that wait for an answer, in the order to answer them."""
        waiting = (entry for entry in self._inquiry.ledger.questions if not entry.answer)
        return [self._question(entry) for entry in sorted(waiting, key=lambda entry: entry.number)]

    def answer(self, answers: Mapping[int, Any], *, overwrite: bool = False) -> None:
        """Take answers by the questions' ids: True, False, a class's name, or None for "cannot tell".

        An answer that differs from an earlier one needs `overwrite`. If any is refused, none is taken.
        """
        require(hasattr(answers, "items"), "give the answers as a dictionary, such as {question.id: True}")
        self._inquiry.ledger.answer(dict(answers.items()), overwrite)

    def add_examples(self, where: Any, class_: Label | None = None) -> None:
        """Add examples, which teach the model and never enter the estimates.

        Parameters
        ----------
        where : array-like, shapes or GeoDataFrame
            For a table, the numbers of rows, from 0. For a scene, a (row, column) or several, shapely's shapes in
            the scene's CRS, or a GeoDataFrame.
        class_ : optional
            Needed if there are several. A new name is one more class to find, unless the study was given its classes.
        """
        ledger = self._inquiry.ledger
        require(class_ is not None or len(ledger.keys) == 1, "there are several classes; name one with `class_`")
        key = ledger.keys[0] if class_ is None else key_of(class_)
        require(key not in OF_NO_CLASS, f"{class_!r} is an answer, and no name for a class; choose another")
        require(
            key == YES or not ledger.is_nameless,
            f"the class that is sought has no name to tell it from {class_!r}; name it with `class_` from the start",
        )
        self._pick(where, key)
        ledger.names.setdefault(key, class_)

    def add_counter_examples(self, where: Any) -> None:
        """Add rows or pixels that are of no class that is sought, given as for `add_examples`. They are never found."""
        self._pick(where, NONE)

    def _pick(self, where: Any, key: str) -> None:
        inquiry = self._inquiry
        with self._running():
            lost = inquiry.lacking_data(entries := inquiry.ledger.pick(inquiry.population.spots(where), key))
        positions = f" at the positions {listed(map(entries.index, lost))} of those given" * (len(entries) > 1)
        require(not lost, f"the data ends before the example{positions}, or has no values there")
        inquiry.ledger.add(entries)

    @property
    def summary(self) -> Result:
        """The present figures and the advice on stopping, from the sample in memory. It has no map."""
        with self._running() as job:
            view = concluding.present_view(self._inquiry)
            return job.finish(concluding.preview(self._inquiry, view, self._precision), decision_words)

    def write(self, output: PathLike | None = None, **options: Any) -> Result:
        """Decide every pixel or row, and return what `find` returns.

        Parameters
        ----------
        output : path, optional
        **options
            Those of `find` that concern outputs, such as `model`, `probabilities`, `min_area` and `overwrite`.

        Returns
        -------
        Result
        """
        for name in options.keys() - _OF_WRITING:
            known = name in self._arguments
            raise TypeError(f"write takes no {name!r}" + "; give it to limen.Study" * known)
        given = options | ({} if output is None else {"output": output})
        files, filed = self._filed
        with starting(self._arguments | given | {"answers": files}, reads_model=False) as job:
            check_options(job)
            summary, parts = concluding.write(self._inquiry, job, self._precision)
            return job.finish(summary, decision_words, has_unsaved_answers=filed != self._answered(), **parts)

    def save_answers(self, path: PathLike) -> None:
        """Write all questions, answers and added examples, for a later `answers=` or for someone to fill in.

        An existing file is replaced only if all that it holds is in this study too.
        """
        if stamp(Path(path)) not in self._stamps:
            require_all_held(self._inquiry, Path(path))
        save_ledger(self._inquiry, Path(path))
        self._stamps.add(stamp(Path(path)))
        self._filed = path, self._answered()

    def _answered(self) -> list[Any]:
        return [entry for entry in self._inquiry.ledger.entries if entry.answer]

    def __repr__(self) -> str:
        return self.summary.text

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def _question(self, entry: Any) -> Question:
        return Question(entry.number, **self._inquiry.population.locate(int(entry.spot.ids[0])))

    @contextmanager
    def _running(self) -> Iterator[Job]:
        with starting(self._arguments | dict.fromkeys((*OUTPUTS, "writers")), reads_model=False) as job:
            self._inquiry.run = job
            yield job
