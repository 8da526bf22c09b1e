import os
from pathlib import Path

import pytest

from limen.data.staging import Staging, abandon_outputs
from limen.errors import InputError

pytestmark = pytest.mark.usefixtures("scratch")


def contents():
    return {path.name: path.is_file() and path.read_text() for path in Path().iterdir()}


def write(*names, inputs=(), overwrite=False, then=lambda staging: None):
    with Staging(names, inputs, overwrite) as staging:
        for name in names:
            staging.path(name).write_text("new")
        then(staging)


def fail(staging):
    raise InputError(f"{staging.path('a.csv')} is full")


def test_outputs_appear_only_at_the_end():
    write("a.csv", "b.json", then=lambda _: Path("a.csv").exists() and pytest.fail("too early"))
    assert contents() == {"a.csv": "new", "b.json": "new"}


def test_an_error_leaves_the_old_file_and_speaks_of_the_real_name():
    Path("a.csv").write_text("old")
    with pytest.raises(InputError, match=r"^a.csv is full$"):
        write("a.csv", "b.json", overwrite=True, then=fail)
    assert contents() == {"a.csv": "old"}


@pytest.mark.parametrize("failing_move", range(3))
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_while_moving_puts_everything_back(monkeypatch, failing_move, error):
    Path("a.csv").write_text("old")
    moves, replace = iter(range(100)), Path.replace

    def unreliable(source, destination):
        if next(moves) == failing_move:
            raise error
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(error):
        write("a.csv", "b.json", overwrite=True)
    assert contents() == {"a.csv": "old"}


def test_abandoning_leaves_nothing():
    staging = Staging(["a.csv"], [], False).__enter__()
    staging.path("a.csv").write_text("half")
    abandon_outputs()
    assert contents() == {}


def test_an_existing_file_is_refused_before_any_work():
    Path("a.csv").write_text("old")
    with pytest.raises(InputError, match=r"a.csv exists.*--overwrite"):
        Staging(["a.csv"], [], False)


def test_a_file_that_appears_during_the_job_is_kept():
    with pytest.raises(InputError, match=r"b.json exists"):
        write("a.csv", "b.json", then=lambda _: Path("b.json").write_text("theirs"))
    assert contents() == {"b.json": "theirs"}


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_an_output_under_any_name(link):
    Path("data.csv").write_text("old")
    link("data.csv", "other.csv")
    for name in ("data.csv", "other.csv", Path("data.csv").resolve()):
        with pytest.raises(InputError, match="is also an input"):
            Staging([name], ["data.csv"], True)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["parts/out.parquet"], "would become part of the input parts"),
        (["nowhere/a.csv"], "there is no folder nowhere"),
        (["folder"], "is a folder or a device"),
        (["a.csv", "folder/../a.csv"], "named for two outputs"),
    ],
)
def test_an_impossible_place_is_refused(outputs, message):
    Path("parts").mkdir()
    Path("folder").mkdir()
    with pytest.raises(InputError, match=message):
        Staging(outputs, ["parts"], True)


def test_a_replaced_raster_loses_its_old_sidecars_and_gains_the_new():
    for name in ("map.tif", "map.tif.aux.xml", "map.tif.ovr"):
        Path(name).write_text("old")
    write("map.tif", overwrite=True, then=lambda staging: Path(f"{staging.path('map.tif')}.aux.xml").write_text("new"))
    assert contents() == {"map.tif": "new", "map.tif.aux.xml": "new"}


def test_a_replaced_file_stays_private_and_a_link_to_it_stays_a_link():
    Path("real.csv").write_text("old")
    Path("real.csv").chmod(0o600)
    Path("link.csv").symlink_to("real.csv")
    write("link.csv", overwrite=True)
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text() == "new"
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


def test_writing_behind_keeps_every_byte_and_publishes_nothing_early():
    with Staging(["a.csv"], [], False) as staging:
        staging.write_behind("a.csv")  # a workbook has no file until its end
        with staging.path("a.csv").open("w") as file:
            for line in ("first\n", "second\n"):
                file.write(line)
                file.flush()
                staging.write_behind("a.csv")
        assert not Path("a.csv").exists()
    assert contents() == {"a.csv": "first\nsecond\n"}
