#include "runtime/loaded_artifact.h"

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <optional>

#include "support/error.h"
#include "support/integer.h"

namespace tilert::runtime {
namespace {

using boost::container::static_vector;

bool holds(const Constraint& constraint, const Binding& binding) {
  switch (constraint.kind) {
    case Constraint::Kind::Aligned: return binding.word(constraint.parameter) % constraint.bound == 0;
    case Constraint::Kind::Multiple: return binding.evaluate(constraint.value) % constraint.bound == 0;
    case Constraint::Kind::AtLeast: return binding.evaluate(constraint.value) >= constraint.bound;
  }
  return false;
}

const Constraint* first_broken(const Variant& variant, const Binding& binding) {
  const auto broken = std::ranges::find_if(variant.constraints, [&](const auto& one) { return !holds(one, binding); });
  return broken == variant.constraints.end() ? nullptr : &*broken;
}

std::string explain(const Constraint& broken, const Signature& signature, const Binding& binding) {
  if (broken.kind == Constraint::Kind::Aligned) {
    return format("argument '{}' is at address {:#x}, but the kernel needs a multiple of {}",
                  signature.parameters[broken.parameter].name, binding.word(broken.parameter), broken.bound);
  }
  return format("{}, but the kernel needs {} {}", binding.explain(broken.value),
                broken.kind == Constraint::Kind::Multiple ? "a multiple of" : "at least", broken.bound);
}

bool is_skipped(const Launch& launch, const Binding& binding) {
  return std::ranges::any_of(launch.grid, [&](const Formula& extent) { return binding.evaluate(extent) <= 0; });
}

/// One walk through the launches of a variant.
class Run {
 public:
  Run(const Device& device, const Signature& signature, const Variant& variant, const Binding& binding,
      const LaunchOptions& options)
      : device_(device), variant_(variant), signature_(signature), binding_(binding), options_(options) {
    if (!variant.workspace.empty()) divide_workspace();
    if (device.properties().checks_bounds) list_memory();
  }

  void on(const Module& module) {
    const Device::Scope scope(device_);
    // A mistake in a later launch must show before the first has run. Going backwards leaves the first prepared.
    std::optional<LaunchCall> first;
    size_t end = 0;
    for (size_t index = variant_.launches.size(); index-- > 0;) {
      if (const std::optional<LaunchCall> call = prepare(index)) {
        first = call;
        end = std::max(end, index + 1);
      }
    }
    if (!first) return;
    module.launch(*first);
    for (size_t index = first->index + 1; index < end; ++index) {
      if (const std::optional<LaunchCall> call = prepare(index)) module.launch(*call);
    }
  }

 private:
  void divide_workspace() {
    const auto base = std::bit_cast<uintptr_t>(options_.workspace);
    size_t needed = 0;
    for (const Formula& piece : variant_.workspace) {
      pieces_.push_back(std::bit_cast<std::byte*>(base + needed));
      needed = end_of_piece(needed, binding_.evaluate(piece));
    }
    const size_t given = options_.workspace ? options_.workspace_bytes : 0;
    if (needed > given)
      fail(ErrorCode::InvalidArgument, "the workspace has {} bytes, but this launch needs {}", given, needed);
    if (needed > 0 && base % Variant::kWorkspaceAlignment != 0) {
      fail(ErrorCode::InvalidArgument, "the workspace is at address {:#x}, but the kernel needs a multiple of {}", base,
           Variant::kWorkspaceAlignment);
    }
  }

  void list_memory() {
    for (size_t index = 0; index < signature_.parameters.size(); ++index) {
      if (signature_.parameters[index].is_tensor) memory_.push_back(binding_.range(index));
    }
    for (size_t index = 0; index < pieces_.size(); ++index) {
      const int64_t bytes = std::max<int64_t>(binding_.evaluate(variant_.workspace[index]), 0);
      memory_.push_back({"workspace", pieces_[index], static_cast<size_t>(bytes)});
    }
  }

