import pytest

from rewardlang.backends import numba_program


@pytest.fixture
def kernels(monkeypatch):
    """The code of each kernel that is compiled, or loaded from disk, during the test."""
    texts, compiled = [], numba_program.compiled

    def recording(arguments, body):
        texts.append("\n".join([*arguments, *body]))
        return compiled(arguments, body)

    numba_program._family.cache_clear()
    monkeypatch.setattr(numba_program, "compiled", recording)
    return texts
