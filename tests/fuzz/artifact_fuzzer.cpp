// An artifact, with its checksum put right so that the fields are read. One that is taken is launched, on a device
// that runs nothing.

#include <deque>
#include <memory>

#include "artifact/serialize.h"
#include "fuzz/fuzz.h"
#include "runtime/kernel.h"
#include "support/hash.h"

using namespace tilert;
using namespace tilert::runtime;

namespace {

class IdleDevice final : public Device {
 public:
  const DeviceProperties& properties() const override { return properties_; }
  void* allocate(size_t /*bytes*/) override { bug("a launch allocated"); }
  void deallocate(void* /*address*/) noexcept override {}
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/, Stream /*stream*/) override {}
  void fill(void* /*to*/, uint8_t /*byte*/, size_t /*bytes*/, Stream /*stream*/) override {}
  void synchronize(Stream /*stream*/) override {}
  void encode_tensor_map(const TensorMapLayout& /*layout*/, TensorMap& /*map*/) const override {}
  std::shared_ptr<const Module> load(const Artifact& /*artifact*/, const Variant& /*variant*/) override {
    return std::make_shared<Nothing>();
  }

 private:
  struct Nothing final : Module {
    void launch(const LaunchCall& /*call*/) const override {}
  };
  DeviceProperties properties_{.name = "idle", .checks_bounds = true};
};

std::string with_right_checksum(std::string bytes) {
  constexpr size_t kChecksumAt = 12;
  const size_t body_at = kChecksumAt + digest("").size();
  if (bytes.size() >= body_at) bytes.replace(kChecksumAt, body_at - kChecksumAt, digest(bytes.substr(body_at)));
  return bytes;
}

void launch(const Kernel& kernel, int64_t every_size) {
  alignas(Variant::kWorkspaceAlignment) static std::byte memory[1];
  const Signature& signature = kernel.signature();
  Sizes sizes;
  for (const Signature::Value& value : signature.values) sizes[value.name] = every_size;

  std::deque<std::vector<int64_t>> kept;
  std::vector<Argument> arguments;
  for (const Signature::Parameter& parameter : signature.parameters) {
    if (!parameter.is_tensor) {
      arguments.emplace_back(every_size);
      continue;
    }
    const std::vector<int64_t>& shape = kept.emplace_back(evaluate(signature, parameter.shape, sizes));
    const std::vector<int64_t>& strides = kept.emplace_back(evaluate(signature, parameter.strides, sizes));
    arguments.emplace_back(Tensor{.data = memory, .type = parameter.type, .shape = shape, .strides = strides.data()});
  }
  kernel.launch(arguments, {.workspace = memory, .workspace_bytes = kernel.workspace_bytes(sizes)});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto device = std::make_shared<IdleDevice>();
  fuzz::accepts([&] {
    const std::string bytes = with_right_checksum(std::string(fuzz::as_text(data, size)));
    const Kernel kernel(device, std::make_shared<Artifact>(deserialize(bytes)));
    for (const int64_t every_size : {0, 1, 128, INT32_MAX}) fuzz::accepts([&] { launch(kernel, every_size); });
  });
  return 0;
}
