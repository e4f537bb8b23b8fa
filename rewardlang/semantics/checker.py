"""A file's statements, in order, to a model; or every independent error in them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.components import Ablation, Component, Model, Objective, SourcePath
from rewardlang.ir.graph import Node, Origins
from rewardlang.ir.unrolling import Numbers
from rewardlang.loading.imports import Expansion, read_source
from rewardlang.loading.library import LIBRARY
from rewardlang.loading.worlds import find_world
from rewardlang.semantics.assumptions import SETTING, Assumed
from rewardlang.semantics.declarations import Declaration, Declarations, Declared
from rewardlang.semantics.namespace import BUILT_INS, Namespace
from rewardlang.semantics.paths import full_path
from rewardlang.semantics.settings import WEIGHT, check_discount, check_setting
from rewardlang.semantics.terms import TermChecker
from rewardlang.semantics.values import Typed, Unusable
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, error
from rewardlang.syntax.names import function_key
from rewardlang.syntax.parser import File, parse_file
from rewardlang.syntax.repeats import with_repeats
from rewardlang.syntax.source import Source, Span


@dataclass(frozen=True, eq=False)
class Checked:
    """A model, and the text it came from."""

    model: Model
    name: str
    text: str
    statements: tuple[tree.Statement, ...]
    terms: dict[str, tree.Component]
    origins: Origins
    used_names: frozenset[str]
    # Those that a length, a field or another constant is made from, and where.
    built_in_params: dict[str, Span]
    # Its lines are in the order of `model.assumptions`.
    assumed: Assumed
    # What each `let` stands for, a world's too, and each call of a `def`, by its text.
    names: dict[str, Node]

    def under(self, settings: Mapping[str, Any] | None) -> "Checked":
        """With the assumptions of a world that has these settings."""
        assumptions = self.assumed.under(self.model, settings or {})
        return replace(self, model=self.model.model_copy(update={"assumptions": assumptions}))

    def __reduce__(self) -> tuple[Any, ...]:
        return check, (Source(self.text, self.name),)

    def __deepcopy__(self, memo: object) -> "Checked":
        return self


class Survey:
    """All that the checker makes of a file, even of one with errors, as an editor needs it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.expansion = expansion = Expansion.of(parse_file(source))
        self._checker = checker = _Checker(_standard_scope())
        self.namespace = namespace = checker.namespace
        self.terms = checker.terms.statements
        namespace.errors += expansion.errors
        namespace.imports, namespace.extended = expansion.reach, expansion.extended
        with suppress(SpecError):  # Raised once there are too many errors to list.
            checker.check_all(expansion.statements)
        if not namespace.errors and not checker.components and checker.reward is None:
            problem = "this spec has no terms" if source.text.strip() else "the file is empty"
            hint = "add one: `term alive = 1`"
            namespace.errors.append(Diagnostic("empty", problem, Span(source, 0, 0), hint))

    @property
    def errors(self) -> list[Diagnostic]:
        own = self.source.name
        ordered = sorted(
            dict.fromkeys(self.namespace.errors),
            key=lambda found: (found.file == own, found.file, found.line, found.column),
        )
        return ordered and with_repeats(ordered[: limits.DIAGNOSTICS], self.expansion.statements)

    @property
    def declared(self) -> list[Declared]:
        """In order, with the standard library's and the world's."""
        standard = (each for each in _standard().declarations.declared if each.key[0] != "_")
        return [*standard, *self._checker.declarations.declared]

    def checked(self) -> Checked:
        """After an error, it lacks the wrong statements, and a wrong term is 0."""
        checker, namespace, statements = self._checker, self.namespace, self.expansion.statements
        return Checked(
            checker.model(),
            self.source.name,
            self.expansion.text,
            tuple(statements),
            self.terms,
            namespace.evaluator.origins,
            frozenset(namespace.used),
            {
                name: span
                for name, span in namespace.evaluator.built_in_params.items()
                if not any(
                    isinstance(s, tree.Ablation) and s.span.contains(span) for s in statements
                )
            },
            Assumed(tuple(checker.assumed), checker.settings),
            checker.declarations.names,
        ).under(None)


