"""A result folder. A run appears in it whole or not at all, and none is ever overwritten."""

import csv
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from rewardlang.files import replacing, write_all
from rewardlang.studies.checkpoints import FileCheckpoint
from rewardlang.studies.fingerprint import digest
from rewardlang.studies.results import EARLIER, FORMAT, Job, Results, Run, runs_folder
from rewardlang.studies.running import Finished

_Stored = TypeVar("_Stored", Run, Results)
_INDEX, _RUN, MODEL, _FIRST_SEEN = "study.json", "run.json", "model.zip", "environment.json"
EPISODES = "episodes.npz"
_OUTPUTS = ("episodes.csv", "report.html", "figures", "tables")
_UNINDEXED: dict[str, Any] = {"folder": True, "variants": {"__all__": {"runs"}}}
_ABSENT = (FileNotFoundError, IsADirectoryError, NotADirectoryError)


class StoredRuns:
    """The runs in a folder, by the first part of their ids, which names the training."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._runs = folder, folder / "runs"
        self._ids = defaultdict[str, list[str]](list)
        for path in sorted(self._runs.glob("*-*")):
            self._ids[path.name.partition("-")[0]].append(path.name)

    def ids(self, training: str) -> list[str]:
        return self._ids[training]

    def runs(self, training: str) -> list[Run]:
        """Those that can be read."""
        return [run for i in self.ids(training) if (run := _read_run(self._runs / i))]

    def listed(self) -> set[str]:
        """The ids in the index, finished or not."""
        index = _read(Results, self._folder / _INDEX)
        return {i for variant in index.variants for i in variant.run_ids} if index else set()

    def is_whole(self, run: Run) -> bool:
        if len(run.lengths) != len(run.scores):
            return False
        if not run.job.training:
            return True
        try:
            with zipfile.ZipFile(self._runs / run.job.id / MODEL) as model:
                return {"data", "policy.pth"} <= set(model.namelist()) and not model.testzip()
        except PermissionError:
            raise
        except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
            return False

    def environment(self, run: Run) -> dict[str, str]:
        """For a run with no record of its own, the environment that it was first reused with."""
        with suppress(ValueError, *_ABSENT):
            path = self._runs / run.job.id / _FIRST_SEEN
            return run.environment or TypeAdapter(dict[str, str]).validate_json(path.read_bytes())
        return {}


def claim_folder(folder: Path) -> None:
    """Refuse a folder whose files a study would overwrite."""
    if runs_folder(folder) != folder / "runs" and (folder / _INDEX).exists():
        raise ValueError(f"{folder} is an earlier study; resume it in {runs_folder(folder).parent}")
    is_ours = _read(Results, folder / _INDEX) or any((folder / "runs").glob(f"*-*/{_RUN}"))
    if not is_ours and (taken := [n for n in (_INDEX, *_OUTPUTS) if (folder / n).exists()]):
        raise ValueError(f"{folder} is not a result folder, and already has a `{taken[0]}`")
    (folder / "runs").mkdir(parents=True, exist_ok=True)


def make_way(folder: Path, results: Results) -> list[str]:
    """Move any other study's index, table and report to `earlier/`. Returns notes that say so."""
    index = _read(Results, folder / _INDEX)
    outputs = [folder / name for name in _OUTPUTS if (folder / name).exists()]
    if index is None:
        for path in [*outputs, *folder.glob(_INDEX)]:
            set_aside(folder, path)
    elif _identity(index) != _identity(results):
        ids = (run_id for variant in index.variants for run_id in variant.run_ids)
        if (folder / "report.html").exists() or any((folder / "runs" / i).exists() for i in ids):
            kept = folder / EARLIER / _identity(index)
            write_index(kept, index)
            for path in outputs:
                if path.is_dir():
                    shutil.copytree(path, kept / path.name, dirs_exist_ok=True)
                    shutil.rmtree(path)
                else:
                    path.replace(kept / path.name)
    others = sorted((folder / EARLIER).glob(f"*/{_INDEX}"), key=os.path.getmtime)
    names = [p.parent.name for p in others if p.parent.name != _identity(results)]
    if not names:
        return []
    return [
        f"Other studies that this folder has held are kept in `{EARLIER}/`: {len(names)}, "
        f"the latest in `{EARLIER}/{names[-1]}`."
    ]


def _identity(results: Results) -> str:
    wording = dict.fromkeys(("notes", "failures", "labels"), True)
    return digest(results.model_dump(exclude=_UNINDEXED | wording))


def set_aside(folder: Path, path: Path) -> None:
    (folder / "damaged").mkdir(exist_ok=True)
    names = (folder / "damaged" / (f"{n}.{path.name}" if n else path.name) for n in count())
    with suppress(FileNotFoundError):  # Another process may have got there first.
        path.rename(next(name for name in names if not name.exists()))


