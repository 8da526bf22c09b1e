import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen.data.tables.parse.dates import cast_dates, read_date
from limen.data.tables.parse.numbers import UNREADABLE, cast_numbers, read_number


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234,567.5", 1234567.5),
        ("12,34,567", 1234567),
        ("1'234.5", 1234.5),
        ("\N{MINUS SIGN}.5e-1", -0.05),
        ("17-", -17),
        ("($1,200)", -1200),
        ("$-3", -3),
        ("12.3 %", 0.123),
        ("\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}", 12),
        ("TRUE", 1),
        *((text, UNREADABLE) for text in ("1,23", "0,123", "1.2.3", "(5", "-5-", "1e999", "1_000", "5 kg", "$", "0x1")),
        ("10\N{SUPERSCRIPT TWO}", UNREADABLE),
    ],
)
def test_numbers_read_as_people_mean_them(text, value):
    assert read_number(text, "point") == value
    assert read_number(text.translate(str.maketrans(".,", ",.")), "comma") == value


@pytest.mark.parametrize("text", ["", " NA", "n/a", "NaN", "NULL", "None", "?", "-", ".", "#N/A", "#DIV/0!", r"\N"])
def test_missing_numbers_have_many_spellings(text):
    assert math.isnan(read_number(text, "point"))
    assert math.isnan(cast_numbers(pa.array([text, "1"]), "point")[0])


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("1970-01-02T06:00:00Z", 1.25),
        ("1970-01-02 00:00-06:00", 1.25),
        ("1970-01-02 05:30+0530", 1),
        ("2/1/1970 6:00 PM", 1.75),
        ("2/1/1970 12:00 AM", 1),
        ("2nd January 1970", 1),
        ("31DEC1969", -1),
        ("Friday, January 2, 1970", 1),
        ("1970-02", 31),
        ("Feb 1970", 31),
        *((text, UNREADABLE) for text in ("1/13/1970", "2 Foo 1970", "1970-01-01 25:00", "1.2.10", "19700102")),
    ],
)
def test_dates_read_as_people_mean_them(text, days):
    assert read_date(text, "day-first") == days


@given(st.text("0123456789.,e+- ", max_size=8) | st.floats(allow_infinity=False).map(repr), st.booleans())
def test_the_fast_reading_of_a_number_agrees_with_the_general_one(text, comma):
    decimal = "comma" if comma else "point"
    if (fast := cast_numbers(pa.array([text]), decimal)) is not None:
        assert repr(float(fast[0])) == repr(read_number(text, decimal))


@given(st.datetimes())
def test_the_fast_reading_of_a_date_agrees_with_the_general_one(moment):
    assert cast_dates(pa.array([str(moment)]))[0] == read_date(str(moment), "day-first")
