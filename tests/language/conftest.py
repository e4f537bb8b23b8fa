import pytest

import rewardlang


@pytest.fixture(scope="session")
def build(backend):
    """Compiles a spec, or the lines of one, on each backend."""

    def build(*lines):
        spec = rewardlang.parse("\n".join(lines)) if isinstance(lines[0], str) else lines[0]
        return spec.compile(backend=backend)

    return build
