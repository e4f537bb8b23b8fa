"""Terms, groups, blends and potentials."""

from collections.abc import Mapping
from dataclasses import replace

from rewardlang.ir import graph
from rewardlang.ir.components import Component, Input, maker_of
from rewardlang.ir.graph import Node
from rewardlang.ir.unrolling import static_value
from rewardlang.semantics.namespace import Namespace
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error

_NOT_STATE = ("env_reward", "terminated", "truncated")


class TermChecker:
    def __init__(self, namespace: Namespace, inputs: Mapping[str, Input]) -> None:
        self._namespace, self._inputs = namespace, inputs
        self.statements: dict[str, tree.Component] = {}

    def check(self, statement: tree.Component, parent: Component | None = None) -> Component:
        """Report what is wrong and still return a component, so that checking can go on."""
        namespace = self._namespace
        path = f"{parent.path}.{statement.name.value}" if parent else statement.name.value
        with namespace.reporting():
            namespace.claim(tree.Name(statement.name.span, path), "term")
            self._check_place(statement, parent)
        self.statements[path] = statement
        namespace.evaluator.term_paths[path] = statement.kind

        weight, value, neutral = graph.ONE, graph.ZERO if statement.value else None, 0.0
        with namespace.reporting():
            if statement.weight:
                weight = self._weight(path, statement.weight)
        with namespace.reporting():
            if statement.neutral:
                neutral = namespace.number(statement.neutral, "a neutral value")
        with namespace.reporting():
            if statement.value:
                value = self._number(statement.value, statement)
        component = Component(
            path=path, kind=statement.kind, weight=weight, value=value, neutral=neutral
        )
        members = tuple(self.check(member, component) for member in statement.members)
        return component.model_copy(update={"members": members})

    def reweighed(self, top: Component, path: str, weight: tree.Expr) -> Component:
        """With another weight for the component at `path`, if that lies within `top`."""
        if top.path == path:
            self.statements[path] = replace(self.statements[path], weight=weight)
            return top.model_copy(update={"weight": self._weight(path, weight)})
        if not path.startswith(f"{top.path}."):
            return top
        members = tuple(self.reweighed(member, path, weight) for member in top.members)
        return top.model_copy(update={"members": members})

    def _weight(self, path: str, expression: tree.Expr) -> Node:
        weight = self._number(expression, self.statements[path])
        known = static_value(weight, self._namespace.evaluator.params)
        block = self.statements.get(path.rpartition(".")[0])
        if block and block.kind == "blend" and isinstance(known, float) and known < 0:
            message = f"a weight in a blend cannot be negative, but this is {known:g}"
            hint = "move the sign into the term's value, or use a group"
            raise error("blend", message, expression.span, hint)
        return weight

    def _check_place(self, statement: tree.Component, parent: Component | None) -> None:
        span = statement.name.span
        if statement.value is None and not statement.members:
            raise error("empty", f"this {statement.kind} has no terms", span)
        if parent is None:
            return
        if statement.kind == "potential":
            hint = "a block's weight could break the shaping; move it out of the block"
            raise error("potential", "a potential must be at the top level", span, hint)
        enclosing, path = [], parent.path
        while path:
            enclosing.append(self.statements[path].kind)
            path = path.rpartition(".")[0]
        if statement.neutral and "blend" in enclosing:
            hint = "dropping a member of a blend renormalises the rest"
            raise error(
                "blend", "`neutral` has no meaning in a blend", statement.neutral.span, hint
            )

    def _number(self, expression: tree.Expr, statement: tree.Component) -> Node:
        node = self._namespace.evaluate(expression).number()
        self._namespace.of_transition(node, expression.span)
        if statement.kind == "potential":
            for leaf in graph.variables([node]):
                if culprit := self._not_state(leaf):
                    message = f"a potential may read only state, but this reads {culprit}"
                    hint = "use a `term` instead, or store that value in a `memory`"
                    if leaf.data.name in ("terminated", "truncated"):
                        hint = "a potential is already 0 when the episode terminates"
                    raise error(
                        "potential", message, self._namespace.place(leaf, expression.span), hint
                    )
        return node

    def _not_state(self, leaf: Node) -> str | None:
        name, lag = leaf.data
        if lag:
            maker = maker_of(name)
            return "`once`" if maker == "once" else "`prev`" if maker else f"`prev({name})`"
        if name in self._inputs and self._inputs[name].is_action:
            return f"`{name}`" + ("" if name.startswith("action") else ", which is from the action")
        return f"`{name}`" if name in _NOT_STATE else None
