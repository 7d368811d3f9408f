"""The steps of docs/walk-through.md, in order, since each reads the files of the previous one."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from lemdim.cli import main

ROOT = Path(__file__).parents[2]


def test_walk_through_classifies_new_samples(tmp_path, capsys):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    page = (ROOT / "docs/walk-through.md").read_text("utf-8")
    for language, block in re.findall(r"^```(shell|py)\n(.*?)^```", page, re.M | re.S):
        if language == "py":
            exec(block, {})
        elif block.startswith("lemdim "):
            assert main([*shlex.split(block)[1:], "--jobs", "1"]) == 0
        else:
            subprocess.run(["sh", "-ec", block], check=True)
    assert float(capsys.readouterr().out.split()[-1]) > 0.85
