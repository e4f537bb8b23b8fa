"""The adapter in real mjlab. The Go1 task is built once, and each test gives it new managers."""

import re
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import mjlab
import mjlab.tasks
import pytest
import torch
import tyro
from mjlab.envs import ManagerBasedRlEnv
from mjlab.managers import CurriculumManager, RewardManager
from mjlab.scripts.train import TrainConfig
from mjlab.tasks.registry import load_env_cfg
from mjlab.tasks.velocity.mdp import feet_swing_height
from mjlab.utils.os import dump_yaml
from support.host import NoWaiting

import rewardlang
from rewardlang.mjlab import reward_terms

TASK, ROBOTS = "Mjlab-Velocity-Flat-Unitree-Go1", 16
PAGE = (Path(__file__).parents[3] / "docs/mjlab.md").read_text(encoding="utf-8")


def go1_terms():
    names = {}
    exec(re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)[0], names)  # noqa: S102
    return names["cfg"].rewards


@pytest.fixture(scope="module")
def built():
    cfg = load_env_cfg(TASK)
    cfg.rewards = go1_terms()
    cfg.scene.num_envs, cfg.episode_length_s, cfg.seed = ROBOTS, 1.2, 0
    cfg.commands["twist"].rel_standing_envs = 0.3
    env = ManagerBasedRlEnv(cfg, "cpu")
    yield env
    env.close()


@pytest.fixture
def env(built, monkeypatch):
    for name in ("reward_manager", "curriculum_manager"):
        monkeypatch.setattr(built, name, getattr(built, name))
    return built


def act(env):
    """From gentle robots, which time out, to wild ones, which fall and pass their joint limits."""
    return env.step(torch.randn(ROBOTS, 12) * torch.linspace(0.1, 6, ROBOTS)[:, None])


def rates(manager):
    return dict(zip(manager.active_terms, manager._step_reward.T.clone(), strict=True))


class ForgettingSwingHeight(feet_swing_height):
    def reset(self, env_ids):
        self.peak_heights[env_ids] = 0


def test_go1_pays_what_its_own_manager_does(env, monkeypatch):
    terms = load_env_cfg(TASK).rewards
    swing = terms["foot_swing_height"]
    stock = RewardManager(terms, env)
    own = RewardManager(
        terms | {"foot_swing_height": replace(swing, func=ForgettingSwingHeight)}, env
    )
    ours, logs, errors, paying, seen = env.reward_manager, {}, Counter(), Counter(), Counter()
    compute, reset = ours.compute, ours.reset
    # Feet that have not landed since their robot's reset.
    fresh = torch.ones(ROBOTS, 4, dtype=torch.bool)

    def compare(dt):
        paid = compute(dt)
        errors["reward"] = max(errors["reward"], float((paid - own.compute(dt)).abs().max()))
        stock.compute(dt)
        got, wanted, unchanged = rates(ours), rates(own), rates(stock)
        for name, value in wanted.items():
            # A wild robot's action rate is over 100, where float32 has steps of 1e-5.
            torch.testing.assert_close(got.get(name, 0 * value), value, atol=1e-5, rtol=2e-7)
            errors[name] = max(errors[name], float((got.get(name, 0) - value).abs().max()))
            paying[name] += int(value.count_nonzero())
        lands = env.scene["feet_ground_contact"].compute_first_contact(dt)
        differs = (got["foot_swing_height"] - unchanged["foot_swing_height"]).abs() > 1e-5
        assert not (differs & ~(lands & fresh).any(1)).any()
        seen["carried peaks"] += int(differs.sum())
        fresh[lands] = False
        return paid

    def reset_all(ids):
        fresh[ids] = True
        stock.reset(ids)
        logs.update(own.reset(ids))
        return reset(ids)

    monkeypatch.setattr(ours, "compute", compare)
    monkeypatch.setattr(ours, "reset", reset_all)
    env.reset(seed=0)
    with torch.inference_mode():
        for _ in range(200):
            logs.clear()
            _, _, fell, timed_out, extras = act(env)
            seen.update(falls=int(fell.sum()), time_outs=int(timed_out.sum()))
            for key, value in logs.items():
                assert extras["log"].get(key, 0) == pytest.approx(float(value), abs=1e-5)

    print(dict(errors), dict(paying), dict(seen), sep="\n")
    active = [name for name, term in terms.items() if term.weight]
    assert ours.active_terms == ["spec", *active]
    assert errors["reward"] < 1e-5
    assert all(paying[name] > 10 for name in active)
    assert min(seen["falls"], seen["time_outs"]) >= 5


