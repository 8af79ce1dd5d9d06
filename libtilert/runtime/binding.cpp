#include "runtime/binding.h"

#include <algorithm>

#include "support/error.h"
#include "support/numeric.h"

namespace tilert::runtime {
namespace {

using Op = Formula::Op;

/// A kernel rounds an extent up to whole tiles in the extent's own type. This leaves room for a tile of 2^24.
constexpr int64_t kLongestInt32Extent = (int64_t{1} << 31) - (1 << 24);

template <class... Args>
Error wrong(const Signature::Parameter& parameter, fmt::format_string<Args...> pattern, Args&&... arguments) {
  return {ErrorCode::InvalidArgument,
          format("argument '{}' {}", parameter.name, tilert::format(pattern, std::forward<Args>(arguments)...))};
}

std::string describe(const Argument& argument) {
  if (const auto* integer = std::get_if<int64_t>(&argument)) return format("the integer {}", *integer);
  if (const auto* real = std::get_if<double>(&argument)) return format("the real number {}", *real);
  return std::holds_alternative<Tensor>(argument) ? "a tensor" : "missing";
}

std::string describe(const Signature& signature, const Signature::Parameter& parameter) {
  if (!parameter.is_tensor) return format("a scalar of type {}", parameter.type.name());
  const auto extent = [&](const Formula& formula) { return spell(signature, formula); };
  return format("a tensor of {}[{}]", parameter.type.name(), join(parameter.shape, ", ", extent));
}

std::string describe(Memory memory, int32_t ordinal) {
  switch (memory) {
    case Memory::Host: return "host memory";
    case Memory::Cuda: return format("the memory of cuda:{}", ordinal);
    case Memory::Rocm: return format("the memory of hip:{}", ordinal);
    default: return format("memory of unknown kind {}", static_cast<int32_t>(memory));
  }
}

bool can_reach(const DeviceProperties& device, const Tensor& tensor) {
  if (tensor.memory == Memory::CudaPinned || tensor.memory == Memory::CudaManaged) return device.memory != Memory::Rocm;
  if (tensor.memory == Memory::RocmPinned) return device.memory != Memory::Cuda;
  return tensor.memory == device.memory && (device.memory == Memory::Host || tensor.ordinal == device.ordinal);
}

bool is_empty(const Tensor& tensor) { return std::ranges::find(tensor.shape, 0) != tensor.shape.end(); }

/// The stride that a dimension has if there are no gaps. If that overflows, a number that no stride can match.
int64_t dense_stride(const Tensor& tensor, size_t dimension) {
  int64_t stride = 1;
  for (const int64_t extent : tensor.shape.subspan(dimension + 1)) {
    if (__builtin_mul_overflow(stride, extent, &stride)) return INT64_MIN;
  }
  return stride;
}

int64_t stride_of(const Tensor& tensor, size_t dimension) {
  return tensor.strides ? tensor.strides[dimension] : dense_stride(tensor, dimension);
}

bool fits(int64_t number, DType type) { return wrap_integer(number, type) == number; }

/// Whether the kernel works it out in fewer than 64 bits.
bool is_int32(const Signature& signature, const Formula& formula) {
  if (const std::optional<int64_t> constant = formula.as_constant()) return fits(*constant, kInt32);
  return std::ranges::any_of(formula.steps, [&](const Formula::Step& step) {
    return step.op == Op::Value && signature.values[step.operand].type.bits() < 64;
  });
}

uint64_t float_bits(double number, DType type) {
  return type == kFloat32 ? std::bit_cast<uint32_t>(static_cast<float>(number)) : encode_float(number, type);
}

}  // namespace

std::string spell(const Signature& signature, const Formula& formula) {
  std::vector<std::string> names;
  std::ranges::transform(signature.values, std::back_inserter(names), &Signature::Value::name);
  return formula.to_string(names);
}

Binding::Binding(const Signature& signature, const DeviceProperties& device, std::span<const Argument> arguments)
    : signature_(signature), arguments_(arguments), unknown_count_(signature.values.size()) {
  expect(arguments.size() == signature.parameters.size(), "there is one argument for each parameter");
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (signature.parameters[index].is_tensor) {
      bind_tensor(index, device);
    } else {
      bind_scalar(index);
    }
  }
  read_sizes();
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (const Tensor* tensor = tensor_at(index)) check_layout(index, *tensor);
  }
}

