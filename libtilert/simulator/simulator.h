#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "artifact/host_abi.h"
#include "runtime/device.h"

namespace tilert::simulator {

/// "sim:sm_80", "sim:sm_90a", "sim:gfx942" and so on.
std::vector<std::string> device_names();

/// A GPU made of the host's threads. A launch returns when it is done, or throws a KernelFault error at the first
/// thing that the PTX manual forbids or leaves undefined. Throws a NotFound error for an unknown name.
/// With "+banks" after the name, a launch that has had bank conflicts throws such an error too, once it is done.
std::shared_ptr<runtime::Device> open_device(std::string_view name, host::Loader loader);

}  // namespace tilert::simulator
