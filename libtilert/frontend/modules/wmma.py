"""WMMA's opaque fragments. A warp holds each tile as the operands of one or more mma.sync, padded with zeros.

For types that have no such instruction, a lane holds the whole rows and columns that its own sums need.
"""

import math

import tilelang.language as T

_ROLES = {"wmma.matrix_a": "a", "wmma.matrix_b": "b", "wmma.accumulator": "c"}
_DEEP = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
# For each type of A and B: its shapes, and the types that it sums into.
_FORMS = {
    "float16": (_DEEP, ("float32", "float16")),
    "bfloat16": (_DEEP, ("float32",)),
    "float32": (((16, 16, 8),), ("float32",)),
    "float64": (((8, 8, 4),), ("float64",)),
    "int8": (_DEEP, ("int32",)),
    "uint8": (_DEEP, ("int32",)),
    "int4": (((8, 8, 32),), ("int32",)),
    "uint4": (((8, 8, 32),), ("int32",)),
    "int1": (((8, 8, 128),), ("int32",)),
}
_HAVE_INSTRUCTIONS = ("float16", "bfloat16", "float32", "int8", "uint8")


class Fragment:
    """What T.alloc_buffer gives in a wmma scope. Its first use says what shape its tiles have."""

    def __init__(self, name, shape, dtype, scope):
        assert scope in _ROLES, f"the wmma scopes are {', '.join(_ROLES)}"
        self.name, self.shape, self.role = name, shape, _ROLES[scope]
        self.dtype = {"int1": "int1", "tfloat32": "float32"}.get(dtype) or T.dtype(dtype)
        self.data, self.elem_offset, self.tile = self, 0, None

    def cut(self, tile):
        if self.tile is None:
            self._allocate(tile)
        assert tile == self.tile, f"{self.name} already holds tiles of the shape {self.tile}, not {tile}"
        return self

    def _allocate(self, tile):
        inputs = [each for each, (_, sums) in _FORMS.items() if self.dtype in (sums if self.role == "c" else [each])]
        shapes = sorted({shape for each in inputs for shape in _FORMS[each][0]})
        assert shapes, f"this kind of wmma fragment cannot hold {self.dtype}"
        assert tile in shapes, f"the (m, n, k) of a fragment of {self.dtype} is one of {shapes}, not {tile}"
        m, n, k = self.tile = tile
        self.rows, self.columns = {"a": (m, k), "b": (k, n), "c": (m, n)}[self.role]
        self.count = math.prod(self.shape) // (self.rows * self.columns)
        assert self.count > 0, f"{self.name} is smaller than one tile of {self.rows} by {self.columns}"

        self.bits = 32 if self.dtype == "int1" else 1  # Of a bit matrix, a slot holds this many.
        self.atoms = {"a": T.ceildiv(m, 16), "b": n // 8, "c": T.ceildiv(m, 16) * n // 8}[self.role]
        self.packed = 32 // T.dtype(self.dtype).bits if self.dtype in _HAVE_INSTRUCTIONS else None
        if self.role == "c":
            self.slots = 4
        elif self.packed:
            self.slots = (4 if self.role == "a" else 2) * self.packed
        else:
            self.slots = 2 * k // self.bits
        stored = {"int1": "uint32", "int4": "int8", "uint4": "uint8"}.get(self.dtype, self.dtype)
        wmma_fragment = T.alloc_local((self.count, self.atoms, self.slots), stored)  # Reports use this name.
        self.registers = wmma_fragment

    def checked(self, index):
        assert not isinstance(index, int) or 0 <= index < self.count, (
            f"{self.name} holds {self.count} tiles, so it has no tile {index}"
        )
        return index

    def place(self, atom, slot):
        """The row and column of the element that this lane has in a slot. It may lie outside the tile."""
        group, member = T.get_lane_idx() // 4, T.get_lane_idx() % 4
        if self.role == "c":
            across = self.columns // 8
            return atom // across * 16 + slot // 2 * 8 + group, atom % across * 8 + member * 2 + slot % 2
        if not self.packed and self.role == "a":
            return atom * 16 + slot % 2 * 8 + group, slot // 2 * self.bits
        if not self.packed:
            return slot // 2 * self.bits, atom * 8 + member * 2 + slot % 2
        register, within = slot // self.packed, slot % self.packed
        if self.role == "a":
            return atom * 16 + register % 2 * 8 + group, (register // 2 * 4 + member) * self.packed + within
        return (register * 4 + member) * self.packed + within, atom * 8 + group


def _fragment(given, role=None):
    assert isinstance(given, Fragment), "a wmma fragment is made by T.alloc_buffer with a scope such as 'wmma.matrix_a'"
    scopes = {role: scope for scope, role in _ROLES.items()}
    assert role in (None, given.role), f"{given.name} must have the scope '{scopes.get(role)}'"
    return given


def _memory(fragment, pointer, stride, layout):
    """The tile's address, and a function from a row and a column to how far after that the element lies."""
    assert layout in ("row_major", "col_major"), f"the layout must be 'row_major' or 'col_major', not {layout!r}"
    start = T.address_of(pointer)
    wanted = ("int32", "uint32") if fragment.dtype == "int1" else (fragment.dtype,)
    assert start.buffer.dtype in wanted, f"{start.buffer.name} must hold {wanted[0]}, not {start.buffer.dtype}"
    assert fragment.bits == 1 or (layout == "row_major") == (fragment.role == "a"), "bits must lie along k"
    is_memory = start.buffer.scope() == "global" or start.buffer.scope().startswith("shared")
    assert is_memory, f"{start.buffer.name} must be in global or shared memory"
    # Each row or column begins at a multiple of 16 bytes, or of its own length if that is less.
    bits = T.dtype(start.buffer.dtype).bits // fragment.bits
    step = min(128 // bits, fragment.columns if layout == "row_major" else fragment.rows)
    start.check_alignment(step * bits // 8, "the address of a wmma tile")
    assert not isinstance(stride, int) or stride % step == 0, f"the stride must be a multiple of {step}, not {stride}"
    steps = (stride, 1) if layout == "row_major" else (1, stride)
    return start, lambda i, j: (i * steps[0] + j * steps[1]) // fragment.bits


@T.macro
def tvm_fill_fragment(fragment, m, n, k, index, value, dtype=None):
    own = _fragment(fragment).cut((m, n, k))
    for atom, slot in T.grid(own.atoms, own.slots):
        row, column = own.place(atom, slot)
        if row < own.rows and column < own.columns:
            own.registers[own.checked(index), atom, slot] = value if own.bits == 1 else -(value & 1)
        else:
            own.registers[index, atom, slot] = 0


@T.macro
def tvm_load_matrix_sync(fragment, m, n, k, index, buffer_ptr, stride, layout, dtype=None):
    own = _fragment(fragment).cut((m, n, k))
    memory, at = _memory(own, buffer_ptr, stride, layout)
    for atom, slot in T.grid(own.atoms, own.slots):
        row, column = own.place(atom, slot)
        is_inside = row < own.rows and column < own.columns
        own.registers[own.checked(index), atom, slot] = memory.load(at(row, column)) if is_inside else 0


@T.macro
def tvm_store_matrix_sync(fragment, m, n, k, index, buffer_ptr, stride, layout, dtype=None):
    own = _fragment(fragment, "c").cut((m, n, k))
    memory, at = _memory(own, buffer_ptr, stride, layout)
    for atom, slot in T.grid(own.atoms, own.slots):
        row, column = own.place(atom, slot)
        if row < own.rows:
            memory.store(at(row, column), own.registers[own.checked(index), atom, slot])


def _operands(d, a, b, c, takes_bits):
    d, a, b, c = _fragment(d, "c"), _fragment(a, "a"), _fragment(b, "b"), _fragment(c, "c")
    assert a.tile is not None, f"nothing has loaded or filled {a.name}"
    assert a.dtype == b.dtype and c.dtype == d.dtype and c.dtype in _FORMS[a.dtype][1], (
        f"there is no wmma of {a.dtype} by {b.dtype}, added to {c.dtype}, into {d.dtype}"
    )
    assert takes_bits == (a.dtype == "int1"), "T.tvm_bmma_sync takes fragments of int1, and T.tvm_mma_sync the others"
    return d.cut(a.tile), a, b.cut(a.tile), c.cut(a.tile)


@T.macro
def _multiply(fragments, index_d, index_a, index_b, index_c):
    d, a, b, c = fragments
    for i, j in T.grid(a.atoms, b.atoms):
        atom = i * b.atoms + j
        for slot in T.serial(4):
            d.registers[d.checked(index_d), atom, slot] = c.registers[c.checked(index_c), atom, slot]
        left = T.address_of(a.registers[a.checked(index_a), i, 0])
        right = T.address_of(b.registers[b.checked(index_b), j, 0])
        sums = T.address_of(d.registers[index_d, atom, 0])
        if a.packed:
            shape = f"m16n8k{8 * a.packed}"
            T.ptx_mma(d.dtype, shape, "row", "col", a.dtype, b.dtype, d.dtype, left, 0, right, 0, sums, 0, False)
        else:
            for k, slot in T.grid(a.slots // 2, 4):
                x, y = a.registers[index_a, i, 2 * k + slot // 2], b.registers[index_b, j, 2 * k + slot % 2]
                term = T.popcount(x ^ y) if a.bits > 1 else T.cast(x, d.dtype) * T.cast(y, d.dtype)
                d.registers[index_d, atom, slot] += T.cast(term, d.dtype)


def tvm_mma_sync(fragment_d, index_d, fragment_a, index_a, fragment_b, index_b, fragment_c, index_c, dtype=None):
    _multiply(_operands(fragment_d, fragment_a, fragment_b, fragment_c, False), index_d, index_a, index_b, index_c)


def tvm_bmma_sync(fragment_d, index_d, fragment_a, index_a, fragment_b, index_b, fragment_c, index_c, dtype=None):
    _multiply(_operands(fragment_d, fragment_a, fragment_b, fragment_c, True), index_d, index_a, index_b, index_c)
