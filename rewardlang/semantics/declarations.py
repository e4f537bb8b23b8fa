"""The statements that declare a name, from `input` to `field`."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.components import BOOL, Memory, Param, ValueType
from rewardlang.ir.graph import Node
from rewardlang.semantics import inputs
from rewardlang.semantics.expressions import Evaluator, Function
from rewardlang.semantics.functions import Definition
from rewardlang.semantics.maps import Maps
from rewardlang.semantics.namespace import Namespace
from rewardlang.semantics.settings import check_param
from rewardlang.semantics.values import Operand, Typed, Unusable, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError, suggest
from rewardlang.syntax.formatter import one_line
from rewardlang.syntax.names import Scope, function_key, refuse_repeats

Declaration = tree.Input | tree.Param | tree.Let | tree.Def | tree.Memory | tree.Map | tree.MapField


class Declared(NamedTuple):
    """A statement, and what it put in the scope."""

    key: str
    statement: Declaration
    meaning: Value | Function


class Declarations:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        # The values that top-level `set` lines give each name, in order.
        self.settings: dict[str, list[tree.Expr]] = defaultdict(list)
        self.inputs = namespace.evaluator.inputs
        self.params: dict[str, Param] = {}
        self.maps = Maps(namespace)
        self.names: dict[str, Node] = {}
        self.declared: list[Declared] = []

    def add(self, statement: Declaration) -> None:
        namespace, name = self._namespace, statement.name.value
        self.names.pop(name, None)  # It may hide a world's `let`.
        # A spec may shadow a world's derived names, so that a world can gain more of them.
        if isinstance(statement, tree.Input) or not namespace.evaluator.in_library:
            namespace.claim(statement.name)
        key = function_key(name) if isinstance(statement, tree.Def | tree.MapField) else name
        try:
            namespace.scope[key] = self._meaning(statement)
        except SpecError:
            namespace.scope[key] = Unusable()
            raise
        finally:
            self.declared.append(Declared(key, statement, namespace.scope.get(key, Unusable())))

    def add_inputs(self, name: str, layout: inputs.Layout) -> Value:
        self.inputs.update((leaf.name, leaf) for leaf in inputs.flatten(layout))
        for leaf in inputs.flatten(layout):
            for option in leaf.type.options:
                hint = f'the value of an enum goes in quotes: `"{option}"`'
                self._namespace.explanations.setdefault(
                    option, suggest(hint, option, f'"{option}"')
                )
        return inputs.value_of(name, layout)

    def _meaning(self, statement: Declaration) -> Value | Function:
        match statement:
            case tree.Input(name=name, field=field):
                return self.add_inputs(name.value, inputs.declare(self._namespace, field))
            case tree.Param():
                return self._param(statement)
            case tree.Let():
                return self._named(
                    statement.name.value, self._namespace.evaluate(statement.value).value
                )
            case tree.Def():
                return partial(self._call, self._definition(statement))
            case tree.Map():
                *_, drawing = statement.drawing, *self.settings[statement.name.value]
                return self.maps.add_map(replace(statement, drawing=drawing))
            case tree.MapField(name=tree.Name(value=name)):
                unread = Unusable(f"`{name}` is a field", f"read it somewhere: `{name}(position)`")
                self._namespace.scope.setdefault(name, unread)
                return self.maps.add_field(statement)
        return self._memory(statement)

    def _named(self, text: str, value: Value) -> Value:
        if isinstance(value, Typed):
            self.names[text] = value.node
        return value

    def _call(
        self, definition: Definition, evaluator: Evaluator, call: tree.Call, scope: Scope
    ) -> Value:
        value = definition(evaluator, call, scope)
        # Every spec shares the standard library. Inside a `def`, the arguments have local names.
        is_own = evaluator is self._namespace.evaluator and not evaluator.call_depth
        return self._named(one_line(call), value) if is_own else value

    def _param(self, statement: tree.Param) -> Value:
        name = statement.name.value
        value = self._namespace.constant(statement.value, "a param")
        kind = ValueType("number", len(value) if isinstance(value, tuple) else None)
        low, high = self._namespace.bounds(statement.bounds, kind.length)
        param = Param(name=name, value=value, low=low, high=high)
        check_param(param, value, statement.value.span)
        for expression in self.settings[name]:
            self._namespace.scope[name] = Typed(graph.constant(value), kind)
            value = self._namespace.constant(expression, "a setting")
            check_param(param, value, expression.span)
        self.params[name] = param.model_copy(update={"value": value})
        self._namespace.evaluator.params[name] = value
        return Typed(graph.param(name, kind.axes), kind)

    def _definition(self, statement: tree.Def) -> Definition:
        namespace, body = self._namespace, statement.body
        refuse_repeats(parameter.name for parameter in statement.parameters)
        named = {parameter.name.value: parameter for parameter in statement.parameters}
        defaults = {name: namespace.evaluate(p.default) for name, p in named.items() if p.default}
        types = {name: inputs.type_of(namespace, p.type) for name, p in named.items() if p.type}
        closure, in_library = namespace.resolve(body, named), namespace.evaluator.in_library
        return Definition(tuple(named), defaults, types, body, closure, in_library)

    def _memory(self, statement: tree.Memory) -> Value:
        """A memory has the narrowest type that holds both its start and its next value."""
        start = self._namespace.evaluate(statement.start)
        if statement.type:
            start = start._replace(
                value=start.of_type(inputs.type_of(self._namespace, statement.type))
            )
        first = start.value if isinstance(start.value, Typed) else start.numeric()
        self._namespace.of_transition(first.node, start.span)
        try:
            return self._settle(statement, first)
        except SpecError as failure:
            if statement.type or first.node not in (graph.ZERO, graph.ONE):
                raise
            try:
                # `start 0 next flag or …` means a bool.
                return self._settle(statement, Typed(graph.constant(first.node is graph.ONE), BOOL))
            except SpecError:
                raise failure from None

    def _settle(self, statement: tree.Memory, start: Typed) -> Value:
        namespace, name = self._namespace, statement.name.value
        memories, kind = namespace.evaluator.memories, start.type
        known = len(memories)
        leaf = graph.variable(name, axes=kind.axes, is_bool=kind.kind == "bool")
        namespace.scope[name] = Typed(leaf, kind)
        following = namespace.evaluate(statement.next)
        after = _next_value(following, kind)
        if after.type != kind:
            node = start.node if after.type.kind == "bool" else graph.as_number(start.node)
            return self._settle(statement, Typed(node, after.type))

        def old(root: Node) -> Node:
            def delay(node: Node) -> Node:
                return graph.with_lag(leaf, 1) if node is leaf else node

            return graph.rewrite([root], delay, namespace.evaluator.origins)[0]

        def at_reset(node: Node) -> Node:
            return start.node if node.op == "variable" and node.data.name == name else node

        for key, inner in list(memories.items())[known:]:
            [first] = graph.rewrite([inner.start], at_reset)
            memories[key] = Memory(leaf=inner.leaf, start=first, next=old(inner.next))
        namespace.of_transition(after.node, following.span)
        memories[name] = Memory(leaf=leaf, start=start.node, next=old(after.node))
        return Typed(leaf, kind)


def _next_value(operand: Operand, start: ValueType) -> Typed:
    """The next value, at least as wide as the start."""
    if start.kind == "enum" or start.is_quaternion:
        return operand.of_type(start)
    value = operand.value
    if not (isinstance(value, Typed) and value.type.kind == start.kind == "bool"):
        value = operand.numeric()
    if start.length and value.type.length not in (None, start.length):
        raise operand.mismatch(f"a {start}, like its start value,")
    length, names = value.type.length or start.length, start.names or value.type.names
    return replace(value, type=value.type._replace(length=length, names=names))
