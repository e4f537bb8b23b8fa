"""Gymnasium has only the newest version of each of these, which depends on its own."""

import gymnasium

TAXI, CLIFF = (
    max(name for name in gymnasium.registry if name.startswith(stem))
    for stem in ("Taxi-", "CliffWalking-")
)
