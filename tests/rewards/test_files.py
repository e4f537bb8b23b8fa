"""Every spec in the library is clean, formatted and listed in the manual."""

import re
from pathlib import Path

import pytest

import rewardlang
from rewardlang.loading.library import library_names

ROOT = Path(__file__).parents[2]
FOLDERS = ("gymnasium", "robotics", "playground", "examples")
FILES = sorted(file for folder in FOLDERS for file in ROOT.glob(f"rewards/{folder}/*.reward"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_file(file, cli):
    assert cli("fmt", "--check", file).exit_code == 0
    manual = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    assert f"(../{file.relative_to(ROOT).as_posix()})" in manual


@pytest.mark.parametrize("name", library_names())
def test_the_library_is_clean(cli, name):
    result = cli("check", name, "--strict", "--time-limit", 600)
    assert (result.exit_code, result.stdout) == (0, f"{name}: ok\n")


def test_the_flaws_that_the_gallery_allows_are_found_without_the_comment():
    texts = [file.read_text(encoding="utf-8") for file in ROOT.glob("rewards/gallery/*.reward")]
    flawed = [text for text in texts if "# allow:" in text]
    assert flawed
    for text in flawed:
        found = rewardlang.check(rewardlang.parse(text.replace("# allow:", "#")), time_limit=600)
        assert [each.code for each in found] == re.findall(r"# allow: (\S+)", text)
