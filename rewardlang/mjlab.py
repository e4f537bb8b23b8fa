"""mjlab: `cfg.rewards = reward_terms(spec)`."""

from rewardlang.extras import requiring

with requiring("mjlab"):
    from mjlab.managers import RewardTermCfg

    from rewardlang.wrappers.manager.spec_term import SpecTerm
    from rewardlang.wrappers.manager.terms import reward_terms_for

__all__ = ["reward_terms"]

reward_terms = reward_terms_for(RewardTermCfg, SpecTerm)
