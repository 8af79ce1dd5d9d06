#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilert::layout {

/// A layout spelt out element by element, for people to look at. Elements are numbered in row-major order.
struct Table {
  struct Holder {
    int64_t element = 0;
    int64_t thread = 0;
    int64_t slot = 0;  ///< Among the elements that the thread holds.
  };

  /// One instruction of one warp.
  struct Access {
    std::string name;
    int64_t bytes = 0;               ///< For each lane.
    std::vector<int64_t> addresses;  ///< By lane, in bytes from the tile's start; negative if it takes no part.
  };

  std::string name;
  std::string type;  ///< Empty if it suits any.
  int64_t element_bits = 0;
  std::vector<int64_t> shape;
  std::vector<Holder> holders;   ///< Of a fragment.
  std::vector<int64_t> offsets;  ///< Of a shared tile: where each element lies, in elements.
  std::vector<Access> accesses;
};

}  // namespace tilert::layout
