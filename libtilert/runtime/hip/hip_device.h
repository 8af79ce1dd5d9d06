#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device.h"
#include "runtime/hip/runtime.h"

namespace tilert::hip {

struct Gpu {
  std::string architecture;  ///< "gfx942".
  int64_t l2_cache_bytes = 0;
  /// Its target is empty if tilert does not compile for that architecture.
  runtime::DeviceProperties properties;
};

/// By ordinal.
std::vector<Gpu> list_gpus(const Runtime& hip);

/// Opens "hip" (the first GPU that tilert compiles for) or "hip:1".
std::shared_ptr<runtime::Device> open_device(const Runtime& hip, std::string_view name);

}  // namespace tilert::hip
