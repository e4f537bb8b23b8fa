"""The JAX backend behind numpy arrays and in float64, so that the language's tests run on it."""

import jax
import jax.experimental
import numpy as np

# The oldest JAX that is supported has it in another place.
enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


def arrays(value):
    if isinstance(value, dict):
        return {name: arrays(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(arrays, value))
    return np.array(value) if isinstance(value, jax.Array) else value


class OnArrays:
    def __init__(self, spec, **options):
        self._reward = spec.compile("jax", check_finite=True, **options)

    def __call__(self, *arguments, **named):
        return self.__getattr__("__call__")(*arguments, **named)

    def __getattr__(self, name):
        def call(*arguments, **named):
            with enable_x64(True):
                return arrays(getattr(self._reward, name)(*arguments, **named))

        return call
