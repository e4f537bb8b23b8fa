"""The exact answer on a finite world: the best-paid policy, and its objective up to the limit."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import BUILT_IN_INPUTS, Component, Memory
from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Act
from rewardlang.search.spaces import Controls
from rewardlang.search.task import Task
from rewardlang.search.verdict import Judgement, Performance, allowances
from rewardlang.solver.finite_worlds import FiniteWorld, finite_world
from rewardlang.solver.optimal_actions import rank
from rewardlang.solver.processes import END, Process, chosen, factorised
from rewardlang.solver.unfolding import Unfolded, unfold
from rewardlang.spec import Spec

# A policy holds an action for each state at each step.
_MOST_CHOICES = 50_000_000
_ROUNDING, _MOST_ROUNDS = 1e-10, 20


def solved(task: Task, tolerance: float) -> Judgement | str:
    """Or why a world with a table cannot be solved; for any other world, nothing."""
    with closing(task.simulator.make(task.settings, None, False)) as env:
        if not any(hasattr(env.unwrapped, name) for name in ("P", "finite_world")):
            return ""
        specs = [task.spec, _objective_as_reward(task)]
        for name in {"step", "truncated"} & set().union(*(s.compile().plans.reads for s in specs)):
            return f"the spec reads `{name}`"
        try:
            world = finite_world(env, task.simulator.name)
            unfolded = unfold(world, specs, task.progress, (task.simulator.inputs, env.unwrapped))
        except ValueError as failure:
            return str(failure).partition(";")[0]
    process, limit = unfolded.process, task.limit or world.time_limit
    if not limit or limit * process.states > _MOST_CHOICES:
        return f"{process.states:,} states are too many for its time limit"
    over = task.objective[1].over.replace("max", "last")
    scores = _Scores(process, task.sign * unfolded.paid[1].reward, over, limit, task.discount)
    every = np.ones((process.actions, process.states), np.bool_)
    optimal = rank(process, unfolded.paid[0], task.discount).optimal
    # Of the policies that are paid the same, the worse counts.
    paid, wanted, worst = (scores.best(*how) for how in ((optimal, -1), (every, 1), (every, -1)))
    tables = (
        _Table.of("the best-paid policy", paid.policy, world, unfolded),
        _Table.of("the best policy by the objective", wanted.policy, world, unfolded),
    )
    best_paid, best = [
        Performance(
            table.name,
            float(course.weights @ unfolded.paid[0].reward),
            {path: float(course.weights @ v) for path, v in unfolded.paid[0].terms.items()},
            task.sign * course.score + 0.0,
            course.length,
            course.ends,
        )
        for table, course in zip(tables, (paid, wanted), strict=True)
    ]
    span, noise = wanted.score - worst.score, _ROUNDING * max(abs(wanted.score), abs(worst.score))
    found = Judgement("none_found", "", best_paid, best, task.sign * worst.score + 0.0)
    found = replace(found, shown=tables, good=tables[1:])
    if span <= noise:
        return replace(found, verdict="undecided", remark="every policy has the same objective")
    values, ends = np.array([(each.score, each.ends) for each in (wanted, paid, worst)]).T
    is_short = wanted.score - paid.score > allowances(values, ends, 0, tolerance)[1] + noise
    return replace(found, verdict="exploited") if is_short else found


def _objective_as_reward(task: Task) -> Spec:
    """A `max` is the last value of a memory."""
    model, (name, rule) = task.spec.model, task.objective
    built_in = {"length": graph.ONE, "env_return": BUILT_IN_INPUTS["env_reward"].leaf()}
    value, memories = (model.metrics if model.objectives else built_in)[name], dict(model.memories)
    if rule.over == "max":
        leaf, update = (
            graph.variable("(most)"),
            graph.apply("max", graph.variable("(most)", 1), value),
        )
        memories["(most)"] = Memory(leaf=leaf, start=graph.constant(-math.inf), next=update)
        value = leaf
    term = Component(path="(objective)", kind="term", weight=graph.ONE, value=value)
    model = model.computing({}).model_copy(update={"components": (term,), "memories": memories})
    return Spec(replace(task.spec.checked, model=model, origins={}))


@dataclass(frozen=True)
class _Course:
    """A policy (step, state) and its means. `weights` are the discounted visits of each outcome."""

    policy: Array
    score: float
    length: float
    ends: float
    weights: Array


@dataclass(frozen=True)
class _Scores:
    """`values` are the objective's on each outcome."""

    process: Process
    values: Array
    over: str
    limit: int
    discount: float

    def best(self, allowed: Array, sign: float) -> _Course:
        course = self._followed(self._planned(sign * self.values, allowed))
        # A mean improves on m where the sum of its steps less m is positive (Dinkelbach, 1967).
        for _ in range(_MOST_ROUNDS * (self.over == "mean")):
            other = self._followed(self._planned(sign * (self.values - course.score), allowed))
            if sign * other.score <= sign * course.score + _ROUNDING * abs(course.score):
                break
            course = other
        return course

    def _planned(self, gains: Array, allowed: Array) -> Array:
        """Backwards from the limit. Of equal actions it takes the one that ends soonest."""
        process = self.process
        final = process.expected(gains)
        usual = process.expected(gains * (process.target == END)) if self.over == "last" else final
        policy = np.zeros((self.limit, process.states), np.min_scalar_type(process.actions))
        value = steps = np.zeros(process.states)
        for step in reversed(range(self.limit)):
            q = (usual if step < self.limit - 1 else final) + process.ahead(value)
            q, left = np.where(allowed, q, -np.inf), 1 + process.ahead(steps)
            is_best = q >= q.max(axis=0) - _ROUNDING * abs(q.max(axis=0))
            policy[step] = np.where(is_best, left, np.inf).argmin(axis=0)
            value, steps = chosen(q, policy[step]), chosen(left, policy[step])
        return policy

    def _followed(self, policy: Array) -> _Course:
        """Forwards, carrying to each state its chance, and that times the objective so far."""
        process, score, length, ends = self.process, 0.0, 0.0, 0.0
        source, is_end = process.source, process.target == END
        total: Array = np.zeros(process.states)
        mass, weights = process.start, np.zeros(len(source))
        for step, actions in enumerate(policy):
            chance = process.chance * (process.action == actions[source])
            flow = mass[source] * chance
            carried = flow * self.values + (self.over != "last") * total[source] * chance
            finished = carried[is_end | (step == self.limit - 1)].sum()
            score += finished / (step + 1) if self.over == "mean" else finished
            length, ends = length + flow.sum(), ends + flow[is_end].sum()
            weights += self.discount**step * flow
            mass, total = (
                np.bincount(process.target[~is_end], each[~is_end], process.states)
                for each in (flow, carried)
            )
        # To a learner the episode goes on past the limit.
        first = policy[0].astype(np.intp)
        visits = factorised(process.under(first), self.discount).solve(mass * 1.0, "T")
        later = visits[source] * process.chance * (process.action == first[source])
        weights += self.discount**self.limit * later
        return _Course(policy, float(score), float(length), float(ends), weights)


