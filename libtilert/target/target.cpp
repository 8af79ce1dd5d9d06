#include "target/target.h"

#include <algorithm>
#include <thread>

#include "support/error.h"
#include "target/amd.h"
#include "target/nvidia.h"

namespace tilert {
namespace {

Target cpu() {
  const bool avx512 = __builtin_cpu_supports("avx512f");
  const int64_t narrower_bytes = __builtin_cpu_supports("avx2") ? 32 : 16;
  return {
      .arch = "cpu",
      .device_name = "CPU",
      .multiprocessors = static_cast<int>(std::max(1U, std::thread::hardware_concurrency())),
      .max_shared_bytes = int64_t{64} << 20,
      .max_private_bytes = int64_t{16} << 20,
      .vector_bytes = avx512 ? 64 : narrower_bytes,
      .vector_registers = avx512 ? 32 : 16,
      .aligned_vectors = false,
  };
}

std::vector<Target> all_targets() {
  constexpr int kSimulatedMultiprocessors = 4;
  std::vector<Target> real{cpu()};
  std::ranges::move(nvidia_targets(), std::back_inserter(real));
  std::ranges::move(amd_targets(), std::back_inserter(real));
  std::vector<Target> targets;
  for (Target& target : real) {
    target.name = target.arch;
    targets.push_back(target);
    if (target.isa == Isa::Host) continue;
    target.name = "sim:" + target.arch;
    target.simulated = true;
    target.multiprocessors = kSimulatedMultiprocessors;
    targets.push_back(std::move(target));
  }
  return targets;
}

const std::vector<Target>& targets() {
  static const std::vector<Target> kTargets = all_targets();
  return kTargets;
}

}  // namespace

Target Target::named(std::string_view name) {
  const auto found = std::ranges::find(targets(), name, &Target::name);
  if (found != targets().end()) return *found;
  throw Error(ErrorCode::InvalidArgument, format("unknown target '{}'", name))
      .note("the targets are {}", join(names(), ", "));
}

std::vector<std::string> Target::names() {
  std::vector<std::string> result;
  std::ranges::transform(targets(), std::back_inserter(result), &Target::name);
  return result;
}

const MatrixAtom& Target::atom(std::string_view atom_name) const {
  const auto found = std::ranges::find(atoms, atom_name, &MatrixAtom::name);
  if (found == atoms.end()) bug(format("{} has no matrix instruction {}", name, atom_name));
  return *found;
}

}  // namespace tilert
