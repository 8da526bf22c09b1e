"""Questions about a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from limen.core.records import Array, require
from limen.core.sample import UNLABELLED, Sample
from limen.core.text import fold
from limen.data.memory import Input
from limen.data.options import ANSWER
from limen.data.questions.population import KEY, NUMBER, Line, Population, Spot, columns_of, notes_in
from limen.data.questions.recognising import part_with_answers
from limen.data.run import Run
from limen.data.source import Draw
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.forms import ROW, check_form_name, write_form
from limen.data.tables.options import TableOptions, is_table
from limen.data.tables.table import Table, open_table
from limen.errors import listing


class Rows(Population):
    """The unlabelled rows. An id is a row's number, from 0."""

    def __init__(self, table: Table, draw: Draw) -> None:
        pool = draw.sample.take(draw.sample.unlabelled)
        self._table, self.count = table, draw.population
        self.pool = replace(pool, weights=np.ones(len(pool.rows)))

    def pick(self, ids: Array, run: Run) -> Sample:
        if ((positions := self.positions(ids)) >= 0).all():
            rows = self.pool.rows[positions]
        else:
            found = list(TableBlocks(self._table, self.pool.features).at(ids))
            rows = np.concatenate([self.pool.rows[:0], *(block.rows for _, block in found)])
        return Sample(rows, self.pool.features, np.full(len(rows), UNLABELLED), (), ids=ids[: len(rows)])

    def spots(self, where: Any) -> list[Spot]:
        numbers = np.asarray(where).ravel()
        is_whole = numbers.dtype.kind in "iu" and numbers.min(initial=0) >= 0
        require(is_whole or not numbers.size, "examples in a table are given by the numbers of their rows, from 0")
        return [Spot(number) for number in numbers.astype(np.int64)[:, None]]

    def locate(self, id: int) -> dict[str, Any]:
        return {"row": id}

    def check_name(self, path: Path) -> None:
        check_form_name(path)

    def write(self, path: Path, lines: Sequence[Line], choices: Sequence[str]) -> str:
        numbers = np.array([line.spot.ids[0] for line in lines if line.spot], np.int64)
        added = {name: np.array([line[at] for line in lines]) for at, name in enumerate((NUMBER, ANSWER, KEY))}
        added |= {name: np.array(cells) for name, cells in columns_of(lines).items()}
        return write_form(path, self._table, numbers, {ROW: numbers + 1} | added, {ANSWER: choices})[ANSWER]

    def read(self, file: Input) -> list[Line]:
        require(is_table(file), f"{file} is no table; answers about a table are in the file that `limen ask` wrote")
        table = open_table([file], TableOptions(sheet=part_with_answers(file)))
        endings = [match[1] for name in table.names if (match := re.fullmatch(rf"{KEY}(|_\d+)", fold(name)))]
        number, answer, key, row = (name + "".join(endings[-1:]) for name in (NUMBER, ANSWER, KEY, ROW))
        require(
            table.has(answer) and table.has(row),
            f"{file} needs the columns {answer} and {row} that `limen ask` writes; it has {listing(table.names)}",
        )
        rows = table.numbers(row)
        cells = (table.texts(name) if table.has(name) else [""] * len(rows) for name in (number, answer, key))
        spots = [Spot(np.array([int(each) - 1])) if 1 <= each < 2**53 and each % 1 == 0 else None for each in rows]
        places = (f"record {each}" for each in range(1, len(rows) + 1))
        own = {table.column(name) for name in (number, answer, key, row) if table.has(name)}
        added = (name for name in table.names if name not in own and not self._table.has(name))
        notes = notes_in({name.removesuffix("".join(endings[-1:])): table.texts(name) for name in added}, len(rows))
        return [Line(*each) for each in zip(*cells, spots, places, notes, strict=True)]
