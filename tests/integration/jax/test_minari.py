"""Datasets that Minari itself collected, scored and written anew."""

import gymnasium
import minari
import numpy as np
import pytest

import rewardlang

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SPEC = rewardlang.parse(
    'world "CartPole-v1"\nterm moved = obs[0] - prev(obs[0])\nterm fell = -5 * terminated'
)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def collect(env, name="pole/random-v0", **about):
    env = minari.DataCollector(env, record_infos=True)
    env.action_space.seed(0)
    for seed in range(3):
        env.reset(seed=seed)
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
    return env.create_dataset(name, author="a test", **about)


def by_hand(episode):
    return np.diff(episode.observations[:, 0].astype(float)) - 5 * episode.terminations


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dataset_is_scored(tmp_path):
    dataset = collect(gymnasium.make("CartPole-v1"))
    rewardlang.Recording.from_minari(dataset.id).save(tmp_path / "pole.npz")
    [found] = rewardlang.score(SPEC, recording=tmp_path / "pole.npz").values()
    assert found.episode_return.mean == pytest.approx(np.mean([sum(by_hand(e)) for e in dataset]))


def test_a_relabelled_dataset_differs_in_its_rewards_alone(tmp_path):
    old = collect(gymnasium.make("CartPole-v1"), ref_min_score=1.0, ref_max_score=9.0)
    before = files(tmp_path)
    new = rewardlang.relabel(SPEC, old.filter_episodes(lambda e: e.id > 0), "mine/moved-v0")
    assert before.items() <= files(tmp_path).items()
    assert set(minari.list_local_datasets()) == {old.id, "mine/moved-v0"}
    assert new.total_steps == len(old[1]) + len(old[2])
    for was, now in zip([old[1], old[2]], new, strict=True):
        assert now.rewards == pytest.approx(by_hand(was))
        for part in ("observations", "actions", "terminations", "truncations"):
            assert np.array_equal(getattr(was, part), getattr(now, part))
    assert [each["seed"] for each in new.storage.get_episode_metadata([0, 1])] == [1, 2]
    assert "ref_max_score" not in new.storage.metadata
    assert rewardlang.parse(new.storage.metadata["reward_spec"]) == SPEC
    for is_for_evaluation in (False, True):
        env = new.recover_environment(is_for_evaluation)
        env.reset(seed=1)
        assert [env.step(action)[1] for action in new[0].actions] == pytest.approx(new[0].rewards)


def test_nothing_is_overwritten_or_left_half_written(tmp_path):
    old = collect(gymnasium.make("CartPole-v1"))
    before, paths = files(tmp_path), set(tmp_path.rglob("*"))
    absent = rewardlang.parse("input a: number from info.a\nterm t = a")
    for spec, dataset, name, message in (
        (SPEC, old, old.id, "already exists"),
        (SPEC, old, "../out-v0", "a dataset's id is like"),
        (SPEC, "pole/none-v0", "pole/new-v0", "there is no dataset `pole/none-v0`"),
        (absent, old, "pole/new-v0", "input `a`"),
    ):
        with pytest.raises(ValueError, match=message):
            rewardlang.relabel(spec, dataset, name)
    assert (files(tmp_path), set(tmp_path.rglob("*"))) == (before, paths)


def test_changed_observations_are_not_taken_for_the_worlds():
    dataset = collect(gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1")))
    with pytest.raises(ValueError, match="CartPole-v1 under NormalizeObservation"):
        rewardlang.relabel(SPEC, dataset, "pole/new-v0")


def test_tuples_and_infos_are_read_and_kept():
    cards = collect(gymnasium.make("Blackjack-v1"), "cards-v0")
    new = rewardlang.relabel(
        rewardlang.parse('world "Blackjack-v1"\nterm t = obs[0]'), cards, "sum-v0"
    )
    assert [e.rewards.tolist() for e in new] == [e.observations[0][1:].tolist() for e in cards]

    lake = collect(gymnasium.make("FrozenLake-v1"), "lake-v0")
    spec = rewardlang.parse("input chance: number from info.prob\nterm t = chance")
    for episode in rewardlang.relabel(spec, lake, "chances-v0"):
        assert episode.rewards.tolist() == episode.infos["prob"][1:].tolist()
