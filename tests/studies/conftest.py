import pytest

from rewardlang.studies import workers

SPEC = """\
world "CartPole-v1"
discount 0.9
param gain = 1
term alive = 1
term centred weight -gain = abs(obs[0])
metric count = gain * step
"""
STUDY = """\
rewards = ["cart pole.reward"]
seeds = 1
steps = 32
evaluation.episodes = 3
PPO = { n_envs = 2, n_steps = 16, batch_size = 16, n_epochs = 1, net_arch = [4] }
"""


@pytest.fixture
def study_file(tmp_path):
    def write(extra="", spec=SPEC, study=STUDY):
        (tmp_path / "cart pole.reward").write_text(spec, encoding="utf-8")
        (tmp_path / "study.toml").write_bytes((study + extra).encode())
        return tmp_path / "study.toml"

    write.spec, write.study = SPEC, STUDY
    return write


@pytest.fixture
def here(monkeypatch):
    """Run in this process, since starting a worker takes seconds."""
    monkeypatch.setattr(
        workers, "in_processes", lambda tasks, _: workers.in_this_process(tasks, None)
    )


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes seconds, and has tests of its own."""
    monkeypatch.setattr("rewardlang.studies.report.write_report", lambda results: None)
