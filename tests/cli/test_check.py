import json
import subprocess
import sys

import pytest

from rewardlang.syntax.parser import grammar


def test_the_grammar_has_no_conflicts():
    assert grammar(strict=True).parse("term a = 1").children


def test_syntax_and_type_errors_come_together(cli, write):
    path = write("input x: number\nlet y = x ^ 2\nterm a = y + z\nterm b = [x, x]\nterm c = y\n")
    result = cli("check", path, "--json")
    found = [(d["code"], d["line"], d["column"]) for d in json.loads(result.stdout)["diagnostics"]]
    assert found == [("syntax", 2, 11), ("unknown-name", 3, 14), ("type", 4, 10)]
    assert result.exit_code == 1


def test_a_declared_ablation_that_cannot_be_made_is_reported(cli, write):
    path = write("param w = 1\nblend b { term a weight w = 1 }\nablation bad { set w = -1 }")
    result = cli("check", path)
    assert result.exit_code == 1
    assert "negative" in result.stdout


@pytest.mark.parametrize("command", ["check", "show", "fmt", "ablate"])
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "o such file"), ("term é = 1".encode("latin-1"), "UTF-8")]
)
def test_an_unreadable_file_is_bad_usage(cli, write, tmp_path, command, content, cause):
    result = cli(command, write(content) if content else tmp_path / "absent.reward")
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_spec_cannot_steer_the_terminal(cli, write):
    result = cli("check", write("term a = b # \x1b[2J[bold]"))
    assert "\x1b" not in result.output
    assert "[2J[bold]" in result.output


def test_checking_loads_nothing_heavy():
    script = """
import sys
from rewardlang.cli import application
app = application()
app(["check", "epidemic/potential_field"], standalone_mode=False)
print(sorted({"torch", "numba", "sympy", "z3", "matplotlib"} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == "epidemic/potential_field: ok\n[]\n"


def test_warnings_fail_only_when_strict(cli, write):
    path = write("input d: number in [0, 1]\nterm a = 2 + 1 / d")
    result = cli("check", path, "--json")
    [found] = json.loads(result.stdout)["diagnostics"]
    assert (found["code"], found["severity"]) == ("non-finite", "warning")
    assert (found["line"], found["column"]) == (2, 14)
    assert (result.exit_code, cli("check", path, "--strict").exit_code) == (0, 1)


def test_the_time_limit(cli, write):
    path = write("term a = step")
    assert "warning[incomplete]" in cli("check", path, "--time-limit", "1e-12").stdout
    assert cli("check", path, "--time-limit", "0").exit_code == 2


def test_a_damaged_or_unwritable_cache_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "parser").mkdir()
    (tmp_path / "parser/tables").write_bytes(b"\x80damaged")
    expected = grammar(strict=True).parse("term a = (1 +\n 2)")
    for folder in (tmp_path, tmp_path, tmp_path / "parser/tables"):
        monkeypatch.setenv("REWARDLANG_CACHE_DIR", str(folder))
        assert grammar.__wrapped__().parse("term a = (1 +\n 2)") == expected