void Binding::bind_tensor(size_t parameter, const DeviceProperties& device) {
  const Signature::Parameter& declared = signature_.parameters[parameter];
  const Tensor* tensor = tensor_at(parameter);
  const auto differs = [&](const std::string& given) {
    return wrong(declared, "{}, but the kernel takes {}", given, describe(signature_, declared));
  };
  words_[parameter] = tensor ? std::bit_cast<uint64_t>(tensor->data) : 0;
  if (!tensor) {
    if (std::holds_alternative<Absent>(arguments_[parameter]) && !declared.is_read && !declared.is_written) return;
    throw differs("is " + describe(arguments_[parameter]));
  }
  if (tensor->type != declared.type) throw differs("has dtype " + tensor->type.name());
  if (tensor->shape.size() != declared.shape.size())
    throw differs(format("has rank {} and shape [{}]", tensor->shape.size(), join(tensor->shape, ", ")));
  if (std::ranges::any_of(tensor->shape, [](int64_t extent) { return extent < 0; }))
    throw wrong(declared, "has a negative extent in its shape [{}]", join(tensor->shape, ", "));
  if (is_empty(*tensor) || (!declared.is_read && !declared.is_written)) return;
  if (!tensor->data) throw wrong(declared, "has shape [{}], but its data is NULL", join(tensor->shape, ", "));
  if (!can_reach(device, *tensor)) {
    throw wrong(declared, "is in {}, but a kernel on {} needs {}", describe(tensor->memory, tensor->ordinal),
                device.name, describe(device.memory, device.ordinal));
  }
  if ((words_[parameter] & (declared.type.bytes() - 1)) != 0) {
    throw wrong(declared, "is at address {:#x}, but an element of {} needs a multiple of {}", words_[parameter],
                declared.type.name(), declared.type.bytes());
  }
}

void Binding::bind_scalar(size_t parameter) {
  const Signature::Parameter& declared = signature_.parameters[parameter];
  const auto* integer = std::get_if<int64_t>(&arguments_[parameter]);
  const auto* real = std::get_if<double>(&arguments_[parameter]);
  if (declared.type.is_float() && (integer || real)) {
    words_[parameter] = float_bits(real ? *real : static_cast<double>(*integer), declared.type);
  } else if (integer && fits(*integer, declared.type)) {
    words_[parameter] = static_cast<uint64_t>(*integer);
  } else {
    throw wrong(declared, "is {}, but the kernel takes {}", describe(arguments_[parameter]),
                describe(signature_, declared));
  }
}

/// Takes each size from the most telling place that has it: a scalar, an extent that is the size itself, an extent such
/// as `batch + 1`, a stride, and last a stride that no element's address depends on.
void Binding::read_sizes() {
  for (size_t index = 0; index < signature_.values.size(); ++index) {
    const int32_t parameter = signature_.values[index].parameter;
    if (parameter >= 0) learn(index, static_cast<int64_t>(words_[parameter]), parameter);
  }
  const auto each_extent = [&](auto visit) {
    for (size_t parameter = 0; parameter < arguments_.size() && unknown_count_ > 0; ++parameter) {
      const Tensor* tensor = tensor_at(parameter);
      for (size_t d = 0; tensor && d < tensor->shape.size(); ++d)
        visit(signature_.parameters[parameter].shape[d], tensor->shape[d], parameter);
    }
  };
  each_extent([&](const Formula& formula, int64_t extent, size_t parameter) {
    if (const std::optional<int64_t> value = formula.as_value(); value && !known_[*value])
      learn(*value, extent, parameter);
  });
  while (unknown_count_ > 0) {
    const size_t unknown_before = unknown_count_;
    each_extent([&](const Formula& formula, int64_t extent, size_t parameter) { solve(formula, extent, parameter); });
    if (unknown_count_ == unknown_before) solve_strides(false);
    if (unknown_count_ == unknown_before) solve_strides(true);
    if (unknown_count_ < unknown_before) continue;
    size_t unknown = 0;
    while (known_[unknown]) ++unknown;
    throw Error(ErrorCode::InvalidArgument,
                format("the dynamic size '{}' cannot be read from these arguments", signature_.values[unknown].name))
        .note("pass a tensor that has it as an extent or a stride, or make it an integer parameter");
  }
}

void Binding::solve_strides(bool of_lone_elements) {
  for (size_t parameter = 0; parameter < arguments_.size(); ++parameter) {
    const Tensor* tensor = tensor_at(parameter);
    for (size_t d = 0; tensor && d < tensor->shape.size(); ++d) {
      const bool matters = tensor->shape[d] > 1 && !is_empty(*tensor);
      const Formula& formula = signature_.parameters[parameter].strides[d];
      if (matters) {
        solve(formula, stride_of(*tensor, d), parameter);
      } else if (of_lone_elements) {
        solve(formula, dense_stride(*tensor, d), parameter);
      }
    }
  }
}

