"""Seeded property tests: a table survives any mix of dialects, and any bytes give a table or a message."""

import csv
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st
from table_files import as_csv, learn, save, table_of

from limen.data.tables.formats import text as delimited
from limen.errors import InputError

AWKWARD_TEXT = st.text('ab é,;|\t"\n\r', max_size=8).map(lambda text: f"w{text}w")
NUMBER = st.floats(-1e6, 1e6).map(lambda value: f"{value:.2f}")
CHUNKS = st.sampled_from([61, 1 << 20])
SCRAPS = [
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r\n",
    b'"',
    b" ",
    b"1",
    b"2.5",
    b"1,234",
    b"x",
    b"class",
    b"NA",
    b"inf",
    b"1/2/2024",
]


@st.composite
def saved_tables(draw):
    """The text of a file, its names, and its columns."""
    kinds = [NUMBER, *draw(st.lists(st.sampled_from([NUMBER, AWKWARD_TEXT]), min_size=1, max_size=5))]
    kinds = draw(st.permutations(kinds))
    rows = draw(st.lists(st.tuples(*kinds), min_size=2, max_size=12))
    delimiter, line_end = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    if draw(st.booleans()):
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    names = [f"name {position}" for position in range(len(kinds))]
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    trailing = delimiter * draw(st.integers(0, 2))
    lines = [
        as_csv([row], delimiter=delimiter, quoting=quoting, lineterminator="\r\n")[:-2] + trailing
        for row in [names, *rows]
    ]
    for _ in range(draw(st.integers(0, 2))):
        lines.insert(draw(st.integers(0, len(lines))), draw(st.sampled_from(["", " ", delimiter * len(names)])))
    title = draw(
        st.sampled_from([[], ["Export"], ["Export" + delimiter * (len(names) - 1)], ["# Export", "# 2024", ""]])
    )
    return line_end.join(title + lines) + draw(st.sampled_from(["", line_end])), names, list(zip(*rows, strict=True))


@settings(max_examples=150)
@example(('a;b\n0,00;"w\r,w"\n0,00;"w\r,w"', ["a", "b"], [("0,00",) * 2, ("w\r,w",) * 2]), "utf-8", 61)
@given(saved_tables(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), CHUNKS)
def test_every_cell_comes_back_whatever_the_dialect(saved, encoding, chunk_bytes):
    text, names, columns = saved
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(delimited, "CHUNK_BYTES", chunk_bytes):
        table = table_of(save(Path(folder), text.encode(encoding)))
        assert list(table.names) == names
        assert [tuple(table.texts(name)) for name in names] == columns


@settings(max_examples=400)
@given(
    st.sampled_from([b"", b"x,class\n1,a\n2,b\n"]),
    st.lists(st.sampled_from(SCRAPS) | st.binary(max_size=2), max_size=40),
    CHUNKS,
)
def test_any_bytes_give_a_table_or_a_one_line_message(start, scraps, chunk_bytes):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(delimited, "CHUNK_BYTES", chunk_bytes):
        path = save(Path(folder), start + b"".join(scraps))
        try:
            table = table_of(path)
            assert {len(table.texts(name)) for name in table.names} == {sum(chunk.rows for chunk in table.chunks())}
            learn(path)
        except InputError as error:
            assert "\n" not in str(error)
