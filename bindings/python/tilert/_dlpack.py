import ctypes as c
from typing import Any, Protocol

from . import _abi

_is_capsule_named = c.PYFUNCTYPE(c.c_int, c.py_object, c.c_char_p)(("PyCapsule_IsValid", c.pythonapi))
_pointer_in = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
_READ_ONLY = 1
_NO_STREAM = -1


class Tensor(Protocol):
    """A NumPy array, a PyTorch tensor, or anything else that DLPack can describe."""

    def __dlpack__(self) -> Any: ...


class Borrowed:
    """A tensor's description, which lasts as long as this object. Nothing is copied."""

    def __init__(self, tensor: Any) -> None:
        if getattr(tensor, "requires_grad", False):
            tensor = tensor.detach()
        # The launch goes on PyTorch's own stream. Ordering it before another would only spoil a graph's capture.
        order = {"stream": _NO_STREAM} if getattr(tensor, "is_cuda", False) else {}
        try:
            self._capsule = tensor.__dlpack__(max_version=(1, 0), **order)
        except TypeError:  # before DLPack 1.0
            self._capsule = tensor.__dlpack__(**order)
        if _is_capsule_named(self._capsule, b"dltensor"):
            self.fields, self.is_read_only = _abi.Tensor.from_address(_pointer_in(self._capsule, b"dltensor")), False
        else:
            managed = _abi.VersionedTensor.from_address(_pointer_in(self._capsule, b"dltensor_versioned"))
            self.fields, self.is_read_only = managed.tensor, bool(managed.flags & _READ_ONLY)

    def as_workspace(self, memory: tuple[int, int]) -> tuple[int, int]:
        """The address and the size of a vector with no gaps, for a device with that kind and ordinal of memory."""
        fields = self.fields
        kind, ordinal = fields.memory
        is_managed = kind == _abi.MEMORY_CUDA_MANAGED and memory[0] == _abi.MEMORY_CUDA
        is_on_host = kind in _abi.MEMORY_OF_HOST and memory[0] == _abi.MEMORY_HOST
        if not (is_managed or is_on_host or (kind, ordinal) == memory):
            raise _abi.Error("error: the workspace is on another device")
        if fields.rank != 1 or self.is_read_only or (fields.strides and fields.shape[0] > 1 and fields.strides[0] != 1):
            raise _abi.Error("error: a workspace must be a writable tensor of one dimension, with no gaps")
        return (fields.data or 0) + fields.byte_offset, fields.shape[0] * fields.dtype[1] // 8
