"""Value iteration as a textbook has it, on a maze that is walked with plain loops."""

import numpy as np

MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)]


def maze_table(rows, slip, pay):
    """As Gymnasium's `P`. `pay(before, after)` takes two cells' numbers."""
    height, width = len(rows), len(rows[0])

    def outcome(row, column, move, chance):
        r, c = row + MOVES[move][0], column + MOVES[move][1]
        if not (0 <= r < height and 0 <= c < width) or rows[r][c] == "#":
            r, c = row, column
        return chance, r * width + c, pay(row * width + column, r * width + c), rows[r][c] == "G"

    def outcomes(row, column, action):
        sides = [(action + turn) % 4 if action < 4 else 4 for turn in (1, -1)]
        chances = zip([action, *sides], [1 - slip, slip / 2, slip / 2], strict=True)
        return [outcome(row, column, move, chance) for move, chance in chances]

    return [[outcomes(r, c, a) for a in range(5)] for r in range(height) for c in range(width)]


def q_values(table, discount, sweeps=400):
    states, actions = len(table), len(table[0])
    reward, going = np.zeros((states, actions)), np.zeros((states, actions, states))
    for state, action in np.ndindex(states, actions):
        for chance, after, paid, ends in table[state][action]:
            reward[state, action] += chance * paid
            going[state, action, after] += chance * (not ends)
    q = reward
    for _ in range(sweeps):
        q = reward + discount * going @ q.max(axis=1)
    return q
