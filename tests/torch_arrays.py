"""The torch backend behind numpy arrays, so that the tests of the language run on it unchanged."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch


def tensors(value, gradients=False):
    if isinstance(value, Mapping):
        return {name: tensors(item, gradients) for name, item in value.items()}
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return value
    # Sharing memory lets a test see aliasing. The other backends always compute in float64.
    tensor = torch.from_numpy(np.require(value, requirements="CW"))
    return tensor.double().requires_grad_(gradients) if tensor.is_floating_point() else tensor


def arrays(value):
    if isinstance(value, dict):
        return {name: arrays(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(arrays, value))
    return value.detach().numpy() if isinstance(value, torch.Tensor) else value


class OnArrays:
    def __init__(self, spec, gradients=False, **options):
        self._tensors = partial(tensors, gradients=gradients)
        self._reward = spec.compile("torch", check_finite=True, **options)

    def __call__(self, *arguments, **named):
        return self.__getattr__("__call__")(*arguments, **named)

    def __getattr__(self, name):
        def call(*arguments, **named):
            torch.set_default_dtype(torch.float64)
            try:
                method = getattr(self._reward, name)
                return arrays(method(*map(self._tensors, arguments), **self._tensors(named)))
            finally:
                torch.set_default_dtype(torch.float32)

        return call
