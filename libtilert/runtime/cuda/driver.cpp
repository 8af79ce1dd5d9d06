#include "runtime/cuda/driver.h"

#include <dlfcn.h>

namespace tilert::cuda {
namespace {

ErrorCode code_of(Result result) {
  switch (result) {
    case Result::OutOfMemory: return ErrorCode::OutOfMemory;
    case Result::NoDevice: return ErrorCode::NotFound;
    case Result::UnsupportedPtxVersion: return ErrorCode::DriverTooOld;
    case Result::LaunchOutOfResources: return ErrorCode::DoesNotFit;
    case Result::EccUncorrectable:
    case Result::IllegalAddress:
    case Result::LaunchTimeout:
    case Result::Assert:
    case Result::HardwareStackError:
    case Result::IllegalInstruction:
    case Result::MisalignedAddress:
    case Result::InvalidAddressSpace:
    case Result::InvalidProgramCounter:
    case Result::LaunchFailed: return ErrorCode::DeviceLost;
    default: return ErrorCode::Device;
  }
}

void* require_symbol(void* library, const char* name) {
  if (void* address = dlsym(library, name)) return address;
  throw Error(ErrorCode::DriverTooOld, format("the NVIDIA driver is too old: it lacks {}", name))
      .note("install a newer driver: tilert needs 525, for CUDA 12.0, or later");
}

}  // namespace

Driver Driver::open(const char* library) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail(ErrorCode::NotFound, "there is no NVIDIA driver: {}", dlerror());
  Driver driver;
#define TILERT_RESOLVE(name, parameters) driver.name = reinterpret_cast<decltype(name)>(require_symbol(handle, #name));
  TILERT_CUDA_FUNCTIONS(TILERT_RESOLVE)
#undef TILERT_RESOLVE
  driver.check(driver.cuInit(0), "start the NVIDIA driver");
  return driver;
}

Error Driver::error(Result result, std::string_view action) const {
  const char* name = nullptr;
  const char* text = nullptr;
  const bool is_known =
      cuGetErrorName(result, &name) == Result::Success && cuGetErrorString(result, &text) == Result::Success;
  Error error(code_of(result), is_known ? format("cannot {}: {} ({})", action, text, name)
                                        : format("cannot {}: CUDA error {}", action, static_cast<uint32_t>(result)));
  if (error.code() == ErrorCode::DriverTooOld) error.note("install a newer driver");
  if (error.code() == ErrorCode::DeviceLost) {
    error.note("a kernel has faulted, and CUDA cannot be used again in this process");
    error.note("running the kernel on a sim: device names the line of a fault");
  }
  return error;
}

}  // namespace tilert::cuda
