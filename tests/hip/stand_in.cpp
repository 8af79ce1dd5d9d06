#include "hip/stand_in.h"

#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

namespace tilert::hip {

struct OpaqueHipFunction {
  int gpu;
  nlohmann::json metadata;
};

struct OpaqueHipModule {
  std::map<std::string, OpaqueHipFunction> functions;
};

struct OpaqueHipEvent {
  size_t launches_before = 0;
};

namespace {

template <class Record>
Record read(const char* image, uint64_t offset) {
  Record record;
  std::memcpy(&record, image + offset, sizeof record);
  return record;
}

/// From the note that the program headers point at.
nlohmann::json metadata_of(const char* image) {
  constexpr Elf64_Word kMetadataNote = 32;
  constexpr size_t kOwnerBytes = 8;  // "AMDGPU", padded.
  const auto header = read<Elf64_Ehdr>(image, 0);
  for (size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = read<Elf64_Phdr>(image, header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_NOTE) continue;
    const auto note = read<Elf64_Nhdr>(image, segment.p_offset);
    const char* first = image + segment.p_offset + sizeof note + kOwnerBytes;
    if (note.n_type == kMetadataNote) return nlohmann::json::from_msgpack(first, first + note.n_descsz);
  }
  return {};
}

/// The file offset of an exported symbol, or 0.
uint64_t find_symbol(const char* image, const std::string& name) {
  const auto header = read<Elf64_Ehdr>(image, 0);
  const auto section = [&](size_t index) {
    return read<Elf64_Shdr>(image, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    for (size_t at = 0; table.sh_type == SHT_DYNSYM && at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = read<Elf64_Sym>(image, table.sh_offset + at);
      if (name != image + section(table.sh_link).sh_offset + symbol.st_name) continue;
      return section(symbol.st_shndx).sh_offset + symbol.st_value - section(symbol.st_shndx).sh_addr;
    }
  }
  return 0;
}

/// Whether the kernel's descriptor, which the hardware reads, says what its metadata does.
bool has_descriptor(const char* image, const nlohmann::json& kernel) {
  const uint64_t descriptor = find_symbol(image, kernel[".symbol"]);
  return descriptor != 0 && descriptor % 64 == 0 &&
         read<uint32_t>(image, descriptor) == kernel[".group_segment_fixed_size"] &&
         read<uint32_t>(image, descriptor + 8) == kernel[".kernarg_segment_size"];
}

}  // namespace

extern "C" {

stand_in::State stand_in_state;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a function, to hold each definition to its type.
#define TILERT_DECLARE(returned, name, parameters) returned name parameters;
TILERT_HIP_FUNCTIONS(TILERT_DECLARE)
#undef TILERT_DECLARE

using enum Result;
static stand_in::State& state = stand_in_state;

const char* hipGetErrorName(Result result) { return result == IllegalAddress ? "hipErrorIllegalAddress" : "hipError"; }
const char* hipGetErrorString(Result /*result*/) { return "the stand-in refuses"; }

Result hipInit(unsigned flags) {
  if (flags != 0) return InvalidValue;
  return state.architectures.empty() ? NoDevice : Success;
}

Result hipGetDeviceCount(int* count) {
  *count = static_cast<int>(state.architectures.size());
  return Success;
}

Result hipGetDevicePropertiesR0600(Properties* properties, int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(state.architectures)) return InvalidDevice;
  *properties = {.name = {"Stand-in Instinct"},
                 .memory_bytes = size_t{192} << 30,
                 .max_grid = {INT32_MAX, 65536, 65536},
                 .multiprocessors = 304,
                 .l2_cache_bytes = 4 << 20};
  state.architectures[ordinal].copy(properties->architecture.data(), properties->architecture.size() - 1);
  return Success;
}

Result hipGetDevice(int* ordinal) {
  *ordinal = state.current;
  return Success;
}

Result hipSetDevice(int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(state.architectures)) return InvalidDevice;
  state.current = ordinal;
  return Success;
}

Result hipDeviceSynchronize() {
  for (const auto& function : std::exchange(state.host_functions, {})) function();
  state.is_busy = false;
  return state.fault;
}

Result hipStreamSynchronize(StreamHandle /*stream*/) { return hipDeviceSynchronize(); }

Result hipMalloc(void** address, size_t bytes) {
  constexpr size_t kAlignment = 256;
  if (bytes > size_t{1} << 32) return OutOfMemory;
  *address = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
  state.allocations[*address] = state.current;
  return Success;
}

Result hipFree(void* address) {
  if (state.allocations.erase(address) == 0) return InvalidValue;
  std::free(address);
  return Success;
}

Result hipMemcpyAsync(void* to, const void* from, size_t bytes, CopyKind /*kind*/, StreamHandle /*stream*/) {
  std::memcpy(to, from, bytes);
  return Success;
}

/// What empties the caches is too large to be worth touching.
Result hipMemsetAsync(void* to, int byte, size_t bytes, StreamHandle /*stream*/) {
  std::memset(to, byte, std::min<size_t>(bytes, 1 << 20));
  return Success;
}

Result hipLaunchHostFunc(StreamHandle /*stream*/, void (*function)(void*), void* argument) {
  state.host_functions.emplace_back([=] { function(argument); });
  state.launches_before_host_functions.push_back(state.launches.size());
  return Success;
}

Result hipEventCreate(EventHandle* event) {
  ++state.events;
  *event = new OpaqueHipEvent;
  return Success;
}

Result hipEventDestroy(EventHandle event) {
  --state.events;
  delete event;
  return Success;
}

Result hipEventRecord(EventHandle event, StreamHandle /*stream*/) {
  event->launches_before = state.launches.size();
  return Success;
}

/// A launch takes a millisecond.
Result hipEventElapsedTime(float* milliseconds, EventHandle start, EventHandle end) {
  *milliseconds = static_cast<float>(end->launches_before - start->launches_before);
  return state.is_busy ? InvalidValue : Success;
}

Result hipModuleLoadData(ModuleHandle* module, const void* code_object) {
  const auto* image = static_cast<const char*>(code_object);
  const auto header = read<Elf64_Ehdr>(image, 0);
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_AMDGPU || header.e_type != ET_DYN)
    return InvalidImage;
  const nlohmann::json metadata = metadata_of(image);
  if (metadata.empty()) return InvalidImage;
  const std::string& gpu = state.architectures[state.current];
  if (metadata["amdhsa.target"] != "amdgcn-amd-amdhsa--" + gpu.substr(0, gpu.find(':'))) return NoBinaryForGpu;
  OpaqueHipModule loaded;
  for (const nlohmann::json& kernel : metadata["amdhsa.kernels"]) {
    if (!has_descriptor(image, kernel)) return InvalidImage;
    loaded.functions.emplace(kernel[".name"], OpaqueHipFunction{state.current, kernel});
  }
  ++state.modules;
  *module = new OpaqueHipModule(std::move(loaded));
  return Success;
}

