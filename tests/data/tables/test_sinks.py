import csv
import datetime
import decimal
import json
import pickle
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
from numpy.testing import assert_array_equal
from table_files import MATRIX, ROWS, as_csv, learn, read_matrix, save, table_of

from limen.core.features import Feature
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.formats import parquet
from limen.data.tables.formats import text as delimited
from limen.data.tables.formats import workbook_writer as workbook_sink
from limen.data.tables.formats.results import Categorical
from limen.data.tables.sinks import open_sink
from limen.errors import InputError

CLASSES = ("=no", 'yes, "é"')
TYPED = pa.table(
    {
        "x": pa.array([0.1, None, 3], pa.float32()),
        "big": [2**60 + 1, 2, None],
        "money": [decimal.Decimal("1.10"), None, decimal.Decimal("3.00")],
        "when": pa.array([0, 1, None], pa.timestamp("ns", "UTC")),
        "day": [datetime.date(1850, 1, 1), datetime.date(2024, 2, 3), None],
        "city": pa.array(["=1+1", "Oslo", None]).dictionary_encode(),
        "tags": [["a", "b"], [], None],
        "shape": [b"\x01\xff", None, b""],
    }
).replace_schema_metadata({"made by": "someone"})


def write(path, output, features=()):
    """Add results that alternate between the classes, with each row's position and a half as its score."""
    source = TableBlocks(table_of(path), features)
    with open_sink(output, source, ["predicted", "score"]) as sink:
        source, encode = pickle.loads(pickle.dumps((source, sink.encode)))
        for chunk in source.chunks():
            block = source.read(pickle.loads(pickle.dumps(chunk)))
            positions = chunk.first_row + np.arange(len(block.rows))
            sink.write(encode(block, {"predicted": Categorical(positions % 2, CLASSES), "score": positions + 0.5}))
    return output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_keeps_its_rows_as_typed_and_its_dialect(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 5)
    text = 'id;x;note\r\n007;1,50;"forêt\r\n""b"""\r\n"008"; 2 ;5" pipe\r\n'
    expected = (
        'id;x;note;predicted;score\r\n007;1,50;"forêt\r\n""b""";=no;0,5\r\n"008"; 2 ;5" pipe;"yes, ""é""";1,5\r\n'
    )
    assert write(save(tmp_path, text.encode(encoding)), tmp_path / "out.csv").read_bytes() == expected.encode(encoding)


@pytest.mark.parametrize("first", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("second", ["csv", "tsv", "csv.gz", "csv.bz2", "csv.zst", "parquet", "xlsx"])
def test_every_format_carries_every_column_into_every_other(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 50)
    path = save(tmp_path, as_csv())
    features = learn(path).sample.features
    table = table_of(write(write(path, tmp_path / f"a.{first}", features), tmp_path / f"b.{second}", features))
    assert table.names[-4:] == ("predicted", "score", "predicted_2", "score_2")
    assert table.texts("id") == [row[0] for row in ROWS]
    assert table.texts("predicted") == table.texts("predicted_2") == [*CLASSES, *CLASSES, CLASSES[0]]
    assert_array_equal(table.numbers("score_2"), np.arange(5) + 0.5)
    assert_array_equal(read_matrix(table, features), MATRIX)


def test_parquet_keeps_its_types_and_metadata(tmp_path):
    pq.write_table(TYPED, tmp_path / "data.parquet")
    written = pq.read_table(write(tmp_path / "data.parquet", tmp_path / "out.parquet"))
    assert written.select(TYPED.column_names).equals(pq.read_table(tmp_path / "data.parquet"), check_metadata=True)


def test_one_large_row_group_is_read_in_small_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 6_400)
    pq.write_table(pa.table({"x": np.arange(1_000) + 0.5}), tmp_path / "data.parquet")
    assert max(chunk.rows for chunk in TableBlocks(table_of(tmp_path / "data.parquet"), ()).chunks()) == 100
    written = pq.read_table(write(tmp_path / "data.parquet", tmp_path / "out.parquet"))
    assert written["x"].to_pylist() == written["score"].to_pylist() == [row + 0.5 for row in range(1_000)]


def test_parts_of_different_types_are_written_in_one_that_holds_both(tmp_path):
    (tmp_path / "parts").mkdir()
    pq.write_table(pa.table({"x": [1], "code": [7]}), tmp_path / "parts" / "a.parquet")
    pq.write_table(pa.table({"code": ["A7"], "x": [2.5]}), tmp_path / "parts" / "b.parquet")
    written = pq.read_table(write(tmp_path / "parts", tmp_path / "out.parquet"))
    assert written.select(["x", "code"]).to_pydict() == {"x": [1, 2.5], "code": ["7", "A7"]}


def test_any_parquet_type_can_be_written_as_text(tmp_path):
    pq.write_table(TYPED, tmp_path / "data.parquet")
    first = write(tmp_path / "data.parquet", tmp_path / "out.csv").read_text("utf-8").splitlines()[1]
    assert (
        first
        == '0.1,1152921504606846977,1.10,1970-01-01 00:00:00.000000000Z,1850-01-01,=1+1,"[""a"", ""b""]",01ff,=no,0.5'
    )


