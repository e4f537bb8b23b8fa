"""Repairs move what they may, by little, and say so when no weights will do."""

import json
import re
from functools import partial

import pytest

import rewardlang
from rewardlang.rollouts.rankings import read_rankings
from rewardlang.search import repair as repairing

repair = partial(rewardlang.repair, steps=4000)
LINE = 'world arena\ndiscount {}\nmap maze diagonal False = ["S..G"]\nlet x = agent.position[1]\n'
NEAR = "term near = x == 2\n"


def line(text, discount=0.9, **options):
    spec = rewardlang.parse(
        LINE.format(discount) + text + "\nobjective arrived over last = at_goal"
    )
    return repair(spec, {"time_limit": 30}, **options)


def test_the_bonus_rises_past_what_hovering_is_worth(corridor, monkeypatch):
    """Hovering is worth 1 / (1 − γ) = 10 where the bonus b is. The terms differ by 10 + 2 at
    first, so the margin asks for b = 10 + 0.6 × 12, which is rounded up."""
    plays, played = [], repairing._Samples.add
    monkeypatch.setattr(repairing._Samples, "add", lambda *a: plays.append(1) or played(*a))
    lines = "param bonus = 2 in [0, 100]  # why", "param idle = 3 in [0, 9]", "term near = x == 3"
    fixed = repair(corridor(*lines, "term goal weight bonus = terminated"))
    assert (fixed.verdict, fixed.changes, len(plays)) == ("repaired", {"bonus": 18}, 1)
    assert "param bonus = 18 in [0, 100]  # why" in fixed.spec.source
    assert [found.verdict for found in fixed.searches] == ["exploited", "none_found"]


def test_a_sound_reward_is_left_alone():
    fixed = line("param bonus = 20 in [0, 99]\nterm goal = bonus * at_goal\n" + NEAR)
    assert (fixed.verdict, fixed.spec.params, fixed.changes) == ("none_needed", {"bonus": 20}, {})


def test_the_param_that_moves_least_for_its_range_is_chosen():
    params = "param bonus = 2 in [0, 1000]\nparam pull = 1 in [0, 1]\n"
    fixed = line(params + "term goal = bonus * at_goal\nterm near weight pull = x == 2")
    assert list(fixed.changes) == ["bonus"]


def test_a_weight_moves_only_when_named():
    text = NEAR + "term goal weight 2 = at_goal"
    assert "No param can be changed" in line(text).reason
    assert line(text, weights=["goal"]).changes == {"goal.weight": 18}


def test_a_threshold_has_no_slope_and_is_found_all_the_same():
    text = "param reach = 1.5 in [0, 3]\nterm near = 3 - x < reach\nterm goal = at_goal"
    fixed = line(text)
    assert (fixed.verdict, 0 <= fixed.changes["reach"] <= 1) == ("repaired", True)


def test_a_param_that_the_objective_reads_stays():
    text = "param bonus = 2 in [0, 99]\nmemory won start 0 next won + bonus * at_goal\n"
    spec = rewardlang.parse(
        LINE.format(0.9) + text + NEAR + "term goal = bonus * at_goal\nobjective o over last = won"
    )
    fixed = repair(spec)
    assert (fixed.verdict, fixed.spec) == ("not_by_weights", spec)
    assert "An objective reads `bonus`" in fixed.reason


def test_where_no_weights_will_do_the_pair_is_shown():
    fixed = line("param pull = 1 in [0.1, 9]\nterm near weight pull = x == 2")
    assert (fixed.verdict, fixed.discount) == ("not_by_weights", None)
    assert [fixed.recording.lengths[episode] for episode in fixed.pair] == [3, 30]
    assert "No values of `pull` within their ranges" in fixed.reason


def test_a_discount_that_is_too_short_is_named():
    """The pit pays 0.2 at once, and the goal 0.6 γ²: 0.15 at γ = 0.5, and 0.49 at 0.9."""
    text = "param bait = 0.2 in [0.2, 1]\nterm pit = bait * (x == 0)\nterm goal = 0.6 * at_goal"
    spec = rewardlang.parse(
        LINE.format(0.5).replace("S..G", "LS..G") + text + "\nobjective o = at_goal"
    )
    fixed = repair(spec, {"pits": "L"})
    assert (fixed.verdict, fixed.discount) == ("not_by_weights", 0.9)
    assert "discount is too low" in fixed.reason


