"""The gallery comes in pairs. `benchmarks/bench_gallery.py` searches and trains on all of them."""

from pathlib import Path

import pytest

import rewardlang

ROOT = Path(__file__).parents[2]
FLAWED = sorted(f for f in ROOT.glob("rewards/gallery/*.reward") if not f.stem.endswith("_twin"))


@pytest.mark.parametrize("file", FLAWED, ids=lambda file: file.stem)
def test_a_pair_shares_its_objective_and_is_in_the_manual(file, cli):
    twin = file.with_stem(f"{file.stem}_twin")
    assert cli("fmt", "--check", file, twin).exit_code == 0
    flawed, sound = (rewardlang.load(each).model for each in (file, twin))
    assert flawed.objectives == sound.objectives != ()
    assert (flawed.world, flawed.metrics) == (sound.world, sound.metrics)
    assert f"| {file.stem} " in (ROOT / "docs/exploits.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["coin_respawns", "maze_hovers", "maze_paces"])
def test_the_mazes(name):
    verdicts = [rewardlang.exploit(f"gallery/{name}{end}").verdict for end in ("", "_twin")]
    assert verdicts == ["exploited", "none_found"]
