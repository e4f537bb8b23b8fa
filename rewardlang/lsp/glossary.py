"""The signatures and meanings of the names that no .reward file declares."""

import inspect

from rewardlang.ir.lookups import BUILDERS, SMOOTH
from rewardlang.ir.operations import OPERATIONS


def _of_builder(name: str) -> str:
    _, region, *options = inspect.signature(BUILDERS[name]).parameters.values()
    given = [f"{option.name}={option.default!r}".replace("'", '"') for option in options]
    return f"{name}({', '.join(['map', region.name, *given, f'{SMOOTH}=False'])})"


_ENTRIES = {
    **{
        f"{name}({', '.join(operation.parameters)})": "Element by element, as in numpy."
        for name, operation in OPERATIONS.items()
        if operation.parameters
    },
    "sum(values)": "The sum of a vector or a generator.",
    "prod(values)": "The product of a vector or a generator.",
    "any(conditions)": "Whether any of them holds.",
    "all(conditions)": "Whether all of them hold.",
    "count(conditions)": "How many of them hold, or how many rows there are.",
    "mean(values, default=…)": "The mean, or the default if there are no values.",
    "std(values, default=…)": "The standard deviation, or the default if there are no values.",
    "min(values, default=…)": "The least value. `min(a, b)` works element by element.",
    "max(values, default=…)": "The greatest value. `max(a, b)` works element by element.",
    "argmin(values, default=…)": "The index of the first least value.",
    "argmax(values, default=…)": "The index of the first greatest value.",
    "clip(x, low, high)": "x, kept between low and high.",
    "dot(a, b)": "The dot product.",
    "norm(v, ord=2)": "The length of a vector.",
    "quaternion(w=…, x=…, y=…, z=…)": "A rotation from its four numbers.",
    "zip(a, b, …)": "Loops over vectors or tables of one length together.",
    "range(start, stop, step)": "A vector of whole numbers, as in Python.",
    "prev(value, n=1)": "The value n steps ago, or at reset if the episode is shorter.",
    "window(value, n)": "The last n values as a vector, oldest first.",
    "initial(value)": "The value at reset.",
    "once(condition)": "True only on the first step on which the condition holds.",
    "ever(condition)": "Whether the condition has held on any step so far.",
    "always(condition)": "Whether the condition has held on every step so far.",
    "streak(condition)": "For how many steps in a row the condition has held.",
    "changed(value, …)": "In a property: the value with other inputs, each given as NAME=VALUE.",
    "shuffled(table)": "Inside `changed`: the table with its rows in another order.",
    _of_builder("goal_reward_field"): "A reward that falls with the distance to the nearest goal.",
    _of_builder("region_reward_field"): "A reward in a region, and less around it.",
    _of_builder("distance_field"): "The distance to the nearest goal, going round the walls.",
    "terminated": "Whether the episode has reached a terminal state.",
    "truncated": "Whether the episode was cut short, as by a time limit.",
    "step": "The number of this step in the episode, from 1.",
    "env_reward": "The environment's own reward.",
    "progress": "How far training has come, from 0 to 1.",
    "discount": "The learner's discount factor.",
    "total": "The sum of the weighted terms, without the potentials.",
    "reward": "The final reward of this step.",
    "terms": "What each term pays, as `terms.NAME`.",
    "weights": "Each term's own weight, as `weights.NAME`.",
}

# By the key that each has in a scope.
GLOSSARY = {
    signature.partition("(")[0] + "()" * ("(" in signature): (signature, meaning)
    for signature, meaning in _ENTRIES.items()
}
