"""tilert.h, through ctypes. A struct that starts with its size has only the fields that are used here."""

import ctypes as c
import os
from functools import cache
from typing import Any

ARGUMENT_INTEGER, ARGUMENT_REAL = 1, 2
CONTEXT_FROZEN = 1
LAUNCH_DEPENDENT = 1
LOG_WARNING = 1
MEMORY_HOST, MEMORY_CUDA, MEMORY_CUDA_MANAGED = 1, 2, 13
MEMORY_OF_HOST = 1, 3, 11  # pageable, and pinned by each vendor's driver
PARAMETER_TENSOR, PARAMETER_WRITTEN = 1, 4
TUNE_AGAIN = 2

LogCallback = c.CFUNCTYPE(None, c.c_void_p, c.c_int32, c.c_char_p)


class Error(Exception):
    """`code` is a TILERT_ERROR_*. `line` is 0 if the error has no place in a kernel's source."""

    def __init__(self, message: str, code: int = 1, file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.code, self.file, self.line, self.column = code, file, line, column


def _struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def _sized(**fields: Any) -> Any:
    """The way to make such a struct, with its size filled in."""
    kind = _struct(struct_size=c.c_size_t, **fields)
    return lambda *values, **named: kind(c.sizeof(kind), *values, **named)


_text, _count, _texts = c.c_char_p, c.c_size_t, c.POINTER(c.c_char_p)

Define = _struct(name=_text, value=_text)
Size = _struct(name=_text, value=c.c_int64)
DefineAxis = _struct(name=_text, values=_texts, value_count=_count)
SizeAxis = _struct(name=_text, values=c.POINTER(c.c_int64), value_count=_count)
Argument = _struct(kind=c.c_int64, tensor=c.c_void_p, integer=c.c_int64, real=c.c_double)
Tensor = _struct(
    data=c.c_void_p,
    memory=c.c_int32 * 2,
    rank=c.c_int32,
    dtype=c.c_uint8 * 4,
    shape=c.POINTER(c.c_int64),
    strides=c.POINTER(c.c_int64),
    byte_offset=c.c_uint64,
)
VersionedTensor = _struct(version=c.c_uint64, manager=c.c_void_p, deleter=c.c_void_p, flags=c.c_uint64, tensor=Tensor)

ContextOptions = _sized(store=_text, log=LogCallback, log_user_data=c.c_void_p, flags=c.c_uint64, shipped_store=_text)
DeviceOptions = _sized(cuda_context=c.c_void_p)
SourceOptions = _sized(include_directories=_texts, include_directory_count=_count)
Request = _sized(source=c.c_void_p, entry=_text, defines=c.POINTER(Define), define_count=_count)
LaunchOptions = _sized(stream=c.c_uint64, workspace=c.c_void_p, workspace_bytes=_count, flags=c.c_uint64)
TuneOptions = _sized(
    space=c.POINTER(DefineAxis),
    space_count=_count,
    sizes=c.POINTER(SizeAxis),
    size_count=_count,
    budget_seconds=c.c_double,
    progress=c.c_void_p,
    progress_user_data=c.c_void_p,
    flags=c.c_uint64,
    constraints=_texts,
    constraint_count=_count,
)
DeviceInfo = _sized(
    name=c.c_char * 32, model=c.c_char * 128, target=c.c_char * 32, memory=c.c_int32 * 2, multiprocessors=c.c_int64
)
KernelInfo = _sized(name=_text, target=_text, parameter_count=_count)
ParameterInfo = _sized(name=_text, flags=c.c_uint64, dtype=c.c_uint8 * 4, rank=c.c_int32)
ConfigurationInfo = _sized(
    defines=c.POINTER(Define),
    define_count=_count,
    sizes=c.POINTER(Size),
    size_count=_count,
    device_model=_text,
    microseconds=c.c_double,
)


@cache
def library() -> c.CDLL:
    loaded = c.CDLL(os.environ.get("TILERT_LIBRARY", "libtilert.so.0"))
    loaded.tilert_error_message.restype = loaded.tilert_error_file.restype = c.c_char_p
    return loaded


def call(name: str, *arguments: object) -> None:
    """Call tilert_<name>, and raise the error that it returns. A bare int would be cut to 32 bits, so pass none."""
    api = library()
    function = getattr(api, f"tilert_{name}")
    function.restype = c.c_void_p
    if error := c.c_void_p(function(*arguments)):
        message, file = api.tilert_error_message(error).decode(errors="replace"), api.tilert_error_file(error)
        place = os.fsdecode(file), api.tilert_error_line(error), api.tilert_error_column(error)
        code = api.tilert_error_code(error)
        api.tilert_error_free(error)
        raise Error(message, code, *place)


def array(kind: Any, items: Any) -> tuple[Any, int]:
    """A C array, which keeps alive what its items point to, and its length."""
    values = list(items)
    return (kind * len(values))(*values), len(values)


def text(value: str | os.PathLike[str]) -> bytes:
    """For a C string, which would end at a NUL."""
    encoded = value.encode(errors="surrogateescape") if isinstance(value, str) else os.fsencode(value)
    if b"\0" in encoded:
        raise Error("error: a string holds a NUL")
    return encoded


def int64(value: int) -> int:
    """For a C integer, to which ctypes would wrap any other."""
    if not -(2**63) <= value < 2**63:
        raise Error(f"error: {value} does not fit in 64 bits")
    return value
