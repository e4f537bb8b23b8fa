"""Isaac Lab: `self.rewards = reward_terms(spec)`. Import it after the app is launched."""

try:
    from isaaclab.managers import ManagerTermBase, RewardTermCfg
except ModuleNotFoundError as failure:
    raise ModuleNotFoundError(
        f"this needs {failure.name}: install rewardlang in Isaac Lab's Python, "
        "and import `rewardlang.isaaclab` after the app is launched"
    ) from None

from rewardlang.wrappers.manager.spec_term import SpecTerm
from rewardlang.wrappers.manager.terms import reward_terms_for

__all__ = ["reward_terms"]


class IsaacSpecTerm(SpecTerm, ManagerTermBase):  # type: ignore[misc]
    """Isaac Lab builds and resets only the subclasses of its own base."""


reward_terms = reward_terms_for(RewardTermCfg, IsaacSpecTerm)
