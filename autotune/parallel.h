#pragma once

#include <cstddef>
#include <functional>

namespace tilert::autotune {

/// Calls `task` with each index below `count`, starting them in order, on a thread for each core.
/// After an exception no more are started, and it is thrown here. Every thread is on the caller's leash.
void for_each_in_parallel(size_t count, const std::function<void(size_t)>& task);

/// The same, but in an order of which any beginning is spread over the whole range, for work that may be cut short.
void for_each_scattered(size_t count, const std::function<void(size_t)>& task);

}  // namespace tilert::autotune
