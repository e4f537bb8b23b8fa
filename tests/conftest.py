"""Settings shared by all tests.

`FUZZ_EXAMPLES=5000 pytest` searches longer, from a fresh seed. `BACKENDS=numba,torch pytest` runs
the language's tests on those backends, which takes minutes on numba because each spec is compiled.
"""

import os

import pytest
from hypothesis import HealthCheck, settings

import rewardlang

pytest.register_assert_rewrite("support")

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

if examples := os.environ.get("FUZZ_EXAMPLES"):
    settings.register_profile(
        "long", settings.default, max_examples=int(examples), derandomize=False, print_blob=True
    )
    settings.load_profile("long")


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """Compiled rewards go to a temporary folder, from the processes that tests start too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REWARDLANG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=os.environ.get("BACKENDS", "numpy").split(","))
def backend(request):
    """A name for `Spec.compile`. The tests give and expect arrays, so torch is put behind them."""
    if request.param != "torch":
        yield request.param
        return
    from torch_arrays import OnArrays

    original = rewardlang.Spec.compile

    def compile_(spec, backend="numpy", **options):
        if backend == "torch on arrays":
            return OnArrays(spec, **options)
        return original(spec, backend, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rewardlang.Spec, "compile", compile_)
        yield "torch on arrays"


@pytest.fixture
def cli():
    """Run a command. An exception that escapes it would be a traceback, and fails the test."""
    from typer.testing import CliRunner

    from rewardlang.cli import application

    app = application()
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def build(backend):
    """Compiles a spec, or the lines of one, on each backend."""

    def build(*lines):
        spec = rewardlang.parse("\n".join(lines)) if isinstance(lines[0], str) else lines[0]
        return spec.compile(backend=backend)

    return build
