import zipfile

import numpy as np
import pytest
import stable_baselines3
import torch

import rewardlang
from rewardlang.studies import running
from rewardlang.studies.learners import curve, training

SPEC = """\
world "Pendulum-v1"
term clock = progress
term upright = obs[0]
"""
SETTINGS = {
    "PPO": {"n_envs": 2, "n_steps": 16, "batch_size": 32, "n_epochs": 1, "net_arch": [4]},
    "SAC": {"train_freq": 32, "batch_size": 8, "learning_starts": 8, "net_arch": [4]},
}
pytestmark = pytest.mark.usefixtures("no_report")


def train(folder, algorithm="PPO", **more):
    results = rewardlang.train(
        rewardlang.parse(SPEC),
        folder,
        algorithm=algorithm,
        steps=128,
        episodes=1,
        settings={"max_episode_steps": 4},
        hyperparameters=SETTINGS[algorithm],
        progress=False,
        **more,
    )
    [run] = results.variants[0].runs
    return run, getattr(stable_baselines3, algorithm).load(results.model_path(run))


def interrupted(folder, monkeypatch, algorithm="PPO", **more):
    """Stopped at step 70, so that its last checkpoint is from step 64."""
    on_step = curve.CurveCallback._on_step

    def stopping(callback):
        if callback.num_timesteps >= 70:
            raise KeyboardInterrupt
        return on_step(callback)

    with monkeypatch.context() as patch:
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setattr(training, "_SAVING_SHARE", np.inf)
        patch.setattr(curve.CurveCallback, "_on_step", stopping)
        with pytest.raises(KeyboardInterrupt):
            train(folder, algorithm, **more)
    [path] = (folder / "checkpoints").iterdir()
    return path


@pytest.mark.parametrize("algorithm", SETTINGS)
def test_a_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch, algorithm):
    interrupted(tmp_path, monkeypatch, algorithm, normalize_reward=True)
    seen, on_step = [], curve.CurveCallback._on_step

    def watching(callback):
        model = callback.model
        buffer = getattr(model, "replay_buffer", None)
        counted = model.get_vec_normalize_env().ret_rms.count
        seen.append((model.num_timesteps, round(counted), buffer and buffer.size()))
        return on_step(callback)

    monkeypatch.setattr(curve.CurveCallback, "_on_step", watching)
    run, model = train(tmp_path, algorithm, normalize_reward=True)
    assert seen[0] == {"PPO": (66, 66, None), "SAC": (65, 65, 64)}[algorithm]
    assert (run.resumed, model.num_timesteps, model._n_updates) == ([64], 128, 4)
    assert not any((tmp_path / "checkpoints").iterdir())
    steps, clock = run.curve["steps"], run.curve["terms/clock"]
    assert steps == sorted(set(steps))
    assert (steps[0], 64 in steps) == (0, True)
    # `progress` carries on: four steps from half way pay about 4 × 0.5.
    assert 2 <= clock[steps.index(64)] < 2.2


def test_checkpoints_do_not_change_what_is_learned(tmp_path, monkeypatch):
    _, plain = train(tmp_path / "plain")
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    _, saved = train(tmp_path / "saved")
    torch.testing.assert_close(saved.policy.state_dict(), plain.policy.state_dict(), rtol=0, atol=0)


def test_a_model_outlives_an_evaluation_that_fails(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(running, "evaluate", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(tmp_path)
    [path] = (tmp_path / "checkpoints").iterdir()
    saved = stable_baselines3.PPO.load(path)
    assert saved.num_timesteps == 128
    monkeypatch.setattr(stable_baselines3.PPO, "learn", None)
    run, model = train(tmp_path)
    assert (run.resumed, run.curve["steps"][0]) == ([], 0)
    torch.testing.assert_close(model.policy.state_dict(), saved.policy.state_dict())


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_checkpoint_starts_the_run_again(tmp_path, monkeypatch, damage):
    path = interrupted(tmp_path, monkeypatch)
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        content[archive.getinfo("checkpoint.pkl").header_offset + 70] ^= 0xFF
    path.write_bytes(content[:100] if damage == "cut" else content)
    run, model = train(tmp_path)
    assert (run.resumed, model.num_timesteps) == ([], 128)


def test_another_training_does_not_take_the_checkpoint(tmp_path, monkeypatch):
    path = interrupted(tmp_path, monkeypatch)
    assert train(tmp_path, normalize_reward=True)[0].resumed == []
    assert path.exists()


def test_checkpoints_come_from_a_cluster_and_go_back_to_it(study_file, tmp_path, monkeypatch):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    out = tmp_path / "out"
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        worker_dashboard_address="127.0.0.1:0",
        **options,
    ) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr(running, "evaluate", lambda *_: 1 / 0)
            failed = rewardlang.study(study_file(), out, scheduler=cluster.scheduler_address)
        [reason], [path] = failed.failures.values(), (out / "checkpoints").iterdir()
        assert reason.endswith(f"(its model so far is checkpoints/{path.name})")
        monkeypatch.setattr(stable_baselines3.PPO, "learn", None)
        again = rewardlang.study(study_file(), out, scheduler=cluster.scheduler_address)
    assert (again.failures, len(again.variants[0].runs), path.exists()) == ({}, 1, False)
