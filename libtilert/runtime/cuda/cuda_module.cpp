#include "runtime/cuda/cuda_module.h"

#include <bit>
#include <charconv>

namespace tilert::cuda {
namespace {

/// What `.version 8.4` says, as 84; 0 if nothing does.
int version_of(std::string_view ptx) {
  constexpr std::string_view kDirective = ".version ";
  const size_t place = ptx.find(kDirective);
  if (place == std::string_view::npos) return 0;
  int major = 0;
  int minor = 0;
  const char* point = std::from_chars(ptx.data() + place + kDirective.size(), ptx.end(), major).ptr;
  if (point != ptx.end()) std::from_chars(point + 1, ptx.end(), minor);
  return major * 10 + minor;
}

/// PTX 8.0 came with CUDA 12.0. Each release has raised both since, but for 12.6, which kept PTX 8.5.
Error too_old_for(const Driver& driver, std::string_view ptx) {
  const int version = version_of(ptx);
  const int release = version + (version > 85 && version < 90 ? 41 : 40);
  int installed = 0;
  driver.check(driver.cuDriverGetVersion(&installed), "read the version of the NVIDIA driver");
  return Error(ErrorCode::DriverTooOld,
               format("this kernel is PTX {}.{}, which needs a driver for CUDA {}.{}; the driver is for CUDA {}.{}",
                      version / 10, version % 10, release / 10, release % 10, installed / 1000, installed % 1000 / 10))
      .note("install a newer driver");
}

}  // namespace

Library::Library(const Driver& driver, const std::string& code)
    : driver_(driver), values_{log_.data(), std::bit_cast<void*>(log_.size() - 1)} {
  check(driver.cuLibraryLoadData(&handle_, code.c_str(), options_.data(), values_.data(), options_.size(), nullptr,
                                 nullptr, 0),
        "load the kernel's code");
}

Library::~Library() { driver_.cuLibraryUnload(handle_); }

FunctionHandle Library::function(const std::string& name) const {
  KernelHandle kernel = nullptr;
  FunctionHandle function = nullptr;
  const std::string action = format("load the function '{}'", name);
  check(driver_.cuLibraryGetKernel(&kernel, handle_, name.c_str()), action);
  check(driver_.cuKernelGetFunction(&function, kernel), action);
  return function;
}

void Library::check(Result result, std::string_view action) const {
  if (result == Result::Success) return;
  Error error = driver_.error(result, action);
  if (log_.front() != '\0') error.note("{}", log_.data());
  throw error;
}

CudaModule::CudaModule(const Context& context, const Variant& variant) : context_(context) {
  const DeviceCode& code = variant.code;
  try {
    if (!code.binary.empty()) {
      load(code.binary, variant);
      return;
    }
  } catch (const Error& error) {
    // A cubin may come from a newer assembler than the driver, or be for another generation of GPU.
    const bool is_rejected = error.code() == ErrorCode::Device || error.code() == ErrorCode::DriverTooOld;
    if (!is_rejected || code.ptx.empty()) throw;
  }
  try {
    load(code.ptx, variant);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::DriverTooOld) throw too_old_for(context.driver(), code.ptx);
    throw;
  }
}

void CudaModule::load(const std::string& code, const Variant& variant) {
  library_ = std::make_unique<Library>(context_.driver(), code);
  functions_.clear();
  for (const Launch& launch : variant.launches) functions_.push_back(prepare(launch));
}

CudaModule::Function CudaModule::prepare(const Launch& launch) const {
  const Driver& driver = context_.driver();
  FunctionHandle function = library_->function(launch.function);
  const auto attribute = [&](FunctionAttribute which) {
    int value = 0;
    driver.check(driver.cuFuncGetAttribute(&value, which, function), "read the properties of a loaded function");
    return value;
  };
  if (const int most = attribute(FunctionAttribute::MaxThreads); launch.threads > most) {
    throw Error(ErrorCode::DoesNotFit,
                format("'{}' has {} threads, but with {} registers each this GPU runs {}", launch.function,
                       launch.threads, attribute(FunctionAttribute::Registers), most))
        .note("use fewer threads or smaller tiles");
  }
  const int room = attribute_of(driver, context_.device(), DeviceAttribute::MaxSharedBytesOptIn) -
                   attribute(FunctionAttribute::StaticSharedBytes);
  if (launch.shared_bytes > room) {
    throw Error(ErrorCode::DoesNotFit, format("'{}' needs {} of shared memory, but this GPU allows {} per block",
                                              launch.function, format_bytes(launch.shared_bytes), format_bytes(room)))
        .note("use smaller tiles or fewer stages");
  }
  // Only a limit: each launch takes what it asks for.
  driver.check(driver.cuFuncSetAttribute(function, FunctionAttribute::MaxDynamicSharedBytes, room),
               "give a function its shared memory");
  constexpr int kPortableClusterBlocks = 8;
  if (launch.cluster_blocks() > kPortableClusterBlocks)
    driver.check(driver.cuFuncSetAttribute(function, FunctionAttribute::AllowsLargeClusters, 1),
                 "allow large clusters");
  return {function, static_cast<unsigned>(launch.threads), static_cast<unsigned>(launch.shared_bytes),
          launch.is_cooperative, launch.may_start_early};
}

void CudaModule::launch(const runtime::LaunchCall& call) const {
  const Function& function = functions_[call.index];
  // The size of a cluster is in the code.
  LaunchAttribute attribute{function.is_cooperative ? LaunchFlag::Cooperative : LaunchFlag::StartsEarly};
  const bool has_attribute = function.is_cooperative || (function.may_start_early && call.is_dependent);
  const LaunchConfig config{.grid = call.grid,
                            .block = {function.threads, 1, 1},
                            .shared_bytes = function.shared_bytes,
                            .stream = std::bit_cast<StreamHandle>(call.stream),
                            .attributes = &attribute,
                            .attribute_count = has_attribute ? 1U : 0U};
  const Driver& driver = context_.driver();
  driver.check(driver.cuLaunchKernelEx(&config, function.handle, call.arguments, nullptr), "launch the kernel");
}

}  // namespace tilert::cuda
