"""Each spec pays what its environment pays, on every step up to every kind of ending."""

import re
from collections import defaultdict
from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.box2d import bipedal_walker, lunar_lander

import rewardlang

# The largest intermediate value that is rounded to float32, which sets the error to allow.
SCALE = {
    "pendulum": 16,
    "mountain_car_continuous": 1,
    "lunar_lander": 500,
    "lunar_lander_continuous": 500,
    "bipedal_walker": 4,
    "half_cheetah": 8,
    "ant": 32,
}


# A controller takes the unwrapped environment and returns a policy.
def noise(size):
    """Up to `size` times the bounds of the action space."""

    def controller(env):
        rng, space = np.random.default_rng(0), env.action_space
        if isinstance(space, gymnasium.spaces.Discrete):
            return lambda obs: rng.integers(space.n)
        return lambda obs: size * rng.uniform(space.low, space.high)

    return controller


def hold(*action):
    return lambda env: lambda obs: np.array(action)


def rock(force):
    return lambda env: lambda obs: np.array([np.copysign(force, obs[1])])


def fly_to(x, y):
    offset = np.array([x, y, 0, 0, 0, 0, 0, 0])
    return lambda env: lambda obs: lunar_lander.heuristic(env, obs - offset)


def crash_and_rest(env):
    """Both endings on one step, which flying would almost never give."""

    def policy(obs):
        env.game_over = True
        for body in (env.lander, *env.legs):
            body.awake = False
        return np.zeros(2) if env.continuous else 0

    return policy


def walk(env):
    gait = bipedal_walker.BipedalWalkerHeuristics()
    gait.a = np.zeros(4)  # The class shares one array between instances.
    return gait.step_heuristic


def tow(speed):
    """Carry the walker above the ground: its gait is too slow to finish, and has no reverse."""

    def controller(env):
        flail = noise(2)(env)

        def policy(obs):
            for body in (env.hull, *env.legs):
                body.linearVelocity = (speed, 10 - env.hull.position[1])
            return flail(obs)

        return policy

    return controller


def bury(env):
    """Sink the ant into the floor: even lying down leaves it above its lowest healthy height."""

    def policy(obs):
        env.data.qpos[2] = -5
        return np.zeros(8)

    return policy


def ending(env):
    """Why the simulator stopped, from its own state."""
    if isinstance(env, lunar_lander.LunarLander):
        if not env.lander.awake:
            return "rest after a crash" if env.game_over else "landing"
        if env.game_over:
            return "crash"
        return "out left" if env.lander.position[0] < env.helipad_x1 else "out right"
    if isinstance(env, bipedal_walker.BipedalWalker):
        return "fall" if env.game_over else "out left" if env.hull.position[0] < 0 else "goal"
    if env.spec.id == "Ant-v5":
        return "too high" if env.data.qpos[2] > 1 else "too low"
    return "goal"


LANDER_EPISODES = [
    ("landing", fly_to(0, 0)),
    ("crash", noise(2)),
    ("out left", fly_to(-3, 0)),
    ("out right", fly_to(3, 0)),
    ("rest after a crash", crash_and_rest),
    ("time limit", fly_to(0, 1)),
]
EPISODES = {
    "pendulum": [("time limit", noise(1)), ("time limit", noise(3)), ("time limit", hold(2))],
    "mountain_car_continuous": [("goal", rock(1)), ("time limit", noise(0.2)), ("goal", rock(3))],
    "lunar_lander": LANDER_EPISODES,
    "lunar_lander_continuous": LANDER_EPISODES,
    "bipedal_walker": [
        ("time limit", hold(1, 1, -1, 1)),
        ("fall", walk),
        ("goal", tow(10)),
        ("out left", tow(-3)),
    ],
    "half_cheetah": [("time limit", noise(1)), ("time limit", noise(3))],
    "ant": [("too high", noise(3)), ("too low", bury), ("time limit", noise(0.2))],
}


class Witness(gymnasium.Wrapper):
    """Keeps the environment's own reward, without going through the code under test."""

    def step(self, action):
        result = self.env.step(action)
        self.reward = float(result[1])
        return result


