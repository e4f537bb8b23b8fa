"""What a program pays, worked out for one row and one transition at a time."""

import math
from functools import cache

import numpy as np

from .interpreter import timeline
from .program import Def, Let, Memory, Param
from .schema import BUILT_IN, INPUTS, NOT_STATE

TYPES = INPUTS | BUILT_IN


def read(arrays, row):
    arrays = {"step": np.zeros(row + 1)} | arrays
    return {name: kind.read(name, arrays, (row,)) for name, kind in TYPES.items()}


class Evaluator:
    """One episode. It keeps every moment so far, and so needs no other state."""

    def __init__(self, program, first):
        self.program = program
        self.moments = [first]
        self.scope = {name: lambda t, name=name: self.moments[t][name] for name in TYPES}
        self.scope |= {"pi": lambda t: math.pi, "discount": lambda t: program.discount}
        for declaration in program.declarations:
            self.scope[declaration.name] = self.meaning(declaration)

    @classmethod
    def at_reset(cls, program, arrays, row):
        return cls(program, read(arrays, row) | {name: TYPES[name].blank() for name in NOT_STATE})

    def meaning(self, declaration):
        match declaration:
            case Param(_, value):
                return timeline(str(value), {})
            case Let(_, value):
                return timeline(value, self.scope)
            case Def(_, names, defaults, body):

                def call(t, positional, keywords):
                    bound = {name: timeline(text, self.scope) for name, text in defaults.items()}
                    bound |= dict(zip(names, positional, strict=False)) | keywords
                    return timeline(body, self.scope | bound)(t)

                return call
            case Memory(name, start, update):

                @cache
                def remembered(t):
                    if t == 0:
                        return self.value(start, 0)
                    return timeline(update, self.scope | {name: lambda _: remembered(t - 1)})(t)

                return remembered

    def value(self, expression, t):
        return timeline(expression, self.scope)(t)

    def weight(self, part, t):
        return 1.0 if part.weight is None else self.value(part.weight, t)

    def phi(self, part, t):
        """Φ of a potential, weight included, whether or not the episode has ended."""
        return self.weight(part, t) * self.value(part.value, t)

    def paid(self, part, t):
        """Each leaf under `part`, with the weights from `part` down applied."""
        dropped = self.program.dropped
        if part.path in dropped:
            return {part.path: part.neutral or 0.0}
        if part.kind == "potential":
            new = 0.0 if self.moments[t]["terminated"] else self.phi(part, t)
            return {part.path: self.program.discount * new - self.phi(part, t - 1)}
        scale = self.weight(part, t)
        if part.kind == "term":
            return {part.path: scale * self.value(part.value, t)}
        if part.kind == "blend":
            weights = sum(self.weight(m, t) for m in part.members if m.leaves - dropped)
            scale = scale / weights if weights else 0.0
        return {k: scale * v for member in part.members for k, v in self.paid(member, t).items()}

    def advance(self, moment):
        """The reward and its terms for the step that leads to `moment`."""
        self.moments.append(moment)
        t = len(self.moments) - 1
        terms, shaping = {}, {}
        for part in self.program.parts:
            (shaping if part.kind == "potential" else terms).update(self.paid(part, t))
        reward = total = math.fsum(terms.values())
        if self.program.final:
            names = {"total": lambda _: total, "terms": lambda _: by_name(terms)}
            reward = timeline(self.program.final, self.scope | names)(t)
            terms["(adjustment)"] = reward - total
        return reward + math.fsum(shaping.values()), terms | shaping

    def step(self, arrays, row):
        return self.advance(read(arrays, row) | {"step": float(len(self.moments))})


def by_name(terms):
    """Terms as nested records, reachable by whole path or by last name."""
    root = {}
    for path, value in terms.items():
        *groups, name = path.split(".")
        record = root
        for group in groups:
            record = record.setdefault(group, {})
        record[name] = root[name] = value
    return root


def stack(results):
    rewards, terms = zip(*results, strict=True)
    return np.array(rewards), {path: np.array([row[path] for row in terms]) for path in terms[0]}


def score_transition(program, transition):
    """Rewards (B,) and terms {path: (B,)}, as a stateless call gives them."""
    return stack(
        Evaluator(program, read(transition.prev, row)).advance(read(transition.inputs, row))
        for row in range(transition.size)
    )


def score_episodes(program, episodes):
    """The same pair for each step."""
    rows = [Evaluator.at_reset(program, episodes.reset, row) for row in range(episodes.size)]
    results = []
    for step in episodes.steps:
        results.append(stack(episode.step(step.inputs, row) for row, episode in enumerate(rows)))
        for row in np.flatnonzero(step.restart):
            rows[row] = Evaluator.at_reset(program, step.reset, row)
    return results
