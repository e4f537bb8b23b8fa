"""The robot, driving and task rewards, against their formulas in numpy and against highway-env."""

import gymnasium
import highway_env  # noqa: F401 (registers the environments)
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import assert_close, assert_terms_close, play

import rewardlang

ROBOTS, DT = 32, 0.02


def moment(rng):
    shapes = dict.fromkeys(["dof_pos", "dof_vel", "torques", "actions", "default_pos"], (12,))
    shapes |= {"lin_vel_w": (3,), "ang_vel_w": (3,), "base_z": (), "heights": (187,)}
    values = {name: 0.2 * rng.normal(size=(ROBOTS, *shape)) for name, shape in shapes.items()}
    lean = Rotation.from_euler("ZYX", rng.normal(size=(ROBOTS, 3)) * [2, 0.2, 0.2])
    return values | {
        "quat": lean.as_quat(),
        "commands": 0.1 * rng.normal(size=(ROBOTS, 3)),
        "feet.force": rng.normal(size=(ROBOTS, 4, 3)) * 1.5,
        "bodies.force": rng.normal(size=(ROBOTS, 8, 3)) * 0.03,
        "lower": np.full((ROBOTS, 12), -0.5),
        "upper": np.full((ROBOTS, 12), 0.5),
        "terminated": rng.random(ROBOTS) < 0.2,
        "truncated": rng.random(ROBOTS) < 0.2,
    }


def by_hand(now, before, air):
    """The terms before `dt`. `air` is each foot's time in the air, and is brought up to date."""
    body = Rotation.from_quat(now["quat"]).inv()
    v, w, g = (body.apply(x) for x in (now["lin_vel_w"], now["ang_vel_w"], [0, 0, -1]))
    force, asked = now["feet.force"], np.hypot(*now["commands"].T[:2])
    touch = (force[..., 2] > 1) | (before["feet.force"][..., 2] > 1)
    lands = (air > 0) & touch
    air += DT
    stride = ((air - 0.5) * lands).sum(1)
    air *= ~touch
    return {
        "tracking_lin_vel": np.exp(-4 * ((now["commands"] - v)[:, :2] ** 2).sum(1)),
        "tracking_ang_vel": 0.5 * np.exp(-4 * (now["commands"] - w)[:, 2] ** 2),
        "lin_vel_z": -2 * v[:, 2] ** 2,
        "ang_vel_xy": -0.05 * (w[:, :2] ** 2).sum(1),
        "orientation": -5 * (g[:, :2] ** 2).sum(1),
        "base_height": -(((now["base_z"][:, None] - now["heights"]).mean(1) - 0.5) ** 2),
        "torques": -1e-5 * (now["torques"] ** 2).sum(1),
        "dof_acc": -2.5e-7 * (((now["dof_vel"] - before["dof_vel"]) / DT) ** 2).sum(1),
        "action_rate": -0.01 * ((now["actions"] - before["actions"]) ** 2).sum(1),
        "collision": -1.0 * (np.linalg.norm(now["bodies.force"], axis=2) > 0.1).sum(1),
        "dof_pos_limits": -10 * (abs(now["dof_pos"]) - 0.5).clip(0).sum(1),
        "feet_air_time": stride * (asked > 0.1),
        "stumble": -0.1 * (5 * abs(force[..., 2]) < np.hypot(*force.T[:2]).T).any(1),
        "stand_still": -0.1 * abs(now["dof_pos"] - now["default_pos"]).sum(1) * (asked < 0.1),
    }


def test_locomotion_pays_legged_gyms_formulas(build):
    reward, rng = build(rewardlang.load("robotics/locomotion")), np.random.default_rng(0)
    before, air = moment(rng), np.zeros((ROBOTS, 4))
    state = reward.start(before)
    before |= {"dof_vel": 0, "actions": 0}
    for _ in range(12):
        paid, terms, state = reward.step(state, now := moment(rng))
        expected = {f"main.{name}": DT * each for name, each in by_hand(now, before, air).items()}
        ending = -2 * DT * (now["terminated"] & ~now["truncated"])
        assert_close(paid, sum(expected.values()).clip(0) + ending)
        assert_terms_close({path: terms[path] for path in expected}, expected)
        before = now
    assert all(np.any(values) for values in expected.values())


