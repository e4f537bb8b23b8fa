"""Recordings from arrays."""

import numpy as np
import pytest

import rewardlang
from rewardlang import Recording, parse
from rewardlang.rollouts import recording_file
from rewardlang.rollouts.replay import replay

SPEC = parse(
    "input x: number from obs.at[0]\ninput push: number from action\n"
    "term t = x - prev(x) + 10 * push + 100 * terminated + 1000 * truncated"
)
FIRST = {"obs": {"at": [[0], [1], [3]]}, "action": [1, 2], "terminated": [False, True]}
SECOND = {"obs": [{"at": [5.0]}, {"at": [9.0]}], "action": [3], "terminated": False}
RUN = {
    "obs": {"at": [[0], [1], [5]]},
    "next_obs": {"at": [[1], [3], [9]]},
    "action": [1, 2, 3],
    "terminated": [0, 1, 0],
}


@pytest.mark.parametrize("episodes", [[FIRST, SECOND], RUN])
def test_episodes_and_transitions_are_paid_and_saved(episodes, tmp_path):
    Recording.from_arrays(episodes).save(tmp_path / "own.npz")
    recording = recording_file.read(tmp_path / "own.npz")
    assert recording.lengths.tolist() == [2, 1]
    assert replay(SPEC, recording)[0].tolist() == [11, 122, 1034]


def test_inputs_and_infos_may_begin_at_the_reset_or_after_it():
    spec = parse(
        "input hand: { x: number }\ninput gain: number\ninput bonus: number from info.bonus\n"
        "term t = gain * (hand.x - prev(hand.x)) + bonus"
    )
    x = np.array([0.0, 1.0, 3.0])
    for hand in ({"hand.x": x}, {"hand": {"x": x}}):
        infos = [{}, {"bonus": 100}, {"bonus": 200, "note": None}]
        episode = {"inputs": {**hand, "gain": [2, 3]}, "info": infos, "terminated": [0, 1]}
        recording = Recording.from_arrays(episode)
        assert replay(spec, recording)[0].tolist() == [102, 206]
    x[:] = 0
    assert replay(spec, recording)[0].tolist() == [102, 206]


def test_what_was_not_given_is_not_made_up():
    pole = {"obs": np.ones((3, 4)), "terminated": True}
    with pytest.raises(ValueError, match="reads `env_reward`, which the recording lacks"):
        rewardlang.score(parse("term t = env_reward"), recording=Recording.from_arrays(pole))
    spec = parse('world "CartPole-v1"\nterm t = obs[0]')
    [found] = rewardlang.score(spec, recording=Recording.from_arrays(pole)).values()
    assert found.episode_return.mean == 2
    with pytest.raises(ValueError, match="the recording is of `Acrobot-v1`"):
        rewardlang.score(spec, recording=Recording.from_arrays(pole, env_id="Acrobot-v1"))


@pytest.mark.parametrize(
    ("episode", "message"),
    [
        (FIRST | {"obs": {"at": [[0], [1]]}}, "`obs.at` has 2 entries for 2 steps; it needs 3"),
        (FIRST | {"obs": {"at": [[0], [1, 2], [3]]}}, r"`obs.at` is ragged.*\(1,\), then \(2,\)"),
        (FIRST | {"obs": {"at": np.ones((3, 2))}}, "`obs.at` is ragged"),
        (FIRST | {"action": [1, 2, 3]}, "`terminated` has 2 steps, but `action` has 3"),
        (FIRST | {"action": 1}, "`action` is not an array"),
        (FIRST | {"info": {"a": [1]}}, "`info.a` has 1 entries for 2 steps"),
        (FIRST | {"env_reward": [[1], [2]]}, "`env_reward` must have one number a step"),
        (FIRST | {"terminated": [0, 0.5]}, "`terminated` must be true or false"),
        (FIRST | {"terminated": [1, 1]}, "step 1 of 2 is flagged as an ending"),
        (FIRST | {"terminated": None}, "`terminated` is missing"),
        (FIRST | {"actions": [1, 2]}, "there is no key `actions`; .*`action`"),
        ({"terminated": []}, "there is no step"),
        (RUN | {"terminated": [0, 0, 0]}, "`obs.at` at index 2 is not the `next_obs` before it"),
        (RUN | {"obs": None}, "`obs` and `next_obs` must have the same parts"),
        (np.ones(3), "there is a ndarray, and not a dict"),
    ],
)
def test_ragged_and_misaligned_arrays_are_refused(episode, message):
    with pytest.raises(ValueError, match=f"in episode 1, {message}"):
        Recording.from_arrays([FIRST, episode])
