#pragma once

// This program's malloc, which counts the library's allocations and fails them on request. A sanitizer's malloc must
// stay, and then nothing is counted or failed.

#include <cstdint>
#include <functional>
#include <set>

#include "support/sanitizer.h"
#include "tilert.h"

namespace tilert::api_test {

/// How many times the library, with the C++ library and the SQLite in it, allocates during `call`, on any thread.
int64_t count_allocations(const std::function<void()>& call);

/// Makes `call` again and again, with each of those allocations failing in turn: alone, and with all that follow it.
/// Unless the tests are exhaustive, it takes longer steps the further it gets.
std::set<int32_t> codes_when_allocations_fail(const std::function<tilert_error*()>& call);

}  // namespace tilert::api_test
