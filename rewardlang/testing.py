"""Property tests of a spec, and Hypothesis strategies for tests of your own."""

from collections.abc import Mapping
from typing import Any

from hypothesis.strategies import SearchStrategy

from rewardlang.analysis.properties import runner
from rewardlang.analysis.properties.outcomes import Outcome
from rewardlang.analysis.properties.shrinking import all_cases
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.ir.formulas import assemble
from rewardlang.runtime.batch import Array
from rewardlang.spec import SpecLike, load, load_under

__all__ = ["Outcome", "assert_properties", "check_properties", "episodes", "transitions"]


def check_properties(
    spec: SpecLike,
    *names: str,
    examples: int = runner.EXAMPLES,
    seed: int = 0,
    time_limit: float | None = runner.TIME_LIMIT,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Outcome]:
    """What `rewardlang test` does: the outcome of each named check, by default of all."""
    return runner.run(load_under(spec, settings).checked, names, examples, seed, time_limit)


def assert_properties(
    spec: SpecLike, *names: str, examples: int = runner.EXAMPLES, seed: int = 0
) -> None:
    """Raise an `AssertionError` with the counterexamples if a check fails. It has no time limit."""
    __tracebackhide__ = True
    outcomes = check_properties(spec, *names, examples=examples, seed=seed, time_limit=None)
    if failures := [outcome.message for outcome in outcomes.values() if outcome.message]:
        raise AssertionError("\n\n".join(failures))


def transitions(spec: SpecLike) -> SearchStrategy[tuple[dict[str, Array], dict[str, Array]]]:
    """`(inputs, prev)` for a compiled reward, each a batch of one."""
    return _cases(spec, episodic=False).map(lambda case: (case.at(1), case.at(0)))


def episodes(spec: SpecLike) -> SearchStrategy[list[dict[str, Array]]]:
    """The inputs for `start` and then for each `step` of a short episode, each a batch of one."""
    return _cases(spec, episodic=True).map(lambda case: case.moments)


def _cases(spec: SpecLike, episodic: bool) -> SearchStrategy[Cases]:
    model = load(spec).model
    leaves = [given.leaf() for given in model.inputs.values()]
    return all_cases(Space(model, [*leaves, assemble(model).reward], episodic))
