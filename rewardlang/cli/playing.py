"""The options of the commands that make a world or play episodes in it."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardlang.cli.options import assignments, split_assignment
from rewardlang.semantics.settings import WEIGHT
from rewardlang.shell import command_line
from rewardlang.spec import Spec, load
from rewardlang.syntax.diagnostics import SpecError, error

if TYPE_CHECKING:
    from rewardlang.rollouts.options import PlayOptions

Command = Callable[..., None]
# By the names of `PlayOptions`: the flag, what it takes, and its help.
_OPTIONS: dict[str, tuple[str, Any, str, str]] = {
    "world": (
        "--world",
        str,
        "ID|MODULE:NAME",
        "A Gymnasium id, a registered world, or a function that makes the environment.",
    ),
    "inputs": (
        "--input",
        list[str],
        "NAME=MODULE:FUNCTION",
        "Compute an input with a function of the unwrapped environment.",
    ),
    "policy": (
        "--policy",
        str,
        "NAME|FILE.zip",
        "`random` (the default), a baseline of the world, or a saved Stable-Baselines3 model. "
        "Such a file is a pickle and can run any code: load only those you trust.",
    ),
    "episodes": ("--episodes", int, "N", "How many episodes to play; 100 by default."),
    "seed": ("--seed", int, "S", "The seed of the first episode; 0 by default."),
    "settings": (
        "--env",
        list[str],
        "NAME=VALUE",
        "A setting of the world, or a keyword argument of the environment or its function.",
    ),
    "progress": ("--progress", float, "P", "The fixed value of `progress`; 0 by default."),
    "vec_normalize": (
        "--vec-normalize",
        str,
        "FILE.pkl|none",
        "The model's `VecNormalize` statistics, a pickle; by default found beside it.",
    ),
}


def playing(*names: str) -> Callable[[Command], Command]:
    """Adds the named options, or all, to a command. Its `**options` are those that were given."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            from rewardlang.rollouts.options import PlayOptions  # Gymnasium is slow to import.

            given = {k: v for k in names or _OPTIONS if (v := values.pop(k)) not in (None, [])}
            if "settings" in given:
                given["settings"] = assignments(given["settings"])
            if "inputs" in given:
                given["inputs"] = dict(map(split_assignment, given["inputs"]))
            if given.get("vec_normalize") == "none":
                given["vec_normalize"] = False
            PlayOptions(**given).import_world()
            command(**values, **given)

        *own, _ = signature(command).parameters.values()
        vars(run)["__signature__"] = Signature([*own, *map(_parameter, names or _OPTIONS)])
        return run

    return decorate


def _parameter(name: str) -> Parameter:
    word, kind, metavar, text = _OPTIONS[name]
    annotation = Annotated[kind | None, typer.Option(word, metavar=metavar, help=text)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def flag(name: str) -> str:
    return _OPTIONS[name][0] if name in _OPTIONS else f"--{name}"


def completed(
    options: Mapping[str, Any], specs: Mapping[str, Spec]
) -> tuple["PlayOptions", list[str]]:
    """The options with what a study's model takes from its run, and any note that says what."""
    from rewardlang.rollouts.options import PlayOptions

    whole = PlayOptions(**options).with_run(specs)
    is_named = "world" in options or any(spec.world for spec in specs.values())
    is_made = ":" in str(whole.world) and "world" not in options
    taken = [f"the world {whole.world}"] * bool(whole.world and (is_made or not is_named))
    for key, values in (("settings", whole.settings), ("inputs", whole.inputs)):
        own = {name: v for name, v in (values or {}).items() if name not in options.get(key, ())}
        taken += [f"its {name}" if "\n" in str(v) else f"{name}={v}" for name, v in own.items()]
    return whole, [f"From the model's run.json: {', '.join(taken)}"] * bool(taken)


def load_for_play(name: str, sets: list[str] | None) -> Spec:
    """As `load_spec`, but a name that the spec lacks may have been meant for the world."""
    spec, changes = load(name), assignments(sets)
    try:
        return spec.with_params(changes)
    except SpecError as failure:
        found = failure.diagnostics[0]
        for key in changes.keys() - {*spec.params, "discount"}:
            if f"`{key}`" in found.message and not key.endswith(WEIGHT):
                setting = f"{key}={dict(map(split_assignment, sets or []))[key]}"
                hint = f"for a setting of the world, use `{command_line('--env', setting)}`"
                hint = f"{hint}; in the spec, {found.hint}" if found.hint else hint
                raise error(found.code, f"{name}: {found.message}", found.span, hint) from None
        raise
