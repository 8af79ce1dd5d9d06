#include "codegen/rig.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "codegen/codegen.h"
#include "codegen/host/loader.h"
#include "common/scratch.h"
#include "compiler/back_end.h"
#include "compiler/plan.h"
#include "ir/parser.h"
#include "ir/verifier.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/host/cpu_device.h"
#include "runtime/kernel.h"
#include "simulator/simulator.h"
#include "support/integer.h"
#include "support/text.h"

namespace tilert::test {
namespace {

constexpr int64_t kThreads = 32;

std::shared_ptr<runtime::Device> open(const std::string& name) {
  if (name == "cpu") return runtime::open_cpu_device(codegen::load_object);
  if (name != "cuda") return simulator::open_device(name, codegen::load_object);
  try {
    static const cuda::Driver kDriver = cuda::Driver::open();
    return cuda::open_device(kDriver, name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::NotFound) throw;
    return nullptr;
  }
}

/// An array's copy on a device.
class Resident {
 public:
  Resident(const std::shared_ptr<runtime::Device>& device, Array& array)
      : device_(*device),
        array_(array),
        shape_(array.shape.empty() ? std::vector{std::ssize(array.words)} : array.shape),
        bytes_(array.type.bytes_of(std::ssize(array.words))),
        memory_(runtime::allocate(device, bytes_.size() + array.misalignment * width() + 1)) {
    for (size_t index = 0; index < array.words.size(); ++index) {
      if (array.type.is_packed()) {
        bytes_[index / 2] |= static_cast<std::byte>(array.words[index] << index % 2 * 4);
      } else {
        std::memcpy(&bytes_[index * width()], &array.words[index], width());
      }
    }
    if (!bytes_.empty()) device_.copy(data(), bytes_.data(), bytes_.size(), 0);
  }

  runtime::Tensor tensor() const { return {data(), array_.type, shape_, nullptr, device_.properties().memory}; }

  void fetch() {
    if (!bytes_.empty()) device_.copy(bytes_.data(), data(), bytes_.size(), 0);
    for (size_t index = 0; index < array_.words.size(); ++index) {
      uint64_t& word = array_.words[index] = 0;
      std::memcpy(&word, &bytes_[index * array_.type.bits() / 8], width());
      if (array_.type.is_packed()) word = (word >> index % 2 * 4) % 16;
    }
  }

 private:
  size_t width() const { return array_.type.bytes(); }
  void* data() const { return static_cast<std::byte*>(memory_.get()) + array_.misalignment * width(); }

  runtime::Device& device_;
  Array& array_;
  std::vector<int64_t> shape_;
  std::vector<std::byte> bytes_;
  runtime::Allocation memory_;
};

}  // namespace

std::shared_ptr<runtime::Device> device_named(const std::string& name) {
  static std::map<std::string, std::shared_ptr<runtime::Device>> devices;
  if (!devices.contains(name)) devices[name] = open(name);
  return devices.at(name);
}

Artifact compile_text(const std::string& text, const std::string& target_name) {
  const Target target = Target::named(target_name);
  const ir::Program program = ir::parse(text);
  ir::verify(program);
  if (program.level == ir::Level::Tile) return compiler::compile_program(program, target, {}).artifact;
  Variant variant = compiler::plan_variant({program});
  variant.code = codegen::generate(program, target);
  return {.name = program.name,
          .target = target_name,
          .signature = compiler::signature_of(program),
          .variants = {std::move(variant)}};
}

void launch(const std::string& device_name, const Artifact& artifact, const std::vector<Input>& inputs) {
  const std::shared_ptr<runtime::Device> device = device_named(device_name);
  std::vector<std::unique_ptr<Resident>> residents;
  std::vector<runtime::Argument> arguments;
  for (const Input& input : inputs) {
    if (const auto* integer = std::get_if<int64_t>(&input)) arguments.emplace_back(*integer);
    if (const auto* real = std::get_if<double>(&input)) arguments.emplace_back(*real);
    if (Array* const* array = std::get_if<Array*>(&input))
      arguments.emplace_back(residents.emplace_back(std::make_unique<Resident>(device, **array))->tensor());
  }
  constexpr size_t kWorkspaceBytes = 1 << 16;
  const runtime::Allocation workspace = runtime::allocate(device, kWorkspaceBytes);
  const runtime::Kernel kernel(device, std::make_shared<Artifact>(artifact));
  kernel.launch(arguments, {.workspace = workspace.get(), .workspace_bytes = kWorkspaceBytes});
  for (const auto& resident : residents) resident->fetch();
}

void run(const std::string& device, const std::string& text, const std::vector<Input>& inputs) {
  launch(device, compile_text(text, device_named(device)->properties().target), inputs);
}

std::string Elementwise::program(size_t operand_count) const {
  const std::string at = lanes == 1 ? "[i]" : format("[i:+{}]", lanes);
  std::string tensors;
  std::string loads;
  for (const char name : std::string("abc", operand_count)) {
    tensors += format("tensor all_{}: {}[n]\n", name, operand.name());
    loads += format("let {0} = all_{0}{1}\n", name, at);
  }
  return format(R"(program elementwise, level=thread, fast_math={0} {{
      size n: int32(min=0)
      {1} output results: {2}[n]
      kernel main(tx, bx), grid=[n // {3}], threads={4} {{
        let i = bx * {3} + tx * {5}
        {6} results{7} = {8}
      }} }})",
                fast_math, tensors, result.name(), kThreads * lanes, kThreads, lanes, loads, at, expression);
}

Words Elementwise::apply(const std::string& device, const std::vector<Words>& operands) const {
  const auto padded = static_cast<size_t>(round_up(std::ssize(operands[0]), kThreads * lanes));
  std::vector<Array> arrays;
  for (const Words& words : operands) arrays.emplace_back(Array{operand, words}).words.resize(padded, words.back());
  arrays.push_back({result, Words(padded)});
  std::vector<Input> inputs;
  for (Array& array : arrays) inputs.emplace_back(&array);
  run(device, program(operands.size()), inputs);
  arrays.back().words.resize(operands[0].size());
  return arrays.back().words;
}

std::optional<std::string> assemble(const std::string& ptx, const std::string& arch) {
  static const bool kIsPresent = std::system("command -v ptxas > /dev/null") == 0;
  if (!kIsPresent) return std::nullopt;
  const Scratch scratch;
  const int status = std::system(format("ptxas -v -arch={} -o '{}' '{}' > '{}' 2>&1", arch, scratch.path("cubin"),
                                        scratch.write("kernel.ptx", ptx), scratch.path("log"))
                                     .c_str());
  const std::string log = read_file(scratch.path("log"));
  EXPECT_EQ(status, 0) << log;
  return log;
}

void OnDevice::SetUp() {
  if (!device_named(device())) GTEST_SKIP() << "there is no GPU";
}

std::string name_by_device(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, ':', '_');
  return name;
}

}  // namespace tilert::test
