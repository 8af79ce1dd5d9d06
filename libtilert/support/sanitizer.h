#pragma once

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TILERT_SANITIZED 1
#else
#define TILERT_SANITIZED 0
#endif

namespace tilert {

inline constexpr bool kIsSanitized = TILERT_SANITIZED;

}  // namespace tilert
