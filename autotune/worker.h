#pragma once

// Work that could take a process down is done in another one: `tilert worker`. One illegal address ends CUDA for a
// whole process, a kernel that never ends cannot be stopped, and LLVM does not survive running out of memory.

#include <functional>
#include <memory>
#include <string>

#include "autotune/tester.h"

namespace tilert::autotune {

struct WorkerOptions {
  std::string program;       ///< The `tilert` program of this build.
  int64_t memory_bytes = 0;  ///< The most that it may allocate on the host; 0 is as much as the machine has.
};

/// A candidate that crashes the worker, or is given up on, costs only a new worker.
std::unique_ptr<Tester> worker_tester(WorkerOptions options, std::string device);

/// It heeds this thread's leash at once, whatever the worker is doing.
compiler::Compiled compile_in_worker(const WorkerOptions& options, const compiler::Request& request);

using OpenDevice = std::function<std::shared_ptr<runtime::Device>(const std::string& name)>;

/// The worker's side. Returns when its parent has gone.
void serve(const OpenDevice& open_device, const runtime::Device::Assembler& assemble);

}  // namespace tilert::autotune
