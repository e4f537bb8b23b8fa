"""Any environment's observations and actions, as plain vectors."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from rewardlang.runtime.batch import Array

# With more, as in an image, a search of a few thousand episodes would learn nothing from them.
_MOST_FEATURES = 1024


class Features:
    """An observation flattened, a choice being one-hot. It has none if it is too large."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        size = spaces.flatdim(space) if space.is_np_flattenable else 0
        self.size = size if size <= _MOST_FEATURES else 0

    def of_one(self, observation: Any) -> Array:
        if not self.size:
            return np.zeros(0)
        if type(self._space) is not spaces.Box:
            observation = spaces.flatten(self._space, observation)
        return np.array(observation, np.float64).ravel()

    def of_batch(self, observations: Any, size: int) -> Array:
        return _flattened(self._space, observations, size) if self.size else np.zeros((size, 0))


def _flattened(space: spaces.Space[Any], observations: Any, size: int) -> Array:
    if isinstance(space, spaces.Box):
        return np.array(observations, np.float64).reshape(size, -1)
    if isinstance(space, spaces.Discrete):
        return np.asarray(np.equal.outer(observations - space.start, np.arange(space.n)), float)
    if isinstance(space, spaces.Dict):
        return np.hstack([_flattened(part, observations[key], size) for key, part in space.items()])
    rows = iterate(batch_space(space, size), observations)
    return np.array([spaces.flatten(space, row) for row in rows], np.float64)


class Controls:
    """An action as a vector: from −1 to 1 for each number, and a score for each choice."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        self.is_continuous = isinstance(space, spaces.Box)
        if isinstance(space, spaces.Box):
            low, high = (np.asarray(end, np.float64).ravel() for end in (space.low, space.high))
            # An action with no bound is tried within 1 of 0, or within 2 of its other bound.
            low = np.where(np.isfinite(low), low, np.minimum(-1, high - 2))
            high = np.where(np.isfinite(high), high, np.maximum(1, low + 2))
            self._middle, self._reach = (high + low) / 2, (high - low) / 2
            self.rest = np.clip(-self._middle / np.where(high > low, self._reach, 1), -1, 1)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            self._edges = np.concatenate([[0], np.cumsum(counts)])
            self.rest = np.zeros(self._edges[-1])
        elif isinstance(space, spaces.MultiBinary):
            self.rest = np.zeros(int(np.prod(space.shape)))
        else:
            raise ValueError(f"the search needs Box or discrete actions, not {space}")
        self.size = len(self.rest)

    def action(self, vectors: Array) -> Any:
        """One action, or a batch of them."""
        space: Any = self._space
        if type(space) is spaces.Discrete:
            return vectors.argmax(-1) + space.start
        shape = (*vectors.shape[:-1], *space.shape)
        if self.is_continuous:
            values: Array = self._middle + self._reach * np.minimum(np.maximum(vectors, -1), 1)
            values = values if space.dtype.kind == "f" else values.round()
        elif isinstance(space, spaces.MultiBinary):
            values = vectors > 0
        else:
            parts = np.split(vectors, self._edges[1:-1], axis=-1)
            values = np.stack([part.argmax(-1) for part in parts], -1) + np.ravel(space.start)
        return values.astype(space.dtype).reshape(shape)

    def draw(self, rng: np.random.Generator) -> Array:
        """Leaning towards no force and full force, which is where a reward's optimum often is."""
        uniform = rng.uniform(-1, 1, self.size)
        if not self.is_continuous:
            return uniform
        kinds = [uniform, np.sign(uniform), self.rest, (self.rest + uniform / 4).clip(-1, 1)]
        if rng.random() < 0.5:
            return kinds[rng.integers(len(kinds))]
        return np.choose(rng.integers(len(kinds), size=self.size), kinds)
