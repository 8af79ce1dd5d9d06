#pragma once

// A program that knows only tilert.h.

#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "common/scratch.h"
#include "tilert.h"

namespace tilert::api_test {

inline constexpr const char* kScale = R"(
import tilelang
import tilelang.language as T

@tilelang.jit
def scale(factor=2, tile=32):
    n = T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((n, 4), "float32"), Y: T.Tensor((n, 4), "float32"), offset: T.int8):
        with T.Kernel(T.ceildiv(n, tile), threads=32) as block:
            for i, j in T.Parallel(tile, 4):
                Y[block * tile + i, j] = X[block * tile + i, j] * factor + offset

    return main
)";

/// Frees the error, and gives its message.
inline std::string message_of(tilert_error* error) {
  const std::unique_ptr<tilert_error, void (*)(tilert_error*)> owned(error, tilert_error_free);
  return tilert_error_message(error);
}

/// Frees the error.
inline int32_t code_of(tilert_error* error) {
  const int32_t code = tilert_error_code(error);
  tilert_error_free(error);
  return code;
}

inline void require(tilert_error* error) {
  if (error != nullptr) throw std::runtime_error(message_of(error));
}

/// Whether the error, which it frees, has this code and holds this text.
inline testing::AssertionResult is_error(tilert_error* error, int32_t code, const std::string& text) {
  const int32_t its_code = tilert_error_code(error);
  const std::string message = message_of(error);
  return testing::AssertionResult(its_code == code && message.find(text) != std::string::npos)
         << "code " << its_code << ": " << message;
}

template <class Handle, class Create, class... Arguments>
std::shared_ptr<Handle> make(void (*release)(Handle*), Create create, Arguments... arguments) {
  Handle* handle = nullptr;
  require(create(arguments..., &handle));
  return {handle, release};
}

inline std::string bytes_of(const tilert_artifact* artifact) {
  const void* bytes = nullptr;
  size_t size = 0;
  require(tilert_artifact_get_bytes(artifact, &bytes, &size));
  return {static_cast<const char*>(bytes), size};
}

/// Whether to take minutes over what otherwise takes seconds.
inline bool is_exhaustive() { return std::getenv("TILERT_TEST_EXHAUSTIVE") != nullptr; }

class Client : public testing::Test {
 protected:
  using Kernel = std::shared_ptr<tilert_kernel>;

  /// It logs all but remarks to `log_`.
  std::shared_ptr<tilert_context> context_with(tilert_context_options options) {
    options.struct_size = sizeof options;
    options.log_user_data = &log_;
    options.log = [](void* log, int32_t level, const char* message) {
      if (level != TILERT_LOG_REMARK) static_cast<std::vector<std::string>*>(log)->emplace_back(message);
    };
    return make(tilert_context_release, tilert_context_create, &options);
  }

  Kernel create() const {
    return make(tilert_kernel_release, tilert_kernel_create, context_.get(), device_.get(), &request_);
  }

  tilert_error* try_to_create() const {
    tilert_kernel* kernel = nullptr;
    tilert_error* error = tilert_kernel_create(context_.get(), device_.get(), &request_, &kernel);
    tilert_kernel_release(kernel);
    return error;
  }

  /// In the scratch folder, with the store there.
  void run_program(const std::string& arguments) const {
    const std::string command =
        "cd '" + scratch_.folder() + "' && '" TILERT_PROGRAM "' " + arguments + " --db store.db >/dev/null";
    if (std::system(command.c_str()) != 0) throw std::runtime_error(command);  // NOLINT(bugprone-command-processor)
  }

  void use_text(const char* text, const char* name = "k.py") {
    source_ = make(tilert_source_release, tilert_source_from_text, name, text, nullptr);
    request_.source = source_.get();
  }

  /// What `scale` makes of threes, in each of `rows` rows.
  static float scaled(const Kernel& kernel, int64_t rows = 70) {
    std::vector<float> x(rows * 4, 3);
    std::vector<float> y(x.size());
    const std::array<int64_t, 2> shape{rows, 4};
    const tilert_tensor in{x.data(), {TILERT_MEMORY_HOST}, 2, {TILERT_DTYPE_FLOAT, 32, 1}, shape.data()};
    tilert_tensor out = in;
    out.data = y.data();
    const std::array<tilert_argument, 3> arguments{
        {{.tensor = &in}, {.tensor = &out}, {.kind = TILERT_ARGUMENT_INTEGER, .integer = 1}}};
    require(tilert_kernel_launch(kernel.get(), arguments.data(), arguments.size(), nullptr));
    EXPECT_THAT(y, testing::Each(y.front()));
    return y.front();
  }

  static tilert_configuration_info configuration_of(const Kernel& kernel, size_t index = 0) {
    tilert_configuration_info info{sizeof info};
    require(tilert_kernel_get_configuration(kernel.get(), index, &info));
    return info;
  }

  test::Scratch scratch_;
  std::string store_ = scratch_.path("store.db");
  std::vector<std::string> log_;
  std::shared_ptr<tilert_context> context_ = context_with({});
  std::shared_ptr<tilert_device> device_ = make(tilert_device_release, tilert_device_open, "cpu", nullptr);
  std::shared_ptr<tilert_source> source_ =
      make(tilert_source_release, tilert_source_from_text, "scale.py", kScale, nullptr);
  tilert_request request_{sizeof request_, source_.get()};
};

}  // namespace tilert::api_test
