"""A whole spec as equations for a paper."""

from rewardlang.analysis.display.outline import outline, reward_form
from rewardlang.ir import graph
from rewardlang.ir.components import Component
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.latex import PRODUCT, SUM, amount, latex, name, number, words


def equations(checked: Checked) -> str:
    """An amsmath `aligned` block: the reward, its terms, then the definitions and params."""
    writer = _Writer(checked)
    rows = [*writer.reward(), *writer.references(), *writer.terms(), *writer.definitions()]
    body = " \\\\\n".join(f"  {left} &= {right}" for left, right in rows)
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


class _Writer:
    def __init__(self, checked: Checked) -> None:
        self._checked, self._model = checked, checked.model
        self._weights = {entry.path: entry.effective_weight for entry in outline(checked)}

    def reward(self) -> list[tuple[str, str]]:
        paid: list[str] = []
        shaping: list[str] = []
        for component in self._model.components:
            (shaping if component.kind == "potential" else paid).extend(self._summands(component))
        form = reward_form(self._checked)
        if form is None:
            return [("r", _added([*paid, *shaping]))]
        return [("r", _added([latex(form, SUM), *shaping])), (name("total"), _added(paid))]

    def references(self) -> list[tuple[str, str]]:
        """What the reward and the costs read of the terms."""
        model = self._model
        roots = [*filter(None, [model.reward]), *model.costs.values()]
        read = {node.data for node in graph.walk(roots) if node.op == "reference"}
        return [
            (".".join(map(words, [word, *path.split(".")])), text(part))
            for word, text in (("terms", self._as_paid), ("weights", self._standing_weight))
            for path, part in model.by_path.items()
            if f"{word}.{path}" in read
        ]

    def terms(self) -> list[tuple[str, str]]:
        return [
            (self._symbol(path), self._value(statement))
            for path, statement in self._checked.terms.items()
            if statement.value and path not in self._model.dropped
        ]

    def definitions(self) -> list[tuple[str, str]]:
        rows = []
        for statement in self._checked.statements:
            match statement:
                case tree.Let(name=target, value=value) | tree.MapField(name=target, value=value):
                    rows.append((name(target.value), latex(value)))
                case tree.Cost(name=target):
                    rows.append((f"c_{{{words(target.value)}}}", _weighted(statement)))
                case tree.Def(name=target, parameters=parameters, body=body):
                    arguments = ", ".join(name(item.name.value) for item in parameters)
                    rows.append((f"{name(target.value)}({arguments})", latex(body)))
                case tree.Memory(name=target, start=start, next=following):
                    rows.append((f"{name(target.value)}_0", latex(start)))
                    rows.append((f"{name(target.value)}'", latex(following)))
        rows += [(name(key), number(value)) for key, value in self._model.param_values.items()]
        if self._model.discount is not None:
            rows.append((r"\gamma", number(self._model.discount)))
        return rows

    def _symbol(self, path: str) -> str:
        letter = r"\Phi" if self._checked.terms[path].kind == "potential" else "r"
        return f"{letter}_{{{words(path)}}}"

    def _value(self, statement: tree.Component) -> str:
        assert statement.value is not None
        return _weighted(statement) if statement.kind == "potential" else amount(statement.value)

    def _summands(self, component: Component, plain: bool = True) -> list[str]:
        """Leaves with their effective weights, or the nested form where a weight varies."""
        symbol = self._symbol(component.path)
        if self._model.is_dropped(component) and component.value:
            return [number(component.neutral)] if component.neutral else []
        if component.kind == "potential":
            return [rf"\gamma\,[\lnot {name('terminated')}]\,{symbol}(s') - {symbol}(s)"]
        if plain and all(self._is_plain(part) for part in component.walk()):
            kept = (leaf for leaf in component.leaves if leaf not in self._model.dropped)
            return [
                rf"{number(float(f'{self._weights[leaf]:.12g}'))}\,{self._symbol(leaf)}".removeprefix(
                    r"1\,"
                )
                for leaf in kept
            ]
        if component.members:
            inner = [s for member in component.members for s in self._summands(member, False)]
            return [self._within(component, _added(inner))]
        return [rf"{self._own_weight(component)} \cdot {symbol}"]

    def _within(self, block: Component, inner: str) -> str:
        """What a block pays for some of its members' summands."""
        if block.kind == "blend":
            kept = [self._own_weight(m) for m in block.members if not self._model.is_dropped(m)]
            share = rf"\frac{{{inner}}}{{{_added(kept)}}}" if kept else "0"
        else:
            share = rf"\left({inner}\right)"
        return rf"{self._own_weight(block)} \cdot {share}"

    def _as_paid(self, component: Component) -> str:
        """`terms.PATH`, which carries every enclosing weight."""
        parts, path = self._model.by_path, component.path
        if all(map(self._is_plain, parts[path].walk())):
            return _added(self._summands(parts[path]))
        text = _added(self._summands(parts[path], False))
        while outer := path.rpartition(".")[0]:
            text, path = self._within(parts[outer], text), outer
        return text

    def _is_plain(self, component: Component) -> bool:
        is_neutral = component.path in self._model.dropped and component.neutral
        return self._weights[component.path] is not None and not is_neutral

    def _standing_weight(self, component: Component) -> str:
        return "0" if self._model.is_dropped(component) else self._own_weight(component)

    def _own_weight(self, component: Component) -> str:
        weight = self._checked.terms[component.path].weight
        return latex(weight, PRODUCT) if weight else "1"


def _weighted(statement: tree.Component | tree.Cost) -> str:
    assert statement.value is not None
    if statement.weight is None:
        return amount(statement.value)
    return rf"{latex(statement.weight, PRODUCT)} \cdot {latex(statement.value, PRODUCT)}"


def _added(summands: list[str]) -> str:
    return " + ".join(summands).replace(" + -", " - ") or "0"
