"""`rewardlang score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rewardlang.cli.options import Json, SetOption, assignments
from rewardlang.cli.output import print_json
from rewardlang.cli.playing import (
    EnvOption,
    EpisodesOption,
    PolicyOption,
    ProgressOption,
    SeedOption,
    VecNormalizeOption,
    WorldOption,
    chosen_simulator,
    load_for_play,
    played,
    progress_note,
    statistics,
)


def score(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC...", help=".reward files, names in the library, or a recording."
        ),
    ],
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Score each ablation of the spec too.")
    ] = False,
    recording: Annotated[
        str | None, typer.Option(metavar="FILE.npz", help="Score on these episodes; play none.")
    ] = None,
    world: WorldOption = None,
    policy: PolicyOption = None,
    episodes: EpisodesOption = None,
    seed: SeedOption = None,
    sets: SetOption = None,
    env: EnvOption = None,
    progress: ProgressOption = None,
    vec_normalize: VecNormalizeOption = None,
    as_json: Json = False,
) -> None:
    """Compare specs term by term on the same episodes of a policy.

    Example: rewardlang score epidemic/potential_field --ablations --policy greedy
    """
    # These bring in Gymnasium, which is slow to import.
    from rewardlang.cli.printing.scores import print_scores
    from rewardlang.rollouts import recording_file, scoring

    files = [name for name in names if name.lower().endswith(".npz")]
    names = [name for name in names if name not in files]
    files += [] if recording is None else [recording]
    if len(files) > 1:
        raise ValueError(f"give one recording, not {len(files)}")
    if files:
        options = {
            "world": world,
            "policy": policy,
            "episodes": episodes,
            "seed": seed,
            "env": env or None,
            "vec-normalize": vec_normalize,
        }
        scoring.refuse_with_recording(**{f"--{name}": value for name, value in options.items()})
    if ablations and len(names) != 1:
        raise ValueError(f"--ablations takes one spec, not {len(names)}")
    chosen_simulator(world)
    specs = scoring.by_name(load_for_play(name, sets) for name in names)
    if ablations:
        [spec] = specs.values()
        variants = spec.ablations()
        specs = {"(full)" if "full" in variants else "full": spec, **variants}
    if files:
        saved = recording_file.read(files[0])
        scores = scoring.score(specs, recording=saved, progress=progress)
        run: dict[str, Any] = {"policy": saved.policy, "episodes": len(saved.lengths)}
        run |= {"seed": saved.seed, "settings": saved.settings}
    else:
        run = {"policy": "random" if policy is None else policy}
        run |= {"episodes": 100 if episodes is None else episodes, "seed": seed or 0}
        run |= {"settings": assignments(env)}
        scores = scoring.score(
            specs, world=world, progress=progress, vec_normalize=statistics(vec_normalize), **run
        )
        run["policy"] = Path(run["policy"]).name
    if as_json:
        print_json({**run, "scores": scores})
    else:
        notes = [progress_note(progress)] * any(s.progress is not None for s in scores.values())
        print_scores(scores, played(run["episodes"], run["policy"], run["seed"]), notes)
