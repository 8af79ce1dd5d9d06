#include "api/allocations.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "api/client.h"
#include "support/sanitizer.h"

namespace tilert::api_test {
namespace {

dl_find_object library;
std::atomic<bool> is_watching;
std::atomic<int64_t> seen;
std::atomic<int64_t> first_failure;
std::atomic<int64_t> last_failure;

[[maybe_unused]] bool fails_for(const void* caller) {
  if (!is_watching || caller < library.dlfo_map_start || caller >= library.dlfo_map_end) return false;
  const int64_t number = ++seen;
  if (number < first_failure || number > last_failure) return false;
  errno = ENOMEM;
  return true;
}

/// Those from `first` to `last`, counted from 1, give NULL. Returns how many there were in all.
int64_t watch(int64_t first, int64_t last, const std::function<void()>& call) {
  _dl_find_object(reinterpret_cast<void*>(tilert_version), &library);
  seen = 0;
  first_failure = first;
  last_failure = last;
  is_watching = true;
  call();
  is_watching = false;
  return seen;
}

}  // namespace

int64_t count_allocations(const std::function<void()>& call) { return watch(0, 0, call); }

std::set<int32_t> codes_when_allocations_fail(const std::function<tilert_error*()>& call) {
  const int64_t slowness = is_exhaustive() ? 2000 : 20;
  std::set<int32_t> codes;
  const auto note_code = [&] { codes.insert(code_of(call())); };
  for (int64_t number = 1; watch(number, number, note_code) >= number; number += 1 + number / slowness)
    watch(number, INT64_MAX, note_code);
  return codes;
}

}  // namespace tilert::api_test

#if !TILERT_SANITIZED
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, readability-inconsistent-*)
#pragma GCC visibility push(default)
extern "C" {

using tilert::api_test::fails_for;

void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* address, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept { return fails_for(__builtin_return_address(0)) ? nullptr : __libc_malloc(bytes); }

void* calloc(size_t count, size_t bytes) noexcept {
  return fails_for(__builtin_return_address(0)) ? nullptr : __libc_calloc(count, bytes);
}

void* realloc(void* address, size_t bytes) noexcept {
  return fails_for(__builtin_return_address(0)) ? nullptr : __libc_realloc(address, bytes);
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return fails_for(__builtin_return_address(0)) ? nullptr : __libc_memalign(alignment, bytes);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, readability-inconsistent-*)
#endif
