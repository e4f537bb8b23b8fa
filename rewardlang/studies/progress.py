"""A study's progress on the terminal: a bar, and a line for each run as it ends."""

from collections.abc import Sequence

from rich import progress
from rich.console import Console

from rewardlang.studies.results import Job
from rewardlang.syntax.source import printable


def size_of(job: Job) -> int:
    return job.training.steps if job.training else 1


class ProgressBar(progress.Progress):
    def __init__(self, jobs: Sequence[Job], is_shown: bool) -> None:
        console = Console(stderr=True, quiet=not is_shown, markup=False, highlight=False)
        super().__init__(
            *("{task.description}", progress.BarColumn(), progress.TaskProgressColumn()),
            *(progress.TimeElapsedColumn(), "left", progress.TimeRemainingColumn()),
            console=console,
            transient=True,
            speed_estimate_period=1e9,
            disable=not console.is_terminal,
        )
        self._ended, self._count = 0, len(jobs)
        self._task = self.add_task(f"0 of {len(jobs)} runs", total=sum(map(size_of, jobs)))
        self.advance(self._task, 0)

    def reach(self, steps: int) -> None:
        self.update(self._task, completed=steps)

    def end(self, job: Job, name: str, status: str) -> None:
        self._ended += 1
        so_far = f"{self._ended} of {self._count} runs"
        self.update(self._task, advance=size_of(job), description=so_far)
        [state] = self.tasks
        left = (state.elapsed or 0) * max(0, state.remaining or 0) / state.completed
        name += f", seed {job.training.seed}" if job.training else ""
        line = f"[{self._ended}/{self._count}, {left:.0f} s left] {name}: {status}"
        self.console.print(printable(line), soft_wrap=True)
