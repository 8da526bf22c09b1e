import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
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
    with pytest.raises(InputError, match=r"a.csv exists.*`overwrite`"):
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


@pytest.mark.parametrize(
    ("output", "stale", "kept"),
    [
        ("map.tif", "map.TFW map.wld map.aux map.tif.vat.dbf map.tif.msk.ovr", "map.prj map.qml map2.tfw"),
        ("map.tif", "map.tfw", "map.png map.wld"),
        ("map.shp", "map.qix map.sbn map.sbx map.prj map.cpg", "map.tif map.tfw"),
    ],
)
def test_what_described_a_replaced_file_goes_with_it(output, stale, kept):
    for name in f"{output} {stale} {kept}".split():
        Path(name).write_text("old")
    write(output, overwrite=True)
    assert contents() == {output: "new"} | dict.fromkeys(kept.split(), "old")


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_a_database_in_use_is_refused_at_the_start_and_at_the_end(mode):
    def edit(_):
        viewer.execute(f"PRAGMA journal_mode={mode}")
        viewer.execute("INSERT INTO regions VALUES (7)")

    with closing(sqlite3.connect("a.gpkg")) as viewer:
        viewer.execute("CREATE TABLE regions (area)")
        with pytest.raises(InputError, match=r"a\.gpkg is open in another program"):
            write("b.tif", "a.gpkg", overwrite=True, then=edit)
        with pytest.raises(InputError, match=r"a\.gpkg is open in another program"):
            Staging(["a.gpkg"], [], True)
        viewer.commit()
        assert viewer.execute("SELECT * FROM regions").fetchall() == [(7,)]
    write("a.gpkg", overwrite=True)
    assert contents() == {"a.gpkg": "new"}


def test_windows_gets_no_private_folder_and_an_open_file_is_refused_early(monkeypatch):
    def in_use(*_):
        raise PermissionError

    monkeypatch.setattr("limen.data.staging._WINDOWS", True)
    Path("ordinary").mkdir()
    with Staging(["a.csv"], [], False) as staging:
        staging.path("a.csv").write_text("new")
        assert staging.path("a.csv").parents[1].stat().st_mode == Path("ordinary").stat().st_mode
    monkeypatch.setattr(Path, "rename", in_use)
    with pytest.raises(InputError, match=r"a\.csv is open in another program"):
        Staging(["a.csv"], [], True)


OLD = {"a.tif": "old", "a.tif.ovr": "old", "b.json": "old"}
KILLED = """
import os, pathlib, sys
from limen.data.staging import Staging
moves, replace = iter(range(100)), os.replace
os.replace = lambda *paths: os.kill(os.getpid(), 9) if next(moves) == int(sys.argv[1]) else replace(*paths)
with Staging(["a.tif", "c.csv", "b.json"], [], True) as staging:
    for name in ("a.tif", "c.csv", "b.json"):
        staging.path(name).write_text("new")
"""


def kill_a_run(at_move):
    for name, text in OLD.items():
        Path(name).write_text(text)
    assert subprocess.run([sys.executable, "-c", KILLED, str(at_move)], check=False).returncode == -signal.SIGKILL


@pytest.mark.parametrize("move", range(6))
def test_a_later_run_undoes_a_killed_one(move):
    kill_a_run(move)
    write("other.csv")
    assert contents() == OLD | {"other.csv": "new"}


@pytest.mark.parametrize("move", [2, 3])
def test_what_was_written_since_a_kill_is_kept(move):
    kill_a_run(move)
    Path("a.tif").write_text("the user's")
    write("other.csv")
    assert contents() == {"a.tif": "the user's", "b.json": "old", "other.csv": "new"}


def test_a_live_run_and_a_users_folder_are_left_alone():
    Path(".limen-notebook").mkdir()
    Path(".limen-notebook/notes").touch()
    for path in (".limen-notebook/notes", ".limen-notebook"):
        os.utime(path, (0, 0))
    write("a.csv", then=lambda _: write("b.csv"))
    assert contents() == {"a.csv": "new", "b.csv": "new", ".limen-notebook": False}


def test_another_machines_folder_is_cleared_only_after_lying_still(monkeypatch):
    kill_a_run(0)
    monkeypatch.setattr("platform.node", lambda: "elsewhere")
    write("d.csv")
    assert len(list(Path().glob(".limen-*"))) == 3
    for path in Path().rglob("*"):
        os.utime(path, (0, 0))
    write("e.csv")
    assert not list(Path().glob(".limen-*"))
