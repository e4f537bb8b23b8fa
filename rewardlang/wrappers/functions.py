"""Inputs that the user's own functions give: `inputs={"pad": lambda env: …}`."""

import pickle
from collections.abc import Callable, Container, Iterable, Mapping
from functools import reduce
from importlib import import_module
from typing import Any, Self
from uuid import uuid4

from gymnasium.vector.utils import CloudpickleWrapper
from pydantic import InstanceOf

from rewardlang.ir.components import BUILT_IN_INPUTS, Input, SourcePath
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing, nearest

# The root of these inputs' sources, whose value is a `Calls`. The first step names the function.
CALLED = "inputs"
FunctionLike = Callable[..., Any] | str
FunctionsLike = Mapping[str, FunctionLike] | None


def as_function(given: FunctionLike, label: str) -> Callable[..., Any]:
    """A function as it is, or imported by its "module:name". `label` begins an error."""
    found: Any = given
    if isinstance(given, str):
        module, _, name = given.partition(":")
        if not (module and name):
            raise RewardError(f"{label}: name a function as `module:name`, not `{given}`")
        try:
            found = reduce(getattr, name.split("."), import_module(module))
        except Exception as failure:
            raise RewardError(f"{label}: cannot load `{given}`: {_reason(failure)}") from failure
    if not callable(found):
        what = f"`{given}`" if isinstance(given, str) else "what is given"
        raise RewardError(f"{label}: {what} is of type {type(found).__name__}, not a function")
    function: Callable[..., Any] = found
    return function


class InputFunction:
    """It pickles even if it is a lambda, and `token` tells its copies from another's."""

    def __init__(self, name: str, given: FunctionLike) -> None:
        self.name, self.token = name, uuid4().int
        self.given: FunctionLike = given.given if isinstance(given, InputFunction) else given
        self._function = as_function(self.given, f"input `{name}`")

    def __call__(self, env: Any) -> Any:
        try:
            return self._function(env)
        except Exception as failure:
            message = f"input `{self.name}`: its function raised {_reason(failure)}"
            raise RewardError(message) from failure

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> tuple[str, int, bytes]:
        try:
            return self.name, self.token, pickle.dumps(CloudpickleWrapper(self.given))  # type: ignore[arg-type]
        except Exception as failure:
            raise RewardError(
                f"input `{self.name}`: its function cannot be pickled ({_reason(failure)}); "
                "define it at the top of a module, and give it as `module:name`"
            ) from failure

    def __setstate__(self, state: tuple[str, int, bytes]) -> None:
        self.name, self.token, pickled = state
        self.given = pickle.loads(pickled).fn
        self._function = as_function(self.given, f"input `{self.name}`")


class Called(Input):
    """An input that carries its function, to whichever process reads it."""

    function: InstanceOf[InputFunction]


class InputFunctions(dict[str, InputFunction]):
    """What was given as `inputs=`. Each name is declared by one of the specs."""

    def __init__(self, given: FunctionsLike = None, specs: Iterable[Spec] = ()) -> None:
        if not isinstance(given, Mapping | None):
            raise RewardError(
                f"`inputs` is a dict from names to functions, not a {type(given).__name__}"
            )
        declared = [name for spec in specs for name in spec.model.inputs]
        known = [part for name in declared if name not in BUILT_IN_INPUTS for part in _wholes(name)]
        for name, function in (given or {}).items():
            if name in BUILT_IN_INPUTS:
                raise RewardError(f"input `{name}` is built in, so no function can give it")
            if name not in known:
                there = f"it declares {listing(dict.fromkeys(known)) or 'none'}"
                raise RewardError(
                    f"`inputs` has a function for `{name}`, which is not an input of the spec; "
                    f"{nearest(str(name), known) or there}"
                )
            self[name] = InputFunction(name, function)

    @property
    def recorded(self) -> dict[str, FunctionLike]:
        """For `env.spec`, where text can be written as JSON."""
        return {name: f.given if isinstance(f.given, str) else f for name, f in self.items()}

    def giver(self, name: str) -> str:
        """The name of the function for this input, if any."""
        return _giver(name, self)

    def locate(self, inputs: Iterable[Input]) -> list[Input]:
        """With a function in place of any `from`, and the inputs of one function together."""
        return [self._located(each) for each in sorted(inputs, key=lambda d: self.giver(d.name))]

    def _located(self, declared: Input) -> Input:
        if not (name := self.giver(declared.name)):
            return declared
        source = given_by(declared, self).source
        return Called.model_construct(**{**vars(declared), "source": source}, function=self[name])


class Calls:
    """The functions' results for an unwrapped environment as it is now.

    Only the last is kept, since the next function may write into the same buffer.
    """

    _last: InputFunction | None = None

    def __init__(self, env: Any) -> None:
        self._env = env

    def result(self, declared: Any) -> Any:
        if (function := declared.function) is not self._last:
            self._last = None
            self._result, self._last = function(self._env), function
        return self._result


def given_by(declared: Input, names: Container[Any]) -> Input:
    """With its source among the results of the functions of these names, if one gives it."""
    if not (name := _giver(declared.name, names)):
        return declared
    fields = declared.name.removeprefix(name).split(".")[1:]
    # The fields of a Tuple space are numbered.
    steps = [(int(field),) if field.isdecimal() else field for field in fields]
    return declared.model_copy(update={"source": SourcePath(CALLED, (name, *steps))})


def _giver(name: str, names: Container[Any]) -> str:
    """A field's own function comes before its record's."""
    return next((whole for whole in reversed(_wholes(name)) if whole in names), "")


def _wholes(name: str) -> list[str]:
    """`a`, `a.b` and `a.b.c`, for the last."""
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _reason(failure: Exception) -> str:
    return f"{type(failure).__name__}: {failure}".removesuffix(": ")
