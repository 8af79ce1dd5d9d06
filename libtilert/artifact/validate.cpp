#include <algorithm>

#include "artifact/limits.h"
#include "artifact/serialize.h"
#include "support/error.h"

namespace tilert {
namespace {

class Validator {
 public:
  explicit Validator(const Artifact& artifact) : artifact_(artifact), signature_(artifact.signature) {}

  void run(std::span<const Variant> variants) const {
    limit(signature_.parameters.size(), kMaxParameters, "parameters");
    limit(signature_.values.size(), kMaxValues, "dynamic sizes and integer parameters");
    for (const Signature::Parameter& parameter : signature_.parameters) check(parameter);
    for (const Signature::Value& value : signature_.values) check(value);
    require(!variants.empty(), "it has no variant");
    for (const Variant& variant : variants) check(variant);
  }

 private:
  void require(bool holds, std::string_view otherwise) const {
    if (!holds) fail(ErrorCode::InvalidArgument, "the artifact of '{}' is not valid: {}", artifact_.name, otherwise);
  }

  void limit(size_t count, size_t most, std::string_view what) const {
    if (count > most)
      fail(ErrorCode::Unsupported, "'{}' has {} {}, and a kernel may have {}", artifact_.name, count, what, most);
  }

  static bool is_index(int32_t index, const auto& items) { return index >= 0 && index < std::ssize(items); }
  bool is_tensor(int32_t index) const {
    return is_index(index, signature_.parameters) && signature_.parameters[index].is_tensor;
  }

  void check(std::span<const Formula> formulas) const {
    for (const Formula& formula : formulas)
      require(formula.is_well_formed(signature_.values.size()), "a formula is malformed");
  }

  void check(const Signature::Parameter& parameter) const {
    require(parameter.shape.size() == parameter.strides.size(), "a tensor's shape and strides differ in rank");
    require(parameter.is_tensor || (parameter.shape.empty() && parameter.type.lanes == 1), "a scalar has a shape");
    check(parameter.shape);
    check(parameter.strides);
  }

  void check(const Signature::Value& value) const {
    require(!value.type.is_float() && value.type.lanes == 1, "a size is not an integer");
    if (value.parameter == -1) return;
    require(is_index(value.parameter, signature_.parameters) && !is_tensor(value.parameter) &&
                signature_.parameters[value.parameter].type == value.type,
            "a size comes from no scalar parameter of its type");
  }

  void check(const Variant& variant) const {
    limit(variant.workspace.size(), kMaxWorkspacePieces, "workspace buffers");
    check(variant.workspace);
    for (const Constraint& constraint : variant.constraints) check(constraint);
    for (const Launch& launch : variant.launches) check(launch, variant);
  }

  void check(const Constraint& constraint) const {
    require(constraint.kind <= Constraint::Kind::AtLeast, "a constraint is of no known kind");
    require(constraint.kind == Constraint::Kind::AtLeast || constraint.bound > 0, "a divisor is not positive");
    require(constraint.kind != Constraint::Kind::Aligned || is_tensor(constraint.parameter),
            "an alignment is that of no tensor");
    check({&constraint.value, 1});
  }

  void check(const Launch& launch, const Variant& variant) const {
    constexpr int32_t kMostThreads = 1024;
    limit(launch.arguments.size(), kMaxLaunchArguments, "arguments to one launch");
    limit(launch.tensor_maps.size(), kMaxTensorMaps, "tensor maps in one launch");
    require(launch.threads >= 1 && launch.threads <= kMostThreads, "a block's thread count is out of range");
    require(launch.shared_bytes >= 0 && launch.shared_bytes <= INT32_MAX, "a block's shared memory is out of range");
    require(std::ranges::all_of(launch.cluster, [](int32_t side) { return side >= 1 && side <= kMaxClusterBlocks; }) &&
                launch.cluster_blocks() <= kMaxClusterBlocks,
            "a cluster's size is out of range");
    check(launch.grid);
    for (const TensorMapPlan& map : launch.tensor_maps) check(map);
    for (const LaunchArgument& argument : launch.arguments)
      require(exists(argument, launch, variant), "a launch has an argument that does not exist");
  }

  bool exists(const LaunchArgument& argument, const Launch& launch, const Variant& variant) const {
    switch (argument.kind) {
      case LaunchArgument::Kind::Parameter: return is_index(argument.index, signature_.parameters);
      case LaunchArgument::Kind::Value: return is_index(argument.index, signature_.values);
      case LaunchArgument::Kind::Workspace: return is_index(argument.index, variant.workspace);
      case LaunchArgument::Kind::TensorMap: return is_index(argument.index, launch.tensor_maps);
    }
    return false;
  }

  void check(const TensorMapPlan& map) const {
    const size_t rank = map.extents.size();
    require(is_tensor(map.parameter), "a tensor map is that of no tensor");
    require(rank <= kMaxTensorMapRank && map.box.size() == rank && map.byte_strides.size() + 1 == rank,
            "a tensor map's rank is out of range");
    require(std::ranges::all_of(map.box, [](int32_t extent) { return extent > 0; }), "a tensor map's box is empty");
    require(std::ranges::count(std::array{0, 32, 64, 128}, map.swizzle_bytes) == 1, "a swizzle is of no known width");
    check(map.extents);
    check(map.byte_strides);
  }

  const Artifact& artifact_;
  const Signature& signature_;
};

}  // namespace

void validate(const Artifact& artifact) { Validator(artifact).run(artifact.variants); }

void validate(const Artifact& artifact, const Variant& variant) { Validator(artifact).run({&variant, 1}); }

}  // namespace tilert
