import bz2
import csv
import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from table_files import HEADER, MATRIX, ROWS, as_csv, learn, read_matrix, save, table_of, with_column

from limen.core.features import UNSEEN, Feature
from limen.data.tables.formats import header as layout
from limen.data.tables.formats import text as delimited
from limen.data.tables.formats import workbook
from limen.data.tables.options import TableOptions
from limen.data.tables.table import open_table
from limen.errors import InputError

CLEAN = as_csv()
LINES = CLEAN.splitlines()
GERMAN = as_csv(with_column("amount", ["1.234,5", "0,25", "-17,125", "", "2.500.000"]), delimiter=";")
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "bars": as_csv(delimiter="|"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "spaces before quotes": as_csv(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "stray spaces": CLEAN.replace(",", " , "),
    "decimal commas": GERMAN,
    "thousands": as_csv(with_column("amount", ["1,234.5", "0.25", "(17.125)", "N/A", "$2,500,000"])),
    "spaced thousands": GERMAN.replace("1.234", "1\N{NO-BREAK SPACE}234").replace(".500.", " 500 "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows code page": GERMAN.encode("cp1252"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Loans, 2024\n\n" + CLEAN,
    "title padded by a spreadsheet": "Loans,,,,,\nRows:,5,,,,\n,,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "group names above the header": "who,loan,loan,loan,where,result\n" + CLEAN,
    "empty rows": "\n".join([*LINES[:2], "", "  ", ",,,,,", *LINES[2:], ",,,,,", ""]),
    "empty columns": "\n".join("," + line.replace(",", ",,", 1) for line in LINES),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "names in capitals": "\n".join([LINES[0].upper(), *LINES[1:]]),
    "labels in any case": as_csv(with_column("class", ["good", "bad", " GOOD", "Bad ", "good"])),
    "day first": as_csv(with_column("since", ["15/01/2024", "3/2/2024", "28/11/2023", "4/3/24", "2/1/70"])),
    "month first": as_csv(with_column("since", ["1/15/2024", "2/3/2024", "11/28/2023", "3/4/2024", "1/2/1970"])),
    "other dates": as_csv(with_column("since", ["15.01.2024", "3 Feb 2024", "Nov 28, 2023", "2024/3/4", "02-Jan-70"])),
}


def assert_reads_as_clean(path):
    drawn = learn(path)
    assert [feature.name.lower() for feature in drawn.sample.features] == ["amount", "age", "since", "city"]
    assert drawn.sample.features[3].levels == ("Oslo", "Paris", "Zürich")
    assert_array_equal(drawn.sample.rows, MATRIX)
    assert_array_equal(read_matrix(table_of(path), drawn.sample.features), MATRIX)
    assert [drawn.sample.classes[label] for label in drawn.sample.labels] == [row[-1] for row in ROWS]


def typed_frame(folder):
    return pd.read_csv(save(folder, CLEAN), dtype={"id": str}, parse_dates=["since"])


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_text_gives_the_clean_result_however_it_was_saved(tmp_path, monkeypatch, saved_as, chunk_bytes):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", chunk_bytes)
    assert_reads_as_clean(save(tmp_path, SAVED_AS[saved_as]))


@pytest.mark.parametrize(("name", "compress"), [("DATA.CSV.GZ", gzip.compress), ("data.tsv.bz2", bz2.compress)])
def test_compressed_text_gives_the_clean_result(tmp_path, name, compress):
    assert_reads_as_clean(save(tmp_path, compress(GERMAN.encode("utf-16")), name))


def test_parquet_gives_the_clean_result(tmp_path):
    typed_frame(tmp_path).astype({"city": "category"}).to_parquet(tmp_path / "data.parquet", row_group_size=2)
    assert_reads_as_clean(tmp_path / "data.parquet")


def test_parquet_may_hold_views_of_text_and_names_with_dots(tmp_path):
    columns = {"a.b": [1.5, 0.5], "a": [[1], [2]], "class": pa.array(["x", "y"], pa.string_view())}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    drawn = learn(tmp_path / "data.parquet")
    assert (drawn.sample.rows.tolist(), drawn.left_out["a"]) == ([[1.5], [0.5]], "neither numbers, dates nor text")


def test_a_workbook_gives_the_clean_result_below_a_title_and_beside_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["Loans of 2024"]}).to_excel(book, sheet_name="Notes", index=False)
        typed_frame(tmp_path).to_excel(book, sheet_name="Loans", startrow=3, startcol=1, index=False, na_rep="n/a")
        book.sheets["Loans"]["A1"], book.sheets["Loans"]["F9"] = "Loans", None
    assert_reads_as_clean(tmp_path / "data.xlsx")