def play(spec, episodes, **settings):
    """Episodes in a row on one wrapper, so that anything left over from the last would show."""
    witness = Witness(gymnasium.make(spec.world, **settings))
    log = defaultdict(list)
    with rewardlang.RewardWrapper(witness, spec) as env:
        space = env.action_space
        for seed, (expected, controller) in enumerate(episodes):
            obs, _ = env.reset(seed=seed)
            policy = controller(env.unwrapped)
            terminated = truncated = False
            while not (terminated or truncated):
                action = np.asarray(policy(obs), space.dtype)[()]
                obs, paid, terminated, truncated, info = env.step(action)
                log["paid"].append(paid)
                log["own"].append(witness.reward)
                log["info"].append(info)
                log["legal"].append(space.contains(action))
            assert (ending(env.unwrapped) if terminated else "time limit") == expected
    return log


def term(log, name):
    return np.array([info["reward_terms"][name] for info in log["info"]])


def assert_close(name, actual, expected):
    allowed = SCALE[name] * np.finfo(np.float32).eps
    np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed)


@pytest.mark.parametrize("name", EPISODES)
def test_pays_what_the_environment_pays(name):
    spec = rewardlang.load(f"gymnasium/{name}")
    log = play(spec, EPISODES[name])

    print(f"largest error: {np.abs(np.subtract(log['paid'], log['own'])).max():.1e}")
    assert_close(name, log["paid"], log["own"])
    assert all(np.any(term(log, path)) for path in log["info"][0]["reward_terms"])
    # Only the discrete lander refuses an action outside its space.
    assert all(log["legal"]) == (name == "lunar_lander")


@pytest.mark.parametrize("name", [name for name in EPISODES if name != "mountain_car_continuous"])
def test_inputs_keep_to_their_declared_ranges(name):
    source = rewardlang.load(f"gymnasium/{name}").source
    lines = re.findall(r"^(?:world|input) .*", source, re.MULTILINE)
    ranged = re.findall(r"^input (\w+): (\w+).* in \[(\[.*?\]|[^,]+), (.*)\] from", source, re.M)
    for field, kind, low, high in ranged:
        check = "all" if kind == "vector" else ""
        lines.append(f"term {field} = {check}({low} <= {field} <= {high})")

    log = play(rewardlang.parse("\n".join(lines)), EPISODES[name])

    assert {field for field, *_ in ranged if not term(log, field).all()} == set()
    assert len(ranged) == sum(line.startswith("input") and " in [" in line for line in lines) > 0


@pytest.mark.parametrize(
    ("name", "params", "settings", "parts"),
    [
        ("half_cheetah", {}, {"frame_skip": 2}, {"forward": "forward", "effort": "ctrl"}),
        (
            "ant",
            {"min_height": 0.5, "max_height": 0.7, "contact_limit": 3},
            {
                "frame_skip": 2,
                "healthy_z_range": (0.5, 0.7),
                "contact_force_range": (-3, 3),
                "terminate_when_unhealthy": False,
            },
            {"forward": "forward", "healthy": "survive", "effort": "ctrl", "contact": "contact"},
        ),
    ],
)
def test_terms_follow_mujoco_settings(name, params, settings, parts):
    spec = rewardlang.load(f"gymnasium/{name}").with_params(**params)
    log = play(spec, [("time limit", noise(1))], max_episode_steps=300, **settings)

    for path, part in parts.items():
        reported = [info[f"reward_{part}"] for info in log["info"]]
        assert np.ptp(reported) > 0
        assert_close(name, term(log, path), reported)


def test_throttles_at_the_edges_of_their_dead_zones():
    edges = iter(list(product([-1e-6, 0, 1e-6, 1, 2], [-2, -0.500001, -0.5, 0.5, 0.500001, 2])))
    spec = rewardlang.load("gymnasium/lunar_lander_continuous")
    log = play(spec, [("time limit", lambda env: lambda obs: next(edges))], max_episode_steps=30)

    assert_close("lunar_lander_continuous", log["paid"], log["own"])
