#pragma once

#include <cstddef>
#include <exception>
#include <vector>

#include "runtime/host/mapping.h"

namespace tilert::runtime {

/// The threads of the blocks that run together, taking turns on one real thread in a fixed order. Stacks are kept from
/// run to run.
///
/// Generated code cannot be unwound, so a fiber that does not finish is simply dropped: its frames must own nothing
/// while it is not running.
class Fibers {
 public:
  using Body = void (*)(void* argument, int fiber);

  /// Runs `count` fibers until none is ready, and returns whether all finished. Throws what `guard` caught.
  bool run(int count, size_t stack_bytes, Body body, void* argument);
  int stack_count() const { return static_cast<int>(stacks_.size()); }

  // The rest is for the running fiber to call.

  int current() const { return current_; }
  /// Lets every other fiber that is ready run first.
  void yield();
  /// Stops until another fiber calls `wake`.
  void sleep();
  void wake(int fiber);

  /// Calls `action`. If that throws, every fiber is dropped and `run` throws the same.
  template <class Action>
  void guard(Action action) noexcept {
    try {
      return action();
    } catch (...) {
      failure_ = std::current_exception();
    }
    abandon();
  }

 private:
  /// Stands for the caller of `run` where a fiber's number is expected.
  static constexpr int kCaller = -1;
  struct Start;

  void*& context(int fiber) { return fiber == kCaller ? caller_context_ : contexts_[fiber]; }
  void switch_to(int fiber);
  void abandon() { switch_to(kCaller); }

  std::vector<Mapping> stacks_;
  std::vector<void*> contexts_;
  void* caller_context_ = nullptr;
  std::vector<int> ready_;  ///< A ring, from `first_ready_` up to `end_ready_`. Its size is a power of two.
  size_t first_ready_ = 0;
  size_t end_ready_ = 0;
  int current_ = kCaller;
  int previous_ = kCaller;
  int unfinished_ = 0;
  Body body_ = nullptr;
  void* argument_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace tilert::runtime
