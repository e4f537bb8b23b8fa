import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rewardlang
from rewardlang.rollouts import recording_file
from rewardlang.rollouts.replay import replay

VERSION_1 = Path(__file__).parent.parent / "data" / "recording_v1.npz"


@pytest.mark.parametrize(
    ("text", "rewards"),
    [
        ("input x: number from obs[0]\nterm t = x + 10 * prev(x)", [1, 12, 56]),
        ("input a: number from action\nterm t = a", [1, 0, 1]),
        ("term t = env_reward + 10 * terminated + 100 * truncated", [0.5, 11.5, 102.5]),
        ("input v: number from info.speed start 9\nterm t = v + 10 * prev(v)", [93, 34, 95]),
        ('input g: enum(a, b) from info.gear\nterm t = g == "b"', [0, 1, 1]),
        ("input c: table { m: number } from info.cars\nterm t = sum(r.m for r in c)", [2, 7, 8]),
        ("input q: number from env.q[1:3][1]\nterm t = q", [4, 6, 10]),
        ("input q: vector[2] from env.grid[0, [2, 0]]\nterm t = q[0]", [3, 5, 9]),
        ("input agent: record { fuel: number }\nterm t = agent.fuel", [8, 7, 8]),
    ],
)
def test_version_1_always_opens(text, rewards):
    """The values are listed in `recording_README.md`, beside the file."""
    assert replay(rewardlang.parse(text), recording_file.read(VERSION_1))[0].tolist() == rewards


def contents(path):
    with np.load(path, allow_pickle=False) as file:
        arrays = {name: file[name] for name in file}
    return json.loads(arrays.pop("header").item()), arrays


def test_what_is_written_is_version_1():
    recording_file.read(VERSION_1).save("again.npz")
    np.testing.assert_equal(contents("again.npz"), contents(VERSION_1))


def changed(header=(), **arrays):
    old_header, old = contents(VERSION_1)
    np.savez("r.npz", header=json.dumps(old_header | dict(header)), **(old | arrays))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: changed({"version": 2, "columns": None}), "version 2 recording"),
        (lambda: changed({"columns": 3}), "header is wrong at `columns`"),
        (lambda: changed(lengths=np.array([2, 2])), "damaged"),
        (lambda: changed(rows_0=np.array([0, 1, 2, 3, 9])), "`rows_0` does not fit"),
        (lambda: changed(values_0=np.array([{}] * 5)), "damaged"),
        (lambda: Path("r.npz").write_bytes(VERSION_1.read_bytes()[:-300]), "cut short"),
        (lambda: Path("r.npz").write_bytes(b""), "cut short"),
        (lambda: Path("r.npz").write_text("term t = 1"), "not a recording"),
        (lambda: np.savez("r.npz", x=np.ones(3)), "not a recording"),
        (lambda: np.savez("r.npz", header=np.ones(3)), "not a recording"),
        (lambda: None, "No such file"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_line(cli, write, spoil, message):
    spoil()
    result = cli("score", write("term t = 1", world=""), "r.npz")
    [line] = result.stderr.splitlines()
    assert (result.exit_code, message in line, "r.npz" in line) == (2, True, True)


def test_a_failed_write_keeps_the_old_file(cli, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    shutil.copy(VERSION_1, "r.npz")
    assert cli("record", "--world", "corridor", "--episodes", 1, "--out", "r.npz").exit_code == 2
    assert [path.read_bytes() for path in Path().glob("*.npz")] == [VERSION_1.read_bytes()]
