"""The VS Code extension and the pre-commit hooks, without either program."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_extension_starts_the_chosen_command_once_it_is_trusted():
    done = subprocess.run(["node", HERE / "extension.js"], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "trusted",
        "start rewardlang lsp",
        "stop",
        "Could not start missing",
        "start other --import a b.py lsp",
        "stop",
    ], done.stderr


def test_the_hooks_take_several_files(cli, tmp_path):
    hooks = (HERE.parents[1] / ".pre-commit-hooks.yaml").read_text()
    check, fmt = re.findall(r"entry: rewardlang (.*)", hooks)
    good, bad = tmp_path / "good.reward", tmp_path / "bad.reward"
    good.write_text("input x: number in [0, 1]\nterm a = x\n")
    bad.write_text("term a=x")
    assert [cli(check, good, other).exit_code for other in (good, bad)] == [0, 1]
    cli(fmt, good, bad)
    assert bad.read_text() == "term a = x\n"
