#include "api/tune.h"

#include "api/boundary.h"
#include "api/dtype.h"
#include "api/kernel.h"
#include "api/lists.h"

namespace tilert::api {
namespace {

/// Every way to take one value from each axis, each converted by `read`.
template <class Axis, class Read>
auto combinations_of(const Axis* axes, size_t count, std::string_view name, Read read) {
  auto all = autotune::combinations(read_named(axes, count, name, [&](const Axis& axis) {
    if (axis.value_count == 0) fail(ErrorCode::InvalidArgument, "the axis '{}' has no values", axis.name);
    std::vector<decltype(read(*axis.values))> values;
    for (const auto& value : required_array(axis.values, axis.value_count, "values")) values.push_back(read(value));
    return values;
  }));
  autotune::drop_repeats(all);
  return all;
}

/// A copy on the host, so that the caller's memory is neither written nor needed later.
autotune::Array read_array(runtime::Device& device, const tilert_tensor& tensor, const std::string& name) {
  const std::optional<DType> type = from_dlpack(tensor.dtype);
  if (!type) fail(ErrorCode::InvalidArgument, "the tensor for '{}' has an unknown dtype", name);
  require_not_negative(tensor.rank, "rank");
  const std::span<const int64_t> shape = required_array(tensor.shape, tensor.rank, "shape");
  autotune::Array array{type->element(), {shape.begin(), shape.end()}, "", "the tensor given"};
  int64_t count = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (tensor.strides && shape[d] > 1 && tensor.strides[d] != count)
      fail(ErrorCode::InvalidArgument, "the tensor for '{}' must be row-major with no gaps", name);
    constexpr int64_t kMostElements = int64_t{1} << 48;
    if (shape[d] < 0 || __builtin_mul_overflow(count, shape[d], &count) || count > kMostElements)
      fail(ErrorCode::InvalidArgument, "the tensor for '{}' has the shape [{}]", name, join(shape, ", "));
  }
  if (type->lanes > 1) array.shape.push_back(type->lanes);
  array.bytes.resize(type->bytes_of(count));
  if (count > 0 && !address_of(tensor))
    fail(ErrorCode::InvalidArgument, "the data of the tensor for '{}' is NULL", name);
  const bool is_on_gpu = tensor.memory.kind == TILERT_MEMORY_CUDA || tensor.memory.kind == TILERT_MEMORY_ROCM;
  if (is_on_gpu && device.properties().memory == runtime::Memory::Host)
    fail(ErrorCode::InvalidArgument, "the tensor for '{}' is on a GPU, where {} cannot read it", name,
         device.properties().name);
  device.copy(array.bytes.data(), address_of(tensor), array.bytes.size(), 0);
  return array;
}

/// All that the options ask for.
struct Plan {
  Plan(runtime::Device& device, const compiler::Request& request, const tilert_tune_options& options)
      : search{request} {
    if (request.plain) fail(ErrorCode::InvalidArgument, "a request with TILERT_REQUEST_PLAIN cannot be tuned");
    read_rules(options);
    if (options.space_count > 0) {
      search.candidates = combinations_of(options.space, options.space_count, "space",
                                          [](const char* value) { return required_text(value, "values[]"); });
    }
    for (const char* text : required_array(options.constraints, options.constraint_count, "constraints"))
      search.constraints.push_back({required_text(text, "constraints[]")});
    points = combinations_of(options.sizes, options.size_count, "sizes", [](int64_t size) {
      if (size < 1) fail(ErrorCode::InvalidArgument, "a size to tune at is {}, but must be 1 or more", size);
      return autotune::Number(size);
    });
    read_inputs(device, options);
  }

  void read_rules(const tilert_tune_options& options) {
    require_known_flags(
        options.flags,
        TILERT_TUNE_IN_PROCESS | TILERT_TUNE_AGAIN | TILERT_TUNE_ALLOW_WEAK_REFERENCE | TILERT_TUNE_ONLY_THESE_SIZES,
        "the tuning");
    require_not_negative(options.budget_seconds, "budget_seconds");
    require_not_negative(options.timeout_seconds, "timeout_seconds");
    require_not_negative(options.tolerance, "tolerance");
    if (options.budget_seconds > 0) search.budget = autotune::Seconds(options.budget_seconds);
    if (options.timeout_seconds > 0) search.timeout = autotune::Seconds(options.timeout_seconds);
    if (options.tolerance > 0) search.tolerance = options.tolerance;
    search.again = (options.flags & TILERT_TUNE_AGAIN) != 0;
    search.allow_weak_reference = (options.flags & TILERT_TUNE_ALLOW_WEAK_REFERENCE) != 0;
    search.check_other_sizes = (options.flags & TILERT_TUNE_ONLY_THESE_SIZES) == 0;
  }

