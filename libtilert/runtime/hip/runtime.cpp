#include "runtime/hip/runtime.h"

#include <dlfcn.h>

namespace tilert::hip {
namespace {

ErrorCode code_of(Result result) {
  switch (result) {
    case Result::OutOfMemory: return ErrorCode::OutOfMemory;
    case Result::NoDevice: return ErrorCode::NotFound;
    case Result::InsufficientDriver: return ErrorCode::DriverTooOld;
    case Result::LaunchOutOfResources: return ErrorCode::DoesNotFit;
    case Result::EccUncorrectable:
    case Result::IllegalAddress:
    case Result::LaunchTimeout:
    case Result::Assert:
    case Result::LaunchFailed: return ErrorCode::DeviceLost;
    default: return ErrorCode::Device;
  }
}

/// The host's streams and memory mean nothing to a second copy of HIP, and PyTorch brings one of its own.
void* find_library() {
  constexpr std::array kNames{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so", "/opt/rocm/lib/libamdhip64.so"};
  for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* name : kNames) {
      if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL | only_if_loaded)) return library;
    }
  }
  fail(ErrorCode::NotFound, "there is no HIP runtime: {}", dlerror());
}

void* require_symbol(void* library, const char* name) {
  if (void* address = dlsym(library, name)) return address;
  throw Error(ErrorCode::DriverTooOld, format("the HIP runtime is too old: it lacks {}", name))
      .note("install ROCm 6.0 or later");
}

}  // namespace

Runtime Runtime::open() {
  void* library = find_library();
  Runtime hip;
#define TILERT_RESOLVE(returned, name, parameters) \
  hip.name = reinterpret_cast<decltype(name)>(require_symbol(library, #name));
  TILERT_HIP_FUNCTIONS(TILERT_RESOLVE)
#undef TILERT_RESOLVE
  hip.check(hip.hipInit(0), "start HIP");
  return hip;
}

Error Runtime::error(Result result, std::string_view action) const {
  Error error(code_of(result),
              format("cannot {}: {} ({})", action, hipGetErrorString(result), hipGetErrorName(result)));
  if (error.code() == ErrorCode::DeviceLost)
    error.note("a kernel has faulted; running it on a sim: device names the line of a fault");
  return error;
}

}  // namespace tilert::hip
