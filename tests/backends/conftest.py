from functools import partial

import pytest

from rewardlang.backends.numba import program


@pytest.fixture
def kernels(monkeypatch):
    """The code of each kernel that is compiled, or loaded from disk, during the test."""
    texts, compiled = [], program.compiled

    def recording(arguments, body):
        texts.append("\n".join([*arguments, *body]))
        return compiled(arguments, body)

    program._family.cache_clear()
    monkeypatch.setattr(program, "compiled", recording)
    return texts


@pytest.fixture(
    scope="module",
    params=["numpy", "numba", "torch", "torch in blocks", "torch with gradients", "jax"],
)
def path(request):
    """Each backend, and each way through it."""
    return request.param


@pytest.fixture(scope="module")
def build(path):
    """Compiles a spec for arrays."""
    if path == "jax":
        from jax_arrays import OnArrays

        yield OnArrays
        return
    if not path.startswith("torch"):
        yield lambda spec: spec.compile(path)
        return
    from torch_arrays import OnArrays

    from rewardlang.backends.array import torch_program

    with pytest.MonkeyPatch.context() as patch:
        if path == "torch in blocks":
            # What a large batch gets on the CPU.
            patch.setattr(torch_program, "_ELEMENTS_TO_UNROLL", 0)
            patch.setattr(torch_program, "_BLOCK_ELEMENTS", 1)
        yield partial(OnArrays, gradients=path == "torch with gradients")
