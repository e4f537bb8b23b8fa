"""What `tune` may move, each as a position from 0 to 1 on a scale that suits it."""

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import stable_baselines3

from rewardlang.search.knobs import Knobs
from rewardlang.semantics.paths import full_path
from rewardlang.semantics.settings import WEIGHT
from rewardlang.spec import DEFAULT_DISCOUNT, Spec
from rewardlang.studies.fingerprint import metric_fingerprint, reward_fingerprint
from rewardlang.syntax.diagnostics import SpecError, listing, nearest_or_all

# A tuple is a range, and a list has the values to choose from.
Ranges = Mapping[str, tuple[float, float] | list[Any]]
DISCOUNT = "discount"

# A side with no bound reaches this many times the value, and a range this wide is logarithmic.
_FAR, _WIDE = 30, 20
_DISCOUNTS = (0.5, 0.999)
_RATE = {"learning_rate": (1e-4, 1e-2)}
_ON_POLICY = {**_RATE, "ent_coef": (0.0, 0.1), "gae_lambda": (0.5, 1.0)}
_LEARNERS: dict[str, dict[str, tuple[float, float]]] = {
    "PPO": {**_ON_POLICY, "clip_range": (0.1, 0.4)},
    "A2C": _ON_POLICY,
    "SAC": {**_RATE, "tau": (0.001, 0.1)},
    "DQN": {**_RATE, "exploration_fraction": (0.02, 0.6), "target_update_interval": (100, 10_000)},
}


@dataclass(frozen=True)
class Dimension:
    """A number from `low` to `high`, or one of `choices`. `original` is None if it is not known.

    `element` is its place in a vector param.
    """

    name: str
    original: Any
    low: float = 0.0
    high: float = 0.0
    choices: Sequence[Any] = ()
    element: int | None = None
    is_whole: bool = False

    @property
    def label(self) -> str:
        return self.name if self.element is None else f"{self.name}[{self.element}]"

    @property
    def scale(self) -> str:
        if self.choices:
            return "choice"
        return "horizon" if self.name == DISCOUNT else "log" if self._knee else "linear"

    @property
    def _knee(self) -> float:
        """Above this size a log scale begins, so that one can take in 0. It is 0 with none."""
        near, far = sorted([abs(self.low), abs(self.high)])
        if self.low * self.high > 0:
            return near / 1000 * (far >= _WIDE * near)
        size = abs(float(self.original)) if isinstance(self.original, Real) else 0.0
        return size / 3 * (far >= _WIDE * size)

    def _warped(self, value: float) -> float:
        if self.name == DISCOUNT:
            return -math.log(max(1 - value, 1e-6))
        return math.asinh(value / self._knee) if self._knee else value

    def position(self, value: Any) -> float | None:
        """None if the value is outside it. A choice's position is its number."""
        if self.choices:
            return self.choices.index(value) if value in self.choices else None
        if not (isinstance(value, Real) and self.low <= float(value) <= self.high):
            return None
        low, high, own = map(self._warped, (self.low, self.high, float(value)))
        return (own - low) / (high - low)

    def value(self, position: float) -> Any:
        """Rounded, since it is written into a spec."""
        if self.choices:
            return self.choices[int(position)]
        low, high = self._warped(self.low), self._warped(self.high)
        value = low + position * (high - low)
        if self.name == DISCOUNT:
            size = math.exp(-value)
            value = 1 - size
        else:
            value = self._knee * math.sinh(value) if self._knee else value
            size = abs(value) if self._knee else self.high - self.low
        digits = 2 - math.floor(math.log10(min(size, self.high - self.low) or 1))
        value = min(max(round(value, digits) + 0.0, self.low), self.high)
        return round(value) if self.is_whole else value


