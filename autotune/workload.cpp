#include "autotune/workload.h"

#include <algorithm>
#include <cmath>

#include "autotune/comparison.h"
#include "autotune/host_tensor.h"
#include "autotune/random_values.h"
#include "support/error.h"
#include "support/numeric.h"

namespace tilert::autotune {
namespace {

constexpr runtime::Stream kStream = 0;
constexpr int64_t kUnnamedScalar = 1;
constexpr double kShortMicroseconds = 60;
constexpr size_t kMostCopies = 16;
constexpr size_t kMostBytesOfCopies = size_t{1} << 30;

/// The index of the tensor called `name`, which the kernel must read, or write.
size_t find_tensor(const Signature& signature, const std::string& name, bool Signature::Parameter::* use) {
  std::vector<std::string> names;
  for (size_t index = 0; index < signature.parameters.size(); ++index) {
    const Signature::Parameter& parameter = signature.parameters[index];
    if (!parameter.is_tensor || !(parameter.*use)) continue;
    if (parameter.name == name) return index;
    names.push_back(parameter.name);
  }
  const char* verb = use == &Signature::Parameter::is_read ? "reads" : "writes";
  throw Error(ErrorCode::InvalidArgument,
              format("the kernel {} no tensor '{}'{}", verb, name, did_you_mean(name, names)))
      .note("it {} {}", verb, names.empty() ? "none" : join(names, ", "));
}

void check_range(const Signature::Parameter& tensor, const Range& range) {
  const DType type = tensor.type.element();
  const auto fits = [&](double end) {
    constexpr double kLargestExact = 0x1p53;
    if (type.is_float()) return std::isfinite(end);
    const auto integer = static_cast<int64_t>(std::abs(end) <= kLargestExact ? end : 0);
    return static_cast<double>(integer) == end && wrap_integer(integer, type) == integer &&
           (end >= 0 || type.is_signed());
  };
  if (range.low <= range.high && fits(range.low) && fits(range.high)) return;
  fail(ErrorCode::InvalidArgument, "'{}' holds {}, so it cannot range from {} to {}", tensor.name, type.name(),
       range.low, range.high);
}

}  // namespace

void check_supplied(const Signature& signature, const Point& point, const Supplied& supplied) {
  Sizes sizes = sizes_at(signature, point);
  const std::vector<Geometry> geometry = lay_out(signature, sizes);
  const auto check_arrays = [&](const std::map<std::string, Array>& arrays, bool Signature::Parameter::* use) {
    for (const auto& [name, array] : arrays) {
      const size_t index = find_tensor(signature, name, use);
      HostTensor(signature.parameters[index], geometry[index]).check(array);
    }
  };
  check_arrays(supplied.inputs, &Signature::Parameter::is_read);
  check_arrays(supplied.expected, &Signature::Parameter::is_written);
  for (const auto& [name, range] : supplied.ranges)
    check_range(signature.parameters[find_tensor(signature, name, &Signature::Parameter::is_read)], range);
  if (supplied.expected.empty()) return;
  for (const Signature::Parameter& tensor : signature.parameters) {
    if (tensor.is_tensor && tensor.is_read && !supplied.inputs.contains(tensor.name))
      fail(ErrorCode::InvalidArgument, "results are expected, so the input '{}' must be given too", tensor.name);
    if (tensor.is_written && !supplied.expected.contains(tensor.name))
      fail(ErrorCode::InvalidArgument, "some results are expected, so '{}' must be too", tensor.name);
  }
}

Sizes Workload::sizes_of(const Signature& signature, const Point& point) {
  Sizes sizes = sizes_at(signature, point);
  lay_out(signature, sizes);
  for (const Signature::Value& value : signature.values) sizes.emplace(value.name, kUnnamedScalar);
  return sizes;
}

Workload::Workload(std::shared_ptr<runtime::Device> device, Signature signature, Point point,
                   std::shared_ptr<const Supplied> supplied)
    : device_(std::move(device)),
      signature_(std::move(signature)),
      point_(std::move(point)),
      supplied_(std::move(supplied)),
      sizes_(sizes_of(signature_, point_)),
      geometry_(lay_out(signature_, sizes_)),
      storage_(signature_.parameters.size()) {
  require_no_addresses(signature_);
  for (size_t index = 0; index < signature_.parameters.size(); ++index) {
    const Signature::Parameter& parameter = signature_.parameters[index];
    if (parameter.is_tensor) {
      arguments_.emplace_back(make_tensor(index));
    } else {
      const Number number = point_.contains(parameter.name) ? point_.at(parameter.name) : kUnnamedScalar;
      std::visit([&](auto value) { arguments_.emplace_back(value); }, number);
    }
  }
}

runtime::Tensor Workload::make_tensor(size_t parameter) {
  const Signature::Parameter& declared = signature_.parameters[parameter];
  Storage& storage = storage_[parameter];
  const Geometry& geometry = geometry_[parameter];
  storage.data = runtime::allocate(device_, geometry.bytes);
  if (declared.is_read) {
    if (declared.is_written) storage.original = runtime::allocate(device_, geometry.bytes);
    const std::span<const std::byte> values = first_values(parameter);
    device_->copy((storage.original ? storage.original : storage.data).get(), values.data(), values.size(), kStream);
  }
  return {.data = storage.data.get(),
          .type = declared.type,
          .shape = geometry.shape,
          .strides = geometry.strides.data(),
          .memory = device_->properties().memory,
          .ordinal = device_->properties().ordinal};
}

std::span<const std::byte> Workload::first_values(size_t parameter) {
  const Signature::Parameter& declared = signature_.parameters[parameter];
  if (supplied_->inputs.contains(declared.name)) return lay_out_as(parameter, supplied_->inputs.at(declared.name));
  const auto range = supplied_->ranges.find(declared.name);
  const std::span<std::byte> values = staging(geometry_[parameter].bytes);
  fill_random(values, declared.type, parameter,
              range == supplied_->ranges.end() ? std::nullopt : std::optional(range->second));
  return values;
}

std::span<const std::byte> Workload::lay_out_as(size_t parameter, const Array& array) {
  HostTensor host(signature_.parameters[parameter], geometry_[parameter]);
  const std::span<std::byte> contents = staging(geometry_[parameter].bytes);
  std::fill_n(host.data(), contents.size(), std::byte{kPoison});
  host.assign(array);
  std::copy_n(host.data(), contents.size(), contents.data());
  return contents;
}

std::span<std::byte> Workload::staging(size_t bytes) {
  if (staging_.size() < bytes) staging_ = std::vector<std::byte>(bytes);
  return {staging_.data(), bytes};
}

void Workload::reset() {
  for (size_t index = 0; index < storage_.size(); ++index) {
    const Storage& storage = storage_[index];
    if (storage.original) {
      device_->copy(storage.data.get(), storage.original.get(), geometry_[index].bytes, kStream);
    } else if (signature_.parameters[index].is_written) {
      device_->fill(storage.data.get(), kPoison, geometry_[index].bytes, kStream);
    }
  }
}

runtime::LaunchOptions Workload::options_for(const runtime::Kernel& kernel) {
  const size_t needed = kernel.workspace_bytes(sizes_);
  if (needed > workspace_bytes_) {
    workspace_ = runtime::allocate(device_, needed);
    workspace_bytes_ = needed;
  }
  return {kStream, workspace_.get(), workspace_bytes_};
}

void Workload::run(const runtime::Kernel& kernel) {
  const runtime::LaunchOptions options = options_for(kernel);
  // What the last kernel left in the workspace must not help this one.
  if (workspace_) device_->fill(workspace_.get(), kPoison, workspace_bytes_, kStream);
  reset();
  kernel.launch(arguments_, options);
  device_->synchronize(kStream);
}

std::vector<double> Workload::time(const runtime::Kernel& kernel, int repeats) {
  if (device_->properties().memory == runtime::Memory::Host) return time_singly(kernel, repeats);
  const double once = time_once(kernel);
  if (once < kShortMicroseconds) make_copies();
  if (once < kShortMicroseconds && copies_.size() > 1) return time_in_bursts(kernel, repeats);
  return repeats == 1 ? std::vector{once} : time_singly(kernel, repeats);
}

std::vector<double> Workload::time_singly(const runtime::Kernel& kernel, int repeats) {
  const runtime::LaunchOptions options = options_for(kernel);
  return time_restored(repeats, [&] { reset(); }, [&] { kernel.launch(arguments_, options); });
}

std::vector<double> Workload::time_in_bursts(const runtime::Kernel& kernel, int repeats) {
  const runtime::LaunchOptions options = options_for(kernel);
  const auto burst = [&] {
    for (const Copy& copy : copies_) kernel.launch(copy.arguments, options);
  };
  constexpr int kRepeatsInBurst = 4;  // What a burst is worth: its mean scatters less than one launch does.
  const int bursts = std::max(repeats / kRepeatsInBurst, 1);
  std::vector<double> times = time_restored(bursts, [&] { fill_copies(true); }, burst);
  for (double& time : times) time /= static_cast<double>(copies_.size());
  return times;
}

std::vector<double> Workload::time_restored(int repeats, const std::function<void()>& restore,
                                            const std::function<void()>& work) {
  if (std::ranges::none_of(storage_, [](const Storage& storage) { return storage.original != nullptr; }))
    return device_->time(repeats, kStream, work);
  // Fed its own results, a kernel could overflow, or index by a counter that keeps growing.
  std::vector<double> times;
  while (std::ssize(times) < repeats) {
    restore();
    times.push_back(device_->time(1, kStream, work).front());
  }
  return times;
}

void Workload::make_copies() {
  if (!copies_.empty()) return;
  size_t bytes = 1;
  for (const Geometry& geometry : geometry_) bytes += geometry.bytes;
  std::vector<Copy> copies(std::min(kMostCopies, kMostBytesOfCopies / bytes), {{}, arguments_});
  for (Copy& copy : copies) {
    for (size_t index = 0; index < storage_.size(); ++index) {
      copy.data.push_back(storage_[index].data ? runtime::allocate(device_, geometry_[index].bytes) : nullptr);
      if (copy.data.back()) std::get<runtime::Tensor>(copy.arguments[index]).data = copy.data.back().get();
    }
  }
  copies_ = std::move(copies);
  fill_copies(false);
}

void Workload::fill_copies(bool only_changed) {
  for (size_t index = 0; index < storage_.size(); ++index) {
    const auto& [data, original] = storage_[index];
    if (!data || (only_changed && !original)) continue;
    for (const Copy& copy : copies_)
      device_->copy(copy.data[index].get(), (original ? original : data).get(), geometry_[index].bytes, kStream);
  }
}

std::span<const std::byte> Workload::read(size_t parameter) {
  const std::span<std::byte> contents = staging(geometry_[parameter].bytes);
  device_->copy(contents.data(), storage_[parameter].data.get(), contents.size(), kStream);
  return contents;
}

}  // namespace tilert::autotune
