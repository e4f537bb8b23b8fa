"""Real Playground tasks, beneath the real training wrappers."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from brax.training.agents.ppo import networks
from brax.training.agents.ppo import train as ppo
from jax_episodes import assert_reckoned, rollout, spec_on
from mujoco_playground import registry, wrapper

from rewardlang import RewardError
from rewardlang.jax import PlaygroundRewardWrapper

ROWS = 6
KEYS = jax.random.split(jax.random.PRNGKey(0), ROWS)
GAINS = np.linspace(0.5, 3, ROWS)
SPEC = spec_on("from env.data.qvel[0]", "action[0]")


@cache
def task(name):
    return registry.load(name, config_overrides={"impl": "jax"})


def noise(steps, env):
    return np.random.default_rng(0).uniform(-1.2, 1.2, (steps, ROWS, env.action_size))


def at_random(obs, drawn):
    return drawn


def to_the_target(obs, drawn):
    """At random the ball would stay where `near_target` is 0."""
    return -20 * obs[:, :2] - 4 * obs[:, 2:] + 0.3 * drawn


@pytest.mark.parametrize(
    ("name", "spec", "params", "policy", "limit"),
    [
        ("CartpoleSwingup", "cartpole", {}, at_random, 200),
        ("CartpoleBalance", "cartpole", {}, at_random, 200),
        ("PointMass", "point_mass", {}, to_the_target, 200),
        ("WalkerWalk", "walker", {}, at_random, 40),
        ("WalkerRun", "walker", {"pace": 8}, at_random, 40),
    ],
)
def test_the_library_pays_what_playground_does(name, spec, params, policy, limit):
    text = f'extends "playground/{spec}.reward"\nmetric own = env_reward'
    env = PlaygroundRewardWrapper(task(name), text, params=params)
    env = wrapper.wrap_for_brax_training(env, episode_length=limit)

    def step(state, drawn):
        state = env.step(state, policy(state.obs, drawn))
        return state, (state.reward, state.done, state.metrics)

    reward, done, metrics = rollout(step, jax.jit(env.reset)(KEYS), noise(3 * limit, env))
    assert done.sum() == 3 * ROWS
    pairs = {"reward": (reward, metrics["metric/own"])}
    for key, theirs in metrics.items():
        # Cartpole also lists its sparse task's terms, and leaves them at 0.
        if key.startswith("env/reward/") and not key.endswith("_in_bounds"):
            term = key.removeprefix("env/reward/")
            pairs[term] = metrics[f"{'metric' if term == 'stand' else 'reward'}/{term}"], theirs
    assert set(env.reward_spec.terms) < set(pairs)
    errors = {term: float(np.abs(ours - theirs).max()) for term, (ours, theirs) in pairs.items()}
    print(name, errors)
    assert all(error < 1e-5 for error in errors.values())
    assert all(np.ptp(theirs) > 0.05 for _, theirs in pairs.values())


class Speeding(wrapper.Wrapper):
    """Ends an episode at speed, and notes its last two frames where no reset wipes them."""

    def reset(self, rng):
        state = self.env.reset(rng)
        state.metrics.update(dict.fromkeys(["x0", "x1", "fell0", "fell1"], jnp.zeros(())))
        return state

    def step(self, state, action):
        state = self.env.step(state, action)
        x, noted = state.data.qvel[0], state.metrics
        done = (abs(x) > 0.25).astype(float)
        noted.update(x0=noted["x1"], fell0=noted["fell1"], x1=x, fell1=done)
        return state.replace(done=done)


def heavier(model):
    masses = model.body_mass * jnp.linspace(1, 3, ROWS)[:, None]
    axes = jax.tree.map(lambda _: None, model).tree_replace({"body_mass": 0})
    return model.tree_replace({"body_mass": masses}), axes


@pytest.mark.parametrize(
    "options",
    [{}, {"full_reset": True}, {"action_repeat": 2}, {"randomization_fn": heavier}],
    ids=lambda options: next(iter(options), "plain"),
)
def test_boundaries(options):
    limit, repeat = 8, options.get("action_repeat", 1)
    env = Speeding(task("CartpoleBalance"))
    env = PlaygroundRewardWrapper(env, SPEC, params={"gain": 1}, episode_length=limit)
    env = wrapper.wrap_for_brax_training(env, episode_length=limit, **options)

    def step(before, action):
        state = env.step(before, action)
        paid = state.metrics | {"reward": state.reward}
        return state, (paid, before.data.qvel[:, 0], state.done, state.info["steps"])

    actions = noise(60, env)
    state = env.with_params(jax.jit(env.reset)(KEYS), gain=GAINS)
    paid, before, done, steps = rollout(step, state, actions)

    late, fell = steps == limit, paid["fell1"] > 0
    frames = [
        (paid["x0"], actions[..., 0], paid["fell0"], 0 * late),
        (paid["x1"], actions[..., 0], fell, late),
    ]
    assert_reckoned(paid, GAINS, before=before, frames=frames[-repeat:], done=done)
    assert (late & ~fell).any()
    assert (fell & ~late).any()
    assert repeat == 1 or (paid["fell0"] * fell).any()


def test_each_row_has_its_own_model():
    """Playground's randomisation steps `unwrapped`, and would go round an ordinary wrapper."""
    bare = task("CartpoleBalance")
    weighed = PlaygroundRewardWrapper(
        bare, "input mass: number from env.mjx_model.body_mass[1]\nterm heavy = mass"
    )
    ours, theirs = (
        jax.jit(lambda keys, env=env: env.step(env.reset(keys), jnp.ones((ROWS, 1))))(KEYS)
        for each in (weighed, bare)
        for env in [wrapper.wrap_for_brax_training(each, randomization_fn=heavier)]
    )
    np.testing.assert_allclose(ours.obs, theirs.obs, atol=1e-6)
    np.testing.assert_allclose(ours.reward, bare.mj_model.body_mass[1] * np.linspace(1, 3, ROWS))


