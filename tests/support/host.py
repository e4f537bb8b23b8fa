"""Refuses the torch operations that would wait for a GPU."""

from torch.utils._python_dispatch import TorchDispatchMode

# Reading a value, a result whose shape depends on values, and a tensor made from the host's data.
WAITING = ("_local_scalar_dense", "is_nonzero", "item", "equal", "nonzero", "masked_select")
WAITING += ("lift_fresh",)


class NoWaiting(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        assert name not in WAITING, f"{operation} waits for the device"
        if name in ("index", "index_put", "index_put_"):
            kinds = [str(index.dtype) for index in args[1] if index is not None]
            assert "torch.bool" not in kinds, "a mask as an index waits for the device"
        return operation(*args, **kwargs or {})