Result hipModuleUnload(ModuleHandle module) {
  --state.modules;
  state.unloaded_while_busy += state.is_busy ? 1 : 0;
  delete module;
  return Success;
}

Result hipModuleGetFunction(FunctionHandle* function, ModuleHandle module, const char* name) {
  if (!module->functions.contains(name)) return NotFound;
  *function = &module->functions.at(name);
  return Success;
}

Result hipModuleLaunchKernel(FunctionHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned more_shared_bytes,
                             StreamHandle stream, void** arguments, void** extra) {
  const nlohmann::json& kernel = function->metadata;
  const unsigned threads = block_x * block_y * block_z;
  if (function->gpu != state.current) return InvalidDevice;
  if (extra != nullptr || grid_x == 0 || grid_y == 0 || grid_z == 0 || threads > kernel[".max_flat_workgroup_size"])
    return InvalidValue;
  stand_in::Launch launch{state.current,
                          kernel[".name"],
                          {grid_x, grid_y, grid_z},
                          threads,
                          kernel[".group_segment_fixed_size"].get<int64_t>() + more_shared_bytes,
                          stream};
  for (const nlohmann::json& argument : kernel[".args"]) {
    const std::string kind = argument[".value_kind"];
    if (kind.starts_with("hidden_")) continue;
    const auto* value = static_cast<const char*>(arguments[launch.arguments.size()]);
    launch.arguments.push_back({kind, argument[".offset"], {value, argument[".size"].get<size_t>()}});
  }
  state.launches.push_back(std::move(launch));
  state.is_busy = true;
  return Success;
}

}  // extern "C"

}  // namespace tilert::hip
