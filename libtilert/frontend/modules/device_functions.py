"""The functions of C, CUDA and libdevice that T.call_extern knows on every target."""

import tilelang.language as T

_UNARY = (
    "exp exp2 exp10 log log2 log10 log1p sqrt rsqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf"
)
_MATH = {
    **{name: (1, getattr(T, name)) for name in f"{_UNARY} floor ceil trunc nearbyint".split()},
    **{name: (2, getattr(T, name)) for name in ("atan2", "hypot", "pow", "fmod", "copysign", "nextafter", "ldexp")},
    "fabs": (1, T.abs),
    "rint": (1, T.nearbyint),
    "round": (1, lambda x: T.round(x, "ties-away-from-zero")),
    "fmin": (2, T.min),
    "fmax": (2, T.max),
    "fma": (3, T.fma),
}
_FAST = ("exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan")
_ROUNDED = {
    "fadd": (2, T.ieee_add),
    "fsub": (2, T.ieee_sub),
    "fmul": (2, T.ieee_mul),
    "fdiv": (2, T.ieee_fdiv),
    "fmaf": (3, T.ieee_fmaf),
    "fsqrt": (1, T.ieee_fsqrt),
    "frcp": (1, T.ieee_frcp),
}


def _high_word(wide):
    return lambda x, y: T.cast(x, wide) * T.cast(y, wide) >> 32


def _permute_bytes(x, y, selectors):
    both = T.cast(y, "uint64") << 32 | T.cast(x, "uint64")
    parts = [(both >> T.cast((selectors >> 4 * byte & 7) * 8, "uint64") & 0xFF) << 8 * byte for byte in range(4)]
    return parts[0] | parts[1] | parts[2] | parts[3]


def _reverse_bits(x):
    for shift, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F), (8, 0x00FF00FF), (16, 0xFFFF)):
        x = (x >> shift & mask) | (x & mask) << shift
    return x


# The count of the arguments, their type, and the function.
_OTHERS = {
    "abs": (1, None, T.abs),
    "min": (2, None, T.min),
    "max": (2, None, T.max),
    "__fdividef": (2, "float32", lambda x, y: x * T.fast_rcp(y)),
    "__saturatef": (1, "float32", lambda x: T.min(T.max(x, 0.0), 1.0)),
    "__popc": (1, "uint32", T.popcount),
    "__popcll": (1, "uint64", T.popcount),
    "__clz": (1, "uint32", T.clz),
    "__clzll": (1, "uint64", T.clz),
    "__ffs": (1, "int32", getattr(T, "__ffs")),
    "__ffsll": (1, "int64", getattr(T, "__ffs")),
    "__brev": (1, "uint32", _reverse_bits),
    "__byte_perm": (3, "uint32", _permute_bytes),
    "__mulhi": (2, "int32", _high_word("int64")),
    "__umulhi": (2, "uint32", _high_word("uint64")),
    "__float_as_int": (1, "float32", lambda x: T.reinterpret(x, "int32")),
    "__float_as_uint": (1, "float32", lambda x: T.reinterpret(x, "uint32")),
    "__int_as_float": (1, "int32", lambda x: T.reinterpret(x, "float32")),
    "__uint_as_float": (1, "uint32", lambda x: T.reinterpret(x, "float32")),
    "__syncthreads": (0, None, T.sync_threads),
    "__syncwarp": (0, None, T.sync_warp),
    "__activemask": (0, None, T.tvm_warp_activemask),
    "__nanosleep": (1, None, lambda nanoseconds: None),  # It promises no least time.
    "clock64": (0, None, lambda: T.call_llvm_intrin("int64", "llvm.readcyclecounter")),
}
# Of LLVM's intrinsics, those that it would turn into calls of a C library.
_FROM_LLVM = "exp exp2 exp10 log log2 log10 sin cos tan asin acos atan sinh cosh tanh atan2 pow round nearbyint"
_TO_INTEGERS = {"lround": "round", "llround": "round", "lrint": "rint", "llrint": "rint"}


def _entry(name):
    if name.startswith("__nv_"):
        name = name.removeprefix("__nv_")
        return _entry("__" + name.removeprefix("fast_")) or _entry(name)
    if name in _OTHERS:
        return _OTHERS[name]
    if name.startswith("__") and name.endswith("f") and name[2:-1] in _FAST:
        return 1, "float32", getattr(T, name[:-1])
    if name.startswith("__") and name[2:-3] in _ROUNDED and name[-3:] in ("_rn", "_rz", "_ru", "_rd"):
        count, function = _ROUNDED[name[2:-3]]
        return count, "float32", lambda *operands: function(*operands, name[-2:])
    for stem, dtype in ((name, "float64"), (name.removesuffix("f"), "float32"), (name.removeprefix("h"), None)):
        if stem in _MATH:
            return _MATH[stem][0], dtype, _MATH[stem][1]
    return None


def _converted(value, dtype):
    return value if dtype is None else T.cast(value, dtype)


def find_function(name):
    """A function of the result's dtype, which may be None, and of the arguments; or None if the name is not known."""
    if _entry(name) is None:
        return None
    count, operand_type, function = _entry(name)

    def call(dtype, *arguments):
        assert len(arguments) == count, f"{name} takes {count} arguments, not {len(arguments)}"
        result = function(*[_converted(argument, operand_type) for argument in arguments])
        assert result is not None or dtype is None, f"{name} has no result, so its dtype is 'void' or 'handle'"
        return None if dtype is None else T.cast(result, dtype)

    return call


def _intrinsic(stem):
    """The kinds of its result and of its operands, where "same" is the first operand's type; and the function."""
    if stem in _FROM_LLVM.split():
        count, function = _MATH[stem]
        return ["same", "float"] + ["same"] * (count - 1), function
    if stem in _TO_INTEGERS:
        return ["int", "float"], _MATH[_TO_INTEGERS[stem]][1]
    if stem == "powi":
        return ["same", "float", "int"], lambda x, n: T.pow(T.cast(x, "float64"), T.cast(n, "float64"))
    return None


def find_intrinsic(name):
    known = _intrinsic(name.split(".")[1]) if name.startswith("llvm.") else None
    if known is None:
        return None
    kinds, function = known

    def call(dtype, *arguments):
        given = [getattr(argument, "dtype", "float32") for argument in arguments]
        types = [dtype or "void", *given]
        fits = len(types) == len(kinds) and all(
            each == given[0] if kind == "same" else kind in each for kind, each in zip(kinds, types, strict=True)
        )
        wanted = ["float" if kind == "same" else kind for kind in kinds]
        assert fits, (
            f"{name} is {wanted[0]} ({', '.join(wanted[1:])}) with one type of float, "
            f"but is asked for {types[0]} ({', '.join(given)})"
        )
        return T.cast(function(*arguments), dtype)

    return call