def test_the_terms_of_an_extension_are_paid():
    spec, now = rewardlang.load("robotics/trot"), moment(np.random.default_rng(0))
    now["feet.force"][..., 2] = [9, 0, 0, 9]
    reward = spec.compile()
    paid, terms, _ = reward.step(reward.start(now), now | {"terminated": False})
    assert_close(terms["trot"], 0.2 * DT * (np.hypot(*now["commands"].T[:2]) > 0.1))
    assert_close(terms["limp"], np.full(ROBOTS, -0.5 * DT * 0.5))
    assert_close(paid, sum(terms[path] for path in spec.terms).clip(0))


def test_the_constrained_one_has_costs_in_place_of_penalties():
    now = moment(np.random.default_rng(0))
    reward = rewardlang.load("robotics/constrained").with_params(max_tilt=0.3).compile()
    _, terms, state = reward.step(reward.start(now), now)
    up = Rotation.from_quat(now["quat"]).apply([0, 0, 1])
    assert_close(state.costs["tilt"], np.arccos(up[:, 2]) > 0.3)
    assert_close(state.costs["joint_limits"], (abs(now["dof_pos"]) > 0.5).any(1))
    assert not terms["main.dof_pos_limits"].any()


def test_each_stage_of_pick_and_place_pays_once_and_in_order():
    heights, grips = [0, 0, 0, 0.1, 0, 0.1, 0.2, 0.1, 0.2], [0, 1, 0, 1, 1, 1, 1, 1, 1]
    steps = len(heights)
    series = {
        "hand": [[0, 0, 0]] * steps,
        "fingers": [[True, grip] for grip in grips],
        "object.position": [[0, 0, z] for z in heights],
        "object.rotation": [[-1, 0, 0, 0]] * steps,
        "goal.position": [[0, 0, 0.2]] * steps,
        "goal.rotation": [[1, 0, 0, 0]] * steps,
    }
    reward = rewardlang.load("robotics/pick_and_place").without("guide").compile()
    assert play(reward, **series) == [1, 0, 2, 0, 0, 10, 0, 0]


@pytest.mark.parametrize(
    ("gaps", "top_speed", "expected"),
    [
        ([1, 0, 0, 0, 1, 0, 0], 1, [0, 10, 0, 0, 0, 0]),
        ([1, 0, 1, 0, 1, 0, 0], 1, [0, 0, 0, 0, 0, 10]),
        ([1, 1, 1, 1, 0, 0, 0], 1, [0] * 6),
        ([1, 0, 0, 0, 0, 0, 0], 2, [0] * 6),
    ],
    ids=["held", "held at last", "late", "too fast"],
)
def test_deadline_and_hold(gaps, top_speed, expected):
    spec = rewardlang.load("robotics/deadline_hold").with_params(deadline=3, hold=2)
    velocity = [[0, 0], [top_speed, 0], *[[0, 0]] * 5]
    series = {"position": [[gap, 0] for gap in gaps], "velocity": velocity, "target": [[0, 0]] * 7}
    assert play(spec.without("approach").compile(), **series) == expected


@pytest.mark.parametrize("dropped", [None, "collision", "right_lane", "high_speed"])
def test_highway_is_the_environments_own_also_when_ablated(dropped):
    config = {"vehicles_count": 8, "vehicles_density": 2} | (
        {f"{dropped}_reward": 0} if dropped else {}
    )
    plain, inner = (gymnasium.make("highway-fast-v0", config=config) for _ in range(2))
    spec = rewardlang.load("robotics/highway").without(*filter(None, [dropped]))
    wrapped, rng, paid, crashes = (
        rewardlang.RewardWrapper(inner, spec),
        np.random.default_rng(0),
        [],
        0,
    )
    for seed in range(3):
        plain.reset(seed=seed), wrapped.reset(seed=seed)
        for action in rng.integers(5, size=12):
            _, own, crashed, *_ = plain.step(action)
            paid.append(wrapped.step(action)[1])
            assert paid[-1] == pytest.approx(own, abs=1e-12)
            if crashed:
                crashes += 1
                break
    assert crashes
    assert 0 <= min(paid) < max(paid) <= 1
