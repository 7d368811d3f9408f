"""The examples in the README and the docs run unmodified, and their relative links resolve."""

import inspect
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
import sklearn

import lemdim
from lemdim.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_code_blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_python_examples_run(page, working_directory):
    script = Path("example.py")
    script.write_text("\n".join(extract_code_blocks(page, "python")), "utf-8")
    if not re.search("joblib|distributed", script.read_text("utf-8")):
        with matplotlib.rc_context(), sklearn.config_context():
            runpy.run_path(str(script), run_name="__main__")
        return
    # Workers may outlive an example, so an example that starts workers runs in a subprocess.
    process = subprocess.run(
        [sys.executable, script],
        capture_output=True,
        text=True,
        env=os.environ | {"MPLBACKEND": "agg"},
    )
    assert process.returncode == 0, process.stderr


COMMANDS = {
    line.partition("#")[0].strip()
    for page in PAGES
    for block in extract_code_blocks(page, "sh|bash|console")
    for line in block.splitlines()
    if line.startswith("lemdim ") and "--scheduler" not in line
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_shell_examples_run(command, working_directory):
    assert main(shlex.split(command)[1:]) == 0


def strip_code_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def list_anchors(page):
    """Return the anchors that GitHub generates from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", strip_code_blocks(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", strip_code_blocks(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


@pytest.mark.parametrize(
    "module",
    [lemdim, lemdim.criteria, lemdim.datasets, lemdim.intrinsic, lemdim.report],
    ids=lambda module: module.__name__,
)
def test_api_reference_lists_every_export(module):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    matches = re.findall(r"^   lemdim\.(?:\w+\.)?(\w+)$|`(\w+)`", page, re.M)
    documented_names = {entry or mention for entry, mention in matches}
    exported_names = {
        name
        for name in getattr(module, "__all__", dir(module))
        if not name.startswith("_") and not inspect.ismodule(getattr(module, name))
    }
    assert exported_names - documented_names == set()