@torch.inference_mode()
def test_the_manuals_spec_and_curriculum(env, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("walk.reward").write_text(re.search(r"walk.reward\n(.*?)```", PAGE, re.DOTALL)[1])
    names = {}
    exec("".join(re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)), names)  # noqa: S102
    env.reward_manager = RewardManager(names["cfg"].rewards, env)
    env.curriculum_manager = CurriculumManager(names["cfg"].curriculum, env)
    env.common_step_counter = 12_000
    robot, dt, ends = env.scene["robot"].data, env.step_dt, Counter()
    compute, now = env.reward_manager.compute, {}

    def look(dt):
        now.update(position=robot.root_link_pos_w.clone(), jerk=mjlab.envs.mdp.action_rate_l2(env))
        return compute(dt)

    env.reward_manager.compute = look
    env.reset(seed=1)
    env.episode_length_buf[:3] = 50
    # qpos is written by the reset itself, while the pose that the spec reads is refreshed later.
    old = env.sim.data.qpos[:, 0].clone()
    for _ in range(40):
        _, paid, fell, timed_out, extras = act(env)
        x, _, z = now["position"].T
        wanted = -10 * (z - torch.linspace(0.25, 0.35, ROBOTS)) ** 2 - 0.5 * now["jerk"]
        wanted = wanted * dt - 2 * fell + 0.99 * x * ~fell - old
        torch.testing.assert_close(paid, wanted, atol=1e-5, rtol=1e-5)
        old = torch.where(fell | timed_out, env.sim.data.qpos[:, 0], x)
        ends.update(falls=int(fell.sum()), time_outs=int(timed_out.sum()))
        assert ("Episode_Metrics/reach" in extras["log"]) == bool((fell | timed_out).any())
    assert min(ends.values()) > 0


@torch.inference_mode()
def test_a_nan_is_not_paid_as_zero(env):
    env.reward_manager = RewardManager(reward_terms("term t = log(1 - step)"), env)
    env.reset()
    with pytest.raises(rewardlang.RewardError, match="term `t` is not finite for robot 0"):
        act(env)


@torch.inference_mode()
def test_nothing_waits_for_the_device(env):
    env.reward_manager = RewardManager(go1_terms(), env)
    env.reset()
    act(env)
    ids, action = torch.tensor([1, 5]), torch.zeros(ROBOTS, 12)
    running = env.reward_manager.get_term_cfg("spec").func
    with NoWaiting():
        running.reset(ids)
        env.action_manager.process_action(action)
        values = [cfg.func(env, **cfg.params) for cfg in env.reward_manager._term_cfgs]
    assert sum(values).isfinite().all()


def test_the_training_script_can_change_and_save_the_entries(tmp_path):
    default = TrainConfig.from_task(TASK)
    default.env.rewards = go1_terms()
    words = ["--env.rewards.pose.weight", "3", "--env.rewards.spec.params.lift", "0.12"]
    cfg = tyro.cli(TrainConfig, args=words, default=default, config=mjlab.TYRO_FLAGS).env

    assert cfg.rewards["pose"].weight == 3
    assert cfg.rewards["spec"].params == default.env.rewards["spec"].params | {"lift": 0.12}
    assert cfg.rewards["pose"].func is default.env.rewards["pose"].func
    dump_yaml(tmp_path / "env.yaml", asdict(cfg))
    assert "Unitree Go1 follows" in (tmp_path / "env.yaml").read_text()
