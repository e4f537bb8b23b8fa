"""`rewardlang study`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import Json
from rewardlang.cli.output import complain, print_json, print_table, say
from rewardlang.cli.report import print_results


def study(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A TOML file, or a library study.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The result folder.")] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="One of its presets.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs.")] = False,
    as_json: Json = False,
) -> None:
    """Train every variant in a study, compare them and write a report. It resumes when repeated.

    Example: rewardlang study epidemic/ablation --out results/ablation
    """
    if out is None and not dry_run:
        raise ValueError("give a result folder with --out DIR, or list the runs with --dry-run")
    from rewardlang.studies import study as studies  # torch is slow to import.

    if out is None or dry_run:
        _list_runs(file, preset, out, as_json)
        return
    try:
        results = studies.study(file, out, preset=preset, workers=workers, scheduler=scheduler)
    except KeyboardInterrupt:
        complain("Stopped. Finished runs are kept, and the same command resumes.")
        raise typer.Exit(130) from None
    print_results(results, as_json)
    if results.failures:
        raise typer.Exit(1)


def _list_runs(file: str, preset: str | None, out: Path | None, as_json: bool) -> None:
    from rewardlang.studies.resuming import Resumption, resume
    from rewardlang.studies.study import plan_study

    planned = plan_study(file, preset)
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
