"""`rewardlang tune`. It imports torch and Optuna late, which are slow."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rewardlang
from rewardlang.cli import training
from rewardlang.cli.options import (
    Json,
    SetOption,
    SpecArgument,
    assignments,
    parse_value,
    split_assignment,
)
from rewardlang.cli.output import print_json, print_table, say, say_wrapped
from rewardlang.cli.playing import load_for_play, playing


@playing("world", "inputs", "settings")
def tune(
    name: SpecArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The result folder.")],
    trials: Annotated[int, typer.Option(metavar="N", help="How many candidates to train.")] = 30,
    steps: Annotated[int, typer.Option(metavar="N", help="Training steps of one trial.")] = 400_000,
    seed: Annotated[int, typer.Option(metavar="S", help="The seed of the search.")] = 0,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Also search this term's weight.")
    ] = None,
    discount: Annotated[bool, typer.Option("--discount", help="Also search the discount.")] = False,
    tune_learner: Annotated[
        bool, typer.Option("--tune-learner", help="Also search the algorithm's main settings.")
    ] = False,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="NAME=LOW..HIGH",
            help="Search a param, PATH.weight, discount or PPO.SETTING in this range. NAME=[A,B] "
            "chooses among values.",
        ),
    ] = None,
    seeds: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Fresh seeds to compare the best candidate with the original; at least 3.",
        ),
    ] = 5,
    batch: Annotated[
        int, typer.Option(metavar="N", help="How many candidates to propose at once.")
    ] = 6,
    algorithm: training.Algorithm = "PPO",
    episodes: training.Episodes = 100,
    sets: SetOption = None,
    learner: training.Learner = None,
    normalize_reward: training.NormalizeReward = None,
    normalize_observations: training.NormalizeObservations = False,
    workers: training.Workers = None,
    scheduler: training.Scheduler = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Search the params by training, and keep the best if it beats the original on fresh seeds.

    Example: rewardlang tune gallery/pole_quits --out results/pole --trials 12 --steps 30000
    """
    from rewardlang.studies.tuning import report

    options |= {"weights": weight or (), "discount": discount, "learner": tune_learner}
    options |= {"ranges": dict(map(_range, ranges or ())), "seeds": seeds, "batch": batch}
    options |= {"algorithm": algorithm, "hyperparameters": assignments(learner)}
    options |= {"episodes": episodes, "workers": workers, "scheduler": scheduler}
    options["normalize_reward"] = normalize_reward
    options["normalize_observations"] = normalize_observations
    with training.resumable():
        found = rewardlang.tune(load_for_play(name, sets), out, trials, steps, seed, **options)
    if as_json:
        print_json(found.summary())
    else:
        if found.influences:
            print_table(report.HEADINGS, report.rows(found))
            say()
        for note in found.notes:
            say(f"note: {note}")
        say_wrapped(f"{found.verdict}: {found.reason}")
        say(f"Wrote {found.files['spec']} and {found.files['page']}")
    if found.verdict == "undecided":
        raise typer.Exit(1)


def _range(text: str) -> tuple[str, Any]:
    name, value = split_assignment(text)
    if isinstance(choices := parse_value(value), list):
        return name, choices
    if len(ends := value.split("..")) != 2:
        raise ValueError(f'expected NAME=LOW..HIGH, or a list as in NAME=[1,"a"], not `{text}`')
    return name, tuple(parse_value(end.strip()) for end in ends)
