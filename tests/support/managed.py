"""A stand-in for the manager-based environments of mjlab and Isaac Lab: robots on a line.

It keeps their order of events, and what each asks of a term.
"""

import inspect
from copy import deepcopy
from dataclasses import dataclass, field
from types import SimpleNamespace

import torch


@dataclass
class RewardTermCfg:
    func: object
    weight: float
    params: dict = field(default_factory=dict)


class ManagerTermBase:
    pass


class RewardManager:
    def __init__(self, entries, env, is_isaac):
        self._env, self._is_isaac = env, is_isaac
        self._entries = {name: cfg for name, cfg in deepcopy(entries).items() if cfg}
        self.active_terms, self.get_term_cfg = [*self._entries], self._entries.__getitem__
        for cfg in self._entries.values():
            is_class = inspect.isclass(cfg.func)
            if is_isaac:
                assert not is_class or issubclass(cfg.func, ManagerTermBase)
                names = [*inspect.signature(cfg.func.__call__ if is_class else cfg.func).parameters]
                assert set(names[1 + is_class :]) in (set(), set(cfg.params))
            if is_class:
                cfg.func = cfg.func(cfg=cfg, env=env)

    def compute(self, dt):
        scale, self.paid = dt if getattr(self._env.cfg, "scale_rewards_by_dt", True) else 1, {}
        for name, cfg in self._entries.items():
            if cfg.weight != 0:
                value = cfg.func(self._env, **cfg.params) * cfg.weight * scale
                assert value.shape == (self._env.num_envs,)
                self.paid[name] = value if self._is_isaac else value.nan_to_num(0, 0, 0)
        return sum(self.paid.values())

    def reset(self, ids):
        for cfg in self._entries.values():
            if hasattr(cfg.func, "reset"):
                cfg.func.reset(env_ids=ids)


class Line:
    """`x` is a pose, which follows `qpos` only when it is refreshed. Robots start at 1, 2 and 3."""

    num_envs, step_dt, device = 3, 0.02, "cpu"

    def __init__(self, entries, is_isaac=False, **cfg):
        self.cfg = SimpleNamespace(**{"is_finite_horizon": False, **cfg})
        self.home, self.qpos, self.x = torch.arange(1.0, 4), torch.zeros(3), torch.zeros(3)
        self.grid = torch.arange(72.0).reshape(3, 2, 3, 4)
        self.common_step_counter, self.extras = 0, {}
        self.action_manager = SimpleNamespace(action=torch.zeros(3, 1))
        self.action_manager.process_action = self.action_manager.action.copy_
        self.termination_manager = SimpleNamespace()
        self.reward_manager = RewardManager(entries, self, is_isaac)
        self.reset(None)

    def reset(self, ids):
        rows = slice(None) if ids is None else ids
        self.qpos[rows] = self.home[rows]
        self.extras["log"] = {}
        self.reward_manager.reset(ids)
        self.x.copy_(self.qpos)

    def step(self, move=1.0, falls=(), times_out=()):
        ends = self.termination_manager
        ends.terminated, ends.time_outs = (
            torch.tensor([robot in robots for robot in range(3)]) for robots in (falls, times_out)
        )
        paid = self.advance(torch.full((3, 1), move))
        if ended := sorted({*falls, *times_out}):
            self.reset(torch.tensor(ended, dtype=torch.int32))
        return paid.tolist()

    def advance(self, action):
        self.action_manager.process_action(action)
        self.qpos += action[:, 0]
        self.x.copy_(self.qpos)
        self.common_step_counter += 1
        return self.reward_manager.compute(self.step_dt)
