import json
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from stored_models import STORED, damage, decisions, use

from limen.core.records import Doubles, Floats, Integers, Record
from limen.errors import InputError
from limen.model_file.file import MAX_BYTES, VERSION, decode_record, encode_record, read_model, write_model

each_stored_model = pytest.mark.parametrize("model", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")


class Parts(Record):
    doubles: Doubles
    floats: Floats
    integers: Integers | None


def finite(dtype):
    elements = {"allow_nan": False, "allow_infinity": False} if dtype != "int32" else None
    return arrays(dtype, array_shapes(min_side=0), elements=elements)


@given(st.builds(Parts, finite("float64"), finite("float32"), finite("int32")))
def test_arrays_come_back_bit_for_bit(parts):
    again = decode_record(encode_record(parts), Parts)
    for name in Parts.__struct_fields__:
        before, after = getattr(parts, name), getattr(again, name)
        assert (after.shape, after.dtype, after.tobytes()) == (before.shape, before.dtype, before.tobytes())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("floats", {"values": [1e300]}, "too large for float32"),
        ("floats", {"dtype": "object"}, "instead of float32"),
        ("doubles", {"shape": [10**12]}, "has 1 values"),
        ("doubles", {"shape": [0, 10**12], "values": []}, "has 0 values"),
        ("integers", {"values": [1.5]}, "Expected `int`"),
        ("integers", {"values": [2**31]}, "out of bounds"),
    ],
)
def test_an_unsound_array_is_refused(name, change, message):
    stored = json.loads(encode_record(Parts(np.ones(1), np.ones(1, "float32"), np.ones(1, "int32"))))
    stored[name] |= change
    with pytest.raises(InputError, match=message):
        decode_record(json.dumps(stored).encode(), Parts)


def test_models_of_every_released_version_are_stored():
    assert {path.parent.name for path in STORED} == {f"version_{number + 1}" for number in range(VERSION)}


@each_stored_model
def test_a_stored_model_decides_as_it_did_also_when_saved_again(model, tmp_path):
    assert decisions(model, tmp_path) == model.with_suffix(".decisions").read_text().rstrip("\n")
    write_model(read_model(model), tmp_path / "again.json")
    assert encode_record(read_model(tmp_path / "again.json")) == encode_record(read_model(model))


@each_stored_model
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # absurd numbers overflow
def test_a_damaged_model_is_refused_or_only_does_arithmetic(model, tmp_path):
    rng, text, refused = random.Random(0), model.read_text(), 0
    for _ in range(80):
        (tmp_path / "damaged.json").write_text(damage(text, rng))
        try:
            saved = read_model(tmp_path / "damaged.json")
        except InputError:
            refused += 1
        else:
            use(saved.model)
    assert 0 < refused < 80


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: text.index(b"features")], "is damaged or no limen model .*truncated"),
        (lambda text: b"", "is no limen model"),
        (lambda text: b"\x80\x04" + text, "is no limen model"),
        (lambda text: b'{"type": "FeatureCollection"}', "is JSON but no limen model"),
        (lambda text: b'{"a":' * 100_000, "is damaged"),
        (lambda text: text.replace(b'"version":1', b'"version":3,"novel":0'), "format version 3.*upgrade limen"),
        (lambda text: text.replace(b'"features"', b'"feature"'), r"is damaged .*`feature`.*\$.model"),
        (lambda text: text.replace(b"income", b"inc\xffme"), "is damaged"),
    ],
)
def test_a_file_that_is_no_sound_model_is_refused_with_the_cause(change, message):
    Path("model.json").write_bytes(change(STORED[0].read_bytes()))
    with pytest.raises(InputError, match=f"^model.json .*{message}"):
        read_model("model.json")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.write(b"{")
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 128 MB"):
        read_model(tmp_path / "huge.json")


def test_a_model_survives_an_editor(tmp_path):
    text = json.dumps(json.loads(STORED[0].read_text()), indent=2, sort_keys=True)
    (tmp_path / "edited.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert encode_record(read_model(tmp_path / "edited.json")) == encode_record(read_model(STORED[0]))
