"""Time limen beside its peers, each in a process of its own, and print the figures as Markdown.

python benchmarks/run.py                     # the usual cases, in about six minutes
python benchmarks/run.py scenes gaussian     # those whose heading or name holds one of these words
python benchmarks/run.py --large             # files of up to 5 GB; needs 30 GB of disk
python benchmarks/run.py --own scene.tif --examples fields.gpkg --label crop --class maize
"""

import argparse
import multiprocessing
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import cases
import psutil

HERE = Path(__file__).resolve().parent
PROGRAMS = {"limen": [Path(sys.executable).with_name("limen")], "script": [sys.executable, HERE / "scripts.py"]}
GENERATED = re.compile(r"(table|scene|labels|everywhere|polygons)-[\dx]+\.\w+")
LIBRARIES = ("limen", "numpy", "numba", "rasterio", "pyarrow", "pandas", "scikit-learn", "spectral", "pulearn")
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes in a unit of ru_maxrss
REPEAT_SECONDS = 2.5


class Figures(NamedTuple):
    wall: float
    cpu: float
    peak: int

    def cells(self):
        return [duration(self.wall), duration(self.cpu), f"{self.peak * PEAK_UNIT / 2**20:,.0f}"]


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def measure(side):
    if isinstance(side, cases.Call):
        with ProcessPoolExecutor(1) as process:
            return Figures(*process.submit(_time_call, side).result())
    make_inputs(side)
    runs = []
    while sum(run.wall for run in runs) < REPEAT_SECONDS and len(runs) < 5:
        runs.append(run_command(side))
    return min(runs)


def _time_call(call):
    from calls import time_call

    return time_call(*call)


def make_inputs(command, made=""):
    for word in shlex.split(command):
        if word == made or Path(word).exists():
            continue
        if word in cases.RECIPES:
            make_inputs(cases.RECIPES[word], word)
            run_command(cases.RECIPES[word])
        elif GENERATED.fullmatch(word):
            subprocess.run([sys.executable, HERE / "generate.py", word], check=True)
            os.sync()  # or the disk would still be busy with it during the case


def run_command(command, first=True):
    """Run a command from start to exit. A run that has to compile kernels does not count."""
    program, *arguments = shlex.split(command)
    for option, value in zip(["", *arguments], arguments, strict=False):
        if option in ("-o", "--model", "--report"):
            Path(value).unlink(missing_ok=True)
    start = time.perf_counter()
    with subprocess.Popen(
        [*PROGRAMS[program], *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    figures = Figures(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
    if status:
        sys.exit(f"{command} failed:\n{messages}")
    return run_command(command, False) if first and "compiling for this machine" in messages else figures


def beside_peers(case):
    ours = measure(case.limen)
    if not case.peers:
        return [case.name, *ours.cells(), "", "", "", ""]
    theirs, peer = min((measure(side), name) for name, side in case.peers.items())
    wall, _, peak = theirs.cells()
    return [case.name, *ours.cells(), peer, wall, peak, f"{theirs.wall / ours.wall:.2f}"]


def beside_a_tenth(case):
    tenth, whole = measure(case.tenth), measure(case.limen)
    return [case.name, *whole.cells(), *tenth.cells(), f"{whole.cpu / tenth.cpu:.1f}"]


def print_table(title, chosen):
    if chosen[0].tenth:
        row_of, further = beside_a_tenth, ["A tenth: time", "CPU", "MiB", "Growth of CPU"]
    else:
        row_of, further = beside_peers, ["Fastest peer", "Time", "MiB", "Speed-up"]
    print(f"\n### {title}\n\n| {' | '.join(['Case', 'Time', 'CPU', 'MiB', *further])} |")
    print("|---" + "|--:" * 7 + "|")
    for case in chosen:
        print(f"| {' | '.join(row_of(case))} |", flush=True)


def describe_machine():
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}."
    )
    print(f"Python {platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in LIBRARIES)}.")
    print(f"Load average at the start: {os.getloadavg()[0]:.1f}.")


def choose(options):
    """The cases under each heading."""
    if options.own:
        arguments = [str(Path(word).resolve()) if Path(word).exists() else word for word in options.own]
        return {"Your data": list(cases.own(arguments))}
    words = [word.lower() for word in options.words] or [""]
    return {
        title: chosen
        for title, group in (
            {"Large files": cases.large, "A whole tile": cases.whole_tile} if options.large else cases.GROUPS
        ).items()
        if (chosen := [case for case in group() if any(word in f"{title} {case.name}".lower() for word in words)])
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="run only the cases that hold one of these")
    parser.add_argument("--large", action="store_true", help="run the large cases instead of the usual ones")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, for the next run")
    parser.add_argument("--own", nargs=argparse.REMAINDER, help="the arguments of `limen find`, without outputs")
    options = parser.parse_args()
    groups = choose(options)
    if not groups:
        parser.error(f"no case holds any of {options.words}")
    # Each call gets a fresh fork of a process that has imported the libraries and done nothing else.
    multiprocessing.set_start_method("forkserver")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    multiprocessing.set_forkserver_preload(["calls"])
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with chdir(folder):
            for title, chosen in groups.items():
                print_table(title, chosen)


if __name__ == "__main__":
    main()
