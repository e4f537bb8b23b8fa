import json
from pathlib import Path
from unittest.mock import Mock

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from PIL import Image

WALK = ("--policy", "walk", "--episodes", 3)
SPEC = "param k = 1\nterm far = k * x\nterm cost = -1\nmetric left = length - x"


def rows(result):
    assert result.exit_code == 0, result.stderr
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_one_spec_is_listed_term_by_term(cli, write):
    # x is 1, 1, 2, 1, 2, 3: mean 5/3, spread √5/3. Tripled, it is 30 of 36 in absolute value.
    lines = rows(cli("score", write(SPEC), *WALK, "--set", "k=3"))
    assert {"far 5.00 2.24 83%", "cost -1.00 0.00 17%", "left 0.667 0.745"} <= set(lines)
    assert "episode length 2.00 ± 0.82" in lines[0]


def test_ablations_stand_side_by_side(cli, write):
    lines = rows(cli("score", write(SPEC), *WALK, "--ablations", "--set", "k=3"))
    assert {"full 5.0±2.2 83% -1.0±0.0 17%", "no_far - -1.0±0.0 100%"} <= set(lines)
    assert lines.count("left 0.667 0.745") == 1


def test_many_terms_are_listed_rather_than_too_wide(cli, write):
    name = write("\n".join(f"term t{index} = x" for index in range(10)))
    result = cli("score", name, *WALK, "--ablations")
    assert "full t0 1.67 0.75 10%" in rows(result)
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_json(cli, write):
    name = write(SPEC + "\nmetric broken = 1 / (x - 1)\nablation full { set k = 0 }")
    result = cli("score", name, *WALK, "--ablations", "--env", "limit=1", "--json")
    printed = json.loads(result.stdout)
    assert printed["settings"] == {"limit": 1}
    assert set(printed["scores"]) == {"(full)", "full", "no_far", "no_cost"}
    whole = printed["scores"]["(full)"]
    assert whole["episode_length"] == whole["terms"]["far"] == {"mean": 1, "spread": 0}
    assert whole["shares"] == {"far": 0.5, "cost": 0.5}
    assert whole["metrics"]["broken"]["mean"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("score a.reward epidemic/constant", "different worlds"),
        ("score nowhere.reward", "nowhere.reward has no world"),
        ("score extra.reward", "declares `wind`, which world `corridor` does not give"),
        ("score a.reward --policy wlak", "`walk`"),
        ("score a.reward --episodes 0", "episodes must be"),
        ("score a.reward --seed -1", "seed must be"),
        ("score a.reward a.reward --ablations", "takes one spec"),
        ("score a.reward --env num_envs=2", "`num_envs` is not a setting"),
        ("score a.reward --env colour=2", "colour"),
        ("score epidemic/constant --env bta=1", "did you mean 'beta'"),
        ("score epidemic/constant --env reward_ablation=no_health", "--ablations"),
        ("score epidemic/constant --env reward_type=constant", "--ablations"),
        ("score a.reward --world Pendulum-v1", "different worlds"),
        ("score gymnasium/pendulum --env gravity=1", "gravity"),
        ("score gymnasium/pendulum --policy greedy", "there are: `random`"),
        ("score gymnasium/pendulum --policy absent.zip", "absent.zip: No such file"),
        ("score gymnasium/pendulum --policy text.zip", "not a PPO, A2C, SAC or DQN model"),
        ("score a.reward r.npz --seed 0 --env a=1", "--seed, --env cannot be used with a rec"),
        ("score a.reward r.npz --recording r.npz", "one recording"),
        ("record --out r.npz", "give a spec, or a world"),
        ("record a.reward --out r.txt", "must end in .npz"),
        ("record a.reward --out r.npz --omit ob", "cannot omit `ob`"),
        ("record --world absent_module:A-v0 --out r.npz", "absent_module"),
        ("watch a.reward --steps 0", "steps must be"),
        ("watch a.reward --out a.reward", "must end in .gif"),
        ("watch a.reward --out absent/a.gif", "no folder absent"),
    ],
)
def test_mistakes_get_one_line(cli, write, words, message):
    write(SPEC)
    write("term t = 1", "nowhere.reward", world="")
    write("input wind: number\nterm t = wind", "extra.reward")
    write("", "text.zip")
    result = cli(*words.split())
    assert result.exit_code == 2
    [line] = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(("steps", "shown"), [(9, 4), (2, 2)])