@dataclass(frozen=True)
class Space:
    """A learner's setting is named as in `PPO.learning_rate`."""

    spec: Spec
    algorithm: str
    dimensions: list[Dimension]
    notes: list[str]

    def is_learners(self, dimension: Dimension) -> bool:
        return bool(_learner_key(dimension.name, self.algorithm))

    def changes(self, values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """From values by their labels to the changes to the spec, and to the learner."""
        own, learner, params = dict[str, Any](), {}, self.spec.params
        for each in self.dimensions:
            if (value := values.get(each.label, each.original)) == each.original:
                continue
            if key := _learner_key(each.name, self.algorithm):
                learner[key] = value
            elif each.element is None:
                own[each.name] = value
            else:
                vector = np.array(own.get(each.name, params[each.name]))
                vector[each.element] = value
                own[each.name] = tuple(vector.tolist())
        return own, learner


def space_of(
    spec: Spec,
    algorithm: str,
    settings: Mapping[str, Any],
    weights: Iterable[str] = (),
    discount: bool = False,
    learner: bool = False,
    ranges: Ranges | None = None,
) -> Space:
    """`settings` are the learner's, as it would be trained without a search."""
    given = {_in_full(name, spec): each for name, each in (ranges or {}).items()}
    knobs = Knobs.of(spec, [*weights, *(name for name in given if name.endswith(WEIGHT))], _FAR)
    found, wanted = list(_of_knobs(knobs)), dict[str, Any]()
    if discount:
        own = _original(DISCOUNT, spec, algorithm, settings)
        wanted[DISCOUNT] = min(own, _DISCOUNTS[0]), max(own, _DISCOUNTS[1])
    if learner:
        wanted |= {f"{algorithm}.{key}": each for key, each in _LEARNERS[algorithm].items()}
    for name, each in (wanted | given).items():
        if not any(known.name == name for known in found):
            found += _dimensions(name, _original(name, spec, algorithm, settings))
        is_whole = _learner_key(name, algorithm) == "n_envs" or _is_count(name, algorithm)
        found = [_within(d, each, is_whole) if d.name == name else d for d in found]
    notes = [f"An objective reads `{name}`, so it stays as it is." for name in knobs.held]
    space = Space(spec, algorithm, found, notes)
    if not found:
        raise ValueError(
            "there is nothing to tune: give a param a range, as in `param gain = 1 in [0, 5]`, or "
            f"use --weight, --discount or --tune-learner{''.join(f'. {n[:-1]}' for n in notes)}"
        )
    if fixed := sorted(spec.params.keys() - {each.name for each in found} - set(knobs.held)):
        notes.append(f"Params with no range stay as they are: {listing(fixed)}.")
    idle = {each.label for each in found if _is_idle(space, each, each.name in given)}
    if idle:
        notes.append(f"The reward does not read {listing(sorted(idle))}, so it is not searched.")
    return replace(space, dimensions=[each for each in found if each.label not in idle])


def _learner_key(name: str, algorithm: str) -> str:
    prefix, _, key = name.partition(".")
    return key if prefix == algorithm and not name.endswith(WEIGHT) else ""


def _default(name: str, algorithm: str) -> Any:
    known = inspect.signature(getattr(stable_baselines3, algorithm)).parameters
    key = _learner_key(name, algorithm)
    return known[key].default if key in known else {"log_std_init": 0.0}.get(key)


def _is_count(name: str, algorithm: str) -> bool:
    return type(_default(name, algorithm)) is int


def _in_full(name: str, spec: Spec) -> str:
    if not name.endswith(WEIGHT):
        return name
    return full_path(name.removesuffix(WEIGHT), spec.model.by_path) + WEIGHT


def _of_knobs(knobs: Knobs) -> Iterator[Dimension]:
    columns = knobs.values.tolist(), knobs.low.tolist(), knobs.high.tolist()
    for index, (name, value, low, high) in enumerate(zip(knobs.names, *columns, strict=True)):
        if name.endswith(WEIGHT) and value:  # A cost stays a cost.
            low, high = sorted([0.0, _FAR * value])
        is_vector = isinstance(knobs.spec.params.get(name), tuple)
        element = index - knobs.names.index(name) if is_vector else None
        yield Dimension(name, value, low, high, [low] * (low == high), element)


def _dimensions(name: str, value: Any) -> list[Dimension]:
    if isinstance(value, tuple) and "." not in name:
        return [Dimension(name, each, element=index) for index, each in enumerate(value)]
    return [Dimension(name, value)]


def _original(name: str, spec: Spec, algorithm: str, settings: Mapping[str, Any]) -> Any:
    if name == DISCOUNT:
        return DEFAULT_DISCOUNT if spec.discount is None else spec.discount
    if (key := _learner_key(name, algorithm)) == "steps":
        raise ValueError(f"`{name}` cannot be tuned, since every trial trains for as long")
    if key:
        return settings.get(key, _default(name, algorithm))
    if name not in spec.params:
        known = [*spec.params, DISCOUNT, *(f"{algorithm}.{key}" for key in _LEARNERS[algorithm])]
        raise ValueError(f"there is no `{name}` to tune; {nearest_or_all(name, known)}")
    return spec.params[name]


def _within(dimension: Dimension, given: Any, is_whole: bool) -> Dimension:
    if isinstance(given, list) and given:
        return replace(dimension, choices=given)
    is_pair = isinstance(given, tuple) and len(given) == 2
    if not (is_pair and all(isinstance(end, Real) and math.isfinite(end) for end in given)):
        raise ValueError(
            f"the range of `{dimension.name}` must be two finite numbers, or a list of values to "
            f"choose from, not {given!r}"
        )
    low, high = given
    if low > high:
        raise ValueError(f"the range of `{dimension.name}` goes down, from {low} to {high}")
    return replace(dimension, low=low, high=high, choices=[low] * (low == high), is_whole=is_whole)


def _is_idle(space: Space, dimension: Dimension, is_given: bool) -> bool:
    """Whether the reward is the same wherever it lies. An error if the objective is not."""
    spec, name = space.spec, dimension.name
    if space.is_learners(dimension):
        return False
    is_idle = name != DISCOUNT
    # A declared range may end where the spec would not load, as at a field's scale of 0.
    ends = (dimension.low, dimension.high) if is_given else map(dimension.value, (0.01, 0.99))
    for value in dimension.choices or ends:
        try:
            moved = spec.with_params(space.changes({dimension.label: value})[0])
        except SpecError:
            if is_given:
                raise
            return False
        for objective, _ in spec.model.objectives:
            if metric_fingerprint(moved, objective) != metric_fingerprint(spec, objective):
                raise ValueError(
                    f"the objective `{objective}` reads `{name}`, so it cannot be tuned"
                )
        is_idle &= reward_fingerprint(moved) == reward_fingerprint(spec)
    return is_idle and list(dimension.choices) != [dimension.original]
