#include "runtime/host/fibers.h"

#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <utility>

#include "runtime/host/stack_switch.h"

namespace tilert::runtime {

// The bare context switch: boost::context::fiber ends an unfinished fiber by unwinding it.
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

struct Fibers::Start {
  static void enter(transfer_t from) {
    Fibers& fibers = *static_cast<Fibers*>(from.data);
    stack_switch::finish(fibers.previous_ == kCaller);
    fibers.context(fibers.previous_) = from.fctx;
    fibers.body_(fibers.argument_, fibers.current_);
    --fibers.unfinished_;
    fibers.sleep();
  }
};

bool Fibers::run(int count, size_t stack_bytes, Body body, void* argument) {
  if (std::ssize(stacks_) < count) {
    ready_.resize(std::bit_ceil(static_cast<size_t>(count)));
    contexts_.resize(count);
    stacks_.resize(count);
  }
  first_ready_ = end_ready_ = 0;
  for (int fiber = 0; fiber < count; ++fiber) {
    Mapping& stack = stacks_[fiber];
    if (stack.size() < stack_bytes + 2 * Mapping::kPageBytes) stack = Mapping::stack(stack_bytes + Mapping::kPageBytes);
    stack_switch::reuse(stack);
    // Stacks that all began at the top of a page would compete for the same few sets of the cache.
    const size_t stagger = static_cast<size_t>(fiber) * 320 % Mapping::kPageBytes;
    contexts_[fiber] = make_fcontext(stack.end() - stagger, stack_bytes, Start::enter);
    wake(fiber);
  }
  body_ = body;
  argument_ = argument;
  unfinished_ = count;
  sleep();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return unfinished_ == 0;
}

void Fibers::yield() {
  wake(current_);
  sleep();
}

void Fibers::sleep() { switch_to(first_ready_ == end_ready_ ? kCaller : ready_[first_ready_++ & (ready_.size() - 1)]); }

void Fibers::wake(int fiber) { ready_[end_ready_++ & (ready_.size() - 1)] = fiber; }

void Fibers::switch_to(int fiber) {
  if (fiber == current_) return;
  previous_ = std::exchange(current_, fiber);
  stack_switch::start(fiber == kCaller ? nullptr : &stacks_[fiber]);
  const transfer_t from = jump_fcontext(context(fiber), this);
  stack_switch::finish(previous_ == kCaller);
  context(previous_) = from.fctx;
}

}  // namespace tilert::runtime
