"""The layouts of shared tiles: `tilelang.layout.swizzle`. Each acts on the last two extents of a whole buffer."""

import tilelang.language as T


class _Tile:
    def __init__(self, given):
        self.name, self.shape = given.buffer.name, given.buffer.shape
        assert len(self.shape) >= 2, f"a swizzle needs two dimensions, and {self.name} has one"
        self.rows, self.columns = self.shape[-2:]
        is_constant = isinstance(self.rows, int) and isinstance(self.columns, int)
        assert is_constant, f"a swizzle needs the last two extents of {self.name} to be constants"
        self.bits = T.dtype(given.buffer.dtype).bits
        self.chunk = 128 // self.bits

    def layout(self, place):
        return T.Layout(self.shape, lambda *at: [*at[:-2], *place(at[-2], at[-1])])

    def widest(self):
        """The most 16-byte chunks that a swizzle of these rows can permute, or 0."""
        return max([0] + [chunks for chunks in (2, 4, 8) if self.columns % (chunks * self.chunk) == 0])

    def swizzled(self, chunks):
        width, chunk = chunks * self.chunk, self.chunk
        assert self.columns % width == 0, (
            f"a {16 * chunks}-byte swizzle needs a multiple of {width} columns, and {self.name} has {self.columns}"
        )
        assert self.rows % 8 == 0 or self.rows == 4, (
            f"a swizzle needs 4 rows or a multiple of 8, and {self.name} has {self.rows}"
        )

        def place(i, j):
            slot = (j // chunk % chunks) ^ (i // (8 // chunks) % chunks)
            return j // width, i // 8, i % 8 * width + slot * chunk + j % chunk

        return self.layout(place)

    def swizzled_doubles(self, k_major):
        step = 1 if k_major else 4
        return self.layout(lambda i, j: (j // 16, i // 4, i % 4 * 16 + ((j % 16) ^ (i % 4 * step))))

    def pitched(self, pitch):
        return self.layout(lambda i, j: (i * pitch + j,))

    def padded(self, bits):
        return self.pitched(self.columns + (128 // bits if self.columns * bits % 256 == 0 else 0))

    def for_descriptors(self):
        if self.rows % 8 == 0 and self.widest():
            return self.swizzled(self.widest())
        assert self.columns % self.chunk == 0, f"the rows of {self.name} must be a multiple of 16 bytes"
        return self.pitched(self.columns)


def make_full_bank_swizzled_layout(buffer):
    return _Tile(buffer).swizzled(8)


def make_half_bank_swizzled_layout(buffer):
    return _Tile(buffer).swizzled(4)


def make_quarter_bank_swizzled_layout(buffer):
    return _Tile(buffer).swizzled(2)


def make_swizzled_layout(buffer, k_major=True, allow_pad=True):
    if not allow_pad:
        return make_wgmma_swizzled_layout(buffer, None, k_major)
    tile = _Tile(buffer)
    if tile.bits == 64:
        return tile.swizzled_doubles(k_major) if tile.columns % 16 == 0 else tile.padded(64)
    if tile.widest() and (k_major or tile.bits != 8):
        return tile.swizzled(tile.widest())
    return tile.padded(tile.bits)


def make_wgmma_swizzled_layout(buffer, continuity=None, k_major=True):
    tile = _Tile(buffer)
    if tile.bits != 64:
        return tile.for_descriptors()
    if (tile.columns if continuity is None else continuity) % 16 == 0:
        return tile.swizzled_doubles(k_major)
    return tile.swizzled(2) if tile.rows % 8 == 0 else tile.pitched(tile.columns)


def make_tcgen05mma_swizzled_layout(buffer, continuity=None, k_major=True):
    tile = _Tile(buffer)
    assert tile.bits != 64, f"tcgen05 takes no elements of 64 bits, as those of {tile.name} are"
    return tile.for_descriptors()


def make_volta_swizzled_layout(buffer, is_a=True, k_inner=True):
    tile = _Tile(buffer)

    def crosswise(i, j):
        half = (i // 16 % 2) ^ (i // 8 % 2) ^ (j // 16 % 2)
        quarter = (i // 4 % 2) ^ (j // 8 % 2)
        return (j // 4 * 4 * tile.rows + i // 16 * 64 + i % 4 * 16 + half * 8 + quarter * 4 + j % 4,)

    def congruous(i, j):
        line, half = (j // 16 % 4, j // 8 % 2) if is_a else (j // 8 % 4, j // 32 % 2)
        return ((i // 4 * 4 + line) * tile.columns + j // 64 * 64 + half * 32 + ((i % 4) ^ line) * 8 + j % 8,)

    if k_inner and tile.rows % 32 == 0 and tile.columns % 32 == 0:
        return tile.layout(crosswise)
    return tile.layout(congruous) if tile.columns % 64 == 0 and tile.rows % 4 == 0 else tile.padded(16)
