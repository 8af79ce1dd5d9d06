#include <algorithm>
#include <boost/container/static_vector.hpp>

#include "api/boundary.h"
#include "api/dtype.h"
#include "api/kernel.h"

using namespace tilert;
using namespace tilert::api;

namespace {

runtime::Tensor read_tensor(const tilert_tensor& tensor, const Signature::Parameter& parameter) {
  const std::optional<DType> type = from_dlpack(tensor.dtype);
  if (!type) {
    fail(ErrorCode::InvalidArgument,
         "argument '{}' has the unknown dtype {{code {}, bits {}, lanes {}}}, but the kernel takes {}", parameter.name,
         tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes, parameter.type.name());
  }
  // A wrong rank is told with its shape, but a wild one would be read far past the shape's end.
  const size_t most_plausible = std::max<size_t>(parameter.shape.size(), 32);
  if (static_cast<size_t>(tensor.rank) > most_plausible || (tensor.rank > 0 && !tensor.shape)) {
    fail(ErrorCode::InvalidArgument, "argument '{}' has rank {}{}, but the kernel takes a shape of rank {}",
         parameter.name, tensor.rank, tensor.shape ? "" : " and a NULL shape", parameter.shape.size());
  }
  return {.data = address_of(tensor),
          .type = *type,
          .shape = {tensor.shape, static_cast<size_t>(tensor.rank)},
          .strides = tensor.strides,
          .memory = static_cast<runtime::Memory>(tensor.memory.kind),
          .ordinal = tensor.memory.ordinal};
}

/// Room for the extents and strides that differ from the caller's.
using Numbers = boost::container::static_vector<int64_t, 256>;

/// A tensor of bytes, as the tensor of 4-bit elements that the kernel takes: twice as long in its last dimension.
runtime::Tensor unpacked(runtime::Tensor tensor, const Signature::Parameter& parameter, Numbers& numbers) {
  const DType wanted = parameter.type;
  if (!wanted.is_packed() || tensor.shape.empty()) return tensor;
  if (tensor.type != kUInt8 && tensor.type != kInt8 && tensor.type != wanted.with_lanes(2)) return tensor;
  const size_t last = tensor.shape.size() - 1;
  if (tensor.strides && tensor.shape[last] > 1 && tensor.strides[last] != 1)
    fail(ErrorCode::InvalidArgument, "argument '{}' holds {} as bytes, so its last stride must be 1, not {}",
         parameter.name, wanted.name(), tensor.strides[last]);
  const auto append = [&](const int64_t* given, auto convert) {
    const size_t first = numbers.size();
    for (size_t d = 0; d <= last; ++d) numbers.push_back(convert(given[d], d == last));
    return &numbers[first];
  };
  constexpr auto kTwice = [](int64_t number) { return static_cast<int64_t>(2 * static_cast<uint64_t>(number)); };
  tensor.type = wanted;
  tensor.shape = {
      append(tensor.shape.data(), [&](int64_t extent, bool is_last) { return is_last ? kTwice(extent) : extent; }),
      last + 1};
  if (tensor.strides)
    tensor.strides = append(tensor.strides, [&](int64_t stride, bool is_last) { return is_last ? 1 : kTwice(stride); });
  return tensor;
}

runtime::Argument read_argument(const tilert_argument& argument, const Signature::Parameter& parameter,
                                Numbers& numbers) {
  switch (argument.kind) {
    case TILERT_ARGUMENT_TENSOR:
      if (!argument.tensor) return runtime::Absent();
      return unpacked(read_tensor(*argument.tensor, parameter), parameter, numbers);
    case TILERT_ARGUMENT_INTEGER: return argument.integer;
    case TILERT_ARGUMENT_REAL: return argument.real;
    default:
      fail(ErrorCode::InvalidArgument, "argument '{}' has kind {}, which is no TILERT_ARGUMENT_*", parameter.name,
           argument.kind);
  }
}

}  // namespace

tilert_error* tilert_kernel_launch(const tilert_kernel* kernel, const tilert_argument* arguments, size_t argument_count,
                                   const tilert_launch_options* options) {
  return guard([&] {
    const runtime::Kernel& loaded = required(kernel, "kernel").loaded();
    loaded.check_argument_count(argument_count);
    const std::vector<Signature::Parameter>& parameters = loaded.signature().parameters;
    boost::container::static_vector<runtime::Argument, kMaxParameters> read;
    Numbers numbers;
    for (const tilert_argument& argument : required_array(arguments, argument_count, "arguments"))
      read.push_back(read_argument(argument, parameters[read.size()], numbers));
    const tilert_launch_options given = read_struct(options, "options");
    require_known_flags(given.flags, TILERT_LAUNCH_DEPENDENT, "the launch");
    loaded.launch({read.data(), read.size()},
                  {given.stream, given.workspace, given.workspace_bytes, (given.flags & TILERT_LAUNCH_DEPENDENT) != 0});
  });
}
