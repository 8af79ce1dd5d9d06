#include "cuda/stand_in_driver.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <numeric>
#include <sstream>
#include <string_view>
#include <utility>

extern "C" {
tilert::stand_in::State stand_in_state;
}

namespace tilert::cuda {

struct OpaqueFunction {
  std::string name;
  std::vector<size_t> pointer_parameters;
  ContextHandle context = nullptr;
  int dynamic_shared_limit = 48 * 1024;
};

struct OpaqueKernel {
  OpaqueLibrary* library;
  OpaqueFunction function;
};

struct OpaqueLibrary {
  std::string code;
  char* log = nullptr;
  std::map<std::string, OpaqueKernel> kernels;
};

struct OpaqueEvent {
  float milliseconds = -1;
};

struct OpaquePtxCompiler {
  std::string ptx;
  std::string cubin;
};

namespace {

using enum Result;

stand_in::State& state = stand_in_state;
std::mutex mutex;
std::atomic<bool> is_started = false;
thread_local std::array<ContextHandle, 8> contexts;
thread_local size_t depth = 0;

ContextHandle current() { return depth > 0 ? contexts[depth - 1] : nullptr; }
DeviceId gpu_of(ContextHandle context) { return static_cast<DeviceId>(std::bit_cast<intptr_t>(context) % 100); }
bool is_cubin(const std::string& code) { return code.starts_with("\177ELF"); }

/// A failure to give something back cannot be mended, so it is only reported: then any leak is the caller's.
enum class Purpose : uint8_t { Work, GivingBack };

template <class Action>
Result counted(Action action, Purpose purpose = Purpose::Work) {
  const std::lock_guard lock(mutex);
  const bool fails = ++state.calls == state.failing_call;
  if (fails && purpose == Purpose::Work) return state.failure;
  Result result = Success;
  if constexpr (std::is_void_v<decltype(action())>) {
    action();
  } else {
    result = action();
  }
  return fails ? state.failure : result;
}

template <class Action>
Result started(Action action, Purpose purpose = Purpose::Work) {
  return is_started ? counted(action, purpose) : NotInitialized;
}

template <class Action>
Result in_context(Action action, Purpose purpose = Purpose::Work) {
  return current() ? started(action, purpose) : InvalidContext;
}

void log(const char* what, StreamHandle stream, const std::vector<size_t>& pointers = {}, void** arguments = nullptr) {
  const char* path = std::getenv("STAND_IN_LOG");
  if (!path) return;
  std::ofstream file(path, std::ios::app);
  file << what << " in " << std::bit_cast<uintptr_t>(current()) << " on " << std::bit_cast<uintptr_t>(stream);
  if (!pointers.empty()) file << " of";
  for (const size_t index : pointers) file << ' ' << *static_cast<uintptr_t*>(arguments[index]);
  file << '\n';
}

/// The places of those that are declared as `.ptr`, in text that starts with a function's list of parameters.
std::vector<size_t> pointers_among(std::string_view text) {
  std::istringstream list{std::string(text.substr(0, text.find(')')))};
  std::vector<size_t> pointers;
  size_t index = 0;
  for (std::string parameter; std::getline(list, parameter, ','); ++index) {
    if (parameter.find(".ptr") != std::string::npos) pointers.push_back(index);
  }
  return pointers;
}

Result wait() {
  ++state.waits;
  for (const auto& [function, data] : std::exchange(state.host_functions, {})) function(data);
  state.is_busy = false;
  return state.fault;
}

int bytes_of(MapType type) { return std::array{1, 2, 4, 4, 8, 8, 2, 4, 8, 2}.at(static_cast<size_t>(type)); }

}  // namespace

extern "C" {

// A definition that strays from these fails to compile.
#define DECLARE(name, parameters) Result name parameters;
TILERT_CUDA_FUNCTIONS(DECLARE)
#undef DECLARE
#define DECLARE(name, parameters) PtxResult name parameters;
TILERT_PTX_COMPILER_FUNCTIONS(DECLARE)
#undef DECLARE

Result cuInit(unsigned flags) {
  return counted([&] {
    if (const char* models = std::getenv("STAND_IN_GPUS")) {
      state.gpus.clear();
      for (const char letter : std::string_view(models)) state.gpus.push_back({std::string("Model ") + letter});
    }
    is_started = !state.gpus.empty() && flags == 0;
    return is_started ? Success : NoDevice;
  });
}

Result cuDriverGetVersion(int* version) {
  *version = state.version;
  return Success;
}

Result cuGetErrorName(Result result, const char** name) {
  *name = result == IllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr;
  return *name ? Success : InvalidValue;
}

Result cuGetErrorString(Result result, const char** text) {
  *text = result == IllegalAddress ? "an illegal memory access was encountered" : nullptr;
  return *text ? Success : InvalidValue;
}

Result cuDeviceGetCount(int* count) {
  return started([&] { *count = static_cast<int>(state.gpus.size()); });
}

Result cuDeviceGet(DeviceId* device, int ordinal) {
  return started([&] { *device = ordinal; });
}

Result cuDeviceGetName(char* name, int capacity, DeviceId device) {
  return started([&] { std::strncpy(name, state.gpus.at(device).model.c_str(), capacity); });
}

Result cuDeviceGetUuid_v2(Uuid* uuid, DeviceId device) {
  return started([&] { std::iota(uuid->bytes.begin(), uuid->bytes.end(), device * 0xA0); });
}

Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, DeviceId device) {
  return started([&] {
    const stand_in::Gpu& gpu = state.gpus.at(device);
    switch (attribute) {
      case DeviceAttribute::MaxGridX: *value = INT32_MAX; break;
      case DeviceAttribute::MaxGridY:
      case DeviceAttribute::MaxGridZ: *value = 65535; break;
      case DeviceAttribute::Multiprocessors: *value = 132; break;
      case DeviceAttribute::L2CacheBytes: *value = 1 << 16; break;
      case DeviceAttribute::ComputeCapabilityMajor: *value = gpu.major; break;
      case DeviceAttribute::ComputeCapabilityMinor: *value = gpu.minor; break;
      case DeviceAttribute::MaxSharedBytesOptIn: *value = gpu.shared_bytes; break;
    }
  });
}

Result cuDeviceTotalMem_v2(size_t* bytes, DeviceId /*device*/) {
  return started([&] { *bytes = size_t{80} << 30; });
}

Result cuDevicePrimaryCtxRetain(ContextHandle* context, DeviceId device) {
  return started([&] {
    ++state.gpus.at(device).primary_retains;
    *context = stand_in::primary_context(device);
  });
}

Result cuDevicePrimaryCtxRelease_v2(DeviceId device) {
  return started([&] { --state.gpus.at(device).primary_retains; }, Purpose::GivingBack);
}

Result cuCtxGetCurrent(ContextHandle* context) {
  return counted([&] { *context = current(); });
}

Result cuCtxPushCurrent_v2(ContextHandle context) {
  return counted([&] {
    if (!context || gpu_of(context) >= std::ssize(state.gpus)) return InvalidContext;
    contexts.at(depth++) = context;
    ++state.pushed_contexts;
    return Success;
  });
}

Result cuCtxPopCurrent_v2(ContextHandle* context) {
  const auto pop = [&] {
    *context = contexts[--depth];
    --state.pushed_contexts;
  };
  return in_context(pop, Purpose::GivingBack);
}

Result cuCtxGetDevice(DeviceId* device) {
  return in_context([&] { *device = gpu_of(current()); });
}

Result cuCtxSynchronize() { return in_context(wait); }

Result cuStreamSynchronize(StreamHandle stream) {
  return in_context([&] {
    log("wait", stream);
    return wait();
  });
}

Result cuMemAlloc_v2(Address* address, size_t bytes) {
  return in_context([&] {
    if (bytes == 0) return InvalidValue;
    if (bytes > size_t{1} << 32) return OutOfMemory;
    void* memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
    state.allocations.insert(memory);
    *address = std::bit_cast<Address>(memory);
    return Success;
  });
}

Result cuMemFree_v2(Address address) {
  const auto free = [&] {
    if (state.allocations.erase(std::bit_cast<void*>(address)) == 0) return InvalidValue;
    std::free(std::bit_cast<void*>(address));
    return Success;
  };
  return in_context(free, Purpose::GivingBack);
}

Result cuMemcpyAsync(Address to, Address from, size_t bytes, StreamHandle /*stream*/) {
  return in_context([&] {
    std::memcpy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes);
    state.is_busy = true;
  });
}

