"""Scripted policies to compare learners with. Each maps a spec's inputs to a batch of actions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._layout import ACTIONS


def random(inputs: Mapping[str, Any], rng: np.random.Generator) -> NDArray[np.int64]:
    """Uniform over the actions."""
    return rng.integers(len(ACTIONS), size=len(inputs["at_goal"]))


def shortest(inputs: Mapping[str, Any], rng: np.random.Generator) -> NDArray[np.int64]:
    """Take a shortest way to the goal, with no thought of slipping."""
    return np.array(inputs["shortest_move"], np.int64)
