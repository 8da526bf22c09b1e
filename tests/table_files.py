"""A small table in many spellings, and short ways to read it back."""

import csv
import io

import numpy as np

from limen.core.sample import Quota
from limen.data.options import LabelOptions
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.options import TableOptions
from limen.data.tables.sampling import sample_table
from limen.data.tables.table import open_table

HEADER = ["id", "amount", "age", "since", "city", "class"]
ROWS = [
    ["007", "1234.5", "31", "2024-01-15", "Paris", "good"],
    ["008", "0.25", "45", "2024-02-03", "Zürich", "bad"],
    ["009", "-17.125", "31", "2023-11-28", "Paris", "good"],
    ["010", "", "60", "2024-03-04", "Oslo", "bad"],
    ["011", "2500000", "22", "1970-01-02", "", "good"],
]
MATRIX = [
    [1234.5, 31, 19737, 1],
    [0.25, 45, 19756, 2],
    [-17.125, 31, 19689, 1],
    [np.nan, 60, 19786, 0],
    [2500000, 22, 1, np.nan],
]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def with_column(name, cells):
    at = HEADER.index(name)
    return [HEADER, *([*row[:at], cell, *row[at + 1 :]] for row, cell in zip(ROWS, cells, strict=True))]


def save(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def table_of(path, **options):
    return open_table([path], TableOptions(**options))


def draw_for_fit(table, max_rows, seed=0, map_chunks=map, **labels):
    return sample_table(table, None, LabelOptions(**labels), Quota(max_rows), seed, map_chunks)[0]


def draw_for_find(table, examples=None, **labels):
    return sample_table(table, examples, LabelOptions(**labels), Quota(1_000, 1_000))[0]


def learn(path, **options):
    return draw_for_fit(table_of(path, **options), label="class", max_rows=100_000)


def read_matrix(table, features):
    source = TableBlocks(table, features)
    return np.concatenate([source.read(chunk).rows for chunk in source.chunks()])
