#include <filesystem>

#include "artifact/serialize.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/library.h"
#include "cli/output.h"
#include "cli/private_api.h"

namespace tilert::cli {
namespace {

const std::map<std::string, compiler::Stage> kStages{{"tile-ir", compiler::Stage::TileIr},
                                                     {"thread-ir", compiler::Stage::ThreadIr},
                                                     {"llvm", compiler::Stage::Llvm},
                                                     {"asm", compiler::Stage::Assembly}};

std::string default_target() {
  tilert_device_info first{sizeof(first)};
  require(tilert_device_describe(0, &first));
  return first.target;
}

std::string compile_to_bytes(tilert_context* context, const tilert_request& request, const std::string& target) {
  tilert_artifact* made = nullptr;
  require(tilert_artifact_compile(context, &request, target.c_str(), &made));
  const Handle<tilert_artifact> artifact(made, tilert_artifact_release);
  const void* bytes = nullptr;
  size_t size = 0;
  require(tilert_artifact_get_bytes(artifact.get(), &bytes, &size));
  return {static_cast<const char*>(bytes), size};
}

std::string machine_code(const Artifact& artifact) {
  const std::string& code = artifact.variants.front().code.binary;
  if (code.empty()) fail(ErrorCode::NotFound, "making a cubin needs NVIDIA's driver, or a ptxas on the PATH");
  return code;
}

std::string produce(const KernelOptions& kernel, const CompileOptions& options, const std::string& target) {
  const Request owner(kernel);
  const tilert_request request = owner.get();
  // Remarks come from compiling, which a store could spare us.
  const auto compile = [&] {
    return compile_to_bytes((options.explain ? open_context("", true) : open_context(kernel)).get(), request, target);
  };
  if (options.emit == "binary") return compile();
  if (options.emit == "object") return machine_code(deserialize(compile()));
  if (options.emit == "json") return to_json(deserialize(compile()));
  std::string text;
  require(tilert_private_emit(&request, target.c_str(), kStages.at(options.emit), &text));
  if (options.explain) compile();
  return text;
}

}  // namespace

void compile(const KernelOptions& kernel, const CompileOptions& options) {
  std::error_code missing;
  if (std::filesystem::equivalent(options.output, KernelName::parse(kernel.name).path, missing))
    fail(ErrorCode::InvalidArgument, "-o {} would overwrite the kernel's source", options.output);

  const std::string target = options.target.empty() ? default_target() : options.target;
  const std::string product = produce(kernel, options, target);
  if (options.output.empty() && options.emit == "binary") {
    const std::string path = deserialize(product).name + ".tilert";
    write_file(path, {product});
    print(format("wrote {} for {} ({})\n", path, target, format_bytes(std::ssize(product))));
  } else if (options.output.empty() || options.output == "-") {
    print(product);
  } else {
    write_file(options.output, {product});
  }
}

}  // namespace tilert::cli