def test_watch_shows_the_reset_and_each_step(cli, write, steps, shown):
    # Read as mathematics, this name would be an error.
    name = write(SPEC + "\nmetric broken = 1 / (x - 1)", "$x^$.reward")
    result = cli("watch", name, "--policy", "walk", "--seed", 3, "--steps", steps)
    assert rows(result) == [f"Wrote {shown} steps to episode.gif"]
    with Image.open("episode.gif") as gif:
        assert gif.n_frames == shown + 1
        charts = set()
        for step in range(shown + 1):
            gif.seek(step)
            frame = gif.convert("L")
            assert frame.getpixel((50, 50)) == pytest.approx(40 * step, abs=15)
            charts.add(frame.crop((100, 60, *frame.size)).tobytes())
    assert len(charts) == shown + 1


def test_watch_draws_the_epidemic(cli):
    assert cli("watch", "epidemic/combined", "--steps", 2, "--out", "e.gif").exit_code == 0
    with Image.open("e.gif") as gif:
        assert (gif.n_frames, gif.height) == (3, 512)


def test_a_failed_write_keeps_the_old_file(cli, write, monkeypatch):
    def fill_the_disk(image, path, *args, **options):
        Path(path).write_bytes(b"GIF")
        raise OSError("no space left")

    monkeypatch.setattr(Image.Image, "save", fill_the_disk)
    Path("episode.gif").write_bytes(b"old")
    assert cli("watch", write(SPEC)).exit_code == 2
    assert [path.read_bytes() for path in Path().glob("*.gif")] == [b"old"]


def test_a_recording_scores_as_live_play_does(cli, write):
    name, options = write(SPEC), ("--episodes", 4, "--seed", 2, "--env", "limit=5")
    wrote = cli("record", "--world", "corridor", *options, "--out", "r.npz")
    assert rows(wrote) == ["Wrote 4 episodes of random from seed 2 to r.npz: 17 steps"]
    for form in ((), ("--json",)):
        live = rows(cli("score", name, *options, *form))
        assert rows(cli("score", name, "--recording", "r.npz", *form)) == live
        assert rows(cli("score", "r.npz", name, *form)) == live
    assert "the recording is of `Corridor-v0`" in cli("score", "gymnasium/pendulum", "r.npz").stderr


def test_terms_that_never_vary_are_flagged_unless_dropped(cli, write):
    name = write(SPEC + "\nterm pace = 0.1 * x - prev(0.1 * x)\nablation idle { set k = 0 }")
    assert [line for line in rows(cli("score", name, *WALK, "--ablations")) if "never" in line] == [
        "`cost` never varies: it is always -1",
        "`pace` never varies: it is always 0.1",
        "`far` never varies in idle: it is always 0",
    ]
    scores = json.loads(cli("score", name, *WALK, "--ablations", "--json").stdout)["scores"]
    assert scores["full"]["constant_terms"] == ["cost", "pace"]
    assert scores["no_cost"]["constant_terms"] == ["pace"]


def test_set_points_to_env(cli):
    result = cli("score", "epidemic/potential_field", "--set", "beta=0.2")
    assert (result.exit_code, "--env beta=0.2" in result.stderr) == (2, True)


def test_only_the_command_line_may_name_a_module(cli, write):
    env_id = "gymnasium.envs.classic_control:CartPole-v1"
    result = cli(
        "score", write("term t = env_reward", world=""), "--world", env_id, "--episodes", 1
    )
    assert "`t` never varies: it is always 1" in rows(result)
    result = cli("score", write("term t = 1", world=f'world "{env_id}"'))
    assert (result.exit_code, "cannot import a module" in result.stderr) == (1, True)


def test_watch_draws_a_gymnasium_world(cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    assert cli("watch", "gymnasium/pendulum", "--steps", 2).exit_code == 0
    with Image.open("episode.gif") as gif:
        assert (gif.n_frames, gif.height) == (3, 500)


def test_mujoco_is_not_asked_again_for_graphics_that_it_lacks(cli, monkeypatch):
    """It would abort the process."""
    import mujoco
    from gymnasium.envs.mujoco import MujocoEnv

    render = Mock(side_effect=mujoco.FatalError("no OpenGL"))
    monkeypatch.setattr(MujocoEnv, "render", render)
    monkeypatch.setattr("rewardlang.rollouts.playing._MUJOCO_FAILURES", [])
    for name in ("gallery/hopper_stands", "gallery/reacher_ratchets"):
        assert "cannot be drawn: no OpenGL" in cli("watch", name).stderr
    assert render.call_count == 1


def test_an_environment_that_cannot_be_drawn_gets_one_message(cli, tmp_path, monkeypatch, recwarn):
    class Unseen(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)

    monkeypatch.setitem(gymnasium.registry, "Unseen-v0", EnvSpec("Unseen-v0", Unseen))
    (tmp_path / "unseen.reward").write_text('world "Unseen-v0"\nterm t = 1')
    result = cli("watch", tmp_path / "unseen.reward", "--out", tmp_path / "unseen.gif")
    assert (result.exit_code, "render_mode" in result.stderr) == (2, True)
    assert not [each for each in recwarn if "render_mode" in str(each.message)]
