"""The options of the commands that play episodes."""

from typing import TYPE_CHECKING, Annotated

import typer

from rewardlang.cli.options import assignments
from rewardlang.semantics.settings import WEIGHT
from rewardlang.spec import Spec, load
from rewardlang.syntax.diagnostics import SpecError, error

if TYPE_CHECKING:
    from rewardlang.rollouts.simulators import Simulator

WorldOption = Annotated[
    str | None,
    typer.Option(metavar="ID", help="A Gymnasium id or a registered world, if no spec names one."),
]
PolicyOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE.zip",
        help="`random` (the default), a baseline of the world, or a saved Stable-Baselines3 model. "
        "Such a file is a pickle and can run any code: load only those you trust.",
    ),
]
EpisodesOption = Annotated[
    int | None, typer.Option(metavar="N", help="How many episodes to play; 100 by default.")
]
SeedOption = Annotated[
    int | None, typer.Option(metavar="S", help="The seed of the first episode; 0 by default.")
]
EnvOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Pass a setting to the world or to `gymnasium.make`."),
]
ProgressOption = Annotated[
    float | None, typer.Option(metavar="P", help="Hold `progress` here; 0 by default.")
]
VecNormalizeOption = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.pkl|none",
        help="The model's `VecNormalize` statistics, a pickle; by default found beside it.",
    ),
]


def statistics(given: str | None) -> str | bool | None:
    return False if given == "none" else given


def progress_note(progress: float | None) -> str:
    return f"`progress` is held at {progress or 0:g}" + "; --progress sets it" * (progress is None)


def chosen_simulator(world: str | None) -> "Simulator | None":
    """Called before specs are loaded, since `module:Env-v0` may register the world they name."""
    from rewardlang.rollouts.simulators import find_simulator  # Gymnasium is slow to import.

    return find_simulator(world) if world else None


def load_for_play(name: str, sets: list[str] | None) -> Spec:
    """As `load_spec`, but a name that the spec lacks may have been meant for the world."""
    spec, changes = load(name), assignments(sets)
    try:
        return spec.with_params(changes)
    except SpecError as failure:
        found = failure.diagnostics[0]
        for key in changes.keys() - {*spec.params, "discount"}:
            if f"`{key}`" in found.message and not key.endswith(WEIGHT):
                hint = f"for a setting of the world, use `--env {key}={changes[key]}`"
                hint = f"{hint}; in the spec, {found.hint}" if found.hint else hint
                raise error(found.code, f"{name}: {found.message}", found.span, hint) from None
        raise


def played(episodes: int, policy: str, seed: int) -> str:
    return f"{episodes} episode{'s' * (episodes != 1)} of {policy} from seed {seed}"
