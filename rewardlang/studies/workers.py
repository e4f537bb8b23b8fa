"""Where runs go: processes on this machine, one core each, or a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from typing import Any

from rewardlang.extras import requiring
from rewardlang.studies.results import Job
from rewardlang.studies.running import Finished, Setup, run_job

# A run's id and the arguments of `run_job`.
Task = tuple[str, tuple[Job, Setup, Finished | None]]
Outcomes = Generator[tuple[str, Finished | BaseException], None, None]

_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Windows tells no process that its parent has gone, so a worker also leaves when this long idle.
_IDLE_SECONDS = 20


def in_this_process(tasks: Iterable[Task], on_steps: Callable[[int], None]) -> Outcomes:
    for run_id, (job, _, trained) in tasks:
        yield run_id, run_job(job, None, trained, on_steps)


def in_processes(tasks: Iterable[Task], count: int | None) -> Outcomes:
    """Each worker is a pool of its own, so that one that dies takes only its own run along."""
    with requiring("train"):
        import loky
    pending, running = iter(tasks), dict[Future[Finished], tuple[str, Any]]()
    options = {"timeout": _IDLE_SECONDS, "initializer": _leave_with, "initargs": (os.getpid(),)}

    def feed(pool: Any) -> None:
        if task := next(pending, None):
            if pool is None:
                pool = loky.ProcessPoolExecutor(1, env=_ONE_CORE, **options)
                pools.callback(pool.shutdown, kill_workers=True)
            running[pool.submit(run_job, *task[1])] = task[0], pool

    with ExitStack() as pools:
        for _ in range(count or loky.cpu_count()):
            feed(None)
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            run_id, pool = running.pop(future)
            yield run_id, future.exception() or future.result()
            feed(None if isinstance(future.exception(), loky.BrokenProcessPool) else pool)


def _leave_with(parent: int) -> None:
    """A worker whose parent is killed would train on, and then wait for ever to hand in its run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def on_cluster(tasks: Iterable[Task], address: str) -> Outcomes:
    """The scheduler starts a run again if its worker dies."""
    with requiring("cluster"):
        import distributed
    dask: Any = distributed

    with dask.Client(address, set_as_default=False, timeout=15) as client:
        ids = {
            client.submit(run_job, *arguments, pure=False): run_id for run_id, arguments in tasks
        }
        for future in dask.as_completed(list(ids), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as failure:  # A run can raise anything.
                outcome = failure
            yield ids.pop(future), outcome
            future.release()
