#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "support/error.h"

namespace tilert::fuzz {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

[[noreturn]] inline void found(std::string_view finding) {
  std::fputs(format("{}\n", finding).c_str(), stderr);
  std::abort();
}

/// Whether `action` took its input. It may refuse that with any Error but one that admits a bug.
bool accepts(auto action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    const std::string text = error.render();
    if (error.code() == ErrorCode::Internal) found(text);
    return false;
  }
}

}  // namespace tilert::fuzz
