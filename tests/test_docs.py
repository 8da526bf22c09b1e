"""The manual is run, page by page, as a reader would run it."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUN_COMMAND = """
import subprocess
def run_command(command, shown):
    printed = subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert printed.startswith(shown), printed
"""


def script(page):
    """Python blocks as they are; each command with the start of its output, where the page shows that."""
    parts = [RUN_COMMAND]
    for language, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            parts.append(body)
            continue
        for step in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            parts.append("run_command({!r}, {!r})".format(*step.split("\n", 1)))
    return "\n".join(parts)


@pytest.mark.parametrize("page", [page for page in PAGES if script(page) != RUN_COMMAND], ids=lambda page: page.name)
def test_every_command_and_snippet_runs(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MPLBACKEND": "agg",
    }
    run = subprocess.run(
        [sys.executable, "-c", script(page)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_current():
    maker = runpy.run_path(ROOT / "docs/make_reference.py")
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run python docs/make_reference.py"
