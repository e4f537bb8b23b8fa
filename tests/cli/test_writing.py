"""What a command writes is whole or absent, and users' text cannot steer the terminal."""

import errno
import io
import sys
from pathlib import Path

import pytest

import rewardlang
from rewardlang.cli.fmt import fmt

CODES = "\x1b]0;title\x07\x1b[2J\x9b2J"


def contents(folder):
    return {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "fitting"),
    [
        ("new --world CartPole-v1 fresh.reward", 0),
        ("ablate a.reward --out deep/er", 1),
        ("ablate a.reward --out . --force", 1),
        ("fmt a.reward no_a.reward", 1),
    ],
)
def test_a_full_disk_leaves_all_as_it_was(cli, write, tmp_path, monkeypatch, command, fitting):
    write("term a=1\nterm b=2", "a.reward")
    write("term mine=1", "no_a.reward")
    before, original, written = contents(tmp_path), Path.write_bytes, []

    def filling(path, content):
        written.append(path)
        if len(written) > fitting:
            original(path, content[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        original(path, content)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "write_bytes", filling)
    result = cli(*command.split())
    assert (result.exit_code, contents(tmp_path)) == (2, before)
    assert ".reward: No space left" in result.stderr


def test_fmt_takes_the_longest_name_even_twice(cli, write):
    path = write("term a=1", "x" * 248 + ".reward")
    assert cli("fmt", path, path.parent / ".." / path.parent.name / path.name).exit_code == 0
    assert contents(path.parent) == {path: b"term a = 1\n"}


def test_fmt_gives_a_pipe_the_exact_text_and_a_terminal_no_codes(cli, write, monkeypatch):
    path = write(f"term a = 1  # {CODES} é\n")
    assert cli("fmt", "--stdout", path).stdout_bytes == path.read_bytes()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", Terminal())
    fmt([path], stdout=True)
    assert sys.stdout.getvalue() == "term a = 1  # �]0;title��[2J�2J é\n"


@pytest.mark.parametrize(
    "words", [("show", "a", CODES), ("show", f"--{CODES}"), (f"--{CODES}",), ("show", CODES)]
)
def test_a_usage_error_does_not_echo_codes(cli, words):
    result = cli(*words)
    assert result.exit_code == 2
    assert not set(result.output) & set("\x1b\x07\x9b")


def test_an_error_at_run_time_does_not_echo_codes():
    with pytest.raises(rewardlang.RewardError, match="title") as caught:
        rewardlang.parse("input x: number\nterm t = x").compile()({CODES: 1})
    assert str(caught.value).isprintable()
