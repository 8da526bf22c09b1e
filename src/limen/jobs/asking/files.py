"""Files of questions and answers: read so that none is misplaced, and written so that none is lost."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from limen.core.phrases import listed
from limen.core.records import require
from limen.data.memory import as_input
from limen.data.questions.population import KEY
from limen.data.questions.recognising import holds_questions, parts_of
from limen.data.questions.ticket import is_same_row
from limen.data.staging import Staging
from limen.errors import InputError
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.ledger import Entry
from limen.jobs.job import Job, answer_files


def open_inquiry(job: Job, output: Any = None) -> Inquiry:
    """With the job's `answers` in its ledger."""
    files = [as_input(file, "answers") for file in answer_files(job.arguments["answers"])]
    for file in (file for file in files if isinstance(file, str | Path)):
        require(Path(file).exists(), f"{file} does not exist; `limen ask` writes the questions")
    inquiry = Inquiry(job, output)
    read_answers(inquiry, files)
    return inquiry


def read_answers(inquiry: Inquiry, files: Sequence[Any]) -> None:
    read = [(str(file), inquiry.population.read(file)) for file in files]
    inquiry.ledger.meet([line for _, lines in read for line in lines])
    for file, lines in read:
        entries = list(inquiry.ledger.entries_in(lines, file))
        _require_own(inquiry, entries, file)
        inquiry.ledger.add(entries)
        asked = {key for entry in entries for key in entry.asked}
        picked = {entry.answer for entry in entries if not entry.ticket}
        require(
            not asked or not (asked | picked).isdisjoint(inquiry.ledger.keys),
            f"{file} was asked about another class: {listed(inquiry.ledger.names[key] for key in sorted(asked))}; "
            "give the `class_` that `limen ask` had",
        )
    lost = [entry.name for entry in inquiry.lacking_data(inquiry.ledger.picked)]
    require(
        not lost,
        f"{listed(file for file, _ in read)}: the data does not reach {listed(lost)}, or is masked there; remove "
        "that from the file, or give the data, `mask` and `area` that it was picked in",
    )


def _require_own(inquiry: Inquiry, entries: Sequence[Entry], file: str) -> None:
    """That the questions were about this data, and are still where they were asked."""
    questions, population = [(entry, entry.ticket) for entry in entries if entry.ticket], inquiry.population
    data, is_scene = inquiry.source.data.name, inquiry.source.unit == "pixel"

    def refuse(wrong: list[Entry], fault: str) -> None:
        numbers = listed(sorted(entry.number for entry in wrong))
        require(not wrong, f"{file}: {'questions' if len(wrong) > 1 else 'question'} {numbers} {fault}")

    remedy = "give the data that `limen ask` had"
    elsewhere = [entry for entry, ticket in questions if ticket.grid != population.grid]
    refuse(elsewhere, f"came from {'another scene' if is_scene else 'other data'} than {data}; {remedy}")
    moved = [entry for entry, ticket in questions if entry.spot.ids.tolist() != [ticket.id]]
    refuse(moved, f"moved since limen asked; undo that, or clear the {KEY} to keep the answer as an example")
    ids = np.unique(np.array([ticket.id for _, ticket in questions], np.int64))
    positions = population.positions(ids)
    found = population.pool.take(positions) if (positions >= 0).all() else population.pick(ids, inquiry.run)
    rows = dict(zip(np.asarray(found.ids).tolist(), found.rows, strict=True))
    inquiry.without_data |= set(ids.tolist()) - rows.keys()
    changed = [
        entry
        for entry, ticket in questions
        if (not is_same_row(ticket, population.all_marks(rows[ticket.id])) if ticket.id in rows else not is_scene)
    ]
    how = "on another date or in other bands" if is_scene else "when rows are sorted or most columns go"
    refuse(changed, f"had other values than {data} has there, as {how}; {remedy}")


def write_entries(inquiry: Inquiry, entries: Sequence[Entry], path: Path) -> str:
    """Return the name of the field for the answers."""
    inquiry.population.check_name(path)
    ledger = inquiry.ledger
    lines = [ledger.line(entry) for entry in sorted(entries, key=lambda entry: (not entry.ticket, entry.number))]
    return inquiry.population.write(path, lines, ledger.choices)


def require_one_part(path: Path) -> None:
    parts = [name for name, headings in parts_of(path).items() if headings]
    require(
        len(parts) < 2,
        f"{path} has the sheets or layers {listed(parts)}, and saving would keep only the answers; move the others",
    )


def save_ledger(inquiry: Inquiry, path: Path) -> None:
    """In the place of any file of that name, unless that has other sheets or layers."""
    require_one_part(path)
    with Staging([path], inquiry.source.data.files, overwrite=True) as staging:
        write_entries(inquiry, inquiry.ledger.entries, staging.path(path))


def require_all_held(inquiry: Inquiry, path: Path) -> None:
    """That a file is one of answers, and that the ledger has each of those and of its notes."""
    ledger = inquiry.ledger
    held = {(entry.spot.ids.tobytes(), entry.answer, *entry.notes.items()) for entry in ledger.entries}
    filled = (each for each in ledger.entries_in(inquiry.population.read(path), str(path)) if each.answer or each.notes)
    require(
        all((each.spot.ids.tobytes(), each.answer, *each.notes.items()) in held for each in filled),
        f"{path} holds answers that this study lacks; choose another name, or open the study with it as `answers`",
    )


def require_no_answers(inquiry: Inquiry, path: Path) -> None:
    """Even `overwrite` does not replace a file in which someone has answered."""
    try:
        is_answered = path.exists() and any(line.answer for line in inquiry.population.read(path))
    except InputError:
        is_answered = holds_questions(path)
    require(
        not is_answered,
        f"{path} holds answers, which would be lost; give it as `answers`, and name the new questions otherwise",
    )
