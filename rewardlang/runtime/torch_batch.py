"""Reads a caller's tensors, and settles the device and dtype of one call."""

from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor

from rewardlang.ir.components import Input
from rewardlang.runtime.batch import Batch, Named, convert
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.state import State

CPU = torch.device("cpu")


class TensorBatch(Batch):
    """`device` and `dtype` are None until a tensor shows them."""

    where = staticmethod(torch.where)

    def __init__(self, state: State | None, mask: Tensor | None, check_values: bool) -> None:
        """It must agree with the state and the mask."""
        super().__init__(mask.shape[0] if mask is not None else state.size if state else None)
        self.device, self.dtype, self.is_fake = None, None, False
        self._check_values, self._device_witness = check_values, ""
        if state is not None and state.device is not None:
            self.place(state.steps, "the state")
        if mask is not None:
            self.place(mask, "the mask")

    def read(self, declared: Input, value: Any, label: str) -> Any:
        """A tensor, or a plain number or constant, which has to wait until the device is known."""
        kind = declared.type
        if isinstance(value, Tensor):
            dtype = value.dtype
            if dtype.is_complex:
                raise RewardError(f"{label} must hold real numbers, but is {dtype}")
            if kind.kind != "number":
                if self._check_values:
                    convert(declared, as_array(value), label)
            elif dtype != self.dtype and dtype.is_floating_point and _is_batched(declared, value):
                self.dtype = torch.promote_types(dtype, self.dtype or dtype)
        elif declared.table or kind.length or not _is_plain(value, kind.kind):
            array = convert(declared, value, label)
            if not (array.ndim or declared.table or kind.length):
                return array.item()
            if declared.constant:
                return super().read(declared, array, label)
            value = torch.from_numpy(array.astype(float))
        else:
            return value
        if value.device != self.device:
            self.place(value, label)
        return super().read(declared, value, label)

    @staticmethod
    def _convert(declared: Input, value: Any, label: str) -> Any:
        return value

    def place(self, tensor: Tensor, label: str) -> None:
        if self.device is None:
            self.device, self._device_witness = tensor.device, label
            self.is_fake = isinstance(tensor, FakeTensor)
        elif tensor.device != self.device:
            raise RewardError(
                f"{label} is on {tensor.device}, but {self._device_witness} is on {self.device}; "
                "move them to one device"
            )

    def is_open(self) -> bool:
        return self.size is None or self.device is None or self.dtype is None

    def fall_back_on(self, given: list[tuple[Input, Any]]) -> None:
        super().fall_back_on(given)
        tensors = [value for _, value in given if isinstance(value, Tensor)]
        for tensor in [*(t for t in tensors if t.ndim), *(t for t in tensors if not t.ndim)]:
            if self.device is None:
                self.place(tensor, "the inputs")
            if self.dtype is None and tensor.dtype.is_floating_point:
                self.dtype = tensor.dtype

    def working(self) -> tuple[torch.device, torch.dtype]:
        """Half precision cannot count steps or hold an index, so it is computed in float32."""
        device = CPU if self.device is None else self.device
        is_double = self.dtype == torch.float64 or (self.dtype is None and device == CPU)
        return device, torch.float64 if is_double else torch.float32

    def zeros(self) -> Tensor:
        return torch.zeros(self.length, dtype=torch.int64, device=self.working()[0])

    def paid(self, result: Tensor) -> Tensor:
        dtype = self.dtype or torch.get_default_dtype()
        return result if result.dtype == dtype else result.to(dtype)

    def reported(self, named: Named, mask: Any) -> Named:
        return {
            kind: {
                name: self.paid(column if mask is None else torch.where(mask, column, 0))
                for name, column in columns.items()
            }
            for kind, columns in named.items()
        }


def _is_batched(declared: Input, value: Tensor) -> bool:
    """As in torch, what the whole batch shares does not widen the dtype."""
    return value.ndim > declared.ndim


def _is_plain(value: Any, kind: str) -> bool:
    """Whether this is a Python number that needs no checking."""
    if kind == "number":
        return isinstance(value, (int, float))
    return kind == "bool" and isinstance(value, int)


def as_array(tensor: Tensor) -> Any:
    """This waits for the device."""
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
