import inspect
import json
import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_args

import click
import numpy as np
import pytest
from job_inputs import LIMEN, files_here, run_limen, write_labels, write_scene, write_table

import limen
from limen.frontends.cli.main import limen as group

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    scene, table = write_scene(folder / "scene.tif"), write_table(folder / "loans.csv", without=["outcome"])
    labels = write_labels(folder / "labels.tif")
    limen.find(
        scene, folder / "map.tif", examples=labels, class_=7, model=folder / "lake.json", scores=folder / "s.tif"
    )
    limen.find(table, folder / "found.csv", label="known", model=folder / "bad.json")
    return {"scene": [folder / "lake.json", scene], "table": [folder / "bad.json", table]}


def limen_after(prelude, *arguments):
    """The command line, with some code run first."""
    return [sys.executable, "-c", f"{prelude}\n{LIMEN[-1]}", *map(str, arguments)]


def pausing(seconds):
    """Code that says when the outputs have been written but not yet published, and then waits."""
    return (
        "import time, limen.jobs.job as job\n"
        "def finish(self, *_, finish=job.Job.finish, **parts): self.progress('Resting', 0.5); "
        "print('written', flush=True); "
        f"time.sleep({seconds}); return finish(self, *_, **parts)\n"
        "job.Job.finish = finish"
    )


def modules_loaded_by(*arguments):
    prelude = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    run = subprocess.run(limen_after(prelude, *arguments), capture_output=True, text=True, check=True)
    return set(run.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("name", ["find", "fit", "apply", "export", "sample", "check"])
def test_a_command_and_its_function_take_the_same_arguments(name):
    parameters = inspect.signature(getattr(limen, name)).parameters
    hints = {name: parameter.annotation for name, parameter in parameters.items()}
    options = {option.name: option for option in group.commands[name].params}
    assert options.keys() - {"as_json"} == parameters.keys() - {"progress", *["writers"] * (name == "apply")}
    for option in options.values():
        assert isinstance(option, click.Argument) or option.help
        if isinstance(option.type, click.Choice) and "Literal" in str(hints.get(option.name)):
            choices = get_args(hints[option.name])
            assert tuple(option.type.choices) == (get_args(choices[0]) or choices)  # the first, of an optional one


def test_a_whole_task_from_the_shell():
    write_table(without=["known"])
    options = ["--label", "outcome", "--costs", "bad as good=5", "--max-terms", 2]
    fitted = run_limen("fit", "loans.csv", *options, "--model", "rule.json")
    applied = run_limen("apply", "rule.json", "loans.csv", "-o", "decided.csv", "--json")
    exported = run_limen("export", "rule.json", "--to", "python")
    assert limen.load("rule.json").formula() in fitted.stdout
    assert "so the rule saves" in fitted.stdout
    assert sum(json.loads(applied.stdout)["counts"]) == 1500
    assert exported.stdout.strip() == limen.export("rule.json", "python").strip()


def test_help_loads_no_library_and_apply_only_those_that_it_needs(inputs):
    heavy = {"sklearn", "pandas", "matplotlib", "pyogrio", "shapely", "dask", "rich", "scipy.linalg"}
    assert not modules_loaded_by("find", "--help") & {*heavy, "numpy", "numba"}
    assert not modules_loaded_by("apply", *inputs["scene"], "-o", "map.tif") & {*heavy, "pyarrow"}
    assert not modules_loaded_by("apply", *inputs["table"], "-o", "out.csv") & {*heavy, "rasterio", "pyproj"}


def test_the_version_comes_with_those_of_the_dependencies():
    first, second = run_limen("--version").stdout.splitlines()
    assert first == f"limen {limen.__version__}"
    assert f"numpy {np.__version__}" in second


def test_the_shell_completes_choices():
    assert "_LIMEN_COMPLETE=bash_complete" in run_limen("--completion", "bash").stdout
    asking = {"_LIMEN_COMPLETE": "bash_complete", "COMP_WORDS": "limen find --criterion t", "COMP_CWORD": "3"}
    assert run_limen(env=os.environ | asking).stdout.split() == ["plain,total"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("find loans.csv", 2, "Missing option '-o' / '--output'. See 'limen find --help'."),
        ("find loans.csv -o out.csv --nodata uniform_keys", 2, "'uniform_keys' is not a valid float"),
        ("find loans.csv -o out.csv --output b.csv", 2, "--output takes one value, and got 'out.csv' and 'b.csv'"),
        ("find absent.csv --label known -o out.csv", 1, "absent.csv"),
        ("find loans.csv --label knwon -o out.csv", 1, "known"),
        ("apply loans.csv model.json -o out.csv", 1, "loans.csv is no limen model"),
    ],
)
def test_a_mistake_takes_one_line(arguments, status, cause):
    write_table()
    run = run_limen(*arguments.split())
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (status, "", 1)
    assert cause in run.stderr
    assert files_here() == ["loans.csv"]


