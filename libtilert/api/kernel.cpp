#include "api/kernel.h"

#include "api/boundary.h"
#include "api/dtype.h"
#include "api/lists.h"
#include "api/source.h"
#include "autotune/parallel.h"
#include "autotune/request.h"
#include "runtime/binding.h"

using namespace tilert;
using namespace tilert::api;

namespace {

std::vector<runtime::Kernel::Choice> choices_of(const std::vector<Configuration>& configurations) {
  std::vector<runtime::Kernel::Choice> choices;
  for (const Configuration& one : configurations) choices.push_back({one.code.artifact, one.tuning.sizes});
  return choices;
}

}  // namespace

std::unique_ptr<tilert_kernel> api::load_winners(Context& context, const std::shared_ptr<OpenDevice>& device,
                                                 const compiler::Request& request,
                                                 const std::vector<store::Tuning>& tunings, bool are_pinned) {
  std::map<Parameters, Context::Obtained> winners;
  for (const store::Tuning& tuning : tunings) winners.try_emplace(tuning.configuration);
  autotune::for_each_in_parallel(winners.size(), [&](size_t index) {
    auto& [configuration, code] = *std::next(winners.begin(), static_cast<ptrdiff_t>(index));
    code = context.obtain(autotune::configured(request, configuration));
  });
  std::vector<Configuration> configurations;
  for (const store::Tuning& tuning : tunings)
    configurations.push_back({winners.at(tuning.configuration), tuning, are_pinned});
  return std::make_unique<tilert_kernel>(device, std::move(configurations));
}

std::unique_ptr<tilert_kernel> api::load_best(Context& context, const std::shared_ptr<OpenDevice>& device,
                                              const Request& given) {
  const compiler::Request request = device->aim(given);
  if (!given.pinned.empty()) return load_winners(context, device, request, given.pinned, true);
  std::vector<store::Tuning> tunings;
  if (given.uses_tuning) tunings = context.find_tunings(request, device->properties().model);
  try {
    if (!tunings.empty()) return load_winners(context, device, request, tunings);
  } catch (const Error& error) {
    // A winner may be another model's, or another compiler's.
    if (autotune::is_about_the_machine(error) || !context.may_compile(request)) throw;
    context.log(TILERT_LOG_WARNING, format("the tuning of '{}' no longer works, so its defaults are used: {}",
                                           request.entry, error.message()));
  }
  return load_winners(context, device, request, {store::Tuning()});
}

tilert_kernel::tilert_kernel(std::shared_ptr<OpenDevice> device, std::vector<Configuration> configurations)
    : device_(std::move(device)),
      configurations_(std::move(configurations)),
      loaded_(device_->device(), choices_of(configurations_)) {
  const Signature& signature = loaded_.signature();
  for (const Signature::Value& value : signature.values) {
    if (value.parameter < 0) size_names_.push_back(value.name.c_str());
  }
  for (const Signature::Parameter& parameter : signature.parameters) {
    Shape& shape = shapes_.emplace_back();
    for (const Formula& extent : parameter.shape) {
      shape.extents.push_back(extent.as_constant().value_or(-1));
      shape.texts.push_back(runtime::spell(signature, extent));
    }
    for (const std::string& text : shape.texts) shape.text_pointers.push_back(text.c_str());
  }
  for (const Configuration& one : configurations_)
    lists_.push_back({to_list(one.tuning.configuration), to_list(one.tuning.sizes)});
}

tilert_kernel_info tilert_kernel::info() const {
  const Artifact& artifact = *configurations_.front().code.artifact;
  return {.name = artifact.name.c_str(),
          .target = artifact.target.c_str(),
          .parameter_count = shapes_.size(),
          .configuration_count = configurations_.size(),
          .size_names = size_names_.data(),
          .size_count = size_names_.size()};
}

