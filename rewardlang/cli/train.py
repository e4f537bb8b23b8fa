"""`rewardlang train`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import Json, SetOption, SpecArgument, assignments
from rewardlang.cli.output import say
from rewardlang.cli.playing import EnvOption, WorldOption, chosen_simulator, load_for_play
from rewardlang.cli.report import print_results


def train(
    name: SpecArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The result folder; results/SPEC by default.")
    ] = None,
    algorithm: Annotated[str, typer.Option(metavar="NAME", help="PPO, A2C, SAC or DQN.")] = "PPO",
    steps: Annotated[int, typer.Option(metavar="N", help="How long to train.")] = 400_000,
    seed: Annotated[int, typer.Option(metavar="S", help="The training seed.")] = 0,
    episodes: Annotated[int, typer.Option(metavar="N", help="Evaluation episodes.")] = 100,
    world: WorldOption = None,
    sets: SetOption = None,
    env: EnvOption = None,
    learner: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the algorithm.")
    ] = None,
    normalize_reward: Annotated[
        bool | None, typer.Option(help="Rescale and clip the reward, which voids shaping.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train one policy on a spec, evaluate it and save it.

    Example: rewardlang train epidemic/constant --env observation=nearest
    """
    chosen_simulator(world)
    spec = load_for_play(name, sets)
    from rewardlang.studies import study as studies  # torch is slow to import.

    results = studies.train(
        spec,
        out or Path("results", Path(name).stem),
        world=world,
        algorithm=algorithm,
        steps=steps,
        seed=seed,
        settings=assignments(env),
        hyperparameters=assignments(learner),
        episodes=episodes,
        normalize_reward=normalize_reward,
    )
    print_results(results, as_json)
    if not as_json:
        say(f"Model: {results.model_path(results.variants[0].runs[0])}")