@dataclass(frozen=True, eq=False)
class _Table:
    """A policy over the solver's states, which it follows by the places that it observes.

    `outcomes` are sorted numbers for each (state, action, place), and lead to `targets`.
    """

    name: str
    policy: Array
    places: Mapping[tuple[Any, ...], int]
    starts: Array
    outcomes: Array
    targets: Array
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, name: str, policy: Array, world: FiniteWorld, unfolded: Unfolded) -> "_Table":
        process, places = unfolded.process, np.unique(unfolded.places)
        seen = world.roots(np.zeros_like(places), places)["obs"].reshape(len(places), -1).tolist()
        shape = process.states, process.actions, len(world.start)
        outcomes = np.ravel_multi_index((process.source, process.action, unfolded.arrivals), shape)
        starts, first = np.zeros(len(world.start), np.intp), np.flatnonzero(process.start)
        starts[unfolded.places[first]] = first
        known, order = dict(zip(map(tuple, seen), places.tolist(), strict=True)), outcomes.argsort()
        return cls(name, policy, known, starts, outcomes[order], process.target[order], shape)

    def start(self, controls: Controls, seed: int, rows: slice | None) -> Act:
        last: list[Array] = []

        def act(step: int, observation: Any, x: Array, inputs: Any) -> Any:
            seen = observation[rows] if rows else np.array([observation])
            # A row whose episode has ended may be anywhere.
            places = [
                self.places.get(tuple(row), 0) for row in seen.reshape(len(seen), -1).tolist()
            ]
            states = self.starts[places]
            if last:
                found = self.outcomes.searchsorted(
                    np.ravel_multi_index((*last, places), self.shape)
                )
                states = self.targets.take(found, mode="clip").clip(0)
            actions = self.policy[step if step < len(self.policy) else 0, states].astype(np.int64)
            last[:] = states, actions
            return actions if rows else actions[0]

        return act