def test_what_a_workbook_would_change_goes_in_as_text(tmp_path):
    pq.write_table(TYPED, tmp_path / "data.parquet")
    cells = openpyxl.load_workbook(write(tmp_path / "data.parquet", tmp_path / "out.xlsx")).active[2]
    assert [cell.value for cell in cells[:6]] == [
        0.1,
        str(2**60 + 1),
        1.1,
        "1970-01-01 00:00:00+00:00",
        "1850-01-01",
        "=1+1",
    ]
    assert "f" not in {cell.data_type for cell in cells}


def test_a_workbook_keeps_the_type_of_each_cell(tmp_path):
    rows = [("x", "mixed"), (1, "007"), (2.5, 7), (3, datetime.datetime(2024, 2, 3, 4, 5)), (4, True)]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "data.xlsx")
    sheet = openpyxl.load_workbook(write(tmp_path / "data.xlsx", tmp_path / "out.xlsx")).active
    assert list(sheet.iter_rows(max_col=2, values_only=True)) == rows


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_columns_of_the_same_name_are_all_kept(tmp_path, name):
    table = table_of(write(save(tmp_path, "x,x,,Score\n1,2,3,4\n5,6,7,8\n"), tmp_path / name, (Feature("x"),)))
    assert table.names == ("x", "x (2)", "column 3", "Score", "predicted_2", "score_2")
    assert [table.numbers(name)[0] for name in table.names[:4]] == [1, 2, 3, 4]


def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="a cell cannot hold 40,000 characters"):
        write(save(tmp_path, "x,note\n1," + "a" * 40_000), tmp_path / "out.xlsx")
    monkeypatch.setattr(workbook_sink, "MAX_ROWS", 4)
    with pytest.raises(InputError, match="does not fit a sheet of 4 rows"):
        write(save(tmp_path, as_csv()), tmp_path / "out.xlsx")
    with pytest.raises(InputError, match=r"cannot write a table as out\.xls"):
        write(save(tmp_path, as_csv()), tmp_path / "out.xls")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_full_disk_is_not_passed_over(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        write(save(tmp_path, as_csv()), tmp_path / name)


@pytest.mark.parametrize("name", ["out.tsv", "out.csv"])
def test_rows_with_stray_quotes_are_written_so_that_any_reader_finds_them(tmp_path, name):
    path = save(tmp_path, 'x\tplace\ty\n1\t"Long Acre\t1\n2\theath\t2\n3\tpipe of 8"\t3\n', "data.tsv")
    lines = write(path, tmp_path / name).read_text("utf-8").splitlines()
    places = [row["place"] for row in csv.DictReader(lines, delimiter="\t" if name == "out.tsv" else ",")]
    assert places == table_of(tmp_path / name).texts("place") == ['"Long Acre', "heath", 'pipe of 8"']


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_far_dates_from_spark_are_learned_and_carried_as_they_are(tmp_path, name):
    days = np.array(["9999-12-31", "0001-01-01", "2024-02-03"], "datetime64[D]")
    path, features = tmp_path / "data.parquet", (Feature("until", "date"),)
    table = pa.table({"x": [1, 2, 3], "until": days.astype("datetime64[us]")})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert_array_equal(read_matrix(table_of(path), features)[:, 0], days.astype(int))
    assert [text[:10] for text in table_of(write(path, tmp_path / name)).texts("until")] == list(days.astype(str))


def test_nanoseconds_from_impala_are_kept_and_sparks_list_of_columns_is_not(tmp_path):
    table = pa.table({"at": pa.array([1_000_000_001, None], pa.timestamp("ns"))})
    table = table.replace_schema_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
    pq.write_table(table, tmp_path / "data.parquet", use_deprecated_int96_timestamps=True)
    written = pq.read_table(write(tmp_path / "data.parquet", tmp_path / "out.parquet"))
    assert (written["at"], written.schema.metadata or {}) == (table["at"], {})


def test_geoparquet_parts_are_described_together(tmp_path):
    def part(name, kind, box, code):
        column = {"encoding": "WKB", "crs": pyproj.CRS(code).to_json_dict(), "geometry_types": [kind], "bbox": box}
        geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}
        table = pa.table({"shape": [b"\x01"]}).replace_schema_metadata({"geo": json.dumps(geo), "pandas": "{}"})
        pq.write_table(table, tmp_path / "parts" / name)
        return column["crs"]

    (tmp_path / "parts").mkdir()
    crs = part("a.parquet", "Polygon", [0, 0, 1, 1], 32633)
    part("b.parquet", "Point", [5, 5, 6, 6], 32633)
    metadata = pq.read_schema(write(tmp_path / "parts", tmp_path / "out.parquet")).metadata
    assert list(metadata) == [b"geo"]
    expected = {"encoding": "WKB", "crs": crs, "geometry_types": ["Point", "Polygon"]}
    assert json.loads(metadata[b"geo"])["columns"] == {"shape": expected}
    part("c.parquet", "Point", [5, 5, 6, 6], 4326)
    with pytest.raises(InputError, match=r"c\.parquet differ in the CRS"):
        write(tmp_path / "parts", tmp_path / "out.parquet")
