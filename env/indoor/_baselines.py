"""Scripted policies to compare learners with. Each maps a spec's inputs to a batch of actions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = Mapping[str, Any]
Actions = NDArray[np.int64]

# Places in the declarations in inputs.reward.
_SUSCEPTIBLE, _BATHROOM_NEED = 0, 0
_LEAST_RISKY_USE = 0.5


def stationary(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Never leave the room."""
    return np.array(inputs["me.room"], np.int64)


def routine(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Do as the scripted housemates do."""
    return _towards(inputs, inputs["me.goal"])


def cautious(inputs: Inputs, rng: np.random.Generator) -> Actions:
    """Follow the routine, but go to the bedroom rather than where an infected housemate has just
    been. Once known to be infected, stay there. The bathroom is never put off."""
    goal = inputs["me.goal"]
    is_risky = inputs["rooms.recent_use"][np.arange(len(goal)), goal] > _LEAST_RISKY_USE
    keeps_away = (is_risky & (inputs["me.state"] == _SUSCEPTIBLE)) | inputs["me.known"]
    can_wait = inputs["me.need"] != _BATHROOM_NEED
    return _towards(inputs, np.where(keeps_away & can_wait, inputs["me.bedroom"], goal))


def _towards(inputs: Inputs, rooms: Any) -> Actions:
    return np.array(inputs["rooms.via"][np.arange(len(rooms)), rooms], np.int64)
