#pragma once

// A libcuda.so.1 that runs no kernel, but keeps the rules that NVIDIA documents for each function that tilert calls.
// Its "device memory" is the host's. Code is any text: it has a function `f` if it holds ".entry f(", and is a cubin if
// it starts as an ELF file does. In another process, STAND_IN_GPUS=AAB gives it three GPUs, of two models, and
// STAND_IN_LOG names a file that gets a line for each launch and each wait for a stream:
//   launch in 200 on 77 of 4096 8192    (the context, the stream, and the arguments that are pointers)
//   wait in 200 on 77

#include <dlfcn.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/cuda/abi.h"

namespace tilert::stand_in {

struct Gpu {
  std::string model = "Stand-in H100";
  int major = 9;
  int minor = 0;
  int shared_bytes = 227 * 1024;
  int primary_retains = 0;
};

/// What the stand-in writes into a tensor map.
struct TensorMap {
  void* address;
  cuda::MapType type;
  cuda::MapSwizzle swizzle;
  std::array<uint64_t, 5> extents;
  std::array<uint64_t, 4> byte_strides;
  std::array<uint32_t, 5> box;
};

struct State {
  std::vector<Gpu> gpus{1};
  cuda::Result cubin_result = cuda::Result::Success;
  cuda::Result ptx_result = cuda::Result::Success;  ///< Given only when a function is needed, as under lazy loading.
  cuda::Result fault = cuda::Result::Success;       ///< What waiting for a stream gives.
  int max_threads = 1024;
  int version = 12020;
  std::function<void(const cuda::LaunchConfig&, const std::string& function, void** arguments)> on_launch;

  /// The call that makes `calls` equal to this fails with `failure`. One that gives something back still does so.
  int failing_call = 0;
  cuda::Result failure = cuda::Result::InvalidValue;

  int calls = 0;
  int pushed_contexts = 0;
  std::set<void*> allocations;
  std::vector<std::pair<void (*)(void*), void*>> host_functions;  ///< They run at the next wait.
  int cubins_loaded = 0;
  int ptx_loaded = 0;
  int libraries = 0;  ///< Those not yet unloaded,
  int events = 0;     ///< and not yet destroyed.
  int waits = 0;
  bool is_busy = false;  ///< Work was queued and not waited for.
  int unloaded_while_busy = 0;
  float clock_milliseconds = 0;  ///< A launch takes 0.25 times one more than its GPU's ordinal, and a fill 1.
  size_t last_fill_bytes = 0;
};

/// The two contexts that each GPU has.
inline cuda::ContextHandle primary_context(intptr_t gpu) { return reinterpret_cast<cuda::ContextHandle>(gpu + 100); }
inline cuda::ContextHandle callers_context(intptr_t gpu) { return reinterpret_cast<cuda::ContextHandle>(gpu + 200); }

#ifdef TILERT_STAND_IN
/// Loads the stand-in, and puts it in its first state.
inline State& reset() {
  return *static_cast<State*>(dlsym(dlopen(TILERT_STAND_IN, RTLD_NOW), "stand_in_state")) = State();
}
#endif

}  // namespace tilert::stand_in
