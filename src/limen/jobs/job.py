"""The frame of every job: its arguments, its staged outputs and workers, and its result."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias

from limen.core.records import require
from limen.data.memory import is_in_memory
from limen.data.opening import paths_of
from limen.data.options import Options, Outputs, options_of
from limen.data.questions.recognising import refuse_questions
from limen.data.run import Progress, Run, open_workers
from limen.data.staging import PathLike, Staging
from limen.errors import redacted
from limen.jobs.result import Result

Writers: TypeAlias = Mapping[PathLike, Callable[[Result, Path], None]]
"""Further outputs, such as a report: for each, the function that writes a result to a given path."""

INPUTS = ("data", "result", "examples", "answers", "truth", "costs", "holdout", "mask", "area")
"""The arguments that say where something is read from."""

OUTPUTS = ("output", "scores", "probabilities", "regions", "model")
"""And those that say where something is written, but for a job that reads its model."""


@dataclass(frozen=True)
class Running:
    """The arguments that change no result."""

    overwrite: bool = False
    scheduler: str | None = None
    progress: Progress | None = None
    writers: Writers | None = None


@dataclass(frozen=True)
class Job(Run):
    arguments: dict[str, Any]
    writers: Writers
    outputs: dict[str, str]
    decides: bool = True  # without an `output` fit only learns, and its result decides when it is asked to

    def options(self, kind: type[Options]) -> Options:
        return options_of(kind, self.arguments)

    def finish(self, summary: dict[str, Any], words: Callable[[Any], str], sweep: Any = None, **parts: Any) -> Result:
        """Write the further outputs, so that they appear together with the job's own."""
        result = _without_secrets(Result(summary, words(summary), self.arguments, **parts))
        staged = {name: self.staging.path(path) for name, path in self.outputs.items()}
        for output, write in self.writers.items():
            self.progress(f"Writing {Path(output).name}", None)
            write(replace(result, staged=staged, sweep=sweep), self.staging.path(output))
        return result


def job(*groups: type, without: Sequence[str] = ()) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Make a public function of one that takes a started `Job` first.

    It has that one's other parameters, and a keyword for each field of the groups of options and of `Running`.
    """

    def declare(work: Callable[..., Result]) -> Callable[..., Result]:
        _, *own = inspect.signature(work).parameters.values()
        grouped = (each for group in (*groups, Running) for each in inspect.signature(group).parameters.values())
        taken = {*without, *(parameter.name for parameter in own)}
        keywords = {each.name: each.replace(kind=each.KEYWORD_ONLY) for each in grouped if each.name not in taken}
        signature = inspect.Signature([*own, *keywords.values()], return_annotation=Result)

        @wraps(work)
        def run(*positional: Any, **named: Any) -> Result:
            bound = signature.bind(*positional, **named)
            bound.apply_defaults()
            with starting(bound.arguments, reads_model=own[0].name == "model", command=work.__name__) as started:
                result = work(started, **{parameter.name: started.arguments[parameter.name] for parameter in own})
            if hasattr(result.data, "release"):  # a notebook keeps its results, and they their scenes
                result.data.release()
            return result

        run.__signature__ = signature  # type: ignore[attr-defined]
        return run

    return declare


@contextmanager
def starting(arguments: dict[str, Any], reads_model: bool, command: str = "find") -> Iterator[Job]:
    """Refuse unusable outputs before any work, and publish them all if the block ends without an error."""
    progress, writers = arguments.pop("progress"), arguments.pop("writers", None) or {}
    only_learns = command == "fit"
    if isinstance(arguments.get("data"), Iterator):  # such as a glob, which can be read only once
        arguments["data"] = list(arguments["data"])
    for name in (name for name in ("result", "truth") if isinstance(arguments.get(name), Result)):
        arguments[name] = arguments[name].as_input()
    given = arguments.get("data")
    held: list[Any] = list(filter(is_in_memory, given if isinstance(given, list | tuple) else [given]))
    # An array may be changed in place before its map is asked for.
    is_changeable = any(hasattr(each, "dims") and each.__dask_graph__() is None for each in held)
    decides = not only_learns or is_changeable or options_of(Outputs, arguments) != Outputs()
    require(
        not (only_learns and decides) or arguments["output"] is not None or bool(held),
        "`reasons` are columns of the decided table; name that with `output`"
        if arguments.get("reasons")
        else "the options for a map need the map itself; name it with `output`",
    )
    written = [name for name in OUTPUTS if not (name == "model" and reads_model)]
    outputs = {name: str(arguments[name]) for name in written if arguments.get(name) is not None}
    inputs = [arguments.get(name) for name in ("examples", "truth", "costs", "holdout", *["model"] * reads_model)]
    inputs += answer_files(arguments.get("answers"))
    subject = "data" if "data" in arguments else "result"
    inputs = [x for x in (*paths_of(arguments.get(subject), subject), *inputs) if isinstance(x, PathLike)]
    with (
        Staging([*outputs.values(), *writers], inputs, arguments["overwrite"]) as staging,
        open_workers(arguments.get("scheduler")) as workers,
    ):
        if command != "ask":  # which may replace questions that have no answers
            refuse_questions([*outputs.values(), *writers])
        yield Job(staging, workers, progress or (lambda step, fraction: None), arguments, writers, outputs, decides)


def answer_files(answers: Any) -> list[Any]:
    """One or several may be given."""
    return [] if answers is None else list(answers) if isinstance(answers, list | tuple) else [answers]


def _without_secrets(result: Result) -> Result:
    """Only the addresses that the job was given are changed: a class or a category may look like one too."""
    given = [result.arguments.get(name) for name in (*INPUTS, "scheduler") if name != "costs"]
    places = [place for value in given for place in (value if isinstance(value, list | tuple) else [value])]
    texts = sorted((str(place) for place in places if isinstance(place, PathLike)), key=len, reverse=True)
    secret = [text for text in texts if redacted(text) != text]

    def hide(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hide(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(hide, value))
        for address in secret:
            if isinstance(value, PathLike) and address in str(value):
                value = str(value).replace(address, redacted(address))
        return value

    return replace(result, summary=hide(result.summary), text=hide(result.text), arguments=hide(result.arguments))