def note_environment(folder: Path, run: Run, record: Mapping[str, str]) -> None:
    """So that an edit from here on is seen, although the run has no record of its own."""
    path = folder / "runs" / run.job.id / _FIRST_SEEN
    if run.environment is None and not path.exists():
        write_all({path: json.dumps(record, indent=1).encode()})


def checkpoint_of(folder: Path, job: Job, record: Mapping[str, str]) -> FileCheckpoint:
    """Named also by what an id does not cover, so that only the same training goes on from it."""
    same = digest([record, job.training and job.training.normalize_reward])[:6]
    return FileCheckpoint(folder.absolute() / "checkpoints" / f"{job.training_id}-{same}.zip")


def read_model(folder: Path, run: Run) -> Finished:
    return Finished(run, (folder / "runs" / run.job.id / MODEL).read_bytes())


def write_run(folder: Path, finished: Finished) -> None:
    job = finished.run.job
    files = {_RUN: finished.run.model_dump_json(indent=1).encode()}
    if job.training and finished.model:
        files |= {MODEL: finished.model, "spec.reward": job.training.spec.encode()}
    with tempfile.TemporaryDirectory(prefix=".", dir=folder / "runs") as scratch:
        staged = Path(scratch) / job.id
        staged.mkdir()
        if finished.episodes:
            finished.episodes.save(staged / EPISODES)
            files[EPISODES] = (staged / EPISODES).read_bytes()
        for name, content in files.items():
            with (staged / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if not (folder / "runs" / job.id).exists():  # Another process may have got there first.
            staged.rename(folder / "runs" / job.id)


def write_index(folder: Path, results: Results) -> None:
    write_all({folder / _INDEX: results.model_dump_json(indent=1, exclude=_UNINDEXED).encode()})


def read_results(folder: str | os.PathLike[str]) -> Results:
    folder = Path(folder)
    if not (folder / _INDEX).is_file():
        raise ValueError(f"{folder} is not a result folder: it has no {_INDEX}")
    if not (results := _read(Results, folder / _INDEX)):
        raise ValueError(
            f"{folder / _INDEX} is damaged, or is not from a rewardlang study; running its study "
            "again rebuilds it from `runs/`"
        )
    home = runs_folder(folder)
    runs = {i: _read_run(home / i) for variant in results.variants for i in variant.run_ids}
    variants = [v.replace(runs=[runs[i] for i in v.run_ids if runs[i]]) for v in results.variants]
    notes = list(results.notes)
    if damaged := [i for i, run in runs.items() if not run and (home / i).exists()]:
        notes.append(f"Damaged runs, left out until the study is run again: {', '.join(damaged)}.")
    return results.replace(variants=variants, notes=notes, folder=folder)


def write_episodes(results: Results) -> None:
    """One row for each evaluation episode."""
    factors = list(dict.fromkeys(key for variant in results.variants for key in variant.factors))
    with (
        replacing(results.folder / "episodes.csv") as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        rows = csv.writer(file)
        heads = ["variant", *factors, "baseline", "run", "seed", "episode_seed", "score", "length"]
        rows.writerow([*heads, *(extra.column for extra in results.extra_measures)])
        for variant in results.variants:
            values = (variant.factors.get(key, "") for key in factors)
            texts = [*map(inert, [variant.name, *values, variant.baseline or ""])]
            for run in variant.runs:
                shared = [*texts, run.job.id, run.job.training.seed if run.job.training else ""]
                columns = zip(run.scores, run.lengths, *run.extra_scores, strict=True)
                episodes = enumerate(columns, run.job.evaluation.seed)
                rows.writerows([*shared, seed, *scores] for seed, scores in episodes)


def inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    is_number = text.lstrip("-").replace(".", "", 1).isdigit()
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) and not is_number else text


def _read_run(place: Path) -> Run | None:
    if not (run := _read(Run, place / _RUN)) or run.job.id != place.name:
        return None
    asked, sizes = run.job.evaluation, list(map(len, [run.scores, *run.extra_scores]))
    return run if sizes == [asked.episodes] * (1 + len(asked.extra_measures)) else None


def _read(kind: type[_Stored], path: Path) -> _Stored | None:
    """None if it is absent or damaged."""
    try:
        data = json.loads(path.read_bytes())
        if data["format"] <= FORMAT:
            return kind.model_validate(data)
    except (ValueError, KeyError, TypeError, RecursionError, *_ABSENT):
        return None
    raise ValueError(f"{path} has format {data['format']}, which needs a newer rewardlang")
