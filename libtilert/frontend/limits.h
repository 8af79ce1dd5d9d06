#pragma once

// Bounds on what a source may ask of the front end, far above what real kernels need. See docs/limits.md.

#include <cstdint>

namespace tilert::frontend::limits {

inline constexpr int64_t kTokens = 500'000;  ///< In one file. Each character of an f-string counts as one.
inline constexpr int64_t kNameBytes = 1000;  ///< Of an identifier, or of a module's dotted name.
inline constexpr int64_t kParameters = 500;  ///< Of one function.
inline constexpr int kNesting = 100;         ///< Brackets, or indented blocks, inside one another.
inline constexpr int kChainLength = 500;     ///< Operators in one expression, or `elif` arms, that each hold the next.
inline constexpr int kDepth = 1000;          ///< Calls, statements and expressions under evaluation at once.
inline constexpr int64_t kSteps = 2'000'000;
inline constexpr int64_t kMemoryBytes = 256 << 20;  ///< All that is allocated; nothing is freed before the end.
inline constexpr int64_t kStringBytes = 4 << 20;
inline constexpr int64_t kExpressionNodes = 5'000;  ///< In one run-time expression.
inline constexpr int64_t kStatements = 100'000;     ///< In one traced function.
inline constexpr int64_t kBuffers = 10'000;         ///< In one kernel.
inline constexpr int64_t kLoopDimensions = 16;
inline constexpr int64_t kUnrolled = 256;  ///< Beyond this, unrolling a loop would only cost time to compile.
inline constexpr int64_t kLaunches = 1024;
inline constexpr int64_t kTileElements = 1 << 24;
inline constexpr int64_t kTensorElements = int64_t{1} << 56;
inline constexpr int64_t kThreads = 1 << 16;
inline constexpr int64_t kLanes = 64;

}  // namespace tilert::frontend::limits
