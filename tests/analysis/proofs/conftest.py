import numpy as np
import pytest

import rewardlang


@pytest.fixture(scope="session")
def replay():
    """What a spec pays along a witness's route, through the public callable."""

    def replay(spec, route, term=None):
        reward = spec.compile()
        first, *steps = ({k: np.array([v]) for k, v in moment.items()} for moment in route.inputs)
        state, paid = reward.start(first), []
        for inputs in steps:
            value, terms, state = reward.step(state, inputs)
            paid.append((terms[term] if term else value)[0])
        return paid

    return replay


@pytest.fixture(scope="session")
def spec_of():
    inputs = """
        input x: number in [-5, 5]
        input y: number in [1, 9]
        input v: vector[3]
        input goal: vector[3] constant
        input action: number in [-1, 1]
        input lane: enum(left, right)
        input cars: table { gap: number in [0, 50], braking: bool }
    """
    return lambda text, discount=0.9: rewardlang.parse(
        (f"discount {discount}" if discount is not None else "") + inputs + text
    )
