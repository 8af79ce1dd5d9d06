"""Runs TileLang kernels through libtilert, on NumPy and PyTorch tensors.

    kernel = tilert.Context(store="tuned.db").kernel(tilert.Device(), "std.gemm", {"N": 4096, "K": 4096})
    kernel(a, b, c)

$TILERT_LIBRARY names the library to load, which may be libtilert-runtime; by default it is libtilert.so.0.
"""

import ctypes as c
import logging
import numbers
import os
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from . import _abi
from ._abi import Error
from ._dlpack import Borrowed, Tensor

__all__ = ["Configuration", "Context", "Device", "Error", "Kernel", "Parameter", "Source", "Tensor"]

StrPath: TypeAlias = str | os.PathLike[str]
Defines: TypeAlias = Mapping[str, object]  # a string is a Python expression or a bare word, as after -D
Sizes: TypeAlias = Mapping[str, int]


@_abi.LogCallback  # type: ignore[untyped-decorator]
def _log(_: int, level: int, message: bytes) -> None:
    severity = logging.WARNING if level == _abi.LOG_WARNING else logging.DEBUG
    logging.getLogger(__name__).log(severity, "%s", message.decode(errors="replace"))


class _Handle:
    """Released by `close`, at the end of a `with`, or when it is collected; but not under a call that is using it."""

    def __init__(self, kind: str, function: str, *arguments: object) -> None:
        made = c.c_void_p()
        _abi.call(function, *arguments, c.byref(made))
        # Every call holds this object. At exit, a daemon thread may still be in one.
        release = getattr(_abi.library(), f"tilert_{kind}_release")
        weakref.finalize(made, release, c.c_void_p(made.value)).atexit = False
        self._made: c.c_void_p | None = made

    @property
    def _pointer(self) -> c.c_void_p:
        if (made := self._made) is None:
            raise Error(f"error: this {type(self).__name__} is closed")
        return made

    def close(self) -> None:
        self._made = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Device(_Handle):
    def __init__(self, name: str = "auto", cuda_context: int | None = None) -> None:
        """A `cuda_context` is used in place of the GPU's primary one, and must outlive the device and its kernels."""
        super().__init__("device", "device_open", _abi.text(name), c.byref(_abi.DeviceOptions(cuda_context)))
        info = _abi.DeviceInfo()
        _abi.call("device_get_info", self._pointer, c.byref(info))
        self.name: str = info.name.decode()
        self.model: str = info.model.decode()
        self.target: str = info.target.decode()
        self.multiprocessors: int = info.multiprocessors
        self._memory: tuple[int, int] = (info.memory[0], info.memory[1])

    def load(self, artifact: bytes) -> "Kernel":
        """From `Context.compile` or `tilert compile`. It is machine code, so trust it as you would a library."""
        size = c.c_size_t(len(data := bytes(memoryview(artifact))))
        with _Handle("artifact", "artifact_from_bytes", data, size) as loaded:
            return Kernel(self, "kernel_from_artifact", self._pointer, loaded._pointer)

    def _stream(self, given: int | None) -> int:
        torch = sys.modules.get("torch")
        kind, ordinal = self._memory
        if given is None and torch and kind != _abi.MEMORY_HOST and torch.cuda.is_initialized():
            return int(torch.cuda.current_stream(ordinal).cuda_stream)
        return given or 0

    def synchronize(self, stream: int | None = None) -> None:
        _abi.call("device_synchronize", self._pointer, c.c_uint64(self._stream(stream)))


class Source(_Handle):
    def __init__(self, path: StrPath, text: str | None = None, include: Sequence[StrPath] = ()) -> None:
        """A file, or a standard kernel such as "std.gemm". Given `text`, the path is only for messages."""
        options = c.byref(_abi.SourceOptions(*_abi.array(c.c_char_p, map(_abi.text, include))))
        if text is None:
            super().__init__("source", "source_from_file", _abi.text(path), options)
        else:
            super().__init__("source", "source_from_text", _abi.text(path), _abi.text(text), options)


@dataclass(frozen=True)
class Parameter:
    name: str
    is_tensor: bool
    is_written: bool
    rank: int


@dataclass(frozen=True)
class Configuration:
    """What tuning chose, and where; all empty for a kernel's defaults."""

    defines: dict[str, str]
    sizes: dict[str, int]
    device_model: str
    microseconds: float


def _sizes(sizes: Sizes) -> tuple[object, c.c_size_t]:
    pairs = (_abi.Size(_abi.text(name), _abi.int64(value)) for name, value in sizes.items())
    items, count = _abi.array(_abi.Size, pairs)
    return items, c.c_size_t(count)