Result cuMemsetD8Async(Address to, unsigned char byte, size_t bytes, StreamHandle /*stream*/) {
  return in_context([&] {
    std::memset(std::bit_cast<void*>(to), byte, bytes);
    state.is_busy = true;
    state.clock_milliseconds += 1;
    state.last_fill_bytes = bytes;
  });
}

Result cuLaunchHostFunc(StreamHandle /*stream*/, void (*function)(void*), void* data) {
  return in_context([&] { state.host_functions.emplace_back(function, data); });
}

Result cuEventCreate(EventHandle* event, unsigned /*flags*/) {
  return in_context([&] {
    *event = new OpaqueEvent;
    ++state.events;
  });
}

Result cuEventDestroy_v2(EventHandle event) {
  const auto destroy = [&] {
    delete event;
    --state.events;
  };
  return in_context(destroy, Purpose::GivingBack);
}

Result cuEventRecord(EventHandle event, StreamHandle /*stream*/) {
  return in_context([&] {
    event->milliseconds = state.clock_milliseconds;
    state.is_busy = true;
  });
}

Result cuEventElapsedTime(float* milliseconds, EventHandle start, EventHandle end) {
  return in_context([&] {
    *milliseconds = end->milliseconds - start->milliseconds;
    return state.is_busy || start->milliseconds < 0 || end->milliseconds < 0 ? InvalidValue : Success;
  });
}

