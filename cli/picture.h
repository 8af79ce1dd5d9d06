#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilert::cli {

/// A grid of labelled cells, between lines of text.
struct Picture {
  enum class Mark : uint8_t { None, Touched, Clashing };
  static constexpr int64_t kColours = 32;

  struct Cell {
    std::string text;
    int64_t colour = -1;  ///< Below kColours; negative for none.
    Mark mark = Mark::None;
  };

  std::vector<std::string> heading;
  std::vector<int64_t> rows;  ///< The index of each,
  std::vector<int64_t> columns;
  std::vector<std::vector<Cell>> cells;
  std::vector<std::string> footing;
};

std::string to_text(const Picture& picture);
std::string to_svg(const Picture& picture);

}  // namespace tilert::cli
