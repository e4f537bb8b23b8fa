"""A result folder. A run appears in it whole or not at all, and none is ever overwritten."""

import csv
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from rewardlang.files import replacing
from rewardlang.studies.results import FORMAT, Results, Run
from rewardlang.studies.running import Finished

_Stored = TypeVar("_Stored", Run, Results)
_INDEX, _RUN = "study.json", "run.json"


def claim_folder(folder: Path) -> None:
    """Refuse a folder whose files a study would overwrite."""
    if (folder / _INDEX).exists():
        _read(Results, folder / _INDEX)
    elif taken := [n for n in ("episodes.csv", "report.html", "figures") if (folder / n).exists()]:
        raise ValueError(f"{folder} is not a result folder, and already has a `{taken[0]}`")
    (folder / "runs").mkdir(parents=True, exist_ok=True)


def has_run(folder: Path, run_id: str) -> bool:
    return (folder / "runs" / run_id / _RUN).is_file()


def same_training(folder: Path, run_id: str) -> Finished | None:
    """A stored run that differs only in how it was evaluated."""
    for model in (folder / "runs").glob(f"{run_id.partition('-')[0]}-*/model.zip"):
        return Finished(_read(Run, model.with_name(_RUN)), model.read_bytes())
    return None


def write_run(folder: Path, finished: Finished) -> None:
    job = finished.run.job
    files = {_RUN: finished.run.model_dump_json(indent=1).encode()}
    if job.training and finished.model:
        files |= {"model.zip": finished.model, "spec.reward": job.training.spec.encode()}
    with tempfile.TemporaryDirectory(prefix=".", dir=folder / "runs") as scratch:
        staged = Path(scratch) / job.id
        staged.mkdir()
        for name, content in files.items():
            with (staged / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if not has_run(folder, job.id):  # Another process may have got there first.
            shutil.rmtree(folder / "runs" / job.id, ignore_errors=True)
            staged.rename(folder / "runs" / job.id)


def write_index(folder: Path, results: Results) -> None:
    text = results.model_dump_json(
        indent=1, exclude={"folder": True, "variants": {"__all__": {"runs"}}}
    )
    with replacing(folder / _INDEX) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_results(folder: str | os.PathLike[str]) -> Results:
    folder = Path(folder)
    if not (folder / _INDEX).is_file():
        raise ValueError(f"{folder} is not a result folder: it has no {_INDEX}")
    results = _read(Results, folder / _INDEX)
    variants = [
        variant.model_copy(
            update={
                "runs": [
                    _read(Run, folder / "runs" / i / _RUN)
                    for i in variant.run_ids
                    if has_run(folder, i)
                ]
            }
        )
        for variant in results.variants
    ]
    return results.model_copy(update={"variants": variants, "folder": folder})


def write_episodes(results: Results) -> None:
    """One row for each evaluation episode."""
    factors = list(dict.fromkeys(key for variant in results.variants for key in variant.factors))
    with (
        replacing(results.folder / "episodes.csv") as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        rows = csv.writer(file)
        heads = ["variant", *factors, "baseline", "run", "seed", "episode_seed", "score", "length"]
        rows.writerow([*heads, *(f"{extra.over}.{extra.of}" for extra in results.extra_measures)])
        for variant in results.variants:
            texts = [
                variant.name,
                *(variant.factors.get(key, "") for key in factors),
                variant.baseline or "",
            ]
            for run in variant.runs:
                shared = [
                    *map(_inert, texts),
                    run.job.id,
                    run.job.training.seed if run.job.training else "",
                ]
                columns = zip(run.scores, run.lengths, *run.extra_scores, strict=True)
                episodes = enumerate(columns, run.job.evaluation.seed)
                rows.writerows([*shared, seed, *values] for seed, values in episodes)


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    is_number = text.lstrip("-").replace(".", "", 1).isdigit()
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) and not is_number else text


def _read(kind: type[_Stored], path: Path) -> _Stored:
    try:
        data = json.loads(path.read_text(encoding="utf-8"))
        if data["format"] <= FORMAT:
            return kind.model_validate(data)
    except (ValueError, KeyError, TypeError, ValidationError):
        raise ValueError(f"{path} is damaged, or is not from a rewardlang study") from None
    raise ValueError(f"{path} has format {data['format']}, which needs a newer rewardlang")
