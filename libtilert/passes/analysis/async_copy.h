#pragma once

// Which copies between a region of a tensor and one of a shared tile the copy engines can do. What lies outside the
// tensor is loaded as zeros, and is not stored.

#include "passes/context.h"

namespace tilert::passes {

/// How many elements a thread can move at once, as 4 to 16 bytes; 0 if the copy's rows are not aligned enough for any.
int64_t transfer_lanes(const Context& context, const Region& tensor, const Region& tile);
/// The same, or 0 if the target has no cp.async.
int64_t cp_async_lanes(const Context& context, const Region& tensor, const Region& tile);

/// How TMA would see the tensor, if it can do the copy. The box is one panel of the tile, or a band of its rows.
std::optional<TensorMap> tensor_map_for(const Context& context, const Region& from, const Region& to);
/// Whether copies of the tile that lie end to end all start where TMA can write.
bool fills_whole_lines(const BufferRef& tile);
/// Adds the map to the kernel unless it is there, records what it rests on, and returns its index.
int64_t use_tensor_map(Context& context, const TensorMap& map);

}  // namespace tilert::passes
