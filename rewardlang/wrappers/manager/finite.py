"""Finds a NaN on the device without waiting for it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rewardlang.runtime.errors import RewardError


class FiniteCheck:
    """Flags stay up on the device and are sent to the host, where each step reads what has come.

    So on the CPU the error is raised in the same step, and on a GPU in the next.
    """

    def __init__(self, labels: Sequence[str], robots: int, device: str) -> None:
        self._labels = labels
        # Made in inference mode, it could not be written outside it.
        with torch.inference_mode(False):
            self._broken = torch.zeros(len(labels), robots, dtype=torch.bool, device=device)
            self._sent = torch.zeros((), dtype=torch.bool, pin_memory=self._broken.is_cuda)
        self._received = self._sent.numpy()

    def add(self, broken: Tensor) -> None:
        """`broken` has a row for each label, and a column for each robot."""
        self._broken |= broken
        self._sent.copy_(self._broken.any(), non_blocking=True)
        if self._received:
            index, robot = self._broken.nonzero()[0].tolist()
            self._broken.zero_()
            self._sent.zero_()
            raise RewardError(
                f"{self._labels[index]} is not finite for robot {robot}. If the physics blew up "
                "and training should go on, pass `check_finite=False`",
                robot,
            )
