"""How much of a reward each term accounts for."""

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.formulas import ADJUSTMENT, METRICS, TERMS, assemble
from rewardlang.ir.graph import ONE, ZERO, Node, apply
from rewardlang.runtime.reward import Breakdown

# With a space in it, no metric of the user's can begin so.
EFFECT = "effect of "


def effect_metrics(model: Model) -> dict[str, Node]:
    """Under `reward = …`, a metric for what each term changes in that final form."""
    effects = _effects(model, model.reward) if model.reward else {}
    return {EFFECT + path: node for path, node in effects.items()}


def shares_of(breakdown: Breakdown) -> dict[str, float]:
    """In a sum, and for a potential, the effect of a term is its own value."""
    terms, metrics = breakdown[TERMS], breakdown[METRICS]
    effects = {path: np.asarray(metrics.get(EFFECT + path, own)) for path, own in terms.items()}
    sizes = {path: float(np.abs(values).mean()) for path, values in effects.items()}
    whole = sum(sizes.values()) or 1.0
    return {path: size / whole for path, size in sizes.items()}


def _effects(model: Model, form: Node) -> dict[str, Node]:
    formulas, parts = assemble(model), model.by_path
    terms = [path for path, part in parts.items() if part.kind == "term"]
    within = {
        node: terms if node.data == "total" else parts[node.data.removeprefix("terms.")].leaves
        for node in graph.walk([form])
        if node.op == "reference" and not node.data.startswith("weights.")
    }

    def without(path: str) -> Node:
        """The form with this term at its `neutral` value, and every other as it is."""
        outer = formulas.weights.get(path.rpartition(".")[0], ONE)
        neutral = apply("mul", outer, graph.constant(parts[path].neutral))
        own = graph.reference(f"terms.{path}")

        def fill(node: Node) -> Node:
            if path not in within.get(node, ()):
                return node
            return neutral if node is own else apply("add", apply("sub", node, own), neutral)

        return graph.rewrite([form], fill)[0]

    effects = {
        # Where the form is undefined without a term, such as a divisor, it all hangs on that term.
        path: ZERO if path in model.dropped else _or(apply("sub", form, without(path)), form)
        for path in terms
    }
    [rest] = graph.rewrite([form], lambda node: ZERO if node in within else node)
    return effects | {ADJUSTMENT: _or(rest, ZERO)}


def _or(value: Node, otherwise: Node) -> Node:
    return apply("where", apply("isfinite", value), value, otherwise)