  /// Empty if the grid is. What it points to lasts until another launch is prepared.
  std::optional<LaunchCall> prepare(size_t index) {
    const Launch& launch = variant_.launches[index];
    std::array<int64_t, 3> grid;
    std::ranges::transform(launch.grid, grid.begin(), [&](const Formula& extent) { return binding_.evaluate(extent); });
    if (std::ranges::min(grid) <= 0) return std::nullopt;

    LaunchCall call{
        index, {}, arguments_.data(), options_.stream, {memory_.data(), memory_.size()}, options_.is_dependent};
    const DeviceProperties& device = device_.properties();
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      if (grid[axis] > device.max_grid[axis]) {
        throw Error(ErrorCode::InvalidArgument,
                    format("axis {} of the grid needs {} blocks, but {} allows {}", axis,
                           binding_.explain(launch.grid[axis]), device.name, device.max_grid[axis]))
            .note("split the launch, use larger tiles, or give T.Kernel its longest axis first");
      }
      if (grid[axis] % launch.cluster[axis] != 0) {
        fail(ErrorCode::InvalidArgument, "axis {} of the grid has {} blocks, which clusters of {} do not divide", axis,
             binding_.explain(launch.grid[axis]), launch.cluster[axis]);
      }
      call.grid[axis] = static_cast<uint32_t>(grid[axis]);
    }
    for (size_t map = 0; map < launch.tensor_maps.size(); ++map) encode(launch.tensor_maps[map], tensor_maps_[map]);
    std::ranges::transform(launch.arguments, arguments_.begin(),
                           [&](const LaunchArgument& argument) { return const_cast<void*>(locate(argument)); });
    return call;
  }

  void encode(const TensorMapPlan& plan, TensorMap& map) const {
    const Signature::Parameter& tensor = signature_.parameters[plan.parameter];
    TensorMapLayout layout{.address = binding_.address(plan.parameter),
                           .type = tensor.type,
                           .rank = static_cast<uint32_t>(plan.extents.size()),
                           .swizzle_bytes = plan.swizzle_bytes};
    const auto evaluate = [&](const Formula& formula) { return static_cast<uint64_t>(binding_.evaluate(formula)); };
    std::ranges::transform(plan.extents, layout.extents.begin(), evaluate);
    std::ranges::transform(plan.byte_strides, layout.byte_strides.begin(), evaluate);
    std::ranges::copy(plan.box, layout.box.begin());
    try {
      device_.encode_tensor_map(layout, map);
    } catch (Error& error) {
      error.note("the tensor map is that of argument '{}'", tensor.name);
      throw;
    }
  }

  /// Scalars are kept as 64 little-endian bits, so the same address serves for any narrower type.
  const void* locate(const LaunchArgument& argument) const {
    switch (argument.kind) {
      case LaunchArgument::Kind::Parameter: return &binding_.word(argument.index);
      case LaunchArgument::Kind::Value: return &binding_.values()[argument.index];
      case LaunchArgument::Kind::Workspace: return static_cast<const void*>(&pieces_[argument.index]);
      case LaunchArgument::Kind::TensorMap: return &tensor_maps_[argument.index];
    }
    bug("a launch argument is of no known kind");
  }

  std::array<TensorMap, kMaxTensorMaps> tensor_maps_;
  std::array<void*, kMaxLaunchArguments> arguments_;
  static_vector<std::byte*, kMaxWorkspacePieces> pieces_;
  static_vector<MemoryRange, kMaxParameters + kMaxWorkspacePieces> memory_;
  const Device& device_;
  const Variant& variant_;
  const Signature& signature_;
  const Binding& binding_;
  const LaunchOptions& options_;
};

}  // namespace

size_t end_of_piece(size_t offset, int64_t bytes) {
  // With at most kMaxWorkspacePieces of this size, their sum cannot overflow.
  constexpr int64_t kLargestPiece = int64_t{1} << 56;
  if (bytes > kLargestPiece) fail(ErrorCode::InvalidArgument, "these sizes need a workspace of over {} bytes", bytes);
  return offset + static_cast<size_t>(round_up(std::max<int64_t>(bytes, 0), Variant::kWorkspaceAlignment));
}

LoadedArtifact::LoadedArtifact(Device& device, std::shared_ptr<const Artifact> artifact)
    : device_(device), artifact_(std::move(artifact)) {
  for (const Variant& variant : artifact_->variants) modules_.push_back(device.load(*artifact_, variant));
}

void LoadedArtifact::launch(const Binding& binding, const LaunchOptions& options) const {
  const std::vector<Variant>& variants = artifact_->variants;
  for (size_t index = 0; index < variants.size(); ++index) {
    if (first_broken(variants[index], binding)) continue;
    Run(device_, artifact_->signature, variants[index], binding, options).on(*modules_[index]);
    return;
  }
  // No code has to suit a launch that does nothing.
  const Variant& last = variants.back();
  if (std::ranges::all_of(last.launches, [&](const Launch& launch) { return is_skipped(launch, binding); })) return;
  Error error(ErrorCode::InvalidArgument, explain(*first_broken(last, binding), artifact_->signature, binding));
  if (variants.size() == 1) error.note("'{}' was compiled with no general variant to fall back on", artifact_->name);
  throw error;
}

}  // namespace tilert::runtime