def test_a_nan_ends_with_its_episode():
    env = PlaygroundRewardWrapper(task("CartpoleBalance"), SPEC, episode_length=9)
    env = wrapper.wrap_for_brax_training(env, episode_length=9)

    def step(state, action):
        state = env.step(state, action)
        return state, (state.reward, state.done)

    actions = np.ones((5, ROWS, 1))
    actions[2] = np.nan
    reward, done = rollout(step, jax.jit(env.reset)(KEYS), actions)
    assert done[2].all()
    assert np.isnan(reward[2]).all()
    np.testing.assert_allclose(reward[3:], reward[:2], equal_nan=False)


def test_it_goes_beneath_the_training_wrappers():
    env = PlaygroundRewardWrapper(wrapper.wrap_for_brax_training(task("PointMass")), "term t = 1")
    with pytest.raises(RewardError, match="put the training wrappers outside this one"):
        jax.eval_shape(env.reset, KEYS)


def test_brax_trains_on_it_and_logs_the_terms(monkeypatch):
    def replicated(tree, devices):
        return jax.tree.map(lambda leaf: jnp.stack([leaf] * len(devices)), tree)

    # Brax 0.14.2 calls this, and jax 0.10 no longer has it.
    monkeypatch.setattr(jax, "device_put_replicated", replicated, raising=False)
    env = PlaygroundRewardWrapper(
        task("PointMass"),
        "param gain = 0\nterm age = step\nterm drawn = gain\ncost toll = 2",
        params=lambda key: {"gain": jax.random.uniform(key, minval=1, maxval=2)},
    )
    sizes = {"policy_hidden_layer_sizes": (4,), "value_hidden_layer_sizes": (4,)}
    *_, logged = ppo.train(
        env,
        num_timesteps=64,
        episode_length=4,
        wrap_env_fn=wrapper.wrap_for_brax_training,
        network_factory=partial(networks.make_ppo_networks, **sizes),
        **dict.fromkeys(["num_envs", "num_eval_envs", "batch_size", "unroll_length"], 4),
        num_minibatches=1,
    )
    assert logged["eval/episode_reward/age"] == 1 + 2 + 3 + 4
    assert logged["eval/episode_cost"] == 4 * 2
    assert logged["eval/episode_reward/drawn_std"] > 0
    assert logged["eval/episode_reward"] == pytest.approx(10 + logged["eval/episode_reward/drawn"])
