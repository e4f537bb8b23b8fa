"""`rewardlang record`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import Json, assignments
from rewardlang.cli.output import print_json, say
from rewardlang.cli.playing import (
    EnvOption,
    EpisodesOption,
    PolicyOption,
    ProgressOption,
    SeedOption,
    VecNormalizeOption,
    WorldOption,
    played,
    statistics,
)


def record(
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where to write.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SPEC]...", help="Their world is played and `env.` sources kept."),
    ] = None,
    world: WorldOption = None,
    policy: PolicyOption = None,
    episodes: EpisodesOption = None,
    seed: SeedOption = None,
    env: EnvOption = None,
    progress: ProgressOption = None,
    vec_normalize: VecNormalizeOption = None,
    omit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Leave out a large value, such as `obs` or `info.depth`."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Save episodes of a policy, so that any spec can be scored on them later.

    Example: rewardlang record --world Pendulum-v1 --episodes 20 --out swings.npz
    """
    from rewardlang.rollouts import recording_file, scoring

    recording_file.check_destination(out)
    recording = scoring.record(
        names or (),
        world=world,
        policy="random" if policy is None else policy,
        episodes=100 if episodes is None else episodes,
        seed=seed or 0,
        settings=assignments(env),
        omit=omit or (),
        progress=progress,
        vec_normalize=statistics(vec_normalize),
    )
    recording.save(out)
    count, steps = len(recording.lengths), int(recording.lengths.sum())
    if as_json:
        run = {"policy": recording.policy, "episodes": count, "seed": recording.seed}
        print_json({"file": str(out), "env_id": recording.env_id, **run, "steps": steps})
    else:
        summary = played(count, recording.policy, recording.seed)
        say(f"Wrote {summary} to {out}: {steps:,} step{'s' * (steps != 1)}")
