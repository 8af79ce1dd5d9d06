#include "autotune/reference.h"

#include <algorithm>
#include <numeric>

#include "autotune/comparison.h"
#include "support/error.h"
#include "support/numeric.h"
#include "target/target.h"

namespace tilert::autotune {
namespace {

/// A kernel that reads narrow floats may round to them on the way, so a wide result is no more exact than they are.
/// Nothing is computed in 8 bits, so those count as bfloat16.
double tolerance_for(const Signature& signature, DType written, const Target& target) {
  // Matrix instructions cut both float32 operands to 10 bits of mantissa, which the plain lowering does not.
  constexpr double kTf32Tolerance = 0x1p-8;
  const bool has_tf32 = std::ranges::count(target.atoms, kFloat32, &MatrixAtom::input) > 0;
  if (!written.is_float()) return 0;
  double tolerance = tolerance_of(written);
  for (const Signature::Parameter& parameter : signature.parameters) {
    if (!parameter.is_tensor || !parameter.is_read) continue;
    tolerance = std::max(tolerance, std::min(tolerance_of(parameter.type), tolerance_of(kBFloat16)));
    if (has_tf32 && parameter.type == kFloat32) tolerance = std::max(tolerance, kTf32Tolerance);
  }
  return tolerance;
}

/// Elements of 4 bits are compared two at a time, and exactly.
DType compared_type(DType type) { return type.element().is_packed() ? kUInt8 : type.element(); }

/// "C[3, 17]", for the lane that lies `offset` lanes into the tensor's memory.
std::string name_element(const Workload& workload, size_t parameter, size_t offset) {
  const runtime::Tensor& tensor = workload.tensor(parameter);
  std::vector<size_t> outermost_first(tensor.shape.size());
  std::iota(outermost_first.begin(), outermost_first.end(), 0);
  std::ranges::stable_sort(outermost_first, std::greater(), [&](size_t d) { return tensor.strides[d]; });
  std::vector<int64_t> index(tensor.shape.size());
  auto rest = static_cast<int64_t>(offset * (tensor.type.element().is_packed() ? 2 : 1) / tensor.type.lanes);
  for (const size_t d : outermost_first) {
    if (tensor.shape[d] == 1 || tensor.strides[d] == 0) continue;
    index[d] = rest / tensor.strides[d];
    rest %= tensor.strides[d];
  }
  return format("{}[{}]", workload.signature().parameters[parameter].name, join(index, ", "));
}

std::string describe_value(std::span<const std::byte> contents, size_t offset, DType type) {
  const std::span<const std::byte> bytes = contents.subspan(offset * type.bytes(), type.bytes());
  if (type.is_float() && std::ranges::count(bytes, std::byte{kPoison}) == type.bytes()) return "unwritten";
  return format("{:.9g}", load_element(contents.data(), offset, type));
}

}  // namespace

Reference::Reference(Workload& workload, const runtime::Kernel& kernel, std::optional<double> tolerance)
    : tolerance_(tolerance) {
  workload.run(kernel);
  keep(workload, [&](size_t parameter) { return workload.read(parameter); });
}

Reference::Reference(Workload& workload, std::optional<double> tolerance) : tolerance_(tolerance) {
  keep(workload, [&](size_t parameter) {
    return workload.lay_out_as(parameter,
                               workload.supplied()->expected.at(workload.signature().parameters[parameter].name));
  });
}

void Reference::keep(const Workload& workload, const std::function<std::span<const std::byte>(size_t)>& contents_of) {
  const Signature& signature = workload.signature();
  for (size_t index = 0; index < signature.parameters.size(); ++index) {
    const Signature::Parameter& parameter = signature.parameters[index];
    if (!parameter.is_written) continue;
    const std::span<const std::byte> contents = contents_of(index);
    const Survey found = survey(contents, compared_type(parameter.type));
    leaves_gaps_ |= found.has_poison && parameter.type.is_float();
    if (const std::optional<size_t> at = found.first_non_finite; at && !weakness_) {
      weakness_ = format("the reference result {} is {}", name_element(workload, index, *at),
                         describe_value(contents, *at, parameter.type.element()));
    }
    outputs_.push_back({index, {contents.begin(), contents.end()}, found.typical_magnitude});
  }
  if (!weakness_ && std::ranges::all_of(outputs_, [](const Output& output) { return output.typical_magnitude == 0; }))
    weakness_ = "the reference writes nothing but zeros";
}

std::optional<std::string> Reference::find_difference(Workload& workload, const runtime::Kernel& kernel) const {
  workload.run(kernel);
  return difference_after(workload, kernel);
}

std::optional<std::string> Reference::difference_after(Workload& workload, const runtime::Kernel& kernel) const {
  const Target target = Target::named(kernel.device()->properties().target);
  for (const Output& output : outputs_) {
    const DType type = compared_type(workload.tensor(output.parameter).type);
    const std::span<const std::byte> got = workload.read(output.parameter);
    const double tolerance = tolerance_.value_or(tolerance_for(workload.signature(), type, target));
    const auto mismatch = compare(got, output.contents, type, tolerance, output.typical_magnitude);
    if (!mismatch) continue;
    return format("{} is {} where the reference is {}; {} of {} elements differ",
                  name_element(workload, output.parameter, mismatch->first), describe_value(got, mismatch->first, type),
                  describe_value(output.contents, mismatch->first, type), mismatch->count, got.size() / type.bytes());
  }
  return std::nullopt;
}

}  // namespace tilert::autotune
