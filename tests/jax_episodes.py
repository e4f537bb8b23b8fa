"""A spec that feels every episode boundary, and what it should pay, worked out step by step."""

import jax
import numpy as np
import pytest

DISCOUNT = 0.9


def spec_on(position, push):
    return f"""
        discount {DISCOUNT}
        input x: number {position}
        input push: number from {push}
        param gain = 1 in [0, 10]
        memory best start gain * x next max(best, gain * x)
        term record = best - prev(best)
        term moved = x - prev(x, 2)
        term jerk weight -1 = abs(push - prev(push))
        term age weight 0.1 = step
        term fell weight -3 = terminated
        term late weight 2 = truncated
        potential level weight gain = x + 2
        metric start = initial(x)
        cost far weight 0.5 = abs(x)
        cost effort = push ** 2
    """


class Reckoning:
    """One episode."""

    def __init__(self, x, gain):
        self.gain, self.xs, self.push, self.level = gain, [x, x], 0.0, gain * (x + 2)

    def step(self, x, push, terminated, truncated):
        level = 0.0 if terminated else self.gain * (x + 2)
        terms = {
            "record": self.gain * max(x - max(self.xs), 0),
            "moved": x - self.xs[-2],
            "jerk": -abs(push - self.push),
            "age": 0.1 * (len(self.xs) - 1),
            "fell": -3 * bool(terminated),
            "late": 2 * bool(truncated),
            "level": DISCOUNT * level - self.level,
        }
        self.xs, self.push, self.level = [*self.xs, x], push, level
        return {
            "reward": sum(terms.values()),
            **{f"reward/{name}": value for name, value in terms.items()},
            "metric/start": self.xs[0],
            "cost/far": 0.5 * abs(x),
            "cost/effort": push**2,
            "cost": 0.5 * abs(x) + push**2,
        }


def flat(reward, info):
    """A gymnax step's results, under the names of `Reckoning`."""
    kinds = {"reward": "reward_terms", "metric": "reward_metrics", "cost": "reward_costs"}
    named = {f"{short}/{k}": v for short, kind in kinds.items() for k, v in info[kind].items()}
    return {"reward": reward, "cost": info["cost"], **named}


def rollout(step, state, actions):
    """`step` gives the next state and what to note, which comes back as numpy, time first."""
    return jax.tree.map(np.asarray, jax.jit(lambda s: jax.lax.scan(step, s, actions)[1])(state))


def assert_reckoned(paid, gains, *, before, frames, done):
    """`frames` has the arguments of `Reckoning.step` for each frame of an action repeat, `before`
    is x as each step found it, and all have axes of time and row."""
    for row, gain in enumerate(gains):
        for time in range(len(done)):
            if not time or done[time - 1, row]:
                episode = Reckoning(float(before[time, row]), float(gain))
            steps = [episode.step(*(float(a[time, row]) for a in frame)) for frame in frames]
            expected = steps[-1] | {"reward": sum(step["reward"] for step in steps)}
            found = {name: paid[name][time, row] for name in expected}
            assert found == pytest.approx(expected, abs=1e-5), (time, row)
