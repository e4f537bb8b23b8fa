"""Every spec in the library is clean, formatted and listed in the manual."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("gymnasium", "robotics", "examples")
FILES = sorted(file for folder in FOLDERS for file in ROOT.glob(f"rewards/{folder}/*.reward"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_file(file, cli):
    assert cli("check", file).exit_code == 0
    assert cli("fmt", "--check", file).exit_code == 0
    manual = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    assert f"(../{file.relative_to(ROOT).as_posix()})" in manual
