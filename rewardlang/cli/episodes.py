"""`rewardlang score`, `record` and `watch`. They import Gymnasium late, since it is slow."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rewardlang.cli.options import Json, SetOption, SpecArgument
from rewardlang.cli.output import counted, print_json, say, say_wrapped
from rewardlang.cli.playing import completed, flag, load_for_play, playing


@playing()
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
        str | None,
        typer.Option(metavar="FILE.npz", help="Score these recorded episodes instead of playing."),
    ] = None,
    rankings: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="Your own ranking of the episodes.")
    ] = None,
    sets: SetOption = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Compare specs term by term on the same episodes of a policy.

    Example: rewardlang score epidemic/potential_field --ablations --policy greedy
    """
    from rewardlang.cli.printing.scores import print_scores
    from rewardlang.rollouts import recording_file, scoring
    from rewardlang.rollouts.simulators import by_name

    files = [name for name in names if name.lower().endswith(".npz")]
    names = [name for name in names if name not in files]
    files += [] if recording is None else [recording]
    if len(files) > 1:
        raise ValueError(f"give one recording, not {len(files)}")
    if files:
        scoring.refuse_with_recording([flag(name) for name in options if name != "progress"])
    if ablations and len(names) != 1:
        raise ValueError(f"--ablations takes one spec, not {len(names)}")
    specs = by_name(load_for_play(name, sets) for name in names)
    if ablations:
        [spec] = specs.values()
        variants = spec.ablations()
        specs = {"(full)" if "full" in variants else "full": spec, **variants}
    saved = recording_file.read(files[0]) if files else None
    scores = scoring.score(specs, recording=saved, rankings=rankings, **options)
    asked, notes = completed(options, specs)
    run: dict[str, Any] = {
        "policy": saved.policy if saved else Path(str(asked.policy)).name,
        "episodes": len(saved.lengths) if saved else asked.episodes,
        "seed": (saved or asked).seed,
        "settings": (saved or asked).settings or {},
    }
    if as_json:
        print_json({**run, "scores": scores})
    else:
        is_held = any(each.progress is not None for each in scores.values())
        print_scores(scores, _played(run), notes + [_progress_note(asked.progress)] * is_held)


@playing()
def record(
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where to write.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SPEC]...",
            help="Play these specs' world, and also save what they read `from env`.",
        ),
    ] = None,
    omit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Leave out a large value, such as `obs` or `info.depth`."
        ),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Save episodes of a policy, so that any spec can be scored on them later.

    Example: rewardlang record --world Pendulum-v1 --episodes 20 --out swings.npz
    """
    from rewardlang.rollouts import recording_file, scoring
    from rewardlang.rollouts.simulators import by_name

    recording_file.check_destination(out)
    specs = by_name(names or ())
    recording = scoring.record(specs, omit=omit or (), **options)
    recording.save(out)
    run = {"policy": recording.policy, "episodes": len(recording.lengths), "seed": recording.seed}
    steps = int(recording.lengths.sum())
    if as_json:
        place = {"file": str(out), "env_id": recording.env_id}
        print_json({**place, **run, "steps": steps, "audit": recording.audit})
    else:
        say(f"Wrote {_played(run)} to {out}: {counted(steps, 'step')}")
        for line in (*completed(options, specs)[1], *recording.audit.lines()):
            say_wrapped(line)


@playing("world", "inputs", "policy", "seed", "settings", "progress", "vec_normalize")
def watch(
    name: SpecArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.gif", help="Where to write.")] = Path(
        "episode.gif"
    ),
    steps: Annotated[int, typer.Option(metavar="N", help="Stop after this many steps.")] = 100,
    sets: SetOption = None,
    **options: Any,
) -> None:
    """Write a GIF of one episode beside the values of the spec's terms.

    Example: rewardlang watch epidemic/potential_field --policy greedy --out greedy.gif
    """
    from rewardlang.plots.animation import animate
    from rewardlang.rollouts.replay import reads_progress

    spec = load_for_play(name, sets)
    asked, notes = completed(options, {name: spec})
    say(f"Wrote {counted(animate(spec, out, steps, asked), 'step')} to {out}")
    for note in notes + [_progress_note(asked.progress)] * reads_progress(spec):
        say(note)


def _played(run: dict[str, Any]) -> str:
    return f"{counted(run['episodes'], 'episode')} of {run['policy']} from seed {run['seed']}"


def _progress_note(progress: float | None) -> str:
    return f"`progress` is held at {progress or 0:g}" + "; --progress sets it" * (progress is None)
