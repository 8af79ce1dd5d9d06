#include "compiler/plan.h"

#include <algorithm>

#include "codegen/codegen.h"
#include "compiler/formulas.h"
#include "ir/hardware_ops.h"
#include "ir/linear.h"
#include "ir/walk.h"
#include "support/error.h"

namespace tilert::compiler {
namespace {

class Planner {
 public:
  explicit Planner(const ir::Program& program) : program_(program), values_(launch_values(program)) {}

  Signature signature() const {
    Signature signature;
    for (const ir::Parameter& parameter : program_.parameters) signature.parameters.push_back(describe(parameter));
    for (const ir::Var& value : values_) {
      const int32_t giver = index_of([&](const ir::Parameter& each) { return each.scalar.node() == value.node(); });
      signature.values.push_back({value->name, value.type(), giver});
    }
    for (const ir::Kernel& kernel : program_.kernels) {
      signature.takes_addresses |= ir::contains<ir::PlaceTensor>(kernel.body);
      for (const ir::Touch& touch : ir::touches(kernel.body)) {
        const int32_t index = index_of_tensor(ir::storage_of(touch.buffer));
        if (index < 0) continue;
        signature.parameters[index].is_read |= touch.reads();
        signature.parameters[index].is_written |= touch.writes();
      }
    }
    return signature;
  }

  Variant variant(const passes::Assumptions& assumptions) const {
    Variant variant{.constraints = constraints(assumptions)};
    for (const ir::BufferRef& piece : program_.workspace) {
      ir::Expr bytes = ir::constant(piece->type.bytes(), kInt64);
      for (const ir::Expr& extent : piece->shape) bytes = bytes * ir::widen(extent);
      variant.workspace.push_back(to_formula(bytes, values_, piece->location));
    }
    for (size_t index = 0; index < program_.kernels.size(); ++index) variant.launches.push_back(launch(index));
    return variant;
  }

 private:
  /// Of the parameter that matches, or -1.
  int32_t index_of(auto matches) const {
    const auto found = std::ranges::find_if(program_.parameters, matches);
    return found == program_.parameters.end() ? -1 : static_cast<int32_t>(found - program_.parameters.begin());
  }
  int32_t index_of_tensor(const ir::BufferRef& tensor) const {
    return index_of([&](const ir::Parameter& each) { return each.tensor == tensor; });
  }

  std::vector<Formula> formulas(const std::vector<ir::Expr>& expressions, const Location& where) const {
    std::vector<Formula> result;
    result.reserve(expressions.size());
    for (const ir::Expr& expr : expressions) result.push_back(to_formula(expr, values_, where));
    return result;
  }

  Signature::Parameter describe(const ir::Parameter& parameter) const {
    const ir::BufferRef& tensor = parameter.tensor;
    if (!tensor) return {.name = parameter.name(), .type = parameter.scalar.type()};
    return {.name = parameter.name(),
            .type = tensor->type,
            .is_tensor = true,
            .shape = formulas(tensor->shape, tensor->location),
            .strides = formulas(tensor->element_strides(), tensor->location),
            .is_output = parameter.is_output};
  }

  std::vector<Constraint> constraints(const passes::Assumptions& assumptions) const {
    using enum Constraint::Kind;
    std::vector<Constraint> all;
    for (const size_t parameter : assumptions.aligned)
      all.push_back({.kind = Aligned, .parameter = static_cast<int32_t>(parameter), .bound = assumptions.alignment});
    for (const auto& [size, factor] : assumptions.multiples)
      all.push_back({.kind = Multiple, .value = Formula::value(static_cast<int64_t>(size)), .bound = factor});
    for (const size_t parameter : assumptions.nonempty) {
      const ir::Buffer& tensor = *program_.parameters[parameter].tensor;
      for (const Formula& extent : formulas(tensor.shape, tensor.location)) {
        const auto says_so = [&](const Constraint& other) { return other.kind == AtLeast && other.value == extent; };
        if (extent.as_constant().value_or(0) < 1 && std::ranges::none_of(all, says_so))
          all.push_back({.kind = AtLeast, .value = extent, .bound = 1});
      }
    }
    return all;
  }

  Launch launch(size_t index) const {
    const ir::Kernel& kernel = program_.kernels[index];
    Launch launch{.function = codegen::function_name(program_, index),
                  .threads = static_cast<int32_t>(kernel.threads),
                  .shared_bytes = kernel.shared_bytes,
                  .entry_registers = static_cast<int32_t>(ir::entry_registers(kernel)),
                  .is_cooperative = ir::contains<ir::GridBarrier>(kernel.body),
                  .may_start_early = ir::contains<ir::AwaitPreviousKernel>(kernel.body)};
    std::ranges::copy(kernel.cluster, launch.cluster.begin());
    for (size_t axis = 0; axis < 3; ++axis) launch.grid[axis] = to_formula(kernel.grid[axis], values_, kernel.location);
    const auto pass_each = [&](LaunchArgument::Kind kind, const auto& items) {
      for (int32_t item = 0; item < std::ssize(items); ++item) launch.arguments.push_back({kind, item});
    };
    pass_each(LaunchArgument::Kind::Parameter, program_.parameters);
    pass_each(LaunchArgument::Kind::Value, program_.sizes);
    pass_each(LaunchArgument::Kind::Workspace, program_.workspace);
    pass_each(LaunchArgument::Kind::TensorMap, kernel.tensor_maps);
    for (const ir::TensorMap& map : kernel.tensor_maps) launch.tensor_maps.push_back(recipe(map));
    return launch;
  }

  TensorMapPlan recipe(const ir::TensorMap& map) const {
    const ir::Buffer& tensor = *map.tensor;
    const int32_t parameter = index_of_tensor(ir::storage_of(map.tensor));
    expect(parameter >= 0, "a tensor map is that of a parameter");
    const std::vector<ir::Expr> strides = tensor.element_strides();
    // TMA sees 4-bit elements as bytes.
    const int64_t packing = tensor.type.is_packed() ? 2 : 1;
    std::vector<ir::Expr> byte_strides;
    for (int dim = tensor.rank() - 2; dim >= 0; --dim)
      byte_strides.push_back(strides[dim] * tensor.type.bytes() / packing);
    std::vector<ir::Expr> extents(tensor.shape.rbegin(), tensor.shape.rend());
    std::vector<int64_t> box = map.box;
    extents[0] = extents[0] / packing;
    box[0] /= packing;
    return {.parameter = parameter,
            .extents = formulas(extents, tensor.location),
            .byte_strides = formulas(byte_strides, tensor.location),
            .box = {box.begin(), box.end()},
            .swizzle_bytes = static_cast<int32_t>(map.swizzle_bytes)};
  }

  const ir::Program& program_;
  std::vector<ir::Var> values_;
};

}  // namespace

Signature signature_of(const ir::Program& program) { return Planner(program).signature(); }

Variant plan_variant(const passes::Lowered& lowered) { return Planner(lowered.program).variant(lowered.assumptions); }

}  // namespace tilert::compiler
