"""Minari datasets: read as recordings, and written anew under another reward."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from rewardlang.extras import requiring
from rewardlang.ir.formulas import KINDS
from rewardlang.rollouts.playing import checked_progress
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.replay import replay
from rewardlang.rollouts.scoring import require_same_world
from rewardlang.runtime.batch import Array
from rewardlang.spec import SpecLike, load
from rewardlang.wrappers.layers import OWN, layer_named
from rewardlang.wrappers.payer import as_text
from rewardlang.wrappers.single import RewardWrapper

_ID = re.compile(r"(?:([-\w]{2,}(?:/[-\w]+)*)/)?[-\w]+-v\d+")
# The rest describes the files, or like `ref_max_score` holds only for the old reward.
_CARRIED = ("author", "author_email", "algorithm_name", "code_permalink", "requirements")


def recording_of(dataset: Any) -> Recording:
    dataset = _loaded(dataset)
    episodes = (
        {
            "obs": episode.observations,
            "action": episode.actions,
            "env_reward": episode.rewards,
            "terminated": episode.terminations,
            "truncated": episode.truncations,
            "info": _of_steps(episode.infos or {}, len(episode)),
        }
        for episode in dataset.iterate_episodes()
    )
    made = dataset.env_spec
    recording = Recording.from_arrays(episodes, env_id=_env_id(made), policy=dataset.id)
    return replace(recording, settings=made.kwargs if made else {})


def relabel(spec: SpecLike, dataset: Any, new_id: str, *, progress: float | None = None) -> Any:
    """A new Minari dataset with the same episodes, and the rewards that `spec` pays for them.

    `dataset` is a `MinariDataset` or the id of a local one. No dataset is ever overwritten.
    """
    dataset = _loaded(dataset)
    import minari
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    if not (named := _ID.fullmatch(new_id)):
        raise ValueError(f"a dataset's id is like `pendulum/upright-v0`, not `{new_id}`")
    if os.path.lexists(home := get_dataset_path(new_id)):
        raise ValueError(f"the dataset `{new_id}` already exists; give another name or version")
    loaded, held = load(spec), checked_progress(progress)
    recording = recording_of(dataset)
    require_same_world(loaded.checked.name, loaded, recording)
    rewards = np.split(replay(loaded, recording, held)[0], recording.starts[1:])
    old, text = dataset.storage.metadata, as_text(loaded)
    entry = f"{RewardWrapper.__module__}:{RewardWrapper.__name__}"
    payer = WrapperSpec(RewardWrapper.__name__, entry, {"spec": text, "progress": held})

    def paying(made: EnvSpec) -> EnvSpec:
        return replace(made, additional_wrappers=(*made.additional_wrappers, payer))

    metadata = {key: old[key] for key in _CARRIED if key in old} | {
        "dataset_id": new_id,
        "minari_version": minari.__version__,
        "description": f"The episodes of {dataset.id}, rewarded by the spec in `reward_spec`.",
        "reward_spec": text,
    }
    if evaluated := dataset._eval_env_spec:  # noqa: SLF001
        metadata["eval_env_spec"] = paying(evaluated).to_json()
    # It appears whole or not at all.
    with tempfile.TemporaryDirectory(prefix=".", dir=get_dataset_path()) as scratch:
        (staged := Path(scratch, "dataset")).mkdir()
        storage = MinariStorage.new(
            staged / "data",
            dataset.observation_space,
            dataset.action_space,
            dataset.env_spec and paying(dataset.env_spec),
            old["data_format"],
            jpeg_encoding=False,  # Encoding an image again would change it.
        )
        storage.update_metadata(metadata)
        storage.update_episodes(_buffers(dataset, rewards))
        if named[1] and named[1] not in list_local_namespaces():
            create_namespace(named[1])
        staged.rename(home)
    return minari.load_dataset(new_id)


def _loaded(dataset: Any) -> Any:
    with requiring("minari"):
        import minari
        from minari.storage import get_dataset_path
    if isinstance(dataset, minari.MinariDataset):
        return dataset
    if not isinstance(dataset, str):
        raise ValueError(f"give a `MinariDataset` or the id of one, not {dataset!r:.60}")
    if not (get_dataset_path(dataset) / "data").exists():
        raise ValueError(
            f"there is no dataset `{dataset}` in {get_dataset_path()}; try `minari download`"
        )
    return minari.load_dataset(dataset)


def _env_id(made: EnvSpec | None) -> str:
    """A spec that names a world reads that world's own values, which a wrapper may have changed."""
    if made is None:
        return ""
    own = getattr(gymnasium.registry.get(made.id), "additional_wrappers", ())
    added = (wrapper.name for wrapper in made.additional_wrappers if wrapper not in own)
    hiding = [name for name in added if layer_named(name).changes & OWN.keys()]
    return f"{made.id} under {hiding[0]}" if hiding else made.id


def _of_steps(infos: Mapping[str, Any], steps: int) -> dict[str, Any]:
    """Without the entries that cannot be matched with steps."""
    return {
        key: _of_steps(value, steps) if isinstance(value, Mapping) else value
        for key, value in infos.items()
        if isinstance(value, Mapping) or np.shape(value)[:1] in [(steps,), (steps + 1,)]
    }


def _buffers(dataset: Any, rewards: list[Array]) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    about = dataset.storage.get_episode_metadata(dataset.episode_indices)
    for episode, paid, own in zip(dataset.iterate_episodes(), rewards, about, strict=True):
        yield EpisodeBuffer(
            seed=own.get("seed"),
            options=own.get("options"),
            observations=episode.observations,
            actions=episode.actions,
            rewards=paid,
            terminations=episode.terminations,
            truncations=episode.truncations,
            # An earlier spec's terms would not add up to the new reward.
            infos={key: value for key, value in (episode.infos or {}).items() if key not in KINDS},
        )
