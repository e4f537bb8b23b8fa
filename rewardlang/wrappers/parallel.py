"""A spec on a PettingZoo parallel environment: one batch row, and one memory, for each agent."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import KINDS
from rewardlang.runtime.batch import Array
from rewardlang.runtime.episodes import Read
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import SpecLike
from rewardlang.wrappers.functions import CALLED, Calls, FunctionsLike
from rewardlang.wrappers.layers import Placement
from rewardlang.wrappers.payer import Payer
from rewardlang.wrappers.reading import check_early, own_reward, read_one, stack_rows, world_value

ByAgent = dict[Any, Any]
_UNLISTED = "{}; list there every agent that can appear, so that each has its own episode"


class ParallelRewardWrapper(Payer, BaseParallelWrapper):  # type: ignore[misc]
    """Pays each agent the spec, on its own observation, action and info.

    A function in `inputs` gives a dict keyed by agent, or one value for them all.
    """

    def __init__(
        self,
        env: ParallelEnv,
        spec: SpecLike,
        progress: float | None = None,
        *,
        inputs: FunctionsLike = None,
    ) -> None:
        if isinstance(env, AECEnv):
            raise TypeError(
                "this needs a parallel environment: use `parallel_env()` or `aec_to_parallel`"
            )
        if not hasattr(env, "possible_agents"):
            raise RewardError(_UNLISTED.format("this environment has no `possible_agents`"))
        BaseParallelWrapper.__init__(self, env)
        self._rows = {agent: row for row, agent in enumerate(env.possible_agents)}
        self._live: set[Any] = set()
        self._begin(spec, len(self._rows), progress, inputs)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._live = set()
        self._admit(self._reader(obs=observations, info=infos))
        return observations, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._episodes.require_progress()
        taken = deepcopy(actions)
        observations, own_rewards, terminated, truncated, infos = self.env.step(actions)
        read = self._reader(obs=observations, action=taken, info=infos)
        paid = [agent for agent in own_rewards if agent in self._live]
        given = {"terminated": terminated, "truncated": truncated, "env_reward": own_rewards}
        built_in = {key: [value.get(a, 0) for a in self._rows] for key, value in given.items()}
        if "env_reward" in self._episodes.reads:
            built_in["env_reward"] = list(map(own_reward, built_in["env_reward"]))
        reward, breakdown = self._episodes.pay(built_in, self._mask(paid), read)
        # An agent that has only just appeared has taken no step yet.
        rewards, infos = dict.fromkeys(own_rewards, 0.0), dict(infos)
        for agent in paid:
            row = self._rows[agent]
            rewards[agent] = reward.item(row)
            # What a spec beneath reports must not show through.
            own = {key: value for key, value in infos.get(agent, {}).items() if key not in KINDS}
            infos[agent] = own | self._episodes.info(breakdown, row)
        self._admit(read)
        return observations, rewards, terminated, truncated, infos

    def _admit(self, read: Read) -> None:
        agents = set(self.env.agents)
        if new := agents - self._live:
            for agent in new - self._rows.keys():
                raise RewardError(_UNLISTED.format(f"agent `{agent}` is not in `possible_agents`"))
            self._start(read, self._mask(new))
        self._live = agents

    def _mask(self, agents: Iterable[Any]) -> Array:
        mask = np.zeros(len(self._rows), np.bool_)
        mask[[self._rows[agent] for agent in agents]] = True
        return mask

    def _prepare(self, at_reset: list[Input], after_step: list[Input], where: Placement) -> None:
        has_world = hasattr(self.unwrapped, "reward_inputs")
        for agent in self._rows:
            spaces = {"obs": self.observation_space(agent), "action": self.action_space(agent)}
            check_early(at_reset + after_step, has_world, **spaces)

    def _reader(self, **roots: Mapping[Any, Any]) -> Read:
        shared = {"env": self.unwrapped, CALLED: Calls(self.unwrapped)}

        def read_agent(declared: Input, root: str, agent: Any) -> Any:
            if root in shared:
                return read_one(declared, shared[root], agent=agent)
            if root != "info" and agent not in roots[root]:
                raise RewardError(f"input `{declared.name}`: agent `{agent}` has no `{root}`")
            return read_one(declared, roots[root].get(agent, {}))

        def read(declared: Input, rows: Array) -> Array:
            if declared.source is None:
                return np.asarray(world_value(declared, self.unwrapped.reward_inputs()))
            root = declared.source.root
            values = {
                row: read_agent(declared, root, a) for a, row in self._rows.items() if rows[row]
            }
            return stack_rows(declared, values, len(rows))

        return read
