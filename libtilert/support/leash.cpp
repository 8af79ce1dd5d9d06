#include "support/leash.h"

#include <utility>

namespace tilert {
namespace {

thread_local const Leash* innermost = nullptr;

}  // namespace

OnLeash::OnLeash(Leash leash) : leash_(std::move(leash)), outer_(std::exchange(innermost, &leash_)) {}

OnLeash::~OnLeash() { innermost = outer_; }

Leash OnLeash::current() { return innermost != nullptr ? *innermost : Leash(); }

void heed_leash() {
  if (innermost != nullptr && innermost->stop.stop_requested()) throw Interrupted();
}

void heed_leash_before_long_step() {
  if (innermost != nullptr && innermost->refuses_long_steps) throw Interrupted();
  heed_leash();
}

}  // namespace tilert
