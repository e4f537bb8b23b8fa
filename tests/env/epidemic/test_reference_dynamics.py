import numpy as np
import pytest

from rewardlang.env.epidemic import WORLD

from .helpers import I, distances, reference, simulate

EPISODES = 800


def greedy_unwrapped(inputs, rng):
    agent, humans = inputs["agent.position"], inputs["humans.position"]
    infected = inputs["humans.state"] == I
    nearest = np.where(infected, distances(agent[:, None], humans), np.inf).argmin(axis=1)
    away = agent - humans[np.arange(len(agent)), nearest]
    away /= np.maximum(np.linalg.norm(away, axis=1, keepdims=True), 1e-9)
    return np.column_stack([away * infected.any(axis=1, keepdims=True), np.ones(len(agent))])


def measure(row):
    """Pairs of our samples and the reference's summary, by name."""
    world = simulate(EPISODES, **row["config"])
    policy = {**WORLD.baselines, "greedy_unwrapped": greedy_unwrapped}[row["policy"]]
    rng, actions = np.random.default_rng(0), np.zeros((EPISODES, 3))
    running, lengths, pairs = np.ones(EPISODES, bool), np.zeros(EPISODES), {}
    for step in range(1, 513):
        # Most episodes end early, and their rows need no policy.
        inputs = {k: v[running] if np.ndim(v) else v for k, v in world.inputs().items()}
        actions[running] = policy(inputs, rng)
        terminated, truncated = world.step(actions)
        lengths += running
        for name, expected in row.get(f"step_{step}", {}).items():
            pairs[f"{name} at step {step}"] = world.info()[name][running], expected
        running &= ~(terminated | truncated)
        if not running.any():
            break
    assert not running.any()
    return pairs | {"episode length": (lengths, row["episode_length"])}


@pytest.mark.parametrize(
    "row", reference("dynamics"), ids=lambda row: f"{row['policy']}{row['config'] or ''}"
)
def test_episodes_match_contagionrl(row):
    pairs = measure(row)
    assert len(pairs) == 10
    for name, (samples, expected) in pairs.items():
        tolerance = 4 * np.hypot(expected["se"], samples.std(ddof=1) / np.sqrt(len(samples)))
        if row["config"].get("movement_type") == "workplace_home_cycle":
            tolerance = 0.25 * expected["mean"]
        assert abs(samples.mean() - expected["mean"]) <= tolerance, name
