"""Vectors, 8-bit floats and reductions over threads: `tilelang.contrib.ptodsl.simt`."""

import math
import operator

import tilelang.language as T

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def _lanes(value):
    return 1 if isinstance(value, float) else T.dtype(value.dtype).lanes


def shuffle_vec(dtype, values, indices):
    element = T.dtype(dtype).split("x")[0]
    return T.Shuffle([T.cast(value, element) for value in values], indices)


def vector_from_list(dtype, values):
    return shuffle_vec(dtype, values, range(len(values)))


@T.macro
def vector_to_list(value):
    return [T.extract_lane(value, lane) for lane in range(_lanes(value))]


def store_vector_to_list(dst, offset, value):
    lanes = vector_to_list(value)
    assert 0 <= offset <= len(dst) - len(lanes), f"{len(lanes)} lanes from {offset} on do not fit a list of {len(dst)}"
    for position, lane in enumerate(lanes):
        dst[offset + position] = lane


def _pair(value):
    assert getattr(value, "dtype", None) == "float32x2", "each operand must be a float32x2"
    return T.extract_lane(value, 0), T.extract_lane(value, 1)


def vectorize_unary_f32x2(op, value):
    return T.float32x2(*map(op, _pair(value)))


def vectorize_binary_f32x2(op, lhs, rhs):
    return T.float32x2(*map(op, _pair(lhs), _pair(rhs)))


def _fp8(dtype):
    element = T.dtype(dtype).split("x")[0]
    assert element.startswith("float8"), f"the dtype must be a float of 8 bits, not {dtype}"
    return element


def _in_float32(op, lhs, rhs, dtype):
    assert op in _OPERATORS, f"the operation must be '+', '-' or '*', not {op!r}"
    return T.cast(_OPERATORS[op](T.cast(lhs, "float32"), T.cast(rhs, "float32")), _fp8(dtype))


def vectorize_binary_fp8(op, lhs, rhs, dtype):
    assert _lanes(lhs) == _lanes(rhs) and _lanes(lhs) in (2, 4, 8), "the operands must both have 2, 4 or 8 lanes"
    assert T.dtype(lhs.dtype).bits == T.dtype(rhs.dtype).bits == 8, "the lanes of the operands must have 8 bits"
    vector = f"{_fp8(dtype)}x{_lanes(lhs)}"
    return _in_float32(op, T.reinterpret(lhs, vector), T.reinterpret(rhs, vector), dtype)


def _from_byte(byte, dtype):
    assert "float" not in byte.dtype, f"a raw byte is an integer, not a {byte.dtype}"
    return T.reinterpret(T.cast(byte, "uint8"), dtype)


def scalar_binary_fp8(op, lhs, rhs, dtype):
    result = _in_float32(op, _from_byte(lhs, _fp8(dtype)), _from_byte(rhs, _fp8(dtype)), dtype)
    return T.reinterpret(result, "uint8")


def _bytes(buffer, dtype):
    start = T.address_of(buffer)
    assert T.dtype(start.buffer.dtype).bits == T.dtype(_fp8(dtype)).bits, f"{start.buffer.name} must hold bytes"
    return start


def fp8_byte_load(buffer, index, dtype):
    return T.reinterpret(_bytes(buffer, dtype).load(index), "uint8")


@T.macro
def fp8_byte_store(value, buffer, index, dtype):
    start = _bytes(buffer, dtype)
    start.store(index, _from_byte(value, start.buffer.dtype))


def scalar_div(lhs, rhs):
    return T.ieee_fdiv(lhs, rhs)


def scalar_rsqrt(value):
    return T.ieee_frcp(T.ieee_fsqrt(value))


def _is_power_of_two(number):
    return number & (number - 1) == 0


def _thread():
    x, y, z = T.get_thread_bindings()
    return (z * T.get_thread_extent(1) + y) * T.get_thread_extent(0) + x


def _join_lanes(join, value, lanes, scale):
    """Over each aligned run of `lanes` lanes of a warp."""
    mask = T.uint32(2**lanes - 1) << T.cast(_thread() % 32 // lanes * lanes, "uint32")
    while scale < lanes:
        value = _join_partner(join, value, scale, mask)
        scale *= 2
    return value


@T.macro
def _join_partner(join, value, distance, mask):
    return join(value, T.shfl_xor(value, distance, mask=mask))


@T.macro
def _join_in_memory(join, value, threads, scale, thread, scratch):
    slots = T.address_of(scratch)
    slots.store(thread, value)
    T.sync_threads()
    run = thread // threads * threads
    first = thread % threads % scale
    total = T.alloc_var(value.dtype, init=slots.load(run + first))
    for step in T.serial(1, T.ceildiv(threads, scale)):
        if first + step * scale < threads:
            total = join(total, slots.load(run + first + step * scale))
    T.sync_threads()
    return total


def _allreduce(join):
    def reduce(value, *, threads, scale=1, thread_offset=0, scratch=None):
        assert threads >= 1 and scale >= 1 and thread_offset >= 0, "threads and scale must be positive"
        if threads <= scale:
            return value
        lanes = min(threads, 32)
        fits_warps = threads % lanes == 0 and thread_offset % lanes == 0 and _is_power_of_two(lanes)
        if fits_warps and _is_power_of_two(scale) and scale < lanes:
            value, scale = _join_lanes(join, value, lanes, scale), lanes
        if threads <= scale:
            return value
        assert scratch is not None, "these threads cannot all shuffle with each other, so the reduction needs 'scratch'"
        memory = T.address_of(scratch).buffer
        is_fit = memory.scope().startswith("shared") and memory.dtype == value.dtype
        assert is_fit and math.prod(memory.shape) >= threads, (
            f"'scratch' must be a shared buffer with a {value.dtype} for each thread"
        )
        return _join_in_memory(join, value, threads, scale, _thread() - thread_offset, scratch)

    return reduce


simt_allreduce_sum = _allreduce(operator.add)
simt_allreduce_max = _allreduce(T.max)
simt_allreduce_min = _allreduce(T.min)
