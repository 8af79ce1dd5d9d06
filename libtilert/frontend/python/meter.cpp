#include "frontend/python/meter.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "frontend/errors.h"
#include "support/sanitizer.h"

namespace tilert::frontend {
namespace {

#if defined(__OPTIMIZE__) && !TILERT_SANITIZED
constexpr int kSlowdown = 1;
#else
constexpr int kSlowdown = 20;
#endif

constexpr std::chrono::duration<double> kMostTime{1.5 * kSlowdown};
constexpr int64_t kMostBytes = (int64_t{640} << 20) * kSlowdown;

std::chrono::microseconds duration_of(const timeval& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

Meter::Usage Meter::usage() {
  rusage used{};
  getrusage(RUSAGE_THREAD, &used);
  return {duration_of(used.ru_utime) + duration_of(used.ru_stime), used.ru_minflt * getpagesize()};
}

void Meter::check() {
  // This clock ticks every few milliseconds, and is read without a system call.
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (now.tv_nsec == checked_at_) return;
  const Usage used = usage();
  if (used.time - at_start_.time > kMostTime)
    throw mistake("compile-time evaluation takes more than {} seconds of CPU time", kMostTime.count())
        .note("look for a loop that does not end");
  if (used.bytes - at_start_.bytes > kMostBytes)
    throw mistake("compile-time evaluation touches more than {} of memory", format_bytes(kMostBytes));
  checked_at_ = now.tv_nsec;
}

}  // namespace tilert::frontend
