"""Chooses what is kept of each reset and step."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from rewardlang.ir.components import BUILT_IN_INPUTS, Input, SourcePath
from rewardlang.ir.sources import SourceError, follow
from rewardlang.rollouts.columns import Column, Tape, as_plain, batch_leaves, leaves
from rewardlang.rollouts.lookup import leads_to, path_of
from rewardlang.rollouts.recording import OUTCOMES
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.functions import CALLED, InputFunction, given_by
from rewardlang.wrappers.reading import WORLD, needed_at_reset, read_one

# The roots that all agents have in common, in which a dict may be keyed by agent.
_SHARED = ("env", CALLED)


class Recorder:
    """Keeps everything but `omit`, and what the specs declare. With no `omit`, what they read.

    The inputs in `keep` are kept too, where the environment has them.
    """

    def __init__(
        self,
        specs: Collection[Spec],
        omit: Collection[str] | None,
        keep: Collection[Input],
        functions: Mapping[str, InputFunction],
    ) -> None:
        def located(inputs: Iterable[Input]) -> list[Input]:
            return [given_by(declared, functions) for declared in inputs]

        needs = [spec.compile(metrics=True).plans.sourced for spec in specs]
        self._at_reset = located(declared for inputs, _ in needs for declared in inputs)
        self._after_step = located(declared for _, inputs in needs for declared in inputs)
        self.needed = [*self._at_reset, *self._after_step]
        every = located(declared for spec in specs for declared in spec.model.inputs.values())
        self._wanted = {
            str(path_of(declared)): declared
            for declared in (*located(keep), *(self.needed if omit is None else every))
            if declared.name not in BUILT_IN_INPUTS
        }
        # Those that are called at a reset, and after a step.
        self._functions = [
            {k: f for k, f in functions.items() if omit is not None or _given(k, inputs)}
            for inputs in ([*self._at_reset, *located(keep)], [*self._wanted.values()])
        ]
        self._gives = {
            name: {
                str(declared.source): declared for declared in _given(name, self._wanted.values())
            }
            for name in functions
        }
        roots = {path_of(declared).root for declared in self._wanted.values()}
        self.reads_env = "env" in roots or bool(self._functions[1])
        self._omit = omit
        self._decisions: dict[SourcePath, tuple[bool, list[str]]] = {}
        self._tape = Tape()

    def add(self, episode: int, step: int, roots: Mapping[str, Any], agent: Any = None) -> None:
        """What one environment gave, or gave to one of its agents."""
        self._add(episode, step, roots, self._wanted, agent)

    def call(self, env: Any, places: Mapping[Any, tuple[int, int]]) -> None:
        """What the functions give. `places` has each agent's episode and step, or one for None."""
        is_step = any(step for _, step in places.values())
        for name, function in self._functions[is_step].items():
            try:
                result = function(env)
            except RewardError as failure:
                if is_step:
                    raise
                if _given(name, self._at_reset):
                    raise needed_at_reset(failure) from failure.__cause__
                continue
            # It is kept at once, since the next function may write into the same buffer.
            for agent, place in places.items():
                is_keyed = agent is not None and isinstance(result, Mapping) and agent in result
                own = result[agent] if is_keyed else result
                self._add(*place, {CALLED: {name: own}}, self._gives[name], agent)

    def _add(
        self,
        episode: int,
        step: int,
        roots: Mapping[str, Any],
        wanted: Mapping[str, Input],
        agent: Any,
    ) -> None:
        if episode == 0 and step <= 1:
            self._check(step, roots, wanted, agent)
        covered, add = set[str](), self._tape.add_one
        for root, value in roots.items():
            if root == WORLD:
                self.add_batch(np.array([0]), step, {root: value}, episode)
            elif root != "env" and self._omit is not None:
                for path, array in leaves(SourcePath(root), value):
                    is_kept, served = self._decide(path)
                    if is_kept:
                        add(path, str(path), episode, step, array)
                        covered.update(served)
        for text, declared in wanted.items():
            if declared.source and declared.source.root in roots and text not in covered:
                try:
                    whose = agent if declared.source.root in _SHARED else None
                    found = as_plain(follow(declared, roots[declared.source.root], 0, whose))
                except SourceError:
                    continue  # It is an error only for a spec that reads it at this moment.
                if found is not None:
                    add(declared.source, text, episode, step, found)

    def add_outcomes(self, episode: int, outcomes: Mapping[str, Array]) -> None:
        """Those of a whole episode, at its end."""
        for name, values in outcomes.items():
            steps = np.arange(1, len(values) + 1)
            self._tape.add(SourcePath(name), np.full(len(values), episode), steps, values)

    def add_batch(self, rows: Array, step: int, roots: Mapping[str, Any], first: int = 0) -> None:
        """What these rows of a vector environment gave. Row 0 plays the episode `first`."""
        for root, value in roots.items():
            if root == WORLD:
                value = {key: value[key] for key in value if key not in BUILT_IN_INPUTS}
            for path, having, values in batch_leaves(SourcePath(root), value, rows):
                is_kept, served = self._decide(path)
                if is_kept or served:
                    self._tape.add(path, first + having, step, values)

    @property
    def size(self) -> int:
        """The bytes kept since the last `finish`."""
        return self._tape.size

    def finish(self, lengths: Array) -> tuple[dict[str, Array], tuple[Column, ...]]:
        columns, self._tape = list(self._tape.columns(lengths)), Tape()
        outcomes = {c.path.root: c.values for c in columns if c.path.root in OUTCOMES}
        return outcomes, tuple(c for c in columns if c.path.root not in OUTCOMES)

    def _decide(self, path: SourcePath) -> tuple[bool, list[str]]:
        """Whether the path is kept for its own sake, and the specs' sources that lie within it."""
        if path not in self._decisions:
            parents = {
                str(SourcePath(path.root, path.steps[:n])) for n in range(len(path.steps) + 1)
            }
            is_kept = self._omit is not None and parents.isdisjoint(self._omit)
            served = [
                text
                for text, declared in self._wanted.items()
                if leads_to(path, whole := path_of(declared))
                and not any(isinstance(step, str) for step in whole.steps[len(path.steps) :])
            ]
            self._decisions[path] = is_kept or path.root in OUTCOMES, served
        return self._decisions[path]

    def _check(
        self, step: int, roots: Mapping[str, Any], wanted: Mapping[str, Input], agent: Any
    ) -> None:
        """A wrong source is refused at once, while the environment can say what it has."""
        for declared in self._after_step if step else self._at_reset:
            if (root := path_of(declared).root) in roots and (
                root != CALLED or str(declared.source) in wanted
            ):
                try:
                    read_one(declared, roots[root], agent=agent if root in _SHARED else None)
                except RewardError as failure:
                    raise (failure if step else needed_at_reset(failure)) from None


def outcomes_of(paid: Any, terminated: Any, truncated: Any) -> dict[str, Array]:
    return {
        "env_reward": np.asarray(paid, np.float64),
        "terminated": np.asarray(terminated, np.bool_),
        "truncated": np.asarray(truncated, np.bool_),
    }


def _given(name: str, inputs: Iterable[Input]) -> list[Input]:
    """Those that the function of this name gives."""
    return [
        d for d in inputs if d.source and (d.source.root, *d.source.steps[:1]) == (CALLED, name)
    ]


def check_omissions(omit: Collection[str]) -> None:
    roots = ("obs", "action", "info")
    for path in omit:
        if path.replace("[", ".").partition(".")[0] not in roots:
            raise ValueError(f"cannot omit `{path}`: a path starts at one of {listing(roots)}")
