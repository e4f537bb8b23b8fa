"""Every example in the manual runs, top to bottom, and prints what the page says."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import rewardlang
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.ir.lookups import BUILDERS
from rewardlang.loading import worlds
from rewardlang.semantics.functions import BUILT_IN_FUNCTIONS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def matches(shown, printed):
    """A line `...` stands for any lines."""
    parts = [re.escape(part) for part in re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)]
    return re.fullmatch(".*".join(parts), printed, re.DOTALL)


def install(project):
    """As much of `pip install -e .` as makes the entry points of a page's project known."""
    lines = [
        line
        for group, points in project["entry-points"].items()
        for line in (f"[{group}]", *(f"{name} = {target}" for name, target in points.items()))
    ]
    folder = Path(f"{project['name']}-0.dist-info")
    folder.mkdir()
    (folder / "entry_points.txt").write_text("\n".join(lines))
    (folder / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0\n")
    sys.path.insert(0, str(Path.cwd()))
    worlds._registered.cache_clear()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    worlds._registered.cache_clear()


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, cli):
    names = {"__name__": "example"}
    for language, file, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file:
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(text, encoding="utf-8")
            if file == "pyproject.toml":
                install(tomllib.loads(text)["project"])
        elif language == "reward":
            rewardlang.parse(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)  # noqa: S102
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                program, *words = shlex.split(command)
                printed = cli(*words).output
                assert program == "rewardlang"
                assert matches(shown, printed), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_one_page_holds_the_whole_language():
    grammar, standard, page = (
        (ROOT / path).read_text(encoding="utf-8")
        for path in ("grammars/reward.lark", "rewards/std.reward", "docs/language.md")
    )
    keywords = re.findall(r'"([a-z_]+)"', grammar)
    defined = re.findall(r"^def ([a-z]\w*)", standard, re.MULTILINE)
    assert {"term", "cell_size"} <= set(keywords)
    assert "tolerance" in defined
    # Only code counts: `step` or `all` in a sentence documents nothing.
    code = " ".join(re.findall(r"`([^`]+)`", BLOCK.sub("", page)))
    names = {*keywords, *defined, *BUILT_IN_FUNCTIONS, *BUILT_IN_INPUTS, *BUILDERS}
    assert names - set(re.findall(r"\w+", code)) == set()