void Binding::solve(const Formula& formula, int64_t result, size_t parameter) {
  std::optional<size_t> unknown;
  for (const Formula::Step& step : formula.steps) {
    if (step.op > Op::Mul) return;
    if (step.op != Op::Value || known_[step.operand]) continue;
    if (unknown) return;
    unknown = step.operand;
  }
  if (!unknown) return;
  const auto at = [&](int64_t guess) {
    values_[*unknown] = guess;
    return formula.evaluate(values());
  };
  const std::optional<int64_t> base = at(0);
  const std::optional<int64_t> next = at(1);
  if (!base || !next || *base == *next) return;
  // If this does not divide, check_layout reports the difference.
  const auto quotient = (__int128_t{result} - *base) / (__int128_t{*next} - *base);
  learn(*unknown, static_cast<int64_t>(quotient), parameter);
}

void Binding::learn(size_t value, int64_t number, size_t parameter) {
  const Signature::Value& declared = signature_.values[value];
  if (declared.parameter < 0 && (number < 0 || !fits(number, declared.type))) {
    throw wrong(signature_.parameters[parameter], "makes the size {} = {}, which {}", declared.name, number,
                number < 0 ? "may not be negative" : "does not fit its type, " + declared.type.name());
  }
  values_[value] = number;
  givers_[value] = static_cast<uint8_t>(parameter);
  known_.set(value);
  --unknown_count_;
}

void Binding::check_layout(size_t parameter, const Tensor& tensor) const {
  const Signature::Parameter& declared = signature_.parameters[parameter];
  for (size_t d = 0; d < tensor.shape.size(); ++d) {
    if (tensor.shape[d] != evaluate(declared.shape[d]))
      mismatch(parameter, "extent", d, tensor.shape[d], declared.shape[d]);
    if (tensor.shape[d] > kLongestInt32Extent && is_int32(signature_, declared.shape[d])) {
      throw wrong(declared, "has extent {} in dimension {}, but an extent of type int32 may be at most {}",
                  tensor.shape[d], d, kLongestInt32Extent)
          .note("make it a size of type int64, as T.dynamic(\"n\", \"int64\") is");
    }
  }
  if (is_empty(tensor)) return;
  for (size_t d = 0; d < tensor.shape.size(); ++d) {
    if (tensor.shape[d] > 1 && stride_of(tensor, d) != evaluate(declared.strides[d]))
      mismatch(parameter, "stride", d, stride_of(tensor, d), declared.strides[d]);
  }
}

void Binding::mismatch(size_t parameter, std::string_view what, size_t dimension, int64_t given,
                       const Formula& wanted) const {
  const Signature::Parameter& declared = signature_.parameters[parameter];
  Error error =
      wrong(declared, "has {} {} in dimension {}, but the kernel takes {}", what, given, dimension, explain(wanted));
  error.note("'{}' is {}", declared.name, describe(signature_, declared));
  for (size_t index = 0; index < signature_.values.size(); ++index) {
    if (std::ranges::count(wanted.steps, Formula::Step{Op::Value, static_cast<int64_t>(index)}) == 0) continue;
    error.note("{} = {} comes from argument '{}'", signature_.values[index].name, values_[index],
               signature_.parameters[givers_[index]].name);
  }
  throw error;
}

int64_t Binding::evaluate(const Formula& formula) const {
  // Most formulas are one step.
  if (const Formula::Step& step = formula.steps.front(); formula.steps.size() == 1)
    return step.op == Op::Constant ? step.operand : values_[step.operand];
  const std::optional<int64_t> result = formula.evaluate(values());
  if (!result)
    fail(ErrorCode::InvalidArgument, "{} overflows or divides by zero at these sizes", spell(signature_, formula));
  return *result;
}

std::string Binding::explain(const Formula& formula) const {
  const std::string text = spell(signature_, formula);
  return formula.as_constant() ? text : format("{} = {}", text, evaluate(formula));
}

MemoryRange Binding::range(size_t parameter) const {
  const Tensor* tensor = tensor_at(parameter);
  const Signature::Parameter& declared = signature_.parameters[parameter];
  __int128_t elements = tensor && !is_empty(*tensor) ? 1 : 0;
  for (size_t d = 0; elements > 0 && d < tensor->shape.size(); ++d) {
    elements += __int128_t{tensor->shape[d] - 1} * stride_of(*tensor, d);
    if (elements <= 0 || elements >= INT64_MAX / declared.type.bytes())
      throw wrong(declared, "has shape [{}], and with its strides fits in no memory", join(tensor->shape, ", "));
  }
  return {declared.name, static_cast<const std::byte*>(address(parameter)),
          static_cast<size_t>(declared.type.bytes_of(static_cast<int64_t>(elements)))};
}

}  // namespace tilert::runtime
