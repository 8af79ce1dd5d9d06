#pragma once

#include <cstdint>

namespace tilert {

/// Warps as NVIDIA's instructions and the language count them. A wave of AMD's may be wider: see `Target`.
inline constexpr int64_t kWarpThreads = 32;
inline constexpr int64_t kWarpGroupThreads = 128;

}  // namespace tilert
