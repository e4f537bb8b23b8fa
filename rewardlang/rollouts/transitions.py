"""Single transitions drawn from a recording."""

from collections.abc import Sequence

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.rollouts.lookup import look_up
from rewardlang.rollouts.recording import Recording
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError


def recorded_transitions(
    recording: Recording, inputs: Sequence[Input], most: int
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The inputs before and after steps that do not terminate.

    An episode's first step is left out, since much is unknown at reset.
    """
    episodes = np.repeat(np.arange(len(recording.lengths)), recording.lengths)
    steps = np.arange(len(episodes)) - recording.starts[episodes] + 1
    # A recording does not say how far training had come, so each episode has a progress of its own.
    progress = (episodes + 0.5) / len(recording.lengths)
    built_in = {**recording.outcomes, "step": steps * 1.0, "progress": progress}
    [usable] = ((steps > 1) & ~recording.outcomes["terminated"]).nonzero()
    if not len(usable):
        raise RewardError("the recording has no step but the first and last of its episodes")
    chosen = np.sort(np.random.default_rng(0).permutation(usable)[:most])

    def read(declared: Input, places: Array) -> Array:
        if declared.name in built_in:
            return built_in[declared.name][places]
        # Among a column's rows, each episode has one more: its reset.
        values = look_up(declared, recording, places + episodes[places] + 1)
        if values.dtype == object:
            raise RewardError(f"EPIC needs `{declared.table}` to keep one length")
        return values

    before, after = ({d.name: read(d, places) for d in inputs} for places in (chosen - 1, chosen))
    return before, after
