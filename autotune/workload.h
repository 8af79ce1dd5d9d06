#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "artifact/artifact.h"
#include "autotune/point.h"
#include "autotune/search.h"
#include "runtime/kernel.h"

namespace tilert::autotune {

/// Throws unless what is supplied suits the tensors of the kernel at `point`.
void check_supplied(const Signature& signature, const Point& point, const Supplied& supplied);

/// Scratch arguments for one launch on a device. Tensors that are read and not supplied hold seeded random values, the
/// same on every device, and scalars that the point leaves out are 1. Any kernel of the same signature can run on them.
class Workload {
 public:
  Workload(std::shared_ptr<runtime::Device> device, Signature signature, Point point,
           std::shared_ptr<const Supplied> supplied = std::make_shared<Supplied>());

  /// All that the formulas of a launch at `point` use: with the strides and scalars that it leaves out.
  static Sizes sizes_of(const Signature& signature, const Point& point);

  const Signature& signature() const { return signature_; }
  const Point& point() const { return point_; }
  const std::shared_ptr<const Supplied>& supplied() const { return supplied_; }
  const runtime::Tensor& tensor(size_t parameter) const { return std::get<runtime::Tensor>(arguments_[parameter]); }

  /// Poisons the tensors that are only written, restores those that are read and written, launches and waits.
  void run(const runtime::Kernel& kernel);
  /// `repeats` timings of a launch, in microseconds. On a GPU, timing adds a few of those, so a short kernel has fewer:
  /// each is the mean of a burst of launches, on copies of the tensors that are in no cache.
  std::vector<double> time(const runtime::Kernel& kernel, int repeats);
  /// One launch, with what timing adds.
  double time_once(const runtime::Kernel& kernel) { return time_singly(kernel, 1).front(); }
  /// What a tensor holds now, gaps between its strides included. It lasts until the next call.
  std::span<const std::byte> read(size_t parameter);
  /// The array, laid out as that tensor is, with poison in the gaps. It too lasts until the next call.
  std::span<const std::byte> lay_out_as(size_t parameter, const Array& array);

 private:
  struct Storage {
    runtime::Allocation data;
    runtime::Allocation original;  ///< Of a tensor that is read and written.
  };

  /// Other memory for the same arguments.
  struct Copy {
    std::vector<runtime::Allocation> data;  ///< By parameter.
    std::vector<runtime::Argument> arguments;
  };

  runtime::Tensor make_tensor(size_t parameter);
  std::span<const std::byte> first_values(size_t parameter);
  std::span<std::byte> staging(size_t bytes);
  void reset();
  void make_copies();
  void fill_copies(bool only_changed);
  std::vector<double> time_singly(const runtime::Kernel& kernel, int repeats);
  std::vector<double> time_in_bursts(const runtime::Kernel& kernel, int repeats);
  std::vector<double> time_restored(int repeats, const std::function<void()>& restore,
                                    const std::function<void()>& work);
  runtime::LaunchOptions options_for(const runtime::Kernel& kernel);

  std::shared_ptr<runtime::Device> device_;
  Signature signature_;
  Point point_;
  std::shared_ptr<const Supplied> supplied_;
  Sizes sizes_;
  std::vector<Geometry> geometry_;  ///< By parameter, as are the next two.
  std::vector<Storage> storage_;
  std::vector<runtime::Argument> arguments_;
  std::vector<Copy> copies_;
  runtime::Allocation workspace_;
  size_t workspace_bytes_ = 0;
  std::vector<std::byte> staging_;
};

}  // namespace tilert::autotune
