"""The entry of a reward manager that runs a spec, and the entries that hand out its terms."""

import math
from collections.abc import Mapping
from inspect import signature
from typing import Any

import torch
from torch import Tensor

from rewardlang.ir.formulas import ADJUSTMENT, COSTS, METRICS, TERMS, remembered
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import parse
from rewardlang.wrappers.manager.finite import FiniteCheck
from rewardlang.wrappers.manager.inputs import TensorInputs
from rewardlang.wrappers.manager.params import LiveParams

# The entry's name, and the one key of its `params` that is not a param of the spec.
SPEC, SETUP = "spec", "rewardlang"


class SpecTerm:
    """Runs the spec once a step, whichever terms the manager skips.

    It pays what no other entry does: the adjustment of a `reward =`, and a potential's last
    difference when its weight goes to 0.
    """

    def __init__(self, cfg: Any, env: Any) -> None:
        self.cfg, self._env, self._setup = cfg, env, cfg.params[SETUP]
        self._spec = parse(self._setup["source"])
        dt = cfg.params.get("dt", self._spec.params.get("dt"))
        if isinstance(dt, int | float) and not math.isclose(dt, env.step_dt, rel_tol=1e-6):
            raise RewardError(
                f"the spec's `dt` is {dt:g}, but a step of this task takes {env.step_dt:g}; pass "
                f'`params={{"dt": {env.step_dt:.9g}}}`, or declare '
                "`input dt: number from env.step_dt`"
            )
        self._inputs = TensorInputs(self._spec, self._setup["inputs"], self._setup["progress"])
        self._state: Any = None
        self._restarted: Tensor | None = None
        self._sums: Tensor | None = None
        self._paid_at: int | None = None

        # In `reset`, poses and commands are still those of the old episode. They are the new one's
        # once the next action comes, and neither simulator has a callback there.
        process_action = env.action_manager.process_action

        def before_step(action: Tensor) -> Any:
            if _running(env) is self:
                self._before_step()
            return process_action(action)

        env.action_manager.process_action = before_step

    def __call__(self, env: Any, /, **params: Any) -> Tensor:
        return self.value(None)

    # Isaac Lab refuses a term that has `**params`.
    __call__.__signature__ = signature(lambda self, env: None)  # type: ignore[attr-defined]

    def value(self, path: str | None) -> Tensor:
        """Divided by what the manager will multiply it by, so that it pays what the spec says."""
        env = self._env
        if self._state is None:
            raise RewardError("there is no reward to compute before the environment's first step")
        if self._paid_at != env.common_step_counter:
            self._step()
            self._paid_at = env.common_step_counter
        dt: float = env.step_dt if getattr(env.cfg, "scale_rewards_by_dt", True) else 1
        if path is not None:
            return self._terms[path] / (self._weights[path] * dt)
        rest = [term for name, term in self._terms.items() if not self._weights.get(name)]
        return sum(rest, torch.zeros(env.num_envs, device=env.device)) / dt

    def reset(self, env_ids: Any = None) -> None:
        env, rows = self._env, slice(None) if env_ids is None else env_ids
        mask = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        if isinstance(rows, slice):
            mask[rows].fill_(True)
        else:
            rows = torch.as_tensor(rows, dtype=torch.long, device=env.device)
            mask.index_fill_(0, rows, True)
        self._restarted = mask if self._restarted is None else self._restarted | mask
        if self._sums is not None:
            self._log(self._sums[:, rows])
            self._sums = self._sums.masked_fill(mask, 0)

    def _before_step(self) -> None:
        if self._state is None:
            self._prepare()
        if self._state is None or self._restarted is not None:
            rows = () if self._state is None else (self._state, self._restarted)
            inputs = self._inputs.at_reset(self._env)
            self._state = self._reward.start(inputs, *rows, params=self._read_params())
        self._restarted = self._paid_at = None

    def _prepare(self) -> None:
        """Not in `__init__`, where the manager does not exist yet."""
        env, manager, spec = self._env, self._env.reward_manager, self._spec
        entries = {name: manager.get_term_cfg(name) for name in manager.active_terms}
        self._names = {
            cfg.params["path"]: name for name, cfg in entries.items() if cfg.func is term_of_spec
        }
        if stray := self._names.keys() - set(spec.terms):
            raise RewardError(
                f"term `{min(stray)}` is from another spec; a manager runs one, "
                "so join them with `extends`"
            )
        if removed := set(spec.terms) - spec.model.dropped - self._names.keys():
            spec = spec.without(*sorted(removed))
        self._reward = spec.compile("torch", metrics=True)
        self._params = LiveParams(spec, entries[SPEC].params, env)
        self._potentials = self._reward.plans.formulas.potentials
        outputs = self._reward.plans.step.groups
        labels = ["the reward" if p == ADJUSTMENT else f"term `{p}`" for p in outputs[TERMS]]
        labels += [f"cost `{name}`" for name in outputs.get(COSTS, ())]
        self._check = FiniteCheck(labels, env.num_envs, env.device)

    def _read_params(self) -> dict[str, Any]:
        entry = self._env.reward_manager.get_term_cfg
        if entry(SPEC).weight != 1:
            raise RewardError(f"the entry `{SPEC}` runs the spec, and its weight must stay 1")
        self._weights: dict[str, float] = {
            path: entry(name).weight for path, name in self._names.items()
        }
        params = {name: value for name, value in entry(SPEC).params.items() if name != SETUP}
        return self._params.changed(params, self._weights)

    def _step(self) -> None:
        env, inputs = self._env, self._inputs.after_step(self._env)
        _, outputs, self._state = self._reward.advance(
            self._state, inputs, params=self._read_params()
        )
        self._terms: dict[str, Tensor] = outputs[TERMS]
        for path, weight in self._weights.items():
            if not weight and path not in self._potentials:
                self._terms[path] = torch.zeros_like(self._terms[path])  # Off, even where NaN.
        if env.cfg.is_finite_horizon:
            self._end_potentials(inputs["truncated"] & ~inputs["terminated"])
        costs, metrics = outputs.get(COSTS, {}), outputs.get(METRICS, {})
        if costs:
            env.extras |= {COSTS: costs, "cost": sum(costs.values())}
        broken = ~torch.stack([*self._terms.values(), *costs.values()]).isfinite()
        if self._setup["check_finite"]:
            self._check.add(broken)
        else:
            metrics = metrics | {"reward_not_finite": broken.any(0).float()}
        self._add(metrics, costs)

    def _end_potentials(self, timed_out: Tensor) -> None:
        """The learner of a finite horizon does not bootstrap at a time-out, so Φ is 0 there too."""
        for path in self._potentials:
            ahead = self._spec.discount * self._state.memory(remembered(path))
            self._terms[path] = self._terms[path] - torch.where(timed_out, ahead, 0)

    def _add(self, metrics: Mapping[str, Tensor], costs: Mapping[str, Tensor]) -> None:
        """The last row of the sums counts the steps."""
        if columns := [*metrics.values(), *costs.values()]:
            self._metrics, self._costs = [*metrics], [*costs]
            values = torch.stack([*columns, torch.ones_like(columns[0])])
            self._sums = values if self._sums is None else self._sums + values

    def _log(self, sums: Tensor) -> None:
        log, count = self._env.extras.setdefault("log", {}), len(self._metrics)
        means, totals = (sums[:count] / sums[-1].clamp(min=1)).mean(1), sums[count:-1].mean(1)
        log.update(zip([f"Episode_Metrics/{name}" for name in self._metrics], means, strict=True))
        log.update(zip([f"Episode_Cost/{name}" for name in self._costs], totals, strict=True))


def term_of_spec(env: Any, path: str) -> Tensor:
    if (running := _running(env)) is None:
        raise RewardError(f"term `{path}` needs the entry `{SPEC}`; keep it in the task's rewards")
    return running.value(path)


def _running(env: Any) -> SpecTerm | None:
    manager = env.reward_manager
    func = manager.get_term_cfg(SPEC).func if SPEC in manager.active_terms else None
    return func if isinstance(func, SpecTerm) else None
