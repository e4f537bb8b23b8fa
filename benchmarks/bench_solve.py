"""`solve` on a 100 × 100 maze, beside sweeps of value iteration that take one state at a time."""

import time

import numpy as np
from bench_fields import maze

import rewardlang

SIDE, DISCOUNT = 100, 0.99
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)]


def rows():
    marks = np.where(maze(SIDE), ".", "#")
    marks[0, 0], marks[-1, -1] = "S", "G"
    return ["".join(row) for row in marks]


def plain_sparse_value(rows):
    """Of the start, with no slip."""
    values = {(r, c): 0.0 for r, row in enumerate(rows) for c, m in enumerate(row) if m in "S."}
    goal = (SIDE - 1, SIDE - 1)
    while True:
        later = {
            (r, c): max(
                1.0 if (r + dr, c + dc) == goal else DISCOUNT * values.get((r + dr, c + dc), own)
                for dr, dc in MOVES
            )
            for (r, c), own in values.items()
        }
        if later == values:
            return values[0, 0]
        values = later


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def main():
    drawn = rows()
    rewardlang.solve("arena/sparse")
    print(f"{'Spec, against the sparse goal':<32}{'slip':>5}{'states':>8}{'seconds':>9}  verdict")
    for slip in (0, 0.2):
        for name in ("arena/sparse", "arena/inverse", "arena/inverse_potential"):
            settings = {"maze": drawn, "slip": slip}
            found, seconds = timed(lambda n=name, s=settings: rewardlang.solve(n, settings=s))
            print(f"{name:<32}{slip:>5}{len(found.states):>8}{seconds:>9.2f}  {found.verdict}")
    found, ours = timed(lambda: rewardlang.solve("arena/sparse", settings={"maze": drawn}))
    value, theirs = timed(lambda: plain_sparse_value(drawn))
    gap = abs(value - found.spec.start_value)
    print(
        f"Plain sweeps for one reward take {theirs / ours:.0f}× as long; they differ by {gap:.0e}"
    )


if __name__ == "__main__":
    main()
