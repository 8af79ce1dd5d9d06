#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "autotune/reference.h"
#include "autotune/workload.h"
#include "compiler/compiler.h"
#include "runtime/kernel.h"

namespace tilert::autotune {

/// Makes references by running the plain lowering of one configuration, which it compiles once for each device.
class Referee {
 public:
  /// The kernel is told that it runs on `device`, wherever it does, since its arguments may depend on the answer.
  Referee(std::shared_ptr<runtime::Device> device, compiler::Request request, std::optional<double> tolerance);

  /// What the CPU gives for the inputs of `workload`.
  Reference on_cpu(const Workload& workload);

  /// The same, unless the CPU would take more than a few seconds over a GPU's problem, or cannot run the kernel.
  /// Then the device's own plain lowering stands in.
  Reference without_delay(Workload& workload);
  /// For a kernel that is checked against one of those too, at another size or on another device: a GPU's own plain
  /// lowering, or on the CPU, where the plain one has been slow, the same configuration with its fast paths.
  Reference quickly(Workload& workload);

  std::chrono::nanoseconds time_compiling() const { return time_compiling_; }

 private:
  runtime::Kernel load(const std::shared_ptr<runtime::Device>& device, bool plain = true);
  const runtime::Kernel& cpu_kernel(const Signature& signature);
  const runtime::Kernel& device_kernel();
  bool cpu_can_run(const Signature& signature);
  bool is_quick_on_cpu(Workload& workload);

  std::shared_ptr<runtime::Device> device_;
  std::shared_ptr<runtime::Device> cpu_;
  compiler::Request request_;
  std::optional<double> tolerance_;
  std::optional<runtime::Kernel> device_kernel_;
  std::optional<runtime::Kernel> cpu_kernel_;
  std::optional<runtime::Kernel> fast_kernel_;
  bool was_slow_on_cpu_ = false;
  std::chrono::nanoseconds time_compiling_{};
};

}  // namespace tilert::autotune
