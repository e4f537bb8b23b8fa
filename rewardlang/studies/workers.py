"""Where runs go: processes on this machine, one core each, or a Dask cluster."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from rewardlang.extras import requiring
from rewardlang.studies.checkpoints import ClusterCheckpoint, FileCheckpoint
from rewardlang.studies.results import Job
from rewardlang.studies.running import Finished, Setup, run_job

# A run's id and the arguments of `run_job`.
Task = tuple[str, tuple[Job, Setup, Finished | None, FileCheckpoint]]
Outcomes = Generator[tuple[str, Finished | BaseException], None, None]

_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Windows tells no process that its parent has gone, so there a worker leaves when this long idle.
_IDLE_SECONDS = None if os.name == "posix" else 20
_POLL_SECONDS = 1


def in_this_process(tasks: Iterable[Task], on_steps: Callable[[int], None]) -> Outcomes:
    for run_id, (job, _, trained, checkpoint) in tasks:
        yield run_id, run_job(job, None, trained, checkpoint, on_steps)


class Processes(ExitStack):
    """Workers that stay until the block ends, since starting one takes seconds.

    Each is a pool of its own, so that one that dies takes only its own run along.
    """

    def __init__(self, count: int | None) -> None:
        super().__init__()
        self._count, self._idle = count, list[Any]()

    def run(self, tasks: Iterable[Task]) -> Outcomes:
        with requiring("train"):
            import loky
        pending, running = iter(tasks), dict[Future[Finished], tuple[str, Any]]()
        options = {"timeout": _IDLE_SECONDS, "initializer": _leave_with, "initargs": (os.getpid(),)}

        def start(task: Task | None) -> None:
            if task:
                if not self._idle:
                    self._idle.append(loky.ProcessPoolExecutor(1, env=_ONE_CORE, **options))
                    self.callback(self._idle[0].shutdown, kill_workers=True)
                pool = self._idle.pop()
                try:
                    running[pool.submit(run_job, *task[1])] = task[0], pool
                except loky.BrokenProcessPool:  # Its worker has died, in a run or since.
                    start(task)

        for _ in range(self._count or loky.cpu_count()):
            start(next(pending, None))
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            run_id, pool = running.pop(future)
            self._idle.append(pool)
            yield run_id, future.exception() or future.result()
            start(next(pending, None))


def in_processes(tasks: Iterable[Task], where: Processes | int | None) -> Outcomes:
    """In workers that are there already, or in so many new ones."""
    with nullcontext(where) if isinstance(where, Processes) else Processes(where) as processes:
        yield from processes.run(tasks)


def _leave_with(parent: int) -> None:
    """A worker whose parent is killed would train on, and then wait for ever to hand in its run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def on_cluster(tasks: Iterable[Task], address: str) -> Outcomes:
    """If a worker dies, the scheduler gives its run to another, which has the checkpoint too."""
    with requiring("cluster"):
        import distributed
    dask: Any = distributed

    with dask.Client(address, set_as_default=False, timeout=15) as client, ExitStack() as stack:
        name, ids, checkpoints = uuid.uuid4().hex, dict[Any, str](), {}
        news = dask.Queue(name, client)
        stack.callback(news.close)
        for run_id, (*arguments, file) in tasks:
            held = ClusterCheckpoint(run_id, dask.Variable(name + run_id, client), news)
            held.variable.set(file.read() or b"")
            stack.callback(held.variable.delete)
            checkpoints[run_id] = held, file
            ids[client.submit(run_job, *arguments, held, pure=False)] = run_id
        while ids:
            with suppress(TimeoutError), client.as_current():
                dask.wait(list(ids), _POLL_SECONDS, FIRST_COMPLETED)
            done = [future for future in ids if future.done()]
            for held, file in map(checkpoints.__getitem__, set(news.get(batch=True))):
                file.write(held.read() or b"")
            for future in done:
                try:
                    outcome = future.result()
                except Exception as failure:  # A run can raise anything.
                    outcome = failure
                checkpoints[ids[future]][0].variable.set(b"")
                yield ids.pop(future), outcome
                future.release()
