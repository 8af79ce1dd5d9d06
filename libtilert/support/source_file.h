#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/source.h"

namespace tilert {

inline constexpr int64_t kMaxSourceBytes = 4 << 20;

/// Throws a Compile error if the text is larger than that.
void check_source_size(std::string_view text, const Location& start);

/// As read_file, but refuses a file that is too large without reading it to its end, which it need not have.
std::shared_ptr<const SourceFile> read_source(const std::string& path);

}  // namespace tilert
