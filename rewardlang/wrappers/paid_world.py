"""A world that pays a spec itself, with no wrapper."""

from collections.abc import Iterable, Sequence
from typing import Any

from rewardlang.ir.components import Input
from rewardlang.runtime.episodes import Episodes
from rewardlang.spec import Spec, SpecLike
from rewardlang.wrappers.layers import Placement
from rewardlang.wrappers.mazes import MAZE
from rewardlang.wrappers.payer import Payer, as_spec, as_text


class PaidWorld(Payer):
    """Gives an environment `reward_spec`, `set_params`, `set_spec` and `progress`."""

    # Settings that choose a spec in place of `reward=`. `env.spec` drops them once it changes.
    reward_settings: tuple[str, ...] = ()
    load_spec = staticmethod(as_spec)

    def attach_spec(
        self,
        reward: SpecLike,
        world: str,
        inputs: Iterable[str],
        size: int = 1,
        progress: float | None = None,
        backend: str = "numpy",
    ) -> Episodes[Any]:
        """The episodes of `size` rows, for the environment to `start` and `step`.

        A spec is refused if it names another world, or reads what is not among `inputs`.
        """
        self._world, self._backend = world, backend
        self._provided = [*inputs, "terminated", "truncated", "progress"]
        self._begin(reward, size, progress)
        return self._episodes

    def _place(self, spec: Spec) -> Placement:
        if spec.world not in (None, self._world):
            raise ValueError(f"the reward is written for world {spec.world!r}, not {self._world!r}")
        return Placement()

    def _prepare(self, at_reset: list[Input], after_step: list[Input], where: Placement) -> None:
        read = dict.fromkeys(declared.name for declared in after_step + at_reset)
        if missing := [name for name in read if name not in self._provided]:
            raise ValueError(
                f"the reward declares {', '.join(missing)}, which world {self._world!r} "
                f"does not provide; it has {', '.join(self._provided)}"
            )

    def _mazes(self) -> Sequence[Any]:
        return [getattr(self, MAZE, None)]

    def _record(self, is_new_spec: bool) -> None:
        if recipe := getattr(self, "spec", None):
            recipe.kwargs["progress"] = self.given_progress
            if is_new_spec:
                kept = {k: v for k, v in recipe.kwargs.items() if k not in self.reward_settings}
                recipe.kwargs = kept | {"reward": as_text(self.reward_spec)}
