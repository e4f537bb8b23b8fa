"""Reward fields beside neurospatial's, and at sizes that it does not reach."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from importlib.util import find_spec
from multiprocessing import get_context

import numpy as np
from timing import seconds_per_call

from rewardlang.fields import Grid, goal_reward_field, region_reward_field

SCALE = 50.0


def maze(side):
    """Corridors nine cells wide, joined by doors at random. Walls never meet corner to corner."""
    floor, rng = np.ones((side, side), dtype=bool), np.random.default_rng(0)
    for row in range(9, side - 1, 10):
        floor[row] = False
        for door in rng.integers(side - 3, size=max(1, side // 50)):
            floor[row, door : door + 3] = True
    return floor


def ours(floor):
    return goal_reward_field(Grid.from_mask(floor), [(0, 0)], scale=SCALE)


def theirs(floor):
    from neurospatial import Environment
    from neurospatial.behavior.reward import goal_reward_field

    edges = tuple(np.arange(length + 1.0) for length in floor.shape)
    return goal_reward_field(Environment.from_grid_mask(floor, edges), [0], scale=SCALE)


def beside_neurospatial():
    floor, results = maze(300), {}
    rivals = {
        "neurospatial": lambda: results.update(theirs=theirs(floor)),
        "rewardlang": lambda: results.update(ours=ours(floor)),
    }
    slow, fast = seconds_per_call(rivals, rounds=3, turn_seconds=0.5).values()
    gap = np.abs(results["ours"][floor] - results["theirs"]).max()
    print(f"300 × 300, mask to goal field: neurospatial {version('neurospatial')} {slow:.2f} s,")
    print(f"  rewardlang {fast:.4f} s, {slow / fast:.0f}× faster; largest difference {gap:.1e}")


def peak_megabytes():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure(side, is_open, bandwidth):
    """Seconds, and the growth of this process's peak memory, which counts scipy's C code too."""

    def build(floor):
        if bandwidth is None:
            return ours(floor)
        middle = [(len(floor) // 20 * 10 + 4,) * 2]
        grid = Grid.from_mask(floor)
        return region_reward_field(grid, middle, decay="gaussian", bandwidth=bandwidth)

    build(maze(20))
    floor = np.ones((side, side), dtype=bool) if is_open else maze(side)
    memory, start = peak_megabytes(), time.process_time()
    build(floor)
    return time.process_time() - start, peak_megabytes() - memory


def at_scale():
    cases = [(1000, False, None), (1000, True, None), (300, False, 20), (300, False, 1e6)]
    cases += [(1000, False, bandwidth) for bandwidth in (5, 20, 100, 1e6)] + [(1000, True, 1e6)]
    print(f"{'Map':<20}{'Field':<28}{'seconds':>8}{'peak MB':>9}")
    for side, is_open, bandwidth in cases:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, memory = fresh.submit(measure, side, is_open, bandwidth).result()
        place = f"{side} × {side} {'open' if is_open else 'maze'}"
        field = f"Gaussian, bandwidth {bandwidth:g}" if bandwidth else "goal"
        print(f"{place:<20}{field:<28}{seconds:>8.2f}{memory:>9.0f}")


def main():
    # First, since a new process starts from its parent's peak memory.
    at_scale()
    if find_spec("neurospatial"):
        beside_neurospatial()
    else:
        print("To compare with neurospatial: pip install '.[bench]'")


if __name__ == "__main__":
    main()