def test_files_of_different_formats_and_column_orders_make_one_table(tmp_path):
    folder = tmp_path / "parts"
    folder.mkdir()
    save(folder, "\n".join(GERMAN.splitlines()[:3]), "part.2.csv")
    typed_frame(tmp_path).iloc[2:, ::-1].to_excel(folder / "part.10.xlsx", index=False)
    assert_reads_as_clean(folder)


def test_folder_names_of_partitioned_parquet_are_columns(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2, 3], "city": ["São Paulo", None, "Oslo"]}), tmp_path, ["city"])
    save(tmp_path, "", "_SUCCESS")
    table = table_of(tmp_path)
    assert dict(zip(table.numbers("x"), table.texts("city"), strict=True)) == {1: "São Paulo", 2: "", 3: "Oslo"}


def test_of_two_sheets_one_must_be_chosen(tmp_path):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path) as book:
        typed_frame(tmp_path)[:2].to_excel(book, sheet_name="Old", index=False)
        typed_frame(tmp_path).to_excel(book, sheet_name="New", index=False)
    with pytest.raises(InputError, match="has the sheets 'Old', 'New'; choose one with `sheet`"):
        table_of(path)
    with pytest.raises(InputError, match="has no sheet 'Next'; it has 'Old', 'New'"):
        table_of(path, sheet="Next")
    assert len(table_of(path, sheet="new").texts("id")) == 5


def test_a_label_merged_down_a_column_belongs_to_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["class", "x"], ["oak", 1], [None, 2], ["elm", datetime.date(2024, 1, 1)]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "data.xlsx")
    assert table_of(tmp_path / "data.xlsx").texts("class") == ["oak", "oak", "elm"]


@pytest.mark.parametrize("names", [["0", "1", "2"], ["2019", "2020", "2021"], ["450", "560", "665"]])
def test_numbers_can_be_names(tmp_path, names):
    rows = np.random.default_rng(0).random((12, 3)).round(2).tolist()
    assert table_of(save(tmp_path, as_csv([names, *rows]))).names == tuple(names)


def test_a_first_line_of_data_is_not_taken_for_names(tmp_path):
    path = save(tmp_path, "5.1,3.5,1.4,setosa\n4.9,3.0,1.5,setosa\n6.3,3.3,6.0,virginica\n")
    with pytest.raises(InputError, match=r"line 1: this looks like data.*`header_line` 0 if there is none"):
        table_of(path)
    assert_array_equal(table_of(path, header_line=0).numbers("column 1"), [5.1, 4.9, 6.3])
    assert table_of(path, header_line=1).names == ("5.1", "3.5", "1.4", "setosa")


@pytest.mark.parametrize(
    ("cells", "message", "option", "values"),
    [
        (["1.234", "567"], "`decimal` point or `decimal` comma", {"decimal": "comma"}, [1234, 567]),
        (["1,234", "567"], "`decimal` point or `decimal` comma", {"decimal": "comma"}, [1.234, 567]),
        (["02/01/1970"] * 2, "`date_order` day-first or", {"date_order": "month-first"}, [31, 31]),
    ],
)
def test_a_real_ambiguity_names_the_option_that_settles_it(tmp_path, cells, message, option, values):
    path = save(tmp_path, as_csv([["x", "class"], *zip(cells, "ab", strict=True)], delimiter=";"))
    with pytest.raises(InputError, match=f"line 2, column 'x': '{cells[0]}' can be read in two ways; give {message}"):
        learn(path)
    assert_array_equal(learn(path, features=("x",), **option).sample.rows[:, 0], values)


