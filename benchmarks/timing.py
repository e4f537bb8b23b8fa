"""Time rivals side by side, so that a busy machine slows all of them alike."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from operator import truediv


def seconds_per_call(
    rivals: Mapping[str, Callable[[], object]], rounds: int = 15, turn_seconds: float = 0.1
) -> dict[str, float]:
    """The median processor time of a call to each rival, over rounds in which they take turns.

    A turn is many calls, so that work which only some calls do, such as a reset, is counted.
    """
    timers = {name: timeit.Timer(call, timer=time.process_time) for name, call in rivals.items()}
    calls = {name: _calls_to_fill(turn_seconds, timer) for name, timer in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, timer in timers.items():
            samples[name].append(timer.timeit(calls[name]) / calls[name])
    # The machine's pace drifts, so each time is first taken relative to the others of its round.
    paces = [statistics.geometric_mean(times) for times in zip(*samples.values(), strict=True)]
    usual = statistics.median(paces)
    return {
        name: usual * statistics.median(map(truediv, seconds, paces))
        for name, seconds in samples.items()
    }


def _calls_to_fill(seconds: float, timer: timeit.Timer) -> int:
    timer.timeit(1)  # The first call may compile.
    calls = 1
    while (taken := timer.timeit(calls)) < seconds / 2:
        calls *= 2
    return max(1, round(calls * seconds / taken))
