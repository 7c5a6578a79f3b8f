"""Runs the guide's code blocks in order, and compares what they print with what the guide shows.

Needs the Python package. The command is $SVMCERT if that is set, and else the one on the PATH.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# A block of code, and the block of output that follows it, if any.
STEP = re.compile(r"^```(sh|python|toml)\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.M | re.S)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def shell(code):
    folders = [Path(os.environ.get("SVMCERT", sys.executable)).parent, Path(sys.executable).parent]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    subprocess.run(["bash", "-ec", code], env={**os.environ, "PATH": path}, check=True)


def test_the_guide_prints_what_it_shows(tmp_path, monkeypatch, capfd):
    guide = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
    steps = STEP.findall(guide)
    blocks = len(steps) + sum(bool(shown) for _, _, shown in steps)
    assert 2 * blocks == guide.count("```"), "a block would be neither run nor compared"

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    variables = {}
    for language, code, shown in steps:
        if language == "python":
            exec(code, variables)
        elif language == "sh":
            shell(code)
        else:
            Path("audit.toml").write_text(code)
        printed = capfd.readouterr().out
        assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), (
            f"{code}\nprinted:\n{printed}\nbut the guide shows:\n{shown}"
        )
