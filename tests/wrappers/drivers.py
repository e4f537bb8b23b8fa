"""Runs the same scripts through any wrapper, and reports each real step in one form."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import rewardlang
import rewardlang.sb3

from .scripted import Scripted

IN_PROCESS = ["single", "sync NEXT_STEP", "sync SAME_STEP", "sync DISABLED", "sb3 dummy"]
IN_WORKERS = ["async NEXT_STEP", "async SAME_STEP", "async DISABLED", "sb3 subproc"]

every_mode = pytest.mark.parametrize("mode", IN_PROCESS + IN_WORKERS)


@dataclass(frozen=True)
class Paid:
    reward: float
    terms: dict
    metrics: dict
    info: dict = field(default=None, compare=False)

    @classmethod
    def of(cls, reward, info):
        return cls(float(reward), info["reward_terms"], info.get("reward_metrics", {}), info)


def captured(make):
    return rewardlang.CaptureWrapper(make())


def row_of(infos, row):
    """One environment's info, by Gymnasium's masks."""
    return {
        key: row_of(value, row) if isinstance(value, dict) else value[row]
        for key, value in infos.items()
        if not key.startswith("_") and infos[f"_{key}"][row]
    }


def stacked(space, actions):
    return concatenate(space, actions, create_empty_array(space, len(actions)))


class Driver:
    def __init__(self, wrappers, scripts):
        self.wrappers = wrappers
        self.wrapper = wrappers[0]
        self.actions = [[m.action for moments in s for m in moments[1:]] for s in scripts]
        self.paid = [[] for _ in scripts]

    def step(self):
        turns = zip(self.actions, self.paid, strict=True)
        results = self.advance([actions[len(paid) % len(actions)] for actions, paid in turns])
        for paid, result in zip(self.paid, results, strict=True):
            paid += [result] if result else []
        return results

    def play(self):
        """Each environment's steps, up to the end of its script."""
        while any(len(p) < len(a) for p, a in zip(self.paid, self.actions, strict=True)):
            self.step()
        return [p[: len(a)] for p, a in zip(self.paid, self.actions, strict=True)]

    def rewards(self):
        return [[paid.reward for paid in steps] for steps in self.play()]

    def close(self):
        for wrapper in self.wrappers:
            wrapper.close()


class Singles(Driver):
    def reset(self):
        for env in self.wrappers:
            env.reset()

    def advance(self, actions):
        results = []
        for env, action in zip(self.wrappers, actions, strict=True):
            _, reward, terminated, truncated, info = env.step(action)
            results.append(Paid.of(reward, info))
            if terminated or truncated:
                env.reset()
        return results


class Vector(Driver):
    def reset(self):
        self.wrapper.reset()
        self.ended = np.zeros(len(self.paid), bool)

    def advance(self, actions):
        envs = self.wrapper
        mode = envs.metadata["autoreset_mode"]
        dummies = self.ended & (mode == AutoresetMode.NEXT_STEP)
        actions = stacked(envs.single_action_space, actions)
        _, rewards, terminated, truncated, infos = envs.step(actions)
        self.ended = terminated | truncated
        results = []
        for row, reward in enumerate(rewards):
            info = row_of(infos, row)
            if dummies[row]:
                assert reward == 0
                assert not {"reward_terms", "reward_metrics"} & set(info)
            results.append(None if dummies[row] else Paid.of(reward, info.get("final_info", info)))
        if mode == AutoresetMode.DISABLED and self.ended.any():
            envs.reset(options={"reset_mask": self.ended.copy()})
        return results


class Vec(Driver):
    def reset(self):
        self.wrapper.reset()

    def advance(self, actions):
        # A VecEnv indexes its actions by environment, also where they are dicts or tuples.
        batch = actions if isinstance(actions[0], dict | tuple) else np.array(actions)
        _, rewards, _, infos = self.wrapper.step(batch)
        return [Paid.of(*pair) for pair in zip(rewards, infos, strict=True)]


def vectorised(mode, makers):
    """The environments of a mode, before they are wrapped."""
    match mode.split():
        case "sync", name:
            return SyncVectorEnv(makers, autoreset_mode=AutoresetMode[name])
        case "async", name:
            return AsyncVectorEnv(makers, context="fork", autoreset_mode=AutoresetMode[name])
        case "sb3", "dummy":
            return DummyVecEnv(makers)
    return SubprocVecEnv(makers, start_method="fork")


def wrapped(mode, spec, makers, inputs=None):
    if mode == "single":
        return rewardlang.RewardWrapper(makers[0](), spec, inputs=inputs)
    if mode.startswith("sb3"):
        venv = vectorised(mode, makers)
        return rewardlang.sb3.VecRewardWrapper(venv, spec, per_step=True, inputs=inputs)
    return rewardlang.VectorRewardWrapper(vectorised(mode, makers), spec, inputs=inputs)


def driver(mode, spec, *scripts, kind=Scripted, inputs=None, **spaces):
    """One environment for each script, wrapped and reset."""
    makers = [partial(kind, script, **spaces) for script in scripts]
    if mode in IN_WORKERS:
        makers = [partial(captured, make) for make in makers]
    if mode == "single":
        made = Singles([wrapped(mode, spec, [make], inputs) for make in makers], scripts)
    else:
        batch = wrapped(mode, spec, makers, inputs)
        made = (Vec if mode.startswith("sb3") else Vector)([batch], scripts)
    made.reset()
    return made