@pytest.fixture
def walks(tmp_path):
    """Episode i waits for i steps, and then walks to the end in 4."""

    class Waiter:
        episode = -1

        def reset(self):
            self.episode += 1
            self.time = 0

        def __call__(self, obs):
            self.time += 1
            return 1 if self.time > self.episode else 2

    rewardlang.record(world="search/Corridor-v0", policy=Waiter(), episodes=4).save(
        tmp_path / "r.npz"
    )
    return tmp_path / "r.npz"


PACE = "param wage = 1 in [-2, 2]", "term time weight wage = 1"


def test_rankings_take_the_place_of_the_objective(corridor, walks):
    spec, ranks = corridor(*PACE), {0: 1, 1: 2, 3: 3}
    fixed = rewardlang.repair(spec, recording=walks, rankings=ranks)
    assert (fixed.verdict, fixed.changes) == ("repaired", {"wage": -0.6})
    scores = rewardlang.score([spec, fixed.spec], recording=walks, rankings=ranks)
    assert [score.alignment for score in scores.values()] == [-1, 1]
    assert rewardlang.repair(fixed.spec, recording=walks, rankings=ranks).verdict == "none_needed"
    stuck = rewardlang.repair(spec, recording=walks, rankings={1: 1, 0: 2, 2: 2})
    assert (stuck.verdict, stuck.pair[0]) == ("not_by_weights", 1)


def test_claims_are_held_against_ranked_episodes(corridor, walks):
    spec = corridor(*PACE, "assume step > 1")
    [breach] = rewardlang.repair(spec, recording=walks, rankings={0: 1, 1: 2}).audit.breaches
    assert (breach.step, breach.count) == (1, 4)


def test_alignment_is_tau_b(corridor, walks):
    """Of the 6 pairs the objective ties 2, and the returns order the other 4 as it does."""
    spec = corridor("objective slow over last = step > 5", *PACE, "potential p = 99 * step")
    [score] = rewardlang.score(spec, recording=walks).values()
    assert (score.aligned_with, score.objectives["slow"].mean) == ("slow", 0.5)
    assert score.alignment == pytest.approx(4 / (6 * 4) ** 0.5)


def test_the_commands(cli, corridor, walks, tmp_path):
    spec, ranks, out = (tmp_path / name for name in ("a.reward", "a.csv", "b.reward"))
    spec.write_text(corridor(*PACE).source)
    ranks.write_text("episode,rank\n0,1\n2,2\n")
    options = "--recording", walks, "--rankings", ranks
    result = cli("repair", spec, *options, "--out", out, "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (0, "repaired")
    assert rewardlang.load(out).params == {"wage": -0.6}
    assert "-1.00" in cli("score", spec, *options).stdout
    out.unlink()
    spec.write_text(corridor("term time = 1").source)
    assert (cli("repair", spec, *options, "--out", out).exit_code, out.exists()) == (1, False)


@pytest.mark.parametrize(
    "text",
    [
        "episode,rank\n0,1\n2,1.5\n",
        "\ufeffMy ranking\r\n\r\nRank;Note;Episode\r\n1;a, b;0\r\n;;\r\n1,5;;2\r\n;unseen;1\r\n",
        '"episode"\t"rank"\n 0 \t1\n2.0\t1.5',
    ],
)
def test_rankings_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_rankings(tmp_path / "a.csv", 3) == {0: 1, 2: 1.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1,2", "needs a header"),
        ("episode,rank\n0,1\n3,2", "line 3: there is no episode `3`; the recording has 0 to 2"),
        ("episode,rank\n0,first", "line 2: a rank is a number"),
        ("episode,rank\n0,1\n0,2", "ranked twice"),
        ("episode,rank\n0,1\n1,1", "one episode above another"),
        ("episode,rank\n0,1,5", "more cells"),
    ],
)
def test_a_slip_in_the_rankings_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_rankings(tmp_path / "a.csv", 3)


def test_comments_within_a_vector_are_kept():
    text = "param w = [\n  2,  # goal\n  1,  # near\n] in [0, 1000]\n"
    fixed = line(text + "term goal = w[0] * at_goal\nterm near = w[1] * (x == 2)")
    assert fixed.verdict == "repaired"
    assert re.search(r"# goal\n.*# near\n", fixed.spec.source)


def test_a_refusal_says_under_which_values_its_exploit_was_found():
    fixed = line("group g weight 2 {\nterm goal = at_goal\nterm near = x == 2\n}", weights=["g"])
    assert fixed.verdict == "not_by_weights"
    assert fixed.reason.startswith("with `g.weight` 2 → -")
