import importlib
import os
import pkgutil
from pathlib import Path

import pytest
from hypothesis import settings

import limen

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    """Hypothesis also draws literals from whichever of our modules are loaded. With all, the test order is moot."""
    if item.get_closest_marker("hypothesis"):
        for module in pkgutil.walk_packages(limen.__path__, "limen."):
            importlib.import_module(module.name)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{folder} is absent")
    return folder


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Run the test in an empty folder."""
    monkeypatch.chdir(tmp_path)
