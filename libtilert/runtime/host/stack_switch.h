#pragma once

// AddressSanitizer must be told which stack a thread is on. In any other build these do nothing.

#include "runtime/host/mapping.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace tilert::runtime::stack_switch {

#ifdef __SANITIZE_ADDRESS__

inline thread_local const void* own_stack = nullptr;
inline thread_local size_t own_stack_bytes = 0;

/// A fiber that was dropped has left its frames marked.
inline void reuse(const Mapping& stack) { __asan_unpoison_memory_region(stack.begin(), stack.size()); }

/// A null `stack` is the thread's own.
inline void start(const Mapping* stack) {
  __sanitizer_start_switch_fiber(nullptr, stack ? stack->begin() : own_stack, stack ? stack->size() : own_stack_bytes);
}

inline void finish(bool left_own_stack) {
  __sanitizer_finish_switch_fiber(nullptr, left_own_stack ? &own_stack : nullptr,
                                  left_own_stack ? &own_stack_bytes : nullptr);
}

#else

inline void reuse(const Mapping& /*stack*/) {}
inline void start(const Mapping* /*stack*/) {}
inline void finish(bool /*left_own_stack*/) {}

#endif

}  // namespace tilert::runtime::stack_switch
