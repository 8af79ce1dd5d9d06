#pragma once

// How a compile is cut short. Its loops lie too deep to be handed a token, so the token goes with the thread, and with
// the threads that a compile starts from it.

#include <exception>
#include <stop_token>

namespace tilert {

struct Leash {
  std::stop_token stop;
  /// Neither LLVM nor an assembler can be stopped. If this is set they get no kernel that would keep them long, since
  /// the caller can compile that in a process of its own.
  bool refuses_long_steps = false;
};

/// It is no Error, so that nothing on the way out takes it for the kernel's fault and tries another way.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "the compile was interrupted"; }
};

/// Puts this thread on a leash for as long as it lives.
class OnLeash {
 public:
  explicit OnLeash(Leash leash);
  OnLeash(const OnLeash&) = delete;
  OnLeash& operator=(const OnLeash&) = delete;
  ~OnLeash();

  /// This thread's. If it has none, one that is never pulled.
  static Leash current();

 private:
  Leash leash_;
  const Leash* outer_;
};

/// Throws Interrupted if this thread is to stop. It is cheap enough for every turn of a loop.
void heed_leash();
/// The same, before what will take long and cannot be stopped.
void heed_leash_before_long_step();

}  // namespace tilert