@pytest.mark.parametrize(
    ("usual", "last", "kind", "values"),
    [
        ("3", "2.6", "number", [3, 2.6]),
        ("1.234", "2,5", "number", [1234, 2.5]),
        ("1,234", "2.5", "number", [1234, 2.5]),
        ("", "7", "number", [np.nan, 7]),
        ("02/01/1970", "13/01/1970", "date", [1, 12]),
        ("02/01/1970", "01/13/1970", "date", [31, 12]),
    ],
)
def test_the_last_row_counts_as_much_as_the_first(tmp_path, monkeypatch, usual, last, kind, values):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 500)
    path = save(tmp_path, "x;class\n" + f"{usual};a\n" * 1000 + f"{last};b\n")
    assert learn(path).sample.features == (Feature("x", kind),)
    assert_array_equal(read_matrix(table_of(path), (Feature("x", kind),))[[0, -1], 0], values)


def test_accents_after_a_long_plain_head_are_read_or_refused(tmp_path):
    text = "x,city\n" + "1,Paris\n" * 40_000 + "2,Zürich\n3,Oslo\n"
    assert table_of(save(tmp_path, text)).texts("city")[-2] == "Zürich"
    path = save(tmp_path, text.encode("cp1252"))
    with pytest.raises(InputError, match=r"line 40002: this is not utf-8 text; .*`encoding` cp1252"):
        table_of(path).texts("city")
    assert table_of(path, encoding="cp1252").texts("city")[-2] == "Zürich"


@pytest.mark.parametrize(
    "city", ["Gaë Gürü-Liçnütî", "Москва", "東京", "7 ℃, 29 µm, № 9", "\x1b[32mé\x1b[0m", "👩‍🎨✅"]
)
@pytest.mark.parametrize("rows", [1, 30_000])
def test_utf8_is_never_taken_for_a_code_page(tmp_path, city, rows):
    assert set(table_of(save(tmp_path, as_csv([["x", "city"], *[["1", city]] * rows]))).texts("city")) == {city}


def test_another_code_page_is_named_by_the_user_who_is_told_so(tmp_path):
    path = save(tmp_path, "x,class\n1,лес\n2,вода\n".encode("cp1251"))
    assert "give `encoding`" in learn(path).notes[0]
    assert learn(path, encoding="cp1251").sample.classes == ("вода", "лес")


