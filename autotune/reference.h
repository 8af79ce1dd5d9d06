#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "autotune/workload.h"

namespace tilert::autotune {

/// What a trusted kernel writes for a workload, kept on the host to judge other kernels by.
class Reference {
 public:
  /// Runs `kernel`. `tolerance` replaces the one that goes with the dtypes; `compare` says what it means.
  Reference(Workload& workload, const runtime::Kernel& kernel, std::optional<double> tolerance);
  /// The results that the caller expects.
  Reference(Workload& workload, std::optional<double> tolerance);

  /// Why wrong results might match it too: it holds nothing but zeros, or something that is not finite.
  const std::optional<std::string>& weakness() const { return weakness_; }
  /// Whether some element of a float tensor that it only writes is left unwritten.
  bool leaves_gaps() const { return leaves_gaps_; }

  /// Runs `kernel` on a workload of the same signature and point, on any device, and says how its results differ.
  std::optional<std::string> find_difference(Workload& workload, const runtime::Kernel& kernel) const;
  /// The same for a workload that `kernel` has just run.
  std::optional<std::string> difference_after(Workload& workload, const runtime::Kernel& kernel) const;

 private:
  struct Output {
    size_t parameter = 0;
    std::vector<std::byte> contents;
    double typical_magnitude = 0;
  };

  void keep(const Workload& workload, const std::function<std::span<const std::byte>(size_t)>& contents_of);

  std::vector<Output> outputs_;
  std::optional<double> tolerance_;
  std::optional<std::string> weakness_;
  bool leaves_gaps_ = false;
};

}  // namespace tilert::autotune
