"""Write questions and answers so that none is ever lost."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from limen.core.records import require
from limen.data.questions.population import Line
from limen.data.staging import Staging
from limen.errors import InputError
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.ledger import Entry


def save_entries(inquiry: Inquiry, entries: Sequence[Entry], path: Path, overwrite: bool | None) -> None:
    """With `overwrite` None, a file is replaced if it is one of answers, and all of those are among the entries."""
    if overwrite is None and path.exists():
        held = {_gist(inquiry.ledger.line(entry, inquiry.keys)) for entry in entries}
        lost = [line for line in inquiry.population.read(path) if line.answer and _gist(line) not in held]
        require(not lost, f"{path} holds answers that this study lacks; choose another name, or give it as `answers`")
    with Staging([path], inquiry.source.data.files, overwrite is not False) as staging:
        write_entries(inquiry, entries, staging.path(path))


def write_entries(inquiry: Inquiry, entries: Sequence[Entry], path: Path) -> str:
    """Return the name of the field for the answers."""
    inquiry.population.check_name(path)
    ledger, keys = inquiry.ledger, inquiry.keys
    lines = [ledger.line(entry, keys) for entry in sorted(entries, key=lambda entry: entry.number)]
    return inquiry.population.write(path, lines, ledger.choices(keys))


def require_no_answers(inquiry: Inquiry, path: Path) -> None:
    """Even `overwrite` does not replace a file in which someone has answered."""
    lines: list[Line] = []
    with suppress(InputError):  # then it is no such file
        lines = inquiry.population.read(path)
    require(
        not any(line.answer for line in lines),
        f"{path} holds answers, which would be lost; give it as `answers`, and choose another name for the new questions",
    )


def _gist(line: Line) -> bytes | None:
    return line.spot and line.spot.ids.tobytes()
