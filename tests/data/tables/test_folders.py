import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import table_of

from limen.errors import InputError


def put(folder, name, content):
    """Text, or a number as a row of Parquet."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        pq.write_table(pa.table({"x": [content]}), path)


def commit(folder, version, *actions):
    put(folder, f"_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)))


def test_every_part_is_read_with_its_partition_whatever_its_format(tmp_path):
    parts = {"k=a/000000_0": 1, "k=a/000001_0.snappy": 2, "k=b%2Cc/more.csv": "x\n3\n", "k=d/last.parquet": 4}
    aside = {"_SUCCESS": "", "README.txt": "Parts", "manifest.json": "{}", "k=a/.0.crc": "x", "k=a/000002_0": ""}
    for name, content in (parts | aside).items():
        put(tmp_path, name, content)
    pd.DataFrame({"x": [5]}).to_excel(tmp_path / "k=d" / "sheet.xlsx", index=False)
    table = table_of(tmp_path)
    assert (table.texts("x"), table.texts("k")) == (list("12345"), ["a", "a", "b,c", "d", "d"])
    assert table_of(tmp_path / "k=a" / "000000_0").texts("x") == ["1"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.orc", "ORC", r"b\.orc may hold rows"),
        ("000000_0", "1\x012\n", "000000_0 may hold rows"),
        ("part-1.json", '{"x": 2}', "may hold rows"),
        ("a.parquet.bak", 1, "may hold rows"),
        ("a.csv", "x\n1\n", r"may be a copy of a\.csv"),
        ("metadata/v1.metadata.json", "{}", "Iceberg table.*export it"),
        (".hoodie/hoodie.properties", "", "Hudi table.*export it"),
    ],
)
def test_a_folder_that_cannot_be_read_whole_is_refused(tmp_path, name, content, message):
    put(tmp_path, "a.parquet", 1)
    put(tmp_path, name, content)
    with pytest.raises(InputError, match=message):
        table_of(tmp_path)


def test_a_delta_table_is_read_as_its_log_has_it(tmp_path):
    for number, name in enumerate(["k=a/old.parquet", "k=a/new one.parquet", "zz/b.parquet", "k=a/aborted.parquet"]):
        put(tmp_path, name, number)
    old, new, other = (
        {"add": {"path": path, "partitionValues": {"k": value}}}
        for path, value in [("k=a/old.parquet", "a"), ("k=a/new%20one.parquet", "a"), ("zz/b.parquet", "b")]
    )
    commit(tmp_path, 0, old, other)
    commit(tmp_path, 1, new, {"remove": old["add"]})
    assert (table_of(tmp_path).texts("x"), table_of(tmp_path).texts("k")) == (["1", "2"], ["a", "b"])
    assert table_of(tmp_path / "k=a").texts("x") == ["1"]

    (tmp_path / "_delta_log" / f"{0:020}.json").unlink()
    with pytest.raises(InputError, match=r"log of .* is incomplete"):
        table_of(tmp_path)
    add = pa.struct({"path": pa.string(), "partitionValues": pa.map_(pa.string(), pa.string())})
    checkpoint = pa.Table.from_pylist([old, other], pa.schema({"add": add}))
    pq.write_table(checkpoint, tmp_path / "_delta_log" / f"{0:020}.checkpoint.parquet")
    pq.write_table(checkpoint, tmp_path / "_delta_log" / f"{1:020}.checkpoint.{1:010}.{2:010}.parquet")  # half of one
    assert (table_of(tmp_path).texts("x"), table_of(tmp_path).texts("k")) == (["1", "2"], ["a", "b"])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"add": {"path": "a.parquet", "deletionVector": {"cardinality": 1}}}, "deletion vectors"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"protocol": {"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}}, "catalogManaged"),
        ({"add": {"path": "gone.parquet"}}, r"has rows in gone\.parquet"),
    ],
)
def test_a_delta_table_that_its_files_do_not_describe_is_refused(tmp_path, action, message):
    put(tmp_path, "a.parquet", 1)
    commit(tmp_path, 0, {"add": {"path": "a.parquet"}})
    commit(tmp_path, 1, action)
    with pytest.raises(InputError, match=message):
        table_of(tmp_path)
