#pragma once

#include <chrono>
#include <cstdint>

namespace tilert::frontend {

/// A backstop for the Interpreter's counts of steps and bytes, which are the same on every machine but only estimate
/// what an operation costs. This asks the system what the calling thread has really used.
class Meter {
 public:
  /// Throws once that is too much. It is cheap enough to be called at every step.
  void check();

 private:
  struct Usage {
    std::chrono::microseconds time;
    int64_t bytes;  ///< Of the pages that it was the first to touch.
  };

  static Usage usage();

  Usage at_start_ = usage();
  int64_t checked_at_ = 0;
};

}  // namespace tilert::frontend