  void read_inputs(runtime::Device& device, const tilert_tune_options& options) {
    autotune::Supplied supplied;
    for (const tilert_tune_input& input : required_array(options.inputs, options.input_count, "inputs")) {
      const std::string name = required_text(input.name, "inputs[].name");
      const auto give_scalar = [&](autotune::Number number) {
        for (autotune::Point& point : points) point.emplace(name, number);
      };
      switch (input.kind) {
        case TILERT_INPUT_TENSOR: supplied.inputs[name] = read_array(device, required(input.tensor, name), name); break;
        case TILERT_INPUT_EXPECTED:
          supplied.expected[name] = read_array(device, required(input.tensor, name), name);
          break;
        case TILERT_INPUT_RANGE: supplied.ranges[name] = {input.low, input.high}; break;
        case TILERT_INPUT_INTEGER: give_scalar(input.integer); break;
        case TILERT_INPUT_REAL: give_scalar(input.real); break;
        default:
          fail(ErrorCode::InvalidArgument, "the input '{}' has kind {}, which is no TILERT_INPUT_*", name, input.kind);
      }
    }
    search.supplied = std::make_shared<autotune::Supplied>(std::move(supplied));
  }

  autotune::Search search;
  std::vector<autotune::Point> points;
};

void tell_callback(const tilert_tune_options& options, const Sizes& sizes, const store::Trial& trial, size_t done,
                   size_t total) {
  if (!options.progress) return;
  const std::vector<tilert_size> size_list = to_list(sizes);
  const std::vector<tilert_define> defines = to_list(trial.configuration);
  const tilert_tune_progress progress{.struct_size = sizeof progress,
                                      .sizes = size_list.data(),
                                      .size_count = size_list.size(),
                                      .defines = defines.data(),
                                      .define_count = defines.size(),
                                      .status = static_cast<int64_t>(trial.status),
                                      .microseconds = trial.microseconds,
                                      .reason = trial.reason.c_str(),
                                      .done = done,
                                      .total = total};
  if (options.progress(options.progress_user_data, &progress) != 0)
    fail(ErrorCode::Cancelled, "tuning was stopped by its progress callback");
}

}  // namespace

Workshop::Workshop(Context& context, const OpenDevice& device, const autotune::WorkerOptions* worker)
    : tester_(worker ? autotune::worker_tester(*worker, device.properties().name)
                     : autotune::local_tester(device.device())),
      facilities_{.tester = *tester_,
                  .device = device.properties(),
                  .assemble = device.device()->assembler(),
                  .store = context.store(),
                  .compile = [&context](const compiler::Request& request) { return context.compile(request); },
                  .worker = worker ? std::optional(*worker) : std::nullopt} {}

KernelTask edition::plan_tuning(std::shared_ptr<Context> context, std::shared_ptr<OpenDevice> device,
                                const compiler::Request& request, const tilert_tune_options& options) {
  if (context->is_frozen()) fail(ErrorCode::NotBuilt, "the context is frozen, so it tunes nothing");
  Plan plan(*device->device(), request, options);
  plan.search.worker_memory = context->worker().memory_bytes;
  // Of the options, only the flags and the callback are used from here on.
  return [context = std::move(context), device = std::move(device), plan, options](const std::stop_token& stop,
                                                                                   const auto& tell) {
    const Workshop workshop(*context, *device,
                            (options.flags & TILERT_TUNE_IN_PROCESS) != 0 ? nullptr : &context->worker());
    autotune::Facilities facilities = workshop.facilities();
    facilities.stop = stop;
    autotune::Tuner tuner(facilities, plan.search);
    std::vector<Sizes> sizes;
    for (const autotune::Point& point : plan.points) sizes.push_back(tuner.expect(point));
    std::vector<store::Tuning> tunings;
    for (size_t index = 0; index < sizes.size(); ++index) {
      const auto tried = [&](const store::Trial& trial, size_t done, size_t total) {
        tell(index * total + done, sizes.size() * total);
        tell_callback(options, sizes[index], trial, done, total);
      };
      const auto notice = [&](autotune::Severity severity, const std::string& text) {
        context->log(severity == autotune::Severity::Warning ? TILERT_LOG_WARNING : TILERT_LOG_INFO,
                     format("tuning '{}': {}", tuner.entry(), text));
      };
      autotune::Result result = tuner.tune(plan.points[index], tried, notice);
      if (result.fate == autotune::Result::Fate::DeviceBusy)
        context->log(TILERT_LOG_WARNING, format("{} was busy with other work, so the tuning of '{}' is not stored",
                                                device->properties().name, tuner.entry()));
      tunings.push_back(std::move(result.tuning));
    }
    return load_winners(*context, device, plan.search.request, tunings);
  };
}

}  // namespace tilert::api
