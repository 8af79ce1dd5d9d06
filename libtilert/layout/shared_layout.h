#pragma once

#include <cstdint>

namespace tilert::layout {

/// Places a tile of `rows` by `columns` elements in shared memory, as TMA writes it and wgmma reads it.
///
/// Row-major, a column of a wide tile sits in the same four banks in every row, so reading eight rows of it takes eight
/// turns. Here the tile is cut into panels `swizzle_bytes` wide, stored one after another, and within a panel the
/// 16-byte chunks of each row are permuted by XOR with the number of the 128-byte line that they are in. With 128-byte
/// panels, chunk 5 of rows 0, 1, 2, 3 lands in slots 5, 4, 7, 6.
///
/// `Index` is an integer, or an IR expression.
struct SharedLayout {
  static constexpr int64_t kChunkBytes = 16;
  static constexpr int64_t kLineBytes = 128;
  /// The pattern repeats after this many rows, and the tile must be aligned to their size.
  static constexpr int64_t kPatternRows = 8;

  int64_t rows = 1;
  int64_t columns = 1;
  int64_t element_bytes = 1;
  int64_t swizzle_bytes = 0;  ///< 32, 64 or 128; 0 is row-major.
  int64_t packing = 1;        ///< 2 if that many elements share a byte, and `element_bytes` is 1.

  /// The widest swizzle that the shape allows, which may be none.
  static SharedLayout widest(int64_t rows, int64_t columns, int64_t element_bytes) {
    for (const int64_t width : {128, 64, 32}) {
      const bool fits = rows % kPatternRows == 0 && columns * element_bytes % width == 0;
      if (fits && element_bytes <= kChunkBytes) return {rows, columns, element_bytes, width};
    }
    return {rows, columns, element_bytes};
  }

  int64_t elements_in(int64_t bytes) const { return bytes / element_bytes * packing; }
  int64_t panel_columns() const { return swizzle_bytes == 0 ? columns : elements_in(swizzle_bytes); }

  /// In elements, before the XOR: what the hardware is given when it applies that itself.
  template <class Index>
  Index panel_offset(const Index& row, const Index& column) const {
    if (swizzle_bytes == 0) return row * columns + column;
    const int64_t width = panel_columns();
    return column / width * (rows * width) + row * width + column % width;
  }

  template <class Index>
  Index offset(const Index& row, const Index& column) const {
    if (swizzle_bytes == 0) return panel_offset(row, column);
    const int64_t chunk = elements_in(kChunkBytes);
    const int64_t chunks = swizzle_bytes / kChunkBytes;
    const Index line = row / (kLineBytes / swizzle_bytes) % chunks;
    const Index slot = (column / chunk % chunks) ^ line;
    return panel_offset(row, column / panel_columns() * panel_columns()) + slot * chunk + column % chunk;
  }
};

}  // namespace tilert::layout
