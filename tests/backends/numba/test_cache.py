"""Compiled kernels outlive the process, and a cache that cannot be used costs only time."""

import os
import subprocess
import sys

import pytest

import rewardlang
from rewardlang.backends.numba import program

TEXT = "input x: number\nterm t = 3 * x + 1"
PROGRAM = f"import rewardlang; print(rewardlang.parse({TEXT!r}).compile('numba')(dict(x=2)))"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REWARDLANG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return tmp_path / "cache"


def pay(text=TEXT):
    program._family.cache_clear()
    return rewardlang.parse(text).compile("numba")({"x": 2}).item()


def start():
    """A process that also prints what numba saves and loads."""
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_processes_fill_the_cache_together_and_a_later_one_loads_it(folder):
    outputs = [process.communicate()[0] for process in [start(), start()]]
    outputs.append(start().communicate()[0])
    assert [output.splitlines()[-1] for output in outputs] == ["[7.]"] * 3
    assert "data loaded" in outputs[-1]
    assert "data saved" not in outputs[-1]
    assert len([*folder.rglob("*.nbc")]) == 1


def test_an_entry_is_found_by_what_it_computes(folder):
    assert pay() == pay(TEXT.replace("term t", "term renamed")) == 7
    assert len([*folder.rglob("*.nbc")]) == 1
    assert pay(TEXT.replace("3", "4")) == 9
    assert len([*folder.rglob("*.nbc")]) == 2


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi", "*.py"])
def test_a_damaged_entry_is_replaced(folder, pattern):
    pay()
    [path] = folder.rglob(pattern)
    path.write_bytes(b"damaged")
    assert pay() == pay() == 7
    assert all(path.read_bytes() != b"damaged" for path in folder.rglob("*.nb?"))


def test_a_folder_that_cannot_be_written_is_done_without(folder, kernels):
    folder.write_text("a file in the way stops even root")
    assert pay() == 7
    assert len(kernels) == 1


def test_numba_is_loaded_only_to_run_on_it():
    code = PROGRAM.replace("'numba'", "'numpy'") + "; import sys; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[7.]\nFalse\n"
