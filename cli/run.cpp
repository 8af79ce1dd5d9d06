#include <algorithm>

#include "autotune/host_tensor.h"
#include "autotune/point.h"
#include "cli/commands.h"
#include "cli/library.h"
#include "cli/output.h"

namespace tilert::cli {
namespace {

using autotune::Array;
using autotune::HostTensor;

size_t find_tensor(const Signature& signature, const std::string& name) {
  std::vector<std::string> names;
  for (size_t index = 0; index < signature.parameters.size(); ++index) {
    const Signature::Parameter& parameter = signature.parameters[index];
    if (!parameter.is_tensor) continue;
    if (parameter.name == name) return index;
    names.push_back(parameter.name);
  }
  throw Error(ErrorCode::InvalidArgument, format("the kernel has no tensor '{}'{}", name, did_you_mean(name, names)))
      .note("its tensors are {}; scalars and sizes go after --arg", join(names, ", "));
}

/// Sizes that are read from an array of another rank would only mislead.
void check_rank(const Signature::Parameter& tensor, const Array& array) {
  const size_t rank = tensor.shape.size() + (tensor.type.lanes > 1 ? 1 : 0);
  if (array.shape.size() == rank) return;
  fail(ErrorCode::InvalidArgument, "'{}' needs an array of rank {}, but {} has shape {}", tensor.name, rank,
       array.origin, autotune::describe_shape(array.shape));
}

tilert_argument scalar_argument(const Signature::Parameter& parameter, const autotune::Point& point) {
  const auto given = point.find(parameter.name);
  if (given == point.end()) {
    throw Error(ErrorCode::InvalidArgument, format("the scalar parameter '{}' has no value", parameter.name))
        .note("give one with --arg {}=VALUE", parameter.name);
  }
  if (const double* real = std::get_if<double>(&given->second)) return {.kind = TILERT_ARGUMENT_REAL, .real = *real};
  return {.kind = TILERT_ARGUMENT_INTEGER, .integer = std::get<int64_t>(given->second)};
}

/// The tensors of one launch, by parameter, and where the device sees them.
class Tensors {
 public:
  Tensors(const tilert_kernel* kernel, tilert_device* device)
      : kernel_(kernel), device_(device), memory_(info_of(device).memory) {}

  /// Gives the device its own copy, unless it runs on the host. That is freed with the device.
  const tilert_tensor* add(size_t parameter, HostTensor host) {
    tilert_parameter_info info{sizeof(info)};
    require(tilert_kernel_get_parameter(kernel_, parameter, &info));
    Entry& entry = entries_.emplace(parameter, Entry{std::move(host)}).first->second;
    const autotune::Geometry& geometry = entry.host.geometry();
    entry.view = {entry.host.data(), memory_, info.rank, info.dtype, geometry.shape.data(), geometry.strides.data()};
    if (memory_.kind != TILERT_MEMORY_HOST && geometry.bytes > 0) {
      require(tilert_device_allocate(device_, geometry.bytes, &entry.view.data));
      require(tilert_device_copy(device_, entry.view.data, entry.host.data(), geometry.bytes, 0));
    }
    return &entry.view;
  }

  const HostTensor& fetch(size_t parameter) {
    const auto& [host, view] = entries_.at(parameter);
    if (view.data != host.data())
      require(tilert_device_copy(device_, host.data(), view.data, host.geometry().bytes, 0));
    return host;
  }

 private:
  struct Entry {
    HostTensor host;
    tilert_tensor view{};
  };

  const tilert_kernel* kernel_;
  tilert_device* device_;
  tilert_memory memory_;
  std::map<size_t, Entry> entries_;
};

void launch(const tilert_kernel* kernel, tilert_device* device, const Sizes& sizes,
            const std::vector<tilert_argument>& arguments) {
  const std::vector<tilert_size> list = to_api(sizes);
  tilert_launch_options options{sizeof(options)};
  require(tilert_kernel_workspace_at(kernel, list.data(), list.size(), &options.workspace_bytes));
  if (options.workspace_bytes > 0) require(tilert_device_allocate(device, options.workspace_bytes, &options.workspace));
  require(tilert_kernel_launch(kernel, arguments.data(), arguments.size(), &options));
  require(tilert_device_synchronize(device, 0));
}

}  // namespace

void run(const KernelOptions& kernel_options, const LaunchOptions& options, const TensorFiles& files) {
  const Request request(kernel_options);
  const Handle<tilert_device> device = open_device(options.device);
  const Handle<tilert_kernel> kernel = create_kernel(open_context(kernel_options).get(), device.get(), request.get());
  const Signature signature = signature_of(kernel.get());
  autotune::require_no_addresses(signature);

  std::map<size_t, std::string> outputs;
  for (const auto& [name, path] : files.outputs) outputs.emplace(find_tensor(signature, name), path);
  std::map<size_t, Array> inputs;
  for (const auto& [name, path] : files.inputs) {
    const size_t parameter = find_tensor(signature, name);
    check_rank(signature.parameters[parameter], inputs.emplace(parameter, autotune::read_npy(path)).first->second);
  }

  autotune::Point point = options.arguments;
  for (size_t known = SIZE_MAX; known != point.size();) {
    known = point.size();
    for (const auto& [parameter, array] : inputs) autotune::infer_sizes(signature, parameter, array.shape, point);
  }
  Sizes sizes = autotune::sizes_at(signature, point);
  const std::vector<autotune::Geometry> geometries = autotune::lay_out(signature, sizes);
  point.insert(sizes.begin(), sizes.end());

  Tensors tensors(kernel.get(), device.get());
  std::vector<tilert_argument> arguments;
  for (size_t index = 0; index < signature.parameters.size(); ++index) {
    const Signature::Parameter& parameter = signature.parameters[index];
    if (!parameter.is_tensor) {
      arguments.push_back(scalar_argument(parameter, point));
      continue;
    }
    HostTensor host(parameter, geometries[index]);
    if (const auto input = inputs.extract(index)) host.assign(input.mapped());
    arguments.push_back({.tensor = tensors.add(index, std::move(host))});
  }

  launch(kernel.get(), device.get(), sizes, arguments);
  for (const auto& [parameter, path] : outputs) {
    const Array array = tensors.fetch(parameter).to_array();
    write_file(path, {autotune::npy_header(array.type, array.shape), array.bytes});
  }
}

}  // namespace tilert::cli
