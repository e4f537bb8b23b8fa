"""Where runs go: processes on this machine, one core each, or a Dask cluster."""

import queue
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any

from gymnasium.envs.registration import EnvSpec

from rewardlang.extras import requiring
from rewardlang.studies.results import Job
from rewardlang.studies.running import Finished, run_job

# A run's id and the arguments of `run_job`.
Task = tuple[str, tuple[Job, EnvSpec | None, Finished | None]]
Outcomes = Generator[tuple[str, Finished | BaseException], None, None]

_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A worker whose parent was killed leaves after this long without work.
_IDLE_SECONDS = 20


def core_count() -> int:
    with requiring("train"):
        import loky
    return int(loky.cpu_count())


def in_this_process(tasks: Iterable[Task], on_steps: Callable[[int], None]) -> Outcomes:
    for run_id, arguments in tasks:
        yield run_id, run_job(*arguments, on_steps)


def in_processes(tasks: Iterable[Task], count: int) -> Outcomes:
    """Each worker is a pool of its own, so that one that dies takes only its own run along."""
    with requiring("train"):
        import loky

    def new_pool() -> Any:
        return loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ONE_CORE)

    pending, pools = iter(tasks), [new_pool() for _ in range(count)]
    done: queue.SimpleQueue[tuple[int, str, Future[Finished]]] = queue.SimpleQueue()

    def feed(slot: int) -> bool:
        if task := next(pending, None):
            future = pools[slot].submit(run_job, *task[1])
            future.add_done_callback(lambda future: done.put((slot, task[0], future)))
        return bool(task)

    try:
        busy = sum(map(feed, range(count)))
        while busy:
            slot, run_id, future = done.get()
            if isinstance(future.exception(), loky.BrokenProcessPool):
                pools[slot] = new_pool()
            yield run_id, future.exception() or future.result()
            busy += feed(slot) - 1
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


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
