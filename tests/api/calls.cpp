#include "api/calls.h"

#include <array>

namespace tilert::api_test {
namespace {

using Pass = const Tamperer&;

constexpr tilert_size kRows{"n", 70};

/// Has `call` make a handle, which it must do exactly if it succeeds, and releases it.
template <class Handle>
tilert_error* making(Pass pass, const char* name, void (*release)(Handle*), const auto& call) {
  static char rubbish = 0;
  auto* handle = reinterpret_cast<Handle*>(&rubbish);
  Handle** out = pass.required(name, &handle);
  tilert_error* error = call(out);
  if (out == nullptr) return error;
  EXPECT_EQ(handle == nullptr, error != nullptr);
  if (error == nullptr) release(handle);
  return error;
}

template <class Info, class... Arguments>
tilert_error* filling(Pass pass, auto function, Arguments... arguments) {
  Info info{sizeof info};
  return function(arguments..., pass.sized("out_info", &info));
}

tilert_error* opening(Pass pass, const auto& call) {
  const char* folder = pass.required("include_directories[]", "/nowhere");
  const tilert_module module{pass.required("modules[0].name", "extra"), pass.required("extra", "x = 1")};
  const tilert_source_options options{sizeof options, pass.required("include_directories", &folder), 1,
                                      pass.required("modules", &module), 1};
  return making(pass, "out_source", tilert_source_release,
                [&](tilert_source** out) { return call(pass.sized("options", &options), out); });
}

int32_t usual_tuning_code(int32_t with_compiler) {
  return (tilert_capabilities() & TILERT_CAN_TUNE) != 0 ? with_compiler : TILERT_ERROR_UNSUPPORTED;
}

}  // namespace

EveryCall::EveryCall() {
  driver_.cubin_result = cuda::Result::InvalidImage;  // It can read only PTX.
  device_ = make(tilert_device_release, tilert_device_open, GetParam(), nullptr);
  tilert_device_info info{sizeof info};
  require(tilert_device_get_info(device_.get(), &info));
  target_ = info.target;
  memory_ = info.memory;

  scratch_.write("scale.py", kScale);
  scratch_.write("t.toml", "[[kernel]]\nsource = 'scale.py'\nparams.factor = 2\ntune = false");
  run_program("pack t.toml --target " + target_ + " -o shipped.db");
  context_ = context_with({.flags = TILERT_CONTEXT_FROZEN, .shipped_store_path = shipped_.c_str()});
  request_ = {sizeof request_, source_.get(), nullptr, &define_, 1};
  kernel_ = create();
  artifact_ = make(tilert_artifact_release, tilert_artifact_compile, context_.get(), &request_, target_.c_str());
  job_ = make(tilert_job_release, tilert_job_create_kernel, context_.get(), device_.get(), &request_);
  make(tilert_kernel_release, tilert_job_finish, job_.get());
}

void EveryCall::expect_all_still_works() { require(launch({}, create().get())); }

tilert_error* EveryCall::launch(Pass pass, const tilert_kernel* kernel) const {
  alignas(256) std::array<float, kRows.value * 4> x;
  alignas(256) std::array<float, kRows.value * 4> y{};
  x.fill(3);
  const std::array<int64_t, 2> shape{kRows.value, 4};
  const tilert_tensor in{x.data(), memory_, 2, {TILERT_DTYPE_FLOAT, 32, 1}, shape.data()};
  const tilert_tensor out{y.data(), memory_, 2, in.dtype, shape.data()};
  const std::array<tilert_argument, 3> arguments{
      {{.tensor = &in}, {.tensor = &out}, {.kind = TILERT_ARGUMENT_INTEGER, .integer = 1}}};
  const tilert_launch_options options{sizeof options};
  tilert_error* error =
      tilert_kernel_launch(pass.required("kernel", kernel), pass.required("arguments", arguments.data()),
                           arguments.size(), pass.sized("options", &options));
  if (error == nullptr && is_on_cpu()) {
    EXPECT_THAT(y, testing::Each(7));
  }
  return error;
}

tilert_error* EveryCall::with_request(Pass pass,
                                      const std::function<tilert_error*(const tilert_request*)>& call) const {
  const tilert_define define{pass.required("defines[0].name", define_.name), pass.required("factor", define_.value)};
  const tilert_request request{sizeof request, pass.required("request->source", source_.get()), nullptr,
                               pass.required("defines", &define), 1};
  return call(pass.required("request", pass.sized("request", &request)));
}

/// The entry is one that the source lacks, so that the search ends as soon as all has been read.
tilert_error* EveryCall::with_search(Pass pass, const Search& call) {
  const char* tile = pass.required("values[]", "8");
  const tilert_define_axis space{pass.required("space[0].name", "tile"), pass.required("values", &tile), 1};
  const tilert_size_axis sizes{pass.required("sizes[0].name", kRows.name), &kRows.value, 1};
  const char* constraint = pass.required("constraints[]", "tile > 0");
  std::array<float, 4> row{};
  const std::array<int64_t, 2> shape{1, 4};
  const tilert_tensor x{
      row.data(), {TILERT_MEMORY_HOST}, 2, {TILERT_DTYPE_FLOAT, 32, 1}, pass.required("shape", shape.data())};
  const tilert_tune_input input{pass.required("inputs[].name", "X"), TILERT_INPUT_TENSOR, pass.required("X", &x)};
  const tilert_tune_options options{.struct_size = sizeof options,
                                    .space = pass.required("space", &space),
                                    .space_count = 1,
                                    .sizes = pass.required("sizes", &sizes),
                                    .size_count = 1,
                                    .flags = TILERT_TUNE_IN_PROCESS,
                                    .constraints = pass.required("constraints", &constraint),
                                    .constraint_count = 1,
                                    .inputs = pass.required("inputs", &input),
                                    .input_count = 1};
  const tilert_request request{sizeof request, source_.get(), "absent"};
  return call(pass.required("context", unfrozen_.get()), pass.required("device", device_.get()),
              pass.required("request", &request), pass.sized("options", &options));
}

std::vector<Call> EveryCall::calls_on_devices() {
  const auto device = [this](Pass pass) { return pass.required("device", device_.get()); };
  const auto new_name = [this] { return "function_" + std::to_string(names_registered_++); };
  const int32_t registering = is_on_cpu() ? TILERT_OK : TILERT_ERROR_UNSUPPORTED;
  return {{"tilert_device_count",
           [](Pass pass) {
             size_t count = 0;
             return tilert_device_count(pass.required("out_count", &count));
           }},
          {"tilert_device_describe",
           [](Pass pass) { return filling<tilert_device_info>(pass, tilert_device_describe, 0); }},
          {"tilert_device_open",
           [](Pass pass) {
             const tilert_device_options options{sizeof options};
             return making(pass, "out_device", tilert_device_release, [&](tilert_device** out) {
               return tilert_device_open(GetParam(), pass.sized("options", &options), out);
             });
           }},
          {"tilert_device_get_info",
           [=](Pass pass) { return filling<tilert_device_info>(pass, tilert_device_get_info, device(pass)); }},
          {"tilert_device_allocate",
           [=](Pass pass) {
             void* kept_by_the_device = nullptr;
             return tilert_device_allocate(device(pass), 8, pass.required("out_address", &kept_by_the_device));
           }},
          {"tilert_device_deallocate",
           [=, this](Pass pass) {
             void* address = nullptr;
             tilert_error* error = tilert_device_allocate(device_.get(), 8, &address);
             return error ? error : tilert_device_deallocate(device(pass), address);
           }},
          {"tilert_device_copy",
           [=](Pass pass) {
             const int from = 5;
             int to = 0;
             tilert_error* error =
                 tilert_device_copy(device(pass), pass.required("to", &to), pass.required("from", &from), sizeof to, 0);
             EXPECT_TRUE(error != nullptr || to == from);
             return error;
           }},
          {"tilert_device_synchronize", [=](Pass pass) { return tilert_device_synchronize(device(pass), 0); }},
          {"tilert_device_trim", [=](Pass pass) { return tilert_device_trim(device(pass)); }},
          {"tilert_device_register_extern",
           [=](Pass pass) {
             return tilert_device_register_extern(device(pass), pass.required("name", new_name().c_str()),
                                                  pass.required("function", +[] {}));
           },
           registering},
          {"tilert_device_register_packed",
           [=](Pass pass) {
             const tilert_packed_callback callback = [](void*, auto*, size_t, auto*) { return 0; };
             return tilert_device_register_packed(device(pass), pass.required("name", new_name().c_str()),
                                                  pass.required("callback", callback), nullptr);
           },
           registering}};
}

std::vector<Call> EveryCall::calls_on_sources_and_artifacts() {
  return {
      {"tilert_source_from_file",
       [this](Pass pass) {
         return opening(pass, [&](const tilert_source_options* options, tilert_source** out) {
           return tilert_source_from_file(pass.required("path", scratch_.path("scale.py").c_str()), options, out);
         });
       }},
      {"tilert_source_from_text",
       [](Pass pass) {
         return opening(pass, [&](const tilert_source_options* options, tilert_source** out) {
           return tilert_source_from_text(pass.required("name", "k.py"), pass.required("text", kScale), options, out);
         });
       }},
      {"tilert_source_get_entry",
       [this](Pass pass) {
         return filling<tilert_entry_info>(pass, tilert_source_get_entry, pass.required("source", source_.get()), 0);
       }},
      {"tilert_artifact_compile",
       [this](Pass pass) {
         return making(pass, "out_artifact", tilert_artifact_release, [&](tilert_artifact** out) {
           return with_request(pass, [&](const tilert_request* request) {
             return tilert_artifact_compile(pass.required("context", context_.get()), request,
                                            pass.required("target", target_.c_str()), out);
           });
         });
       }},
      {"tilert_artifact_get_bytes",
       [this](Pass pass) {
         const void* bytes = nullptr;
         size_t size = 0;
         return tilert_artifact_get_bytes(pass.required("artifact", artifact_.get()),
                                          pass.required("out_bytes", &bytes), pass.required("out_size", &size));
       }},
      {"tilert_artifact_from_bytes", [this](Pass pass) {
         const std::string bytes = bytes_of(artifact_.get());
         return making(pass, "out_artifact", tilert_artifact_release, [&](tilert_artifact** out) {
           return tilert_artifact_from_bytes(pass.required("bytes", bytes.data()), bytes.size(), out);
         });
       }}};
}

std::vector<Call> EveryCall::calls_on_kernels() {
  const auto kernel = [this](Pass pass) { return pass.required("kernel", kernel_.get()); };
  const auto asking = [=](auto function, const char* out_name) {
    return [=](Pass pass) {
      const tilert_size size{pass.required("sizes[0].name", kRows.name), kRows.value};
      size_t answer = 0;
      return function(kernel(pass), pass.required("sizes", &size), 1, pass.required(out_name, &answer));
    };
  };
  return {
      {"tilert_kernel_create",
       [this](Pass pass) {
         return making(pass, "out_kernel", tilert_kernel_release, [&](tilert_kernel** out) {
           return with_request(pass, [&](const tilert_request* request) {
             return tilert_kernel_create(pass.required("context", context_.get()),
                                         pass.required("device", device_.get()), request, out);
           });
         });
       }},
      {"tilert_kernel_from_artifact",
       [this](Pass pass) {
         return making(pass, "out_kernel", tilert_kernel_release, [&](tilert_kernel** out) {
           return tilert_kernel_from_artifact(pass.required("device", device_.get()),
                                              pass.required("artifact", artifact_.get()), out);
         });
       }},
      {"tilert_kernel_get_info",
       [=](Pass pass) { return filling<tilert_kernel_info>(pass, tilert_kernel_get_info, kernel(pass)); }},
      {"tilert_kernel_get_parameter",
       [=](Pass pass) { return filling<tilert_parameter_info>(pass, tilert_kernel_get_parameter, kernel(pass), 0); }},
      {"tilert_kernel_get_configuration",
       [=](Pass pass) {
         return filling<tilert_configuration_info>(pass, tilert_kernel_get_configuration, kernel(pass), 0);
       }},
      {"tilert_kernel_configuration_at", asking(tilert_kernel_configuration_at, "out_index")},
      {"tilert_kernel_workspace_at", asking(tilert_kernel_workspace_at, "out_bytes")},
      {"tilert_kernel_shape_at",
       [=](Pass pass) {
         std::array<int64_t, 2> shape{};
         return tilert_kernel_shape_at(kernel(pass), pass.required("sizes", &kRows), 1, 0, shape.size(),
                                       pass.required("out_shape", shape.data()));
       }},
      {"tilert_kernel_launch", [this](Pass pass) { return launch(pass, kernel_.get()); }},
      {"tilert_kernel_tune",
       [this](Pass pass) {
         return making(pass, "out_kernel", tilert_kernel_release, [&](tilert_kernel** out) {
           return with_search(pass, [&](auto... arguments) { return tilert_kernel_tune(arguments..., out); });
         });
       },
       usual_tuning_code(TILERT_ERROR_NOT_FOUND)}};
}

std::vector<Call> EveryCall::calls_on_jobs() {
  return {{"tilert_job_create_kernel",
           [this](Pass pass) {
             return making(pass, "out_job", tilert_job_release, [&](tilert_job** out) {
               return with_request(pass, [&](const tilert_request* request) {
                 return tilert_job_create_kernel(pass.required("context", context_.get()),
                                                 pass.required("device", device_.get()), request, out);
               });
             });
           }},
          {"tilert_job_tune_kernel",
           [this](Pass pass) {
             return making(pass, "out_job", tilert_job_release, [&](tilert_job** out) {
               return with_search(pass, [&](auto... arguments) { return tilert_job_tune_kernel(arguments..., out); });
             });
           },
           usual_tuning_code(TILERT_OK)},
          {"tilert_job_get_info",
           [this](Pass pass) {
             return filling<tilert_job_info>(pass, tilert_job_get_info, pass.required("job", job_.get()));
           }},
          {"tilert_job_finish", [this](Pass pass) {
             tilert_job* job = nullptr;
             if (tilert_error* error = tilert_job_create_kernel(context_.get(), device_.get(), &request_, &job))
               return error;
             const std::shared_ptr<tilert_job> owner(job, tilert_job_release);
             return making(pass, "out_kernel", tilert_kernel_release,
                           [&](tilert_kernel** out) { return tilert_job_finish(pass.required("job", job), out); });
           }}};
}

std::vector<Call> EveryCall::calls() {
  std::vector<Call> all{{"tilert_context_create", [this](Pass pass) {
                           const tilert_context_options options{.struct_size = sizeof options,
                                                                .store_path = store_.c_str(),
                                                                .shipped_store_path = shipped_.c_str()};
                           return making(pass, "out_context", tilert_context_release, [&](tilert_context** out) {
                             return tilert_context_create(pass.sized("options", &options), out);
                           });
                         }}};
  for (const auto& group : {calls_on_devices(), calls_on_sources_and_artifacts(), calls_on_kernels(), calls_on_jobs()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

}  // namespace tilert::api_test
