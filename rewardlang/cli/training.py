"""`rewardlang train`, `study` and `report`. They import torch and scipy late, which are slow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import rewardlang
from rewardlang.cli.options import Json, SetOption, SpecArgument, assignments
from rewardlang.cli.output import complain, print_json, print_table, say
from rewardlang.cli.playing import load_for_play, playing

Algorithm = Annotated[str, typer.Option(metavar="NAME", help="PPO, A2C, SAC or DQN.")]
Episodes = Annotated[int, typer.Option(metavar="N", help="Evaluation episodes.")]
Learner = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the algorithm.")
]
NormalizeReward = Annotated[
    bool | None, typer.Option(help="Rescale and clip the reward. Not allowed with a potential.")
]
NormalizeObservations = Annotated[
    bool, typer.Option(help="Standardise observations, and keep the statistics with the model.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes; by default one per core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        complain("Stopped. Finished runs are kept, and the same command resumes.")
        raise typer.Exit(130) from None


@playing("world", "inputs", "settings")
def train(
    name: SpecArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The result folder; results/SPEC by default.")
    ] = None,
    algorithm: Algorithm = "PPO",
    steps: Annotated[
        int, typer.Option(metavar="N", help="Environment steps to train for.")
    ] = 400_000,
    seed: Annotated[int, typer.Option(metavar="S", help="The training seed.")] = 0,
    episodes: Episodes = 100,
    sets: SetOption = None,
    learner: Learner = None,
    normalize_reward: NormalizeReward = None,
    normalize_observations: NormalizeObservations = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train one policy on a spec, evaluate it and save it.

    Example: rewardlang train epidemic/constant --env observation=nearest
    """
    from rewardlang.cli.printing.results import print_results, print_run

    results = rewardlang.train(
        load_for_play(name, sets),
        out or Path("results", Path(name).stem),
        algorithm=algorithm,
        steps=steps,
        seed=seed,
        hyperparameters=assignments(learner),
        episodes=episodes,
        normalize_reward=normalize_reward,
        normalize_observations=normalize_observations,
        **options,
    )
    print_results(results, as_json)
    if not as_json:
        [run] = results.variants[0].runs
        print_run(results, run)
        say(f"Model: {results.model_path(run)}")


@playing("world", "inputs")
def study(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A TOML file, or a library study.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The result folder.")] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this preset of the study file.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs.")] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train every variant in a study, compare them and write a report. It resumes when repeated.

    Example: rewardlang study epidemic/ablation --out results/ablation
    """
    if out is None and not dry_run:
        raise ValueError("give a result folder with --out DIR, or list the runs with --dry-run")
    from rewardlang.cli.printing.results import print_results

    if out is None or dry_run:
        _list_runs(file, preset, out, as_json, options)
        return
    with resumable():
        results = rewardlang.study(
            file, out, preset=preset, workers=workers, scheduler=scheduler, **options
        )
    print_results(results, as_json)
    if results.failures:
        raise typer.Exit(1)


def _list_runs(
    file: str, preset: str | None, out: Path | None, as_json: bool, options: dict[str, Any]
) -> None:
    from rewardlang.studies.resuming import Resumption, resume
    from rewardlang.studies.study import plan_study

    planned = plan_study(file, preset, **options)
    found = resume(planned, out) if out else Resumption(planned)
    planned = found.plan
    runs = [
        {
            "variant": variant.name,
            "policy": job.training.algorithm if job.training else "baseline",
            "seed": job.training.seed if job.training else None,
            "steps": job.training.steps if job.training else None,
            "run": job.id,
            "status": "done" if job.id in found.done else "to run",
        }
        for variant in planned.results.variants
        for job in map(planned.jobs.__getitem__, variant.run_ids)
    ]
    if as_json:
        print_json({"runs": runs, "notes": planned.results.notes})
        return
    print_table(list(runs[0]), [["" if v is None else v for v in run.values()] for run in runs])
    say("\n".join(["", f"{len(planned.jobs)} runs", *planned.results.notes]))


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study's result folder.")],
    episode: Annotated[
        bool, typer.Option(help="Animate a saved model. Loading one can run any code.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Rebuild a study's report, figures and tables from its finished runs, and print its verdict.

    Example: rewardlang report results/ablation
    """
    from rewardlang.cli.printing.results import print_results
    from rewardlang.studies.report import write_report
    from rewardlang.studies.store import read_results

    results = read_results(folder)
    page = write_report(results, episode=episode)
    print_results(results, as_json)
    if not as_json:
        say(f"Wrote {page}, and beside it figures/ (PNG, PDF) and tables/ (CSV, LaTeX).")
