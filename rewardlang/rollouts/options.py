"""Which episodes to play, as `score`, `record`, `watch` and `plot` are told it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.playing import play_in_parts
from rewardlang.rollouts.policies import PolicyLike
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.simulators import Simulator, Specs, WorldLike, set_up
from rewardlang.spec import Spec
from rewardlang.wrappers.functions import FunctionsLike


class PlayOptions(NamedTuple):
    """`score` says what each is."""

    world: WorldLike | Simulator | None = None
    policy: PolicyLike = "random"
    episodes: int = 100
    seed: int = 0
    settings: Mapping[str, Any] | None = None
    progress: float | None = None
    vec_normalize: Statistics = None
    inputs: FunctionsLike = None

    def play(
        self, specs: Specs, **more: Any
    ) -> tuple[Simulator, dict[str, Spec], Iterator[Recording]]:
        """Where they play, the specs to replay, and what `play_in_parts` gives with `more`."""
        simulator, named, settings = set_up(specs, self.world, self.settings, self.inputs)
        more |= {"progress": self.progress, "vec_normalize": self.vec_normalize}
        how = self.policy, self.episodes, self.seed, settings
        return simulator, named, play_in_parts(named, simulator, *how, **more)
