import pytest

import rewardlang


@pytest.fixture(scope="session")
def warnings():
    """The warnings of a spec whose lines are separated by `;`."""
    return lambda text: rewardlang.check(rewardlang.parse(text.replace("; ", "\n")))