class Kernel(_Handle):
    """Made by a Context. It never changes, so any thread may launch it."""

    def __init__(self, device: Device, function: str, *arguments: object) -> None:
        super().__init__("kernel", function, *arguments)
        self.device = device
        kernel, one = _abi.KernelInfo(), _abi.ParameterInfo()
        _abi.call("kernel_get_info", self._pointer, c.byref(kernel))
        self.parameters: list[Parameter] = []
        for index in range(kernel.parameter_count):
            _abi.call("kernel_get_parameter", self._pointer, c.c_size_t(index), c.byref(one))
            flags = bool(one.flags & _abi.PARAMETER_TENSOR), bool(one.flags & _abi.PARAMETER_WRITTEN)
            self.parameters.append(Parameter(one.name.decode(), *flags, one.rank))

    def __call__(
        self,
        *values: Tensor | float | None,
        stream: int | None = None,
        workspace: Tensor | None = None,
        dependent: bool = False,
    ) -> None:
        """Launch with one value for each parameter, outputs included; by default on PyTorch's current stream.

        With `dependent`, a kernel that calls T.pdl_sync may start before the previous one has finished.
        """
        arguments, borrowed = (_abi.Argument * len(values))(), []
        for index, (argument, value) in enumerate(zip(arguments, values, strict=True)):
            if isinstance(value, numbers.Integral):
                if not -(2**63) <= int(value) < 2**64:
                    raise Error(f"error: argument {index} is {value}, which does not fit in 64 bits")
                argument.kind, argument.integer = _abi.ARGUMENT_INTEGER, int(value)
            elif isinstance(value, numbers.Real):
                argument.kind, argument.real = _abi.ARGUMENT_REAL, float(value)
            elif value is not None:
                borrowed.append(tensor := Borrowed(value))
                if tensor.is_read_only and index < len(self.parameters) and self.parameters[index].is_written:
                    raise Error(f"error: argument '{self.parameters[index].name}' is written, but is read-only")
                argument.tensor = c.addressof(tensor.fields)
        # An export may be all that keeps its memory alive, so each is held until the launch has returned.
        scratch = None if workspace is None else Borrowed(workspace)
        room = (None, 0) if scratch is None else scratch.as_workspace(self.device._memory)
        options = _abi.LaunchOptions(self.device._stream(stream), *room, _abi.LAUNCH_DEPENDENT * dependent)
        _abi.call("kernel_launch", self._pointer, arguments, c.c_size_t(len(values)), c.byref(options))

    def shape_at(self, sizes: Sizes, parameter: int) -> tuple[int, ...]:
        shape = (c.c_int64 * self.parameters[parameter].rank)()
        index, capacity = c.c_size_t(parameter % len(self.parameters)), c.c_size_t(len(shape))
        _abi.call("kernel_shape_at", self._pointer, *_sizes(sizes), index, capacity, shape)
        return tuple(shape)

    def workspace_at(self, sizes: Sizes) -> int:
        """In bytes."""
        count = c.c_size_t()
        _abi.call("kernel_workspace_at", self._pointer, *_sizes(sizes), c.byref(count))
        return count.value

    def configuration_at(self, sizes: Sizes) -> Configuration:
        index, info = c.c_size_t(), _abi.ConfigurationInfo()
        _abi.call("kernel_configuration_at", self._pointer, *_sizes(sizes), c.byref(index))
        _abi.call("kernel_get_configuration", self._pointer, index, c.byref(info))
        return Configuration(
            {one.name.decode(): one.value.decode() for one in info.defines[: info.define_count]},
            {one.name.decode(): one.value for one in info.sizes[: info.size_count]},
            info.device_model.decode(),
            info.microseconds,
        )


def _request(source: Source | StrPath, defines: Defines | None, entry: str) -> Any:
    opened = (source if isinstance(source, Source) else Source(source))._pointer
    pairs = (_abi.Define(_abi.text(name), _abi.text(str(value))) for name, value in (defines or {}).items())
    request = _abi.Request(opened, _abi.text(entry), *_abi.array(_abi.Define, pairs))
    request.keeps_open = opened
    return c.byref(request)


class Context(_Handle):
    """Its warnings go to the logger "tilert"."""

    def __init__(self, store: StrPath | None = None, shipped: StrPath | None = None, frozen: bool = False) -> None:
        paths = [None if path is None else _abi.text(path) for path in (store, shipped)]
        options = _abi.ContextOptions(paths[0], _log, None, _abi.CONTEXT_FROZEN * frozen, paths[1])
        super().__init__("context", "context_create", c.byref(options))

    def kernel(
        self, device: Device, source: Source | StrPath, defines: Defines | None = None, entry: str = ""
    ) -> Kernel:
        """In its tuned configurations, if a store has any."""
        return Kernel(device, "kernel_create", self._pointer, device._pointer, _request(source, defines, entry))

    def compile(self, target: str, source: Source | StrPath, defines: Defines | None = None, entry: str = "") -> bytes:
        """An untuned artifact for `Device.load`. The target, such as "sm_90a", need not be this machine's."""
        request, data, size = _request(source, defines, entry), c.POINTER(c.c_char)(), c.c_size_t()
        with _Handle("artifact", "artifact_compile", self._pointer, request, _abi.text(target)) as artifact:
            _abi.call("artifact_get_bytes", artifact._pointer, c.byref(data), c.byref(size))
            return c.string_at(data, size.value)

    def tune(
        self,
        device: Device,
        source: Source | StrPath,
        defines: Defines | None = None,
        entry: str = "",
        *,
        sizes: Mapping[str, Sequence[int]] | None = None,
        space: Mapping[str, Sequence[object]] | None = None,
        constraints: Sequence[str] = (),
        budget_seconds: float = 60,
        again: bool = False,
    ) -> Kernel:
        """Ctrl-C stops it, and calling it again takes up from there."""
        space_axes = [
            _abi.DefineAxis(_abi.text(name), *_abi.array(c.c_char_p, (_abi.text(str(value)) for value in values)))
            for name, values in (space or {}).items()
        ]
        size_axes = [
            _abi.SizeAxis(_abi.text(name), *_abi.array(c.c_int64, map(_abi.int64, at)))
            for name, at in (sizes or {}).items()
        ]
        options = _abi.TuneOptions(
            *_abi.array(_abi.DefineAxis, space_axes),
            *_abi.array(_abi.SizeAxis, size_axes),
            budget_seconds,
            flags=_abi.TUNE_AGAIN * again,
        )
        options.constraints, options.constraint_count = _abi.array(c.c_char_p, map(_abi.text, constraints))
        request = _request(source, defines, entry)
        with _Handle("job", "job_tune_kernel", self._pointer, device._pointer, request, c.byref(options)) as job:
            while not _abi.library().tilert_job_wait(job._pointer, c.c_double(0.1)):
                pass
            return Kernel(device, "job_finish", job._pointer)
