"""Runs a compiled reward through episodes."""

import numpy as np


def play_episodes(reward, episodes):
    """Rewards and terms for each step, in the same form as `score_episodes`."""
    state = reward.start(episodes.reset)
    results = []
    for step in episodes.steps:
        paid, terms, state = reward.step(state, step.inputs)
        results.append((paid, terms))
        if step.restart.any():
            state = reward.start(step.reset, state, step.restart)
    return results


def play(reward, **series):
    """The rewards of one episode. Each input is a list over time, beginning with the reset."""
    moments = zip(*series.values(), strict=True)
    reset, *steps = ({k: np.array([v]) for k, v in zip(series, m, strict=True)} for m in moments)
    state = reward.start(reset)
    rewards = []
    for inputs in steps:
        paid, _, state = reward.step(state, inputs)
        rewards.append(paid.item())
    return rewards