def test_even_a_bug_takes_one_line(inputs):
    command = limen_after(
        "import limen.jobs.job as job; del job.Job.finish", "apply", *inputs["table"], "-o", "out.csv"
    )
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, len(run.stderr.splitlines()), files_here()) == (1, 1, [])
    assert "unexpected AttributeError" in run.stderr


@pytest.mark.parametrize(
    ("kind", "outputs"),
    [("table", "out.csv"), ("table", "out.parquet"), ("table", "out.xlsx"), ("scene", "out.tif --scores scores.tif")],
)
def test_a_disk_without_room_leaves_the_old_output(inputs, kind, outputs):
    old = Path(outputs.split()[0])
    old.write_text("old")
    run = run_limen(
        *["apply", *inputs[kind], "--overwrite", "-o", *outputs.split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1), run.stderr
    assert "File too large" in run.stderr
    assert ".limen-" not in run.stderr
    assert (files_here(), old.read_text()) == ([old.name], "old")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_output(inputs, number):
    Path("map.tif").write_text("old")
    with subprocess.Popen(
        limen_after(pausing(100), "apply", *inputs["scene"], "-o", "map.tif", "--overwrite"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "written\n"
        assert len(files_here()) == 2
        process.send_signal(number)
        assert process.communicate()[1] == f"limen: stopped by {number.name}\n"
    assert (process.returncode, files_here(), Path("map.tif").read_text()) == (128 + number, ["map.tif"], "old")


def test_a_terminal_shows_a_bar_while_the_job_lasts(inputs):
    screen, terminal = pty.openpty()
    command = limen_after(pausing(100), "apply", *inputs["table"], "-o", "out.csv")
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(terminal)
        shown = b""
        while b"50%" not in shown.partition(b"Resting")[2]:
            shown += os.read(screen, 4096)
        run.terminate()
        while b"stopped" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is visible again


def parsed(command, *words):
    return group.commands[command].make_context(command, list(words)).params


@pytest.mark.parametrize("name", group.commands)
def test_no_value_of_a_repeated_option_is_dropped(name):
    command = group.commands[name]
    for option in command.params:
        if isinstance(option, click.Option) and not option.is_flag:
            values = getattr(option.type, "choices", ("1", "2"))[:2]
            try:
                kept = option.process_value(click.Context(command), values)
            except click.UsageError as error:
                assert f"{option.opts[-1]} takes one value" in error.message
            else:
                assert tuple(map(float, kept)) == (1, 2)


def test_lists_and_lines_of_costs_join_up():
    words = "x --mask a --mask b --schedule 2,2 --schedule 2,4 --seed 1 --seed 01 --nodata nan --nodata NaN"
    given = parsed("fit", *words.split(), "--costs", "a as b=5,", "--costs", "b as a=2")
    assert (given["mask"], given["schedule"], given["seed"]) == (("a", "b"), (2, 2, 2, 4), 1)
    assert given["costs"] == "a as b=5, b as a=2"
    with pytest.raises(click.UsageError, match="--costs takes one value"):
        parsed("check", "x", "--costs", "a as b=5", "--costs", "costs.csv")


def test_on_windows_patterns_are_expanded_in_the_data_alone(monkeypatch):
    monkeypatch.setattr("limen.frontends.cli.options._WINDOWS", True)
    for name in ("band_2.tif", "band_1.tif", "b[1].tif", "b1.tif"):
        Path(name).touch()
    given = parsed("fit", "band_*.tif", "b[1].tif", "https://host/a.tif?b", "--features", "band_*", "--model", "~/m")
    assert given["data"] == ("band_1.tif", "band_2.tif", "b[1].tif", "https://host/a.tif?b")
    assert (given["features"], given["model"]) == (("band_*",), str(Path.home() / "m"))


def test_a_pipe_with_a_code_page_gets_every_letter():
    write_table(columns={"town": ["Łódź", "Köln"] * 60, "side": ["wschód", "西"] * 60})
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "utf-8"}
    assert "西" in run_limen("fit", "loans.csv", "--label", "side", "--model", "m.json", **options).stdout
    assert (
        run_limen("export", "m.json", "--to", "sql", **options).stdout.split() == limen.export("m.json", "sql").split()
    )
    assert "Łódź.json" in run_limen("export", "Łódź.json", "--to", "sql", **options).stderr
