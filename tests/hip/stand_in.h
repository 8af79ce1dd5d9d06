#pragma once

// A libamdhip64 that runs no kernel. It reads a code object as HIP does, and packs a launch's arguments by the metadata
// that it finds there. Its "device memory" is the host's.

#include <dlfcn.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/hip/abi.h"

namespace tilert::hip::stand_in {

struct Argument {
  std::string kind;  ///< "global_buffer" or "by_value".
  size_t offset = 0;
  std::string bytes;
};

struct Launch {
  int gpu = 0;
  std::string function;
  std::array<unsigned, 3> grid{};
  unsigned threads = 0;
  int64_t shared_bytes = 0;
  StreamHandle stream = nullptr;
  std::vector<Argument> arguments;
};

struct State {
  std::vector<std::string> architectures{"gfx942:sramecc+:xnack-"};
  int current = 0;
  Result fault = Result::Success;    ///< What waiting for the GPU gives.
  std::map<void*, int> allocations;  ///< With the GPU of each.
  std::vector<Launch> launches;
  bool is_busy = false;
  int modules = 0;
  int unloaded_while_busy = 0;
  int events = 0;
  std::vector<std::function<void()>> host_functions;  ///< They run when the host next waits.
  std::vector<size_t> launches_before_host_functions;
};

#ifdef TILERT_STAND_IN
/// Loads the stand-in if need be, and puts it back as it began.
inline State& reset() {
  void* library = dlopen(TILERT_STAND_IN, RTLD_NOW | RTLD_LOCAL);
  return *static_cast<State*>(dlsym(library, "stand_in_state")) = {};
}

#endif

}  // namespace tilert::hip::stand_in