tilert_parameter_info tilert_kernel::parameter(size_t index) const {
  const Signature::Parameter& declared = item_at(loaded_.signature().parameters, index, "parameter");
  const auto flag = [](bool is_set, uint64_t bit) { return is_set ? bit : 0; };
  return {.name = declared.name.c_str(),
          .flags = flag(declared.is_tensor, TILERT_PARAMETER_TENSOR) | flag(declared.is_read, TILERT_PARAMETER_READ) |
                   flag(declared.is_written, TILERT_PARAMETER_WRITTEN) |
                   flag(declared.is_output, TILERT_PARAMETER_OUTPUT),
          .dtype = to_dlpack(declared.type),
          .rank = static_cast<int32_t>(declared.shape.size()),
          .shape = shapes_[index].extents.data(),
          .shape_text = shapes_[index].text_pointers.data()};
}

tilert_configuration_info tilert_kernel::configuration(size_t index) const {
  const auto& [code, tuning, is_pinned] = item_at(configurations_, index, "configuration");
  const auto& [defines, sizes] = lists_[index];
  const int32_t tuned =
      tuning.device_model == device_->properties().model ? TILERT_ORIGIN_TUNED : TILERT_ORIGIN_TUNED_ARCHITECTURE;
  const int32_t untuned = is_pinned ? TILERT_ORIGIN_PINNED : TILERT_ORIGIN_DEFAULT;
  return {.defines = defines.data(),
          .define_count = defines.size(),
          .sizes = sizes.data(),
          .size_count = sizes.size(),
          .device_model = tuning.device_model.c_str(),
          .microseconds = tuning.microseconds,
          .origin = tuning.target.empty() ? untuned : tuned,
          .compiled = code.was_compiled ? 1 : 0};
}

tilert_error* tilert_kernel_create(tilert_context* context, tilert_device* device, const tilert_request* request,
                                   tilert_kernel** out_kernel) {
  return create(out_kernel, "out_kernel", [&] {
    return load_best(*required(context, "context").shared, required(device, "device").open, read_request(request));
  });
}

void tilert_kernel_release(tilert_kernel* kernel) { delete kernel; }

tilert_error* tilert_kernel_get_info(const tilert_kernel* kernel, tilert_kernel_info* out_info) {
  return guard([&] { write_struct(out_info, required(kernel, "kernel").info()); });
}

tilert_error* tilert_kernel_get_parameter(const tilert_kernel* kernel, size_t index, tilert_parameter_info* out_info) {
  return guard([&] { write_struct(out_info, required(kernel, "kernel").parameter(index)); });
}

tilert_error* tilert_kernel_get_configuration(const tilert_kernel* kernel, size_t index,
                                              tilert_configuration_info* out_info) {
  return guard([&] { write_struct(out_info, required(kernel, "kernel").configuration(index)); });
}

tilert_error* tilert_kernel_configuration_at(const tilert_kernel* kernel, const tilert_size* sizes, size_t size_count,
                                             size_t* out_index) {
  return guard([&] {
    required(out_index, "out_index") = required(kernel, "kernel").loaded().choice_at(read_sizes(sizes, size_count));
  });
}

tilert_error* tilert_kernel_shape_at(const tilert_kernel* kernel, const tilert_size* sizes, size_t size_count,
                                     size_t parameter, size_t capacity, int64_t* out_shape) {
  return guard([&] {
    const Signature& signature = required(kernel, "kernel").loaded().signature();
    const Signature::Parameter& declared = item_at(signature.parameters, parameter, "parameter");
    const std::vector<int64_t> extents = runtime::evaluate(signature, declared.shape, read_sizes(sizes, size_count));
    if (extents.size() > capacity)
      fail(ErrorCode::InvalidArgument, "'{}' has rank {}, but 'capacity' is {}", declared.name, extents.size(),
           capacity);
    if (!extents.empty()) std::ranges::copy(extents, &required(out_shape, "out_shape"));
  });
}

tilert_error* tilert_kernel_workspace_at(const tilert_kernel* kernel, const tilert_size* sizes, size_t size_count,
                                         size_t* out_bytes) {
  return guard([&] {
    required(out_bytes, "out_bytes") =
        required(kernel, "kernel").loaded().workspace_bytes(read_sizes(sizes, size_count));
  });
}
