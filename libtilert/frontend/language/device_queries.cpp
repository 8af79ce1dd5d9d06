// The questions that kernels put to torch and to TileLang about the device, answered from the target.

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/python/containers.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "target/target.h"

namespace tilert::frontend {
namespace {

void define_question(Library& library, std::string_view names, const char* question, Value (*answer)(const Target&)) {
  library.function(names, "*device **options", [=](Call& call) { return answer(call.in.ask_device(question)); });
}

void define_property(Library& library, std::string_view names, const char* question, Value (*answer)(const Target&)) {
  library.property(names, [=](Call& call) { return answer(call.in.ask_device(question)); });
}

/// Files stop where they find no GPU, so the CPU answers as the oldest that tilert compiles for.
int capability_of(const Target& target) { return target.isa == Isa::Nvptx ? target.compute_capability : 80; }

Value multiprocessors(const Target& target) { return target.multiprocessors; }
Value device_name(const Target& target) { return target.device_name; }
Value is_cuda(const Target& target) { return target.isa == Isa::Nvptx; }
Value is_hip(const Target& target) { return target.isa == Isa::Amdgpu; }
Value is_cdna(const Target& target) { return target.isa == Isa::Amdgpu && target.warp_size == 64; }
Value is_rdna(const Target& target) { return target.isa == Isa::Amdgpu && target.warp_size == 32; }
Value is_gfx950(const Target& target) { return target.arch == "gfx950"; }
Value shared_bytes(const Target& target) { return target.max_shared_bytes; }
Value never(const Target& /*target*/) { return false; }

/// NVIDIA's driver keeps a KiB of each block's, from Ampere on.
Value multiprocessor_shared_bytes(const Target& target) {
  return target.max_shared_bytes + (target.compute_capability >= 80 ? 1024 : 0);
}

/// What a kernel gets without asking for more.
Value default_shared_bytes(const Target& target) { return target.isa == Isa::Amdgpu ? 64 << 10 : 48 << 10; }

/// What `determine_target(return_object=True)` gives.
class TargetObject final : public Object {
 public:
  explicit TargetObject(std::string kind) : kind_(std::move(kind)) {}
  std::string type_name() const override { return "Target"; }
  std::string repr(Interpreter& /*in*/) override { return kind_; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override {
    if (name == "kind") return this;
    if (name == "name") return kind_;
    return name == "arch" || name == "mcpu" ? std::optional<Value>(in.ask_device("arch").arch) : std::nullopt;
  }

 private:
  std::string kind_;
};

Value determine_target(Call& call) {
  const Isa isa = call.in.ask_device("arch").isa;
  const char* kind = isa == Isa::Amdgpu ? "hip" : isa == Isa::Nvptx ? "cuda" : "llvm";
  return call.flag("return_object", false) ? Value(call.in.make<TargetObject>(kind)) : kind;
}

/// "9.0" as 90.
int capability_of(const Call& call) {
  const Value& version = call["compute_version"];
  if (version.is_none()) return capability_of(call.in.ask_device("arch"));
  const Values parts = iterate(call.in, version.text() != nullptr
                                            ? frontend::call(call.in, get_attribute(call.in, version, "split"), {{"."}})
                                            : version);
  const auto number = [&](size_t at) {
    const std::optional<Int> part = at < parts.size() ? parse_integer(str(call.in, parts[at]), 10) : std::nullopt;
    if (!part || part < 0 || part > 99) raise("RuntimeError", "{} is not a compute version", repr(call.in, version));
    return static_cast<int>(*part);
  };
  return number(0) * 10 + number(1);
}

/// Those of `tilelang.contrib.nvcc` and `tilelang.cuda.target`.
void define_architecture_queries(Library& library) {
  const std::map<std::string, int> by_version{
      {"fp16", 60}, {"int8", 60}, {"tensorcore", 70}, {"bf16", 80}, {"fp8", 89}};
  for (const auto& [feature, least] : by_version) {
    library.function("tilelang.have_" + feature, "compute_version? target?",
                     [least](Call& call) { return capability_of(call) >= least; });
  }
  struct Span {
    std::string name;
    int least;
    int beyond = INT32_MAX;
  };
  const std::vector<Span> by_target{{"target_is_volta", 70, 75},
                                    {"target_is_turing", 75, 80},
                                    {"target_is_ampere", 80, 90},
                                    {"target_is_hopper", 90, 100},
                                    {"is_hopper", 90, 91},
                                    {"target_is_sm100", 100, 111},
                                    {"target_is_sm120", 120, 130},
                                    {"target_has_ldmatrix", 75},
                                    {"target_has_async_copy", 80},
                                    {"have_mbarrier", 90},
                                    {"target_has_stmatrix", 90},
                                    {"target_has_bulk_copy", 90},
                                    {"have_tma", 90},
                                    {"have_pdl", 90}};
  for (const Span& span : by_target) {
    library.function("tilelang." + span.name, "target? **options", [span](Call& call) {
      const int capability = call.in.ask_device("arch").compute_capability;
      return capability >= span.least && capability < span.beyond;
    });
  }
  library.function("tilelang.parse_compute_version", "compute_version", [](Call& call) {
    return make_tuple(call.in, {capability_of(call) / 10, capability_of(call) % 10});
  });
  library.function("tilelang.get_target_arch", "compute_version", [](Call& call) {
    return format("{}{}", capability_of(call), capability_of(call) >= 90 ? "a" : "");
  });
}

}  // namespace

void define_device_queries(Library& library) {
  define_question(library, "tilelang.get_num_sms", "multiprocessors", multiprocessors);
  define_question(library, "torch.cuda.get_device_name tilelang.get_device_name", "name", device_name);
  define_question(library, "tilelang.target_is_cuda tilelang.check_cuda_availability", "arch", is_cuda);
  define_question(library, "tilelang.get_max_dynamic_shared_size_bytes", "arch", shared_bytes);
  define_question(library, "tilelang.target_is_hip tilelang.check_hip_availability", "arch", is_hip);
  define_question(library, "tilelang.target_is_cdna", "arch", is_cdna);
  define_question(library, "tilelang.target_is_rdna", "arch", is_rdna);
  define_question(library, "tilelang.target_is_gfx950", "arch", is_gfx950);
  define_question(library, "tilelang.target_is_metal", "arch", never);

  define_question(library, "tilelang.get_target_compute_version", "arch", [](const Target& target) -> Value {
    return format("{}.{}", capability_of(target) / 10, capability_of(target) % 10);
  });
  library.function("tilelang.determine_target", "target? return_object?", determine_target);
  define_question(library, "tilelang.get_shared_memory_per_block", "arch", default_shared_bytes);
  define_question(library, "tilelang.get_registers_per_block", "arch",
                  [](const Target& target) -> Value { return target.block_registers; });
  // Files ask it before they use an instruction, and tilert needs no toolkit for any.
  library.function("tilelang.get_cuda_version", "cuda_path?", [](Call& call) { return make_tuple(call.in, {13, 0}); });
  library.function("torch.cuda.get_device_capability", "device?", [](Call& call) {
    const int capability = capability_of(call.in.ask_device("arch"));
    return make_tuple(call.in, {capability / 10, capability % 10});
  });
  library.function("torch.cuda.current_device", "", [](Call& /*call*/) { return 0; });
  library.function("torch.cuda.is_available", "", [](Call& /*call*/) { return true; });
  // The oldest ROCm that tilert runs on.
  define_property(library, "torch.version.hip", "arch",
                  [](const Target& target) { return target.isa == Isa::Amdgpu ? Value("6.0") : Value(); });

  library.function("torch.cuda.get_device_properties tilelang.get_cuda_device_properties", "device? device_id?",
                   [](Call& call) { return call.in.make<External>("torch.cuda.DeviceProperties"); });
  define_property(library, "torch.cuda.DeviceProperties.multi_processor_count", "multiprocessors", multiprocessors);
  define_property(library, "torch.cuda.DeviceProperties.name", "name", device_name);
  define_property(library, "torch.cuda.DeviceProperties.shared_memory_per_block_optin", "arch", shared_bytes);
  define_property(library, "torch.cuda.DeviceProperties.shared_memory_per_block", "arch", default_shared_bytes);
  define_property(library, "torch.cuda.DeviceProperties.shared_memory_per_multiprocessor", "arch",
                  multiprocessor_shared_bytes);
  define_property(library, "torch.cuda.DeviceProperties.warp_size", "arch",
                  [](const Target& target) -> Value { return std::max<int64_t>(target.warp_size, 32); });
  define_property(library, "torch.cuda.DeviceProperties.major", "arch",
                  [](const Target& target) -> Value { return capability_of(target) / 10; });
  define_property(library, "torch.cuda.DeviceProperties.minor", "arch",
                  [](const Target& target) -> Value { return capability_of(target) % 10; });

  define_architecture_queries(library);
  library.alias("T.fp8", "T.fp8");
  library.function("T.fp8.determine_fp8_type tilelang.determine_fp8_type", "fp8_format?", [](Call& call) {
    const bool is_e4m3 = call.choice("fp8_format", {"e4m3", "e5m2"}) == 0;
    const Target& target = call.in.ask_device("arch");
    if (target.isa == Isa::Amdgpu && target.arch != "gfx950") return is_e4m3 ? "float8_e4m3fnuz" : "float8_e5m2fnuz";
    return is_e4m3 ? "float8_e4m3fn" : "float8_e5m2";
  });
}

}  // namespace tilert::frontend
