"""The wheel, installed outside the checkout. An editable install would hide what it leaves out."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
CLUTTER = shutil.ignore_patterns("__pycache__", ".*", "node_modules")
STUDY = """
extends = "arena/shaping"
rewards = ["arena/linear_potential"]
baselines = []
seeds = 1
steps = 64
evaluation.episodes = 1
env.time_limit = 3
PPO = { n_envs = 2, n_steps = 16, batch_size = 32 }
"""


def run(*words, folder):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def installed(tmp_path):
    """The paths of a new environment. It borrows this one's libraries, to download nothing."""
    source, home = tmp_path / "source", tmp_path / "an environment"
    for folder in FOLDERS.values():
        shutil.copytree(ROOT / folder, source / folder, ignore=CLUTTER)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-index")
    run(*pip, "wheel", *offline, "--no-build-isolation", source, folder=tmp_path)
    shutil.rmtree(source)

    venv.create(home, symlinks=os.name == "posix")
    paths = {k: Path(v) for k, v in sysconfig.get_paths("venv", {"base": str(home)}).items()}
    run(*pip, "--python", home, "install", *offline, *tmp_path.glob("*.whl"), folder=tmp_path)
    (paths["purelib"] / "libraries.pth").write_text(str(Path(pytest.__file__).parent.parent))
    return paths


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if not CLUTTER("", path.parts)}


def test_the_wheel_is_whole_and_works(installed, tmp_path):
    for package, folder in FOLDERS.items():
        shipped = files_in(installed["purelib"].joinpath(*package.split(".")))
        assert files_in(ROOT / folder) - shipped == set()

    def rewardlang(command):
        return run(installed["scripts"] / "rewardlang", *command.split(), folder=tmp_path)

    assert rewardlang("check epidemic/combined indoor/avoidance").count(": ok") == 2
    assert "no_closeness" in rewardlang("score arena/linear --ablations --episodes 1")
    (tmp_path / "short.toml").write_text(STUDY)
    rewardlang("study short.toml --out results")
    assert "linear_potential" in (tmp_path / "results/report.html").read_text("utf-8")