Result cuLibraryLoadData(LibraryHandle* library, const void* code, JitOption* jit_options, void** jit_values,
                         unsigned jit_count, LibraryOption* /*options*/, void** /*values*/, unsigned /*count*/) {
  return started([&] {
    OpaqueLibrary loaded{static_cast<const char*>(code)};
    if (is_cubin(loaded.code) && state.cubin_result != Success) return state.cubin_result;
    for (unsigned option = 0; option < jit_count; ++option) {
      if (jit_options[option] == JitOption::ErrorLog) loaded.log = static_cast<char*>(jit_values[option]);
    }
    ++(is_cubin(loaded.code) ? state.cubins_loaded : state.ptx_loaded);
    ++state.libraries;
    *library = new OpaqueLibrary(std::move(loaded));
    return Success;
  });
}

Result cuLibraryUnload(LibraryHandle library) {
  const auto unload = [&] {
    delete library;
    --state.libraries;
    state.unloaded_while_busy += state.is_busy ? 1 : 0;
  };
  return started(unload, Purpose::GivingBack);
}

Result cuLibraryGetKernel(KernelHandle* kernel, LibraryHandle library, const char* name) {
  return started([&] {
    const size_t place = library->code.find(std::string(".entry ") + name + "(");
    if (place == std::string::npos) return NotFound;
    const OpaqueKernel found{library, {name, pointers_among(std::string_view(library->code).substr(place))}};
    *kernel = &library->kernels.try_emplace(name, found).first->second;
    return Success;
  });
}

Result cuKernelGetFunction(FunctionHandle* function, KernelHandle kernel) {
  return in_context([&] {
    if (!is_cubin(kernel->library->code) && state.ptx_result != Success) {
      constexpr char kLog[] = "ptxas line 1; error";
      if (kernel->library->log) std::memcpy(kernel->library->log, kLog, sizeof kLog);
      return state.ptx_result;
    }
    kernel->function.context = current();
    *function = &kernel->function;
    return Success;
  });
}

Result cuFuncGetAttribute(int* value, FunctionAttribute attribute, FunctionHandle /*function*/) {
  return in_context([&] {
    *value = 0;
    if (attribute == FunctionAttribute::MaxThreads) *value = state.max_threads;
    if (attribute == FunctionAttribute::Registers) *value = 255;
  });
}