def check(source: Source) -> Checked:
    survey = Survey(source)
    if errors := survey.errors:
        raise SpecError(*errors)
    return survey.checked()


@cache
def _standard() -> "_Checker":
    checker = _Checker(BUILT_INS)
    checker.include_library(parse_file(read_source(LIBRARY / "std.reward", "std.reward")))
    return checker


@cache
def _standard_scope() -> dict[str, Any]:
    return {key: value for key, value in _standard().namespace.scope.items() if key[0] != "_"}


@cache
def _world_file(name: str) -> File:
    file = find_world(name).inputs
    path = file if isinstance(file, Path) else None
    return parse_file(Source.from_text(file.read_text(encoding="utf-8"), f"world {name}", path))


class _Checker:
    def __init__(self, scope: dict[str, Any]) -> None:
        self.namespace = Namespace(scope)
        self.declarations = Declarations(self.namespace)
        self.terms = TermChecker(self.namespace, self.declarations.inputs)
        self.components: list[Component] = []
        self.reward: Node | None = None
        self.assumed: list[tuple[tree.Assume, Node]] = []
        self.settings: dict[str, Numbers] = {}
        self._world: tree.Name | tree.Text | None = None
        self._discount: float | None = None
        self._dropped: set[str] = set()
        self._costs: dict[str, Node] = {}
        self._metrics: dict[str, Node] = {}
        self._objectives: dict[str, Objective] = {}
        self._properties: dict[str, Node] = {}
        self._ablations: dict[str, Ablation] = {}

    def check_all(self, statements: list[tree.Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Declaration):
                hint = "a name is declared before it is used; move its declaration up"
                self.namespace.explanations[statement.name.value] = hint
            elif isinstance(statement, tree.Component):
                name = statement.name.value
                hint = (
                    f"`reward =`, costs, metrics and properties can read `terms.{name}`; "
                    "elsewhere, name its formula with `let`"
                )
                self.namespace.explanations.setdefault(statement.name.value, hint)
            elif isinstance(statement, tree.Set):
                self.declarations.settings[statement.path.value].append(statement.value)
        given = self.declarations.settings["discount"]
        if given and not any(isinstance(statement, tree.Discount) for statement in statements):
            statements = [tree.Discount(given[0].span, given.pop(0)), *statements]
        # These speak of the terms and params as a whole, wherever they stand.
        last = tree.Ablation | tree.Drop | tree.Set
        for statement in sorted(statements, key=lambda each: isinstance(each, last)):
            with self.namespace.reporting():
                self._statement(statement)
        potentials = [part for part in self.terms.statements.values() if part.kind == "potential"]
        if potentials and "the discount" not in self.namespace.declarations:
            with self.namespace.reporting():
                message, hint = "a potential needs the learner's discount", "add `discount 0.99`"
                raise error("potential", message, potentials[0].name.span, hint)

    def include_library(self, file: File) -> None:
        if file.errors:
            raise SpecError(*file.errors)
        namespace = self.namespace
        namespace.evaluator.in_library = True
        try:
            for statement in file.statements:
                if isinstance(statement, tree.Input | tree.Let | tree.Def):
                    self.declarations.add(statement)
                elif isinstance(statement, tree.Param):
                    default = namespace.constant(statement.value, "a setting")
                    self.settings[statement.name.value] = default
                elif not isinstance(statement, tree.Assume):
                    kinds = "`input`, `let`, `def`, `assume` and `param`"
                    raise error("world", f"a world holds only {kinds}", statement.span)
            # Only the assumptions can read the settings.
            scope, namespace.scope = namespace.scope, dict(namespace.scope)
            for name, default in self.settings.items():
                like = graph.constant(default)
                leaf = graph.param(SETTING.format(name), like.axes)
                namespace.scope[name] = Typed.of(leaf, like.axes[0].size if like.axes else None)
            for statement in file.statements:
                if isinstance(statement, tree.Assume):
                    self._statement(statement)
            namespace.scope = scope
        finally:
            namespace.evaluator.in_library = False

    def model(self) -> Model:
        return Model(
            world=self._world.value if self._world else None,
            world_is_gymnasium=isinstance(self._world, tree.Text),
            discount=self._discount,
            inputs=self.declarations.inputs,
            params=self.declarations.params,
            maps=self.declarations.maps.grids,
            fields=self.declarations.maps.fields,
            memories=self.namespace.evaluator.memories,
            components=tuple(self.components),
            dropped=frozenset(self._dropped),
            reward=self.reward,
            costs=self._costs,
            metrics=self._metrics,
            objectives=tuple(self._objectives.items()),
            properties=self._properties,
            ablations=self._ablations,
        )

    def _statement(self, statement: tree.Statement) -> None:
        namespace = self.namespace
        match statement:
            case tree.Broken():
                self._excuse(statement)
            case tree.World():
                try:
                    self._enter_world(statement.name)
                except SpecError:
                    namespace.muted.add("unknown-name")
                    raise
            case tree.Discount(value=expression):
                namespace.claim(tree.Name(statement.span, "discount"), "the")
                for value in (expression, *self.declarations.settings["discount"]):
                    self._set_discount(value)
            case tree.Component():
                self.components.append(self.terms.check(statement))
            case tree.Reward(value=expression):
                namespace.claim(tree.Name(statement.span, "reward"), "the")
                self.reward = self._reward_form(expression)
            case tree.Cost(name=name, weight=weight, value=value):
                namespace.claim(name, "cost")
                node = namespace.evaluate(value).number()
                if weight:
                    node = graph.apply("mul", namespace.evaluate(weight).number(), node)
                self._costs[name.value] = namespace.outside_property(node, statement.span)
            case tree.Metric(name=name, value=expression):
                namespace.claim(name, "metric")
                node = namespace.evaluate(expression).number()
                self._metrics[name.value] = namespace.outside_property(node, expression.span)
                if isinstance(statement, tree.Objective):
                    self._objectives[name.value] = self._objective(statement, node)
            case tree.Property(name=name, value=expression):
                namespace.claim(name, "property")
                self._properties[name.value] = namespace.evaluate(expression).condition()
            case tree.Assume(value=expression):
                node = namespace.evaluate(expression).condition()
                self.assumed.append((statement, namespace.of_transition(node, expression.span)))
            case tree.Ablation(name=name):
                namespace.claim(name, "ablation")
                self._ablations[name.value] = self._ablation(statement)
            case tree.Drop():
                path = self._path(statement)
                self._dropped.update(
                    leaf
                    for leaf, part in self.terms.statements.items()
                    if part.value and f"{leaf}.".startswith(f"{path}.")
                )
            case tree.Set():
                self._set(statement)
            case _:
                assert isinstance(statement, Declaration)
                self.declarations.add(statement)

    def _set_discount(self, expression: tree.Expr) -> None:
        try:
            self._discount = self.namespace.number(expression, "the discount")
            check_discount(self._discount, expression.span)
        except SpecError:
            self.namespace.scope["discount"] = Unusable()
            raise
        self.namespace.scope["discount"] = Typed.of(graph.constant(self._discount))

    def _set(self, statement: tree.Set) -> None:
        """A weight. Params, maps and the discount got their values where they were declared."""
        name, declarations = statement.path.value, self.declarations
        is_done = name in (*declarations.params, *declarations.maps.grids, "discount")
        if is_done or self.namespace.scope.get(name) == Unusable():
            return
        self._refuse_cost(name.removesuffix(WEIGHT), statement.path.span)
        known = declarations.params, self.terms.statements
        path = check_setting(name, 0.0, *known, statement.path.span).removesuffix(WEIGHT)
        self.components = [self.terms.reweighed(c, path, statement.value) for c in self.components]

    def _refuse_cost(self, name: str, span: Span) -> None:
        is_term = any(f".{path}".endswith(f".{name}") for path in self.terms.statements)
        if name in self._costs and not is_term:
            hint = "to vary a cost, give it a param for a weight"
            raise error("unknown-term", f"`{name}` is a cost, not a term", span, hint)

    def _excuse(self, statement: tree.Broken) -> None:
        """Do not blame later statements for what this one failed to declare."""
        namespace = self.namespace
        namespace.muted |= {"unknown-term", "unknown-param"}
        if statement.word in ("world", "import", "extends"):
            namespace.muted.add("unknown-name")
        elif statement.word == "discount":
            namespace.declarations["the discount"] = statement.span
            namespace.scope["discount"] = Unusable()
        elif statement.word in ("def", "field"):
            namespace.scope[function_key(statement.name)] = Unusable()
        else:
            namespace.scope.setdefault(statement.name, Unusable())

    def _enter_world(self, name: tree.Name | tree.Text) -> None:
        if self._world:
            # A file and its import may both name the world.
            if self._world.value != name.value:
                raise error("duplicate", f"the world is already `{self._world.value}`", name.span)
            return
        self._world = name
        if isinstance(name, tree.Name):
            find_world(name.value, name.span)
            self.include_library(_world_file(name.value))
            return
        from rewardlang.semantics import spaces  # Gymnasium is slow to import.

        found = spaces.spaces_of(name.value, name.span)
        self.namespace.samples = spaces.samples_of(found)
        for root, space in found.items():
            self.namespace.claim(tree.Name(name.span, root))
            layout = spaces.layout_of(root, space, SourcePath(root))
            self.namespace.scope[root] = self.declarations.add_inputs(root, layout)

    def _reward_form(self, expression: tree.Expr) -> Node:
        namespace = self.namespace
        if "total" in namespace.resolve(expression) and "total" in namespace.declarations:
            message = "`total` here could be your own `total` or the sum of the terms"
            raise error("ambiguous", message, expression.span, "rename yours")
        node = namespace.outside_property(namespace.evaluate(expression).number(), expression.span)
        for leaf in graph.walk([node]):
            if leaf.op != "reference":
                continue
            place = namespace.place(leaf, expression.span)
            if leaf.data == "reward":
                raise error("circular", "the reward cannot depend on itself", place, "use `total`")
            word, _, path = leaf.data.partition(".")
            if word == "terms" and namespace.evaluator.term_paths[path] == "potential":
                hint = "potentials are added after `reward =`, so that a clip cannot break them"
                raise error("potential", "`reward =` cannot use a potential", place, hint)
        return node

    def _objective(self, statement: tree.Objective, node: Node) -> Objective:
        for leaf in graph.walk([node]):
            if leaf.op == "reference":
                place = self.namespace.place(leaf, statement.value.span)
                hint = "to use a term's formula in an objective, name it with `let`"
                raise error("circular", "an objective cannot read the reward", place, hint)
        return Objective(statement.over, statement.better)

    def _path(self, drop: tree.Drop) -> str:
        self._refuse_cost(drop.path.value, drop.path.span)
        return full_path(drop.path.value, self.terms.statements, drop.path.span)

    def _ablation(self, statement: tree.Ablation) -> Ablation:
        drops, maps = [], self.declarations.maps
        settings: dict[str, Any] = {}
        for edit in statement.edits:
            name = edit.path.value
            with self.namespace.reporting():
                if isinstance(edit, tree.Drop):
                    drops.append(self._path(edit))
                elif name in maps.grids:
                    settings[name] = maps.rows(edit.value)
                elif self.namespace.scope.get(name) != Unusable() or name == "discount":
                    value = self.namespace.constant(edit.value, "a setting")
                    known = self.declarations.params, self.terms.statements
                    span = edit.path.span.to(edit.value.span)
                    settings[check_setting(name, value, *known, span)] = value
        maps.allow_for(settings, statement.name.span)
        return Ablation(drops=tuple(drops), settings=settings)
