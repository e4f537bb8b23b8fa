"""Real gymnax environments, among its real wrappers."""

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers import FlattenObservationWrapper, GymnaxToGymWrapper, LogWrapper
from jax_episodes import assert_reckoned, flat, rollout, spec_on

from rewardlang import RewardError
from rewardlang.jax import GymnaxRewardWrapper

ROWS, STEPS = 6, 80
KEY = jax.random.key(0)
GAINS = np.linspace(0.5, 3, ROWS)


def play(env, params, actions, change=lambda state: state):
    keys = jax.random.split(KEY, (len(actions) + 1, ROWS))

    def step(carry, drawn):
        before, state = carry
        obs, state, *rest = jax.vmap(env.step, (0, 0, 0, None))(drawn[0], state, drawn[1], params)
        return (obs, state), (before, *rest)

    obs, state = jax.vmap(env.reset, (0, None))(keys[0], params)
    return rollout(step, (obs, change(state)), (keys[1:], actions))


@pytest.mark.parametrize(
    ("source", "inputs"),
    [("from obs[2]", None), ("from env.theta", None), ("", {"x": lambda env: env.get_obs(env)[2]})],
)
def test_boundaries(source, inputs):
    bare, params = gymnax.make("CartPole-v1")
    params = params.replace(max_steps_in_episode=18)
    env = GymnaxRewardWrapper(bare, spec_on(source, "action"), inputs=inputs, params={"gain": 1})
    env = LogWrapper(FlattenObservationWrapper(env))
    actions = np.random.default_rng(0).integers(2, size=(STEPS, ROWS))

    seen, reward, *flags, info = play(
        env, params, actions, lambda s: env.with_params(s, gain=GAINS)
    )
    before, _, fell, late, own = play(bare, params, actions)

    np.testing.assert_allclose(seen, before, atol=1e-6)
    np.testing.assert_array_equal(flags, [fell, late])
    frame = own["final_observation"][..., 2], actions, fell, late
    done = fell | late
    assert_reckoned(flat(reward, info), GAINS, before=before[..., 2], frames=[frame], done=done)
    assert (late & ~fell).any()
    assert (fell & ~late).any()
    end = done[:, 0].argmax()
    assert info["returned_episode_returns"][end, 0] == pytest.approx(
        reward[: end + 1, 0].sum(), 1e-4
    )


def test_a_spec_for_gymnasium_pays_the_same_here():
    env, params = gymnax.make("Pendulum-v1")
    params = params.replace(max_steps_in_episode=25)
    actions = np.random.default_rng(0).uniform(-3, 3, (STEPS, ROWS, 1))
    ours = play(GymnaxRewardWrapper(env, "gymnasium/pendulum"), params, actions)[1]
    np.testing.assert_allclose(ours, play(env, params, actions)[1], atol=1e-5)


@pytest.mark.parametrize("name", ["DeepSea-bsuite", "Catch-bsuite", "MountainCarContinuous-v0"])
def test_the_environment_is_left_as_it_is(name):
    """DeepSea has a `step` of its own."""
    env, params = gymnax.make(name)
    params = params.replace(max_steps_in_episode=12)
    paid = GymnaxRewardWrapper(env, "input time: number from env.time\nterm a = step - time")
    actions = jnp.ones((30, ROWS, *env.action_space(params).shape), env.action_space(params).dtype)
    (seen, reward, *flags, _), (obs, _, *ends, _) = (play(e, params, actions) for e in (paid, env))
    np.testing.assert_allclose(seen, obs, atol=1e-6)
    np.testing.assert_array_equal(flags, ends)
    assert np.any(ends)
    assert not reward.any()


def test_gradients_reach_the_action_and_the_params():
    env, params = gymnax.make("Pendulum-v1")
    spec = "input spin: number from env.theta_dot\nparam gain = 1\nterm t weight gain = spin"

    def paid(torque, gain):
        paying = GymnaxRewardWrapper(env.with_transition_gradients(), spec, params={"gain": gain})
        return paying.step(KEY, paying.reset(KEY)[1], torque)[2]

    reward, (by_torque, by_gain) = jax.value_and_grad(paid, (0, 1))(jnp.array([0.5]), 2.0)
    assert by_torque[0] == pytest.approx(2 * 3 * params.dt / (params.m * params.l**2))
    assert by_gain == pytest.approx(reward / 2)


def test_as_a_gymnasium_environment():
    env = GymnaxToGymWrapper(GymnaxRewardWrapper(gymnax.make("CartPole-v1")[0], "term age = step"))
    env.reset(seed=0)
    assert [env.step(0)[1] for _ in range(3)] == [1, 2, 3]


def test_other_wrappers_go_round_it():
    with pytest.raises(RewardError, match="not a LogWrapper; put any other wrappers outside"):
        GymnaxRewardWrapper(LogWrapper(gymnax.make("CartPole-v1")[0]), "term t = 1")


def test_a_wrapper_for_each_member_of_a_population():
    pole = gymnax.make("CartPole-v1")[0]

    def paid(gain):
        env = GymnaxRewardWrapper(pole, "term age = step", params={"age.weight": gain})
        return env.step(KEY, env.reset(KEY)[1], 0)[2]

    np.testing.assert_allclose(jax.jit(jax.vmap(paid))(GAINS), GAINS)
