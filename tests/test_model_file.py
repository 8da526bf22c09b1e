import json
import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from msgspec.structs import replace
from stored_models import STORED, damage, decisions, use

from limen.core.records import Record
from limen.errors import InputError
from limen.maths.find.assessment import Assessment
from limen.model_file.file import MAX_BYTES, read_model, write_model
from limen.model_file.schema import SCHEMA, VERSION, SavedModel

each_stored_model = pytest.mark.parametrize("model", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")


GAUSSIAN = STORED[1]


def finite(dtype, shape):
    return arrays(dtype, shape, elements={"allow_nan": False, "allow_infinity": False})


def written(saved, folder):
    write_model(saved, folder / "written.json")
    return (folder / "written.json").read_bytes()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(finite("float32", array_shapes(min_side=0)), finite("float64", 5))
def test_arrays_come_back_bit_for_bit(tmp_path, floats, doubles):
    saved = read_model(GAUSSIAN)
    membership = replace(saved.model.membership, scores=doubles, probabilities=doubles)
    written(replace(saved, model=replace(saved.model, unlabelled_scores=floats, membership=membership)), tmp_path)
    again = read_model(tmp_path / "written.json").model
    for before, after in ((floats, again.unlabelled_scores), (doubles, again.membership.scores)):
        assert (after.shape, after.dtype, after.tobytes()) == (before.shape, before.dtype, before.tobytes())


def test_the_schema_has_a_key_for_every_field_of_every_record():
    assert set(SCHEMA) >= {SavedModel, *(kind for kind in Record.__subclasses__() if "limen" in kind.__module__)} - {
        Assessment
    }
    for kind, keys in SCHEMA.items():
        fields = [key.rpartition("=")[2] for key in keys.split() if not key.startswith("type=")]
        assert sorted(fields) == sorted(kind.__struct_fields__)


def test_version_1_keeps_its_mask_band_and_all_terms_of_a_fixed_basis(tmp_path):
    stored = json.loads(GAUSSIAN.with_name("find_scene.json").read_text())
    stored["bands"] |= {"mask": [3, "cloud"], "band_count": 4}
    (tmp_path / "masked.json").write_text(json.dumps(stored))
    assert read_model(tmp_path / "masked.json").bands.masks == ((3, "cloud"),)
    assert read_model(GAUSSIAN.with_name("fit_paper.json")).model.settings.max_terms is None


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("example_scores", {"values": [1e300]}, "too large for float32"),
        ("example_scores", {"dtype": "object"}, "instead of float32"),
        ("example_scores", {"shape": [10**12]}, "has 1 values"),
        ("example_scores", {"shape": [0, 10**12], "values": []}, "has 0 values"),
        ("example_groups", {"values": [1.5]}, "Expected `int`"),
        ("example_groups", {"values": [2**31]}, "out of bounds"),
    ],
)
def test_an_unsound_array_is_refused(tmp_path, name, change, message):
    stored = json.loads(GAUSSIAN.read_text())
    stored["model"][name] |= {"shape": [1], "values": [1]} | change
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / "model.json")


def test_models_of_every_released_version_are_stored():
    assert {path.parent.name for path in STORED} == {f"version_{number + 1}" for number in range(VERSION)}


@each_stored_model
def test_a_stored_model_decides_as_it_did_also_when_saved_again(model, tmp_path):
    assert decisions(model, tmp_path) == model.with_suffix(".decisions").read_text().rstrip("\n")
    write_model(read_model(model), tmp_path / "again.json")
    assert written(read_model(tmp_path / "again.json"), tmp_path) == written(read_model(model), tmp_path)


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
            use(saved)
    assert 0 < refused < 80


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("find_classes_scene", lambda stored: stored["model"]["finders"].pop(), "tests do not suit"),
        ("find_classes_scene", lambda stored: stored["model"]["votes"]["forests"].clear(), "forests"),
        ("find_classes_scene", lambda stored: stored["model"].update(classes=[7, 7]), "too few, too many or alike"),
        ("find_classes_scene", lambda stored: stored["model"].update(neighbourhood=None), "without a neighbourhood"),
        ("find_classes_scene", lambda stored: stored["model"].update(context=None), "does not suit"),
        ("find_classes_scene", lambda stored: stored["corrections"]["pixels"]["values"].reverse(), "not in order"),
        ("fit_scene", lambda stored: stored["smoothing"].update(edge=0), "neighbourhood"),
        ("fit_scene", lambda stored: stored["smoothing"]["means"].update(shape=[1], values=[0]), "neighbourhood"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(tmp_path, name, change, message):
    stored = json.loads(STORED[-1].with_name(f"{name}.json").read_text())
    change(stored)
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=f"is damaged .*{message}"):
        read_model(tmp_path / "model.json")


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
        (lambda text: text.replace(b'"features"', b'"feature"'), r"is damaged .*unknown key 'feature'"),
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
    assert written(read_model(tmp_path / "edited.json"), tmp_path) == written(read_model(STORED[0]), tmp_path)
