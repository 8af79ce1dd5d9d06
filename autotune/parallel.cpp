#include "autotune/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <numbers>
#include <numeric>
#include <vector>

#include "host/thread_pool.h"
#include "support/leash.h"

namespace tilert::autotune {

void for_each_in_parallel(size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&, leash = OnLeash::current()] {
    const OnLeash leashed(leash);
    try {
      for (size_t index = next++; index < count; index = next++) {
        heed_leash();
        task(index);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(count, runtime::usable_cpus()))
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

void for_each_scattered(size_t count, const std::function<void(size_t)>& task) {
  auto step = static_cast<size_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(step, count) != 1) ++step;
  for_each_in_parallel(count, [&](size_t turn) { task(turn * step % count); });
}

}  // namespace tilert::autotune
