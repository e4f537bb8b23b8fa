"""Every command that the help or a message suggests works when it is pasted."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium
import pytest
import typer

from rewardlang import extras
from rewardlang.cli import COMMANDS, application
from rewardlang.shell import command_line

ROOT = Path(__file__).parents[2]
SOURCES = [path for folder in ("rewardlang", "env") for path in (ROOT / folder).rglob("*.py")]
# Added to an example that would take long. The last value of an option counts.
BRIEFLY = {
    "score": "--episodes 1",
    "record": "--episodes 1",
    "watch": "--steps 1",
    "test": "--examples 1 --time-limit 0.2",
    "study": "--dry-run",
    "report": "--no-episode",
}
# These take seconds at any budget, or never end, so their words and their spec are only checked.
NOT_RUN = {"exploit", "repair", "train", "tune", "lsp", "plot"}
REGISTERS = 'import gymnasium\ngymnasium.register("Mine-v0", "{}:PendulumEnv", max_episode_steps=2)'


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="module")
def group():
    return typer.main.get_command(application())


def test_the_help_has_each_command_once_under_a_question(cli):
    sections = re.findall(r"^\S.*\?\n((?:  .*\n)+)", cli("--help").output, re.MULTILINE)
    listed = [re.findall(r"^  (\w+)", section, re.MULTILINE) for section in sections]
    assert sorted(name for names in listed for name in names) == sorted(COMMANDS)
    assert ["prove", "diff"] in listed


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_the_example_in_the_help_works(cli, group, name):
    if name == "report":
        shutil.copytree(ROOT / "tests/data/study_v1", "results/ablation")
    shown = cli(*name.split(), "--help").output
    [example] = re.findall(r"^  Example:\n    (.*)\n\n", shown, re.MULTILINE)
    for command in example.split(" && "):
        program, chosen, *words = shlex.split(command)
        assert (program, chosen) == ("rewardlang", name or chosen)
        if chosen in NOT_RUN:
            given = group.commands[chosen].make_context(chosen, words).params
            for spec in given.get("names") or filter(None, [given.get("name")]):
                assert cli("show", spec).exit_code == 0
        else:
            result = cli(chosen, *words, *BRIEFLY.get(chosen, "").split())
            # 1 is a verdict, such as "the policies differ".
            assert result.exit_code in (0, 1 if chosen in ("solve", "diff") else 0), result.output
            assert not result.stderr


def test_messages_name_only_commands_and_options_that_exist(group):
    options = {
        word
        for command in (group, *group.commands.values())
        for parameter in command.params
        for word in (*parameter.opts, *parameter.secondary_opts)
    }
    named, commands = set(), set()
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                named.update(re.findall(r"(?<![\w(-])--[a-z][a-z-]+", node.value))
                commands.update(re.findall(r"`rewardlang ([a-z]+)", node.value))
    assert {"--vec-normalize", "--import"} <= named <= options | {"--help"}
    assert {"record"} <= commands <= COMMANDS.keys()


@pytest.mark.skipif(os.name != "posix", reason="it asks a POSIX shell")
def test_a_shell_reads_back_each_word():
    words = ["a b", "it's", 'say "x"', "$HOME", "`x`", "a>=1", "d[x]", "*", "~", "", "é;", "a\\"]
    words += ["C:\\my envs\\x.py", "\\\\host", "a\\\nb", "#", "a!"]
    done = subprocess.run(
        ["sh", "-c", command_line("printf", "%s|", *words)], capture_output=True, encoding="utf-8"
    )
    assert done.stdout.split("|")[:-1] == words
    assert command_line("pip", "a>=1", "C:\\my envs") == 'pip "a>=1" "C:\\my envs"'


@pytest.mark.parametrize(
    "asked",
    [
        '--import "my envs/my_world.py" new --world Mine-v0 "my first.reward"',
        "new --world my_world:Mine-v0 -- -first.reward",
    ],
)
def test_what_new_suggests_works_in_a_process_that_has_imported_nothing(cli, asked):
    def forget():
        del gymnasium.registry["Mine-v0"], sys.modules["my_world"]

    Path("my envs").mkdir()
    module = Path("my envs" if "my envs" in asked else "", "my_world.py")
    module.write_text(REGISTERS.format("gymnasium.envs.classic_control"))
    program, *words = shlex.split(cli(*shlex.split(asked)).output.partition("Try: ")[2])
    forget()
    assert program == "rewardlang"
    assert "episode length 2.00" in cli(*words).output
    forget()


def test_what_new_suggests_works_where_the_command_is_not_on_the_path():
    def run(command):
        bare = os.environ | {"PATH": os.defpath}
        return subprocess.run(command, shell=True, env=bare, capture_output=True, check=True).stdout

    said = run(command_line(sys.executable, "-m", "rewardlang", "new", "--world", "FrozenLake-v1"))
    assert b"100 episodes" in run(said.decode().partition("Try: ")[2])


def test_a_setting_given_as_a_param_is_suggested_as_it_was_written(cli):
    result = cli("score", "epidemic/constant", "--set", "sizes=[1, 2]")
    assert '`--env "sizes=[1, 2]"`' in result.stderr


def test_a_missing_extra_is_installed_by_its_own_packages():
    with pytest.raises(ImportError, match="needs absent") as caught, extras.requiring("cluster"):
        import absent  # noqa: F401
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    offered = declared["optional-dependencies"]
    words = shlex.split(str(caught.value).splitlines()[-1])
    assert words == [sys.executable, "-m", "pip", "install", *offered["cluster"]]
    asked = {x for p in SOURCES for x in re.findall(r'requiring\("(\w+)"', p.read_text("utf-8"))}
    # An index may hold somebody else's package of this name.
    assert not [each for extra in asked for each in offered[extra] if "rewardlang" in each]
