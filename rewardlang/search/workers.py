"""Processes that play episodes. An environment that hangs or dies takes only them along."""

import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Self

import gymnasium
from gymnasium.vector.utils import CloudpickleWrapper

from rewardlang.rollouts.simulators import reason_for
from rewardlang.runtime.errors import RewardError
from rewardlang.search.task import Task

# A function, and what it takes after the task.
Call = tuple[Callable[..., Any], tuple[Any, ...]]


class Crash(ValueError):
    """The environment raised an exception, or its process died."""


class Workers:
    def __init__(self, task: Task, count: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._task, self._most = task, count or cores or 1
        self._processes: dict[Any, multiprocessing.Process] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection, process in self._processes.items():
            process.kill()
            process.join()
            connection.close()
        self._processes = {}

    def map(self, calls: Sequence[Call], deadline: float) -> list[Any]:
        """The results in order; `TimeoutError` once `time.monotonic()` passes the deadline."""
        while len(self._processes) < min(self._most, len(calls)):
            self._add()
        results: list[Any] = [None] * len(calls)
        pending, idle, busy = list(enumerate(calls))[::-1], list(self._processes), dict[Any, int]()
        try:
            while pending or busy:
                while pending and idle:
                    busy[connection := idle.pop()], call = pending.pop()
                    connection.send(call)
                if not (ready := wait(list(busy), max(0, min(deadline - time.monotonic(), 1e6)))):
                    raise TimeoutError
                for connection in ready:
                    results[busy.pop(connection)] = self._received(connection)
                    idle.append(connection)
        except BaseException:
            self.__exit__()  # The others are still at work on calls that nobody waits for.
            raise
        return results

    def _received(self, connection: Any) -> Any:
        try:
            result = connection.recv()
        except (EOFError, ConnectionError):
            process, name = self._processes[connection], self._task.simulator.name
            process.join(1)
            raise Crash(
                f"`{name}` crashed its process, with exit code {process.exitcode}"
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def _add(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        registration = _Registration(self._task.simulator.env_id)
        arguments = registration, CloudpickleWrapper(self._task), theirs, ours  # type: ignore[arg-type]
        process = multiprocessing.Process(target=_serve, args=arguments)
        process.start()
        theirs.close()
        self._processes[ours] = process


class _Registration:
    """Where processes are spawned, unpickling this registers the world before its spec arrives."""

    def __init__(self, env_id: str) -> None:
        self._entry: Any = gymnasium.registry.get(env_id)

    def __reduce__(self) -> tuple[Any, ...]:
        return _register, (CloudpickleWrapper(self._entry),)


def _register(wrapped: Any) -> None:
    if wrapped.fn:  # What a factory makes need not be registered.
        gymnasium.registry[wrapped.fn.id] = wrapped.fn


def _serve(_: object, wrapped: Any, connection: Connection, parents: Connection) -> None:
    # With the parent's end closed here, the parent's death ends the loop.
    parents.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    # What an environment prints, it would print thousands of times, and into the JSON.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    task: Task = wrapped.fn
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            try:
                result = function(task, *arguments)
            except RewardError as failure:
                result = failure
            except Exception as failure:  # An environment can raise anything.
                kind = "" if type(failure) is ValueError else f"{type(failure).__name__}: "
                result = Crash(f"`{task.simulator.name}` failed: {kind}{reason_for(failure)}")
            connection.send(result)
