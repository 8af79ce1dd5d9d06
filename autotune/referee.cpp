#include "autotune/referee.h"

#include "codegen/host/loader.h"
#include "host/cpu_device.h"
#include "support/error.h"

namespace tilert::autotune {

constexpr std::chrono::milliseconds kSlow{200};

Referee::Referee(std::shared_ptr<runtime::Device> device, compiler::Request request, std::optional<double> tolerance)
    : device_(std::move(device)),
      cpu_(device_->properties().name == "cpu" ? device_ : runtime::open_cpu_device(codegen::load_object)),
      request_(std::move(request)),
      tolerance_(tolerance) {
  request_.general_variant = true;
  if (request_.multiprocessors == 0) request_.multiprocessors = device_->properties().multiprocessors;
}

Reference Referee::on_cpu(const Workload& workload) {
  const runtime::Kernel& kernel = cpu_kernel(workload.signature());
  Workload copy(cpu_, workload.signature(), workload.point(), workload.supplied());
  return {copy, kernel, tolerance_};
}

Reference Referee::without_delay(Workload& workload) {
  if (cpu_ != device_ && is_quick_on_cpu(workload) && cpu_can_run(workload.signature())) return on_cpu(workload);
  const runtime::Kernel& kernel = device_kernel();
  const auto start = std::chrono::steady_clock::now();
  Reference reference(workload, kernel, tolerance_);
  was_slow_on_cpu_ = cpu_ == device_ && std::chrono::steady_clock::now() - start > kSlow;
  return reference;
}

Reference Referee::quickly(Workload& workload) {
  if (device_->properties().memory != runtime::Memory::Host) return {workload, device_kernel(), tolerance_};
  if (!was_slow_on_cpu_) return without_delay(workload);
  if (!fast_kernel_) fast_kernel_ = load(cpu_, false);
  return {workload, *fast_kernel_, tolerance_};
}

runtime::Kernel Referee::load(const std::shared_ptr<runtime::Device>& device, bool plain) {
  const auto start = std::chrono::steady_clock::now();
  compiler::Request request = request_;
  request.plain = plain;
  request.target = device->properties().target;
  request.assemble = device->assembler();
  runtime::Kernel kernel(device, std::make_shared<Artifact>(compiler::compile(request).artifact));
  time_compiling_ += std::chrono::steady_clock::now() - start;
  return kernel;
}

const runtime::Kernel& Referee::cpu_kernel(const Signature& signature) {
  if (!cpu_kernel_) cpu_kernel_ = load(cpu_);
  if (!runtime::takes_same_arguments(cpu_kernel_->signature(), signature))
    fail(ErrorCode::Unsupported, "the kernel takes other arguments on the CPU, so the results cannot be compared");
  return *cpu_kernel_;
}

const runtime::Kernel& Referee::device_kernel() {
  if (!device_kernel_) device_kernel_ = load(device_);
  return *device_kernel_;
}

bool Referee::cpu_can_run(const Signature& signature) {
  try {
    cpu_kernel(signature);
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Unsupported || error.code() == ErrorCode::Compile) return false;
    throw;
  }
}

bool Referee::is_quick_on_cpu(Workload& workload) {
  if (device_->properties().memory == runtime::Memory::Host) return true;  // The simulator is slower still.
  // Plain code is scalar, and a multiprocessor runs a warp's worth of it in the time that a core runs one thread.
  constexpr double kCoresPerMultiprocessor = 32;
  constexpr double kPatienceMicroseconds = 2e6;
  const double work = workload.time_once(device_kernel()) * device_->properties().multiprocessors;
  return work * kCoresPerMultiprocessor / cpu_->properties().multiprocessors < kPatienceMicroseconds;
}

}  // namespace tilert::autotune