def test_columns_are_matched_by_name_and_a_new_category_is_unseen(tmp_path):
    features = (Feature("Amount"), Feature("city", "category", ("Oslo", "Paris")))
    table = table_of(save(tmp_path, "CITY ,other,amount\nparis,x,1\nLima,y,2\n"))
    assert_array_equal(read_matrix(table, features), [[1, 1], [2, UNSEEN]])
    with pytest.raises(InputError, match="lacks the columns 'age', 'size', which the model needs; it has 'CITY'"):
        read_matrix(table, (*features, Feature("age"), Feature("size")))


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_code_for_missing_values_can_be_named(tmp_path, name):
    frame = pd.DataFrame({"x": [1.5, -999, 2], "class": ["a", "b", "?"]})
    (frame.to_csv if name == "data.csv" else frame.to_parquet)(tmp_path / name, index=False)
    drawn = learn(tmp_path / name, missing=("-999", "?"))
    assert_array_equal(drawn.sample.rows, [[1.5], [np.nan]])
    assert (drawn.sample.classes, drawn.account["unlabelled"]) == (("a", "b"), 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        (LINES[0], "has a header but no rows"),
        (CLEAN[:-12], "line 6: the header has 6 cells but this row has 4; .* whole"),
        (CLEAN.replace("Oslo", "Oslo, Norway"), "line 5: the header has 6 cells but this row has 7; put quotes"),
        ("x,city,class\n1,Oslo,\n2,Rome,a\n3,Paris, Texas,\n4,Bern,b\n", "line 4: .* this row has 4"),
        (CLEAN.replace("Oslo", '"Oslo'), "line 5: a quote is never closed"),
        (CLEAN.replace("Paris", '"Paris'), "line 2: a quote is never closed"),
        (CLEAN.replace("0.25", "-inf"), "line 3, column 'amount': '-inf' is infinite"),
        (CLEAN.replace("Paris", '"Pa\nris"').replace("60", "about 60"), "line 7, column 'age': 'about 60' is not a"),
        (CLEAN.replace("0.25", '"0,25"'), "'0,25' needs `decimal` comma, but the column is read with point"),
        (CLEAN.replace("02-03", "02-30"), "line 3, column 'since': '2024-02-30' is not a date"),
        (CLEAN + "Total,2501217.6,189,,,\n", "line 7: 'Total' starts a row of totals"),
        (as_csv([HEADER, ["no", "EUR", "years", "day", "name", "kind"], *ROWS]), "lines 1 and 2 both look like"),
        (LINES[0].encode("utf-16-le"), "name the encoding"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_fault_is_named_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        learn(save(tmp_path, content))


@pytest.mark.parametrize("name", ["data.csv.gz", "data.parquet", "data.xlsx"])
def test_a_truncated_file_is_refused(tmp_path, name):
    frame, path = typed_frame(tmp_path), tmp_path / name
    {".gz": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}[path.suffix](path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name} (is cut short|cannot be read)"):
        learn(path)


def test_files_that_cannot_make_a_table_are_refused(tmp_path):
    path, other = save(tmp_path, CLEAN), save(tmp_path, CLEAN.replace("city", "town"), "other.csv")
    for paths, message in [
        ([path, other], r"other\.csv lacks the columns 'city'"),
        ([path, path], "given twice"),
        ([tmp_path / "none.csv"], "does not exist"),
        ([save(tmp_path, "{}", "data.json")], "not a table that limen reads"),
    ]:
        with pytest.raises(InputError, match=message):
            open_table(paths)


def test_limits_are_stated_when_passed(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="over 50,000 columns"):
        table_of(save(tmp_path, ("a," * layout.MAX_COLUMNS + "a\n") * 2))
    monkeypatch.setattr(delimited, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(InputError, match="line 302: this row runs on for over 1 MiB"):
        table_of(save(tmp_path, "x,y\n" + "1,2\n" * 300 + '3,"4\n' + "5,6\n" * 1_500_000)).texts("x")
    monkeypatch.setattr(workbook, "MAX_CELLS", 10)
    typed_frame(tmp_path).to_excel(tmp_path / "data.xlsx")
    with pytest.raises(InputError, match="spans over 10 cells"):
        table_of(tmp_path / "data.xlsx")


@pytest.mark.parametrize("option", [{"decimal": ";"}, {"delimiter": "::"}, {"encoding": "hex"}, {"header_line": -1}])
def test_a_bad_option_is_refused(option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}`"):
        TableOptions(**option)


def sightings(places, delimiter, count=400):
    """Text that quotes nothing, and its places."""
    places = [places.get(row, "heath") for row in range(count)]
    rows = [["id", "place", "depth"], *([str(row), place, f"{row}.5"] for row, place in enumerate(places))]
    return "".join(delimiter.join(row) + "\n" for row in rows), places


@pytest.mark.parametrize("chunk_bytes", [7, 301, 1 << 20])
@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize(
    "strays",
    [
        {0: '"Long Acre'},
        {3: '"Long Acre', 9: 'pipe of 8"'},
        {3: '"Long Acre', 390: 'an 8" pipe'},
        {300: '"Long Acre', 310: '"Short Acre', 320: '"'},
    ],
)
def test_a_stray_quote_is_text(tmp_path, monkeypatch, strays, delimiter, chunk_bytes):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 1_000)
    text, places = sightings(strays, delimiter)
    table = table_of(save(tmp_path, text))
    assert table.texts("place") == places
    assert_array_equal(table.numbers("depth"), np.arange(400) + 0.5)


def test_quotes_in_neighbouring_rows_are_text_between_tabs_and_doubtful_between_commas(tmp_path):
    strays = {250: '"Long Acre', 251: 'pipe of 8"'}
    text, places = sightings(strays | {399: '"End'}, "\t")
    assert table_of(save(tmp_path, text)).texts("place") == places
    for others in ({}, {2: '"Hill, north"'}):
        with pytest.raises(InputError, match="line 252: a quote takes the lines below into one cell"):
            table_of(save(tmp_path, sightings(strays | others, ",")[0])).texts("place")


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize(
    "cell", ["Mill Lane, Flat 2\nLeeds, UK", "a\nb\n\nc", "verse, and more, and more\n" * 50 + "end"]
)
def test_a_quoted_cell_keeps_lines_that_have_as_many_delimiters_as_a_row(tmp_path, delimiter, cell):
    cell = cell.replace(",", delimiter)
    rows = [["id", "place", "depth"], *([row, cell if row == 5 else "heath", 0.5] for row in range(9))]
    assert table_of(save(tmp_path, as_csv(rows, delimiter=delimiter))).texts("place")[4:7] == ["heath", cell, "heath"]