Result cuFuncSetAttribute(FunctionHandle function, FunctionAttribute attribute, int value) {
  return in_context([&] {
    if (attribute != FunctionAttribute::MaxDynamicSharedBytes || value > state.gpus.at(gpu_of(current())).shared_bytes)
      return InvalidValue;
    function->dynamic_shared_limit = value;
    return Success;
  });
}

Result cuLaunchKernelEx(const LaunchConfig* config, FunctionHandle function, void** arguments, void** extra) {
  return in_context([&] {
    if (function->context != current()) return InvalidContext;
    if (std::ranges::min(config->grid) == 0 || std::max(config->grid[1], config->grid[2]) > 65535 ||
        std::ranges::min(config->block) == 0 || extra ||
        std::cmp_greater(config->shared_bytes, function->dynamic_shared_limit))
      return InvalidValue;
    log("launch", config->stream, function->pointer_parameters, arguments);
    if (state.on_launch) state.on_launch(*config, function->name, arguments);
    state.is_busy = true;
    state.clock_milliseconds += 0.25F * static_cast<float>(1 + gpu_of(current()));
    return Success;
  });
}

Result cuTensorMapEncodeTiled(OpaqueTensorMap* map, MapType type, uint32_t rank, void* address, const uint64_t* extents,
                              const uint64_t* byte_strides, const uint32_t* box, const uint32_t* steps,
                              MapInterleave /*interleave*/, MapSwizzle swizzle, MapPromotion /*promotion*/,
                              MapFill /*fill*/) {
  if (const Result result = in_context([] {}); result != Success) return result;
  const uint32_t row_bytes = box[0] * bytes_of(type);
  bool is_valid = std::bit_cast<uintptr_t>(map) % 64 == 0 && std::bit_cast<uintptr_t>(address) % 16 == 0 && rank >= 1 &&
                  rank <= 5 && row_bytes % 16 == 0 &&
                  (swizzle == MapSwizzle::None || row_bytes <= 16U << static_cast<uint32_t>(swizzle));
  stand_in::TensorMap written{address, type, swizzle};
  for (uint32_t d = 0; is_valid && d < rank; ++d) {
    is_valid = extents[d] >= 1 && extents[d] <= uint64_t{1} << 32 && box[d] >= 1 && box[d] <= 256 && steps[d] == 1 &&
               (d == 0 || (byte_strides[d - 1] % 16 == 0 && byte_strides[d - 1] < uint64_t{1} << 40));
    written.extents[d] = extents[d];
    written.box[d] = box[d];
    if (d > 0) written.byte_strides[d - 1] = byte_strides[d - 1];
  }
  std::memcpy(static_cast<void*>(map), &written, sizeof written);
  return is_valid ? Success : InvalidValue;
}

PtxResult nvPTXCompilerCreate(PtxCompilerHandle* compiler, size_t bytes, const char* ptx) {
  *compiler = new OpaquePtxCompiler{{ptx, bytes}};
  return PtxResult::Success;
}

PtxResult nvPTXCompilerDestroy(PtxCompilerHandle* compiler) {
  delete *compiler;
  return PtxResult::Success;
}

PtxResult nvPTXCompilerCompile(PtxCompilerHandle compiler, int count, const char* const* options) {
  constexpr PtxResult kCompilationFailure{3};
  if (count != 1 || compiler->ptx.find(".entry") == std::string::npos) return kCompilationFailure;
  compiler->cubin = std::string("\177ELF ") + options[0] + " " + compiler->ptx;
  return PtxResult::Success;
}

PtxResult nvPTXCompilerGetCompiledProgramSize(PtxCompilerHandle compiler, size_t* bytes) {
  *bytes = compiler->cubin.size();
  return PtxResult::Success;
}

PtxResult nvPTXCompilerGetCompiledProgram(PtxCompilerHandle compiler, void* cubin) {
  std::ranges::copy(compiler->cubin, static_cast<char*>(cubin));
  return PtxResult::Success;
}

}  // extern "C"

}  // namespace tilert::cuda
