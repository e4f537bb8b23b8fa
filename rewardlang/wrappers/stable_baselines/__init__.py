"""The parts of `rewardlang.sb3`."""
