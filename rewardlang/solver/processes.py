"""A finite Markov decision process, sparse. Tables over choices are (actions, states)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import splu

from rewardlang.runtime.batch import Array

# The target of an outcome that ends the episode.
END = -1


@dataclass(frozen=True, eq=False)
class Process:
    """`start` is the chance of beginning in each state. The other arrays list the outcomes."""

    start: Array
    actions: int
    source: Array
    action: Array
    target: Array
    chance: Array

    @property
    def states(self) -> int:
        return len(self.start)

    def expected(self, values: Array) -> Array:
        """For each choice, the mean of a value that each outcome has."""
        sums = np.bincount(self._choice, self.chance * values, self.actions * self.states)
        return sums.reshape(self.actions, -1)

    def ahead(self, values: Array) -> Array:
        """For each choice, the mean of a value of the next state, which is 0 after the end."""
        return np.reshape(self._going @ values, (self.actions, -1))

    def under(self, policy: Array) -> Any:
        """The chances of going from state to state."""
        return self._going[policy * self.states + np.arange(self.states)]

    def taking(self, policy: Array) -> Array:
        return np.asarray(np.arange(self.actions)[:, None] == policy)

    def steps_to(self, choices: Array, allowed: Array | None = None) -> Array:
        """The fewest `allowed` steps that can lead to a state with one of these choices."""
        kept = self.target != END
        if allowed is not None:
            kept, choices = kept & allowed[self.action, self.source], choices & allowed
        return hops(self.target[kept], self.source[kept], np.asarray(choices.any(axis=0)))

    def quickest(self, allowed: Array) -> Array:
        """A policy of `allowed` choices that heads for an ending wherever there is a way."""
        steps = np.minimum(self.steps_to(self.can_end, allowed), self.states)
        left = np.where(self.target == END, -1, steps[self.target])
        can_gain = self.expected(left < steps[self.source]) > 0
        cost = self.expected(left) + 2 * self.states * ~can_gain
        return np.asarray(np.where(allowed, cost, np.inf).argmin(axis=0))

    @cached_property
    def can_end(self) -> Array:
        return self.expected(self.target == END) > 0

    @cached_property
    def _choice(self) -> Array:
        return np.asarray(self.action * self.states + self.source)

    @cached_property
    def _going(self) -> Any:
        kept, shape = self.target != END, (self.actions * self.states, self.states)
        return sparse.csr_array((self.chance[kept], (self._choice[kept], self.target[kept])), shape)


def hops(source: Array, target: Array, origins: Array) -> Array:
    """The fewest edges from a node in the mask `origins` to each node; inf if there is no way."""
    if not origins.any():
        return np.full(len(origins), np.inf)
    ends = source.astype(np.int32), target.astype(np.int32)
    edges = sparse.csr_array((np.ones(len(source)), ends), (len(origins),) * 2)
    return np.asarray(
        dijkstra(edges, True, np.flatnonzero(origins), unweighted=True, min_only=True)
    )


def factorised(going: Any, discount: float) -> Any:
    """I − γP. Pivoting on the diagonal never mixes scales, so tiny values keep their digits."""
    matrix = sparse.csc_array(sparse.identity(going.shape[0]) - discount * going)
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def chosen(table: Array, policy: Array) -> Array:
    return np.asarray(table[policy, np.arange(len(policy))])
