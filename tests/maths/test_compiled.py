import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("scratch")

PROGRAM = """
from limen.core.kernels import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def odd(x):
    return double(x) + 1

print(odd(20), odd(0.25), len(odd.stats.cache_hits))
"""
COMPILED, LOADED = "41 1.5 0\n", "41 1.5 2\n"


def run(**options):
    if not Path("program.py").exists():
        Path("program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    return subprocess.check_output([sys.executable, "program.py"], env=environment, text=True, **options)


def test_a_damaged_cache_is_compiled_again_and_then_used():
    assert run() == COMPILED
    for pattern, damage in [
        ("*.nbi", lambda data: b""),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        (
            "*.1.nbc",
            lambda data: data[:200] + bytes(800) + data[1000:],
        ),  # in the machine code, where pickle sees nothing
    ]:
        for file in Path("cache").rglob(pattern):
            file.write_bytes(damage(file.read_bytes()))
        assert run() == COMPILED
    assert run() == LOADED


def test_a_full_or_unreadable_cache_stops_nothing():
    assert run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))) == COMPILED
    indexes = list(Path("cache").rglob("*.nbi"))
    assert len(indexes) == 2
    for index in indexes:
        index.unlink()
        index.mkdir()
    assert run() == COMPILED
