#include "compiler/cubin.h"

#include <elf.h>

#include <algorithm>
#include <string>

namespace tilert::compiler {
namespace {

/// An entry of the section .nv.info. Those about one function have its symbol and a value for their payload.
struct Attribute {
  static constexpr uint8_t kHasPayload = 4;
  static constexpr uint8_t kFrameSize = 0x11;
  static constexpr uint8_t kRegisterCount = 0x2F;

  uint8_t format;
  uint8_t kind;
  uint16_t payload_bytes;
};

std::string_view from(std::string_view bytes, uint64_t offset) { return bytes.substr(std::min(offset, bytes.size())); }

/// What lies beyond the end reads as zeros.
template <class Record>
Record read(std::string_view bytes, uint64_t offset) {
  Record record{};
  from(bytes, offset).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

class ElfFile {
 public:
  explicit ElfFile(std::string_view bytes) : bytes_(bytes), header_(read<Elf64_Ehdr>(bytes, 0)) {}

  std::string_view section(std::string_view name) const {
    for (size_t index = 0; index < header_.e_shnum; ++index) {
      if (string_at(contents(header_.e_shstrndx), section_header(index).sh_name) == name) return contents(index);
    }
    return {};
  }

  std::string_view symbol_name(uint32_t index) const {
    return string_at(section(".strtab"), read<Elf64_Sym>(section(".symtab"), index * sizeof(Elf64_Sym)).st_name);
  }

  std::optional<uint64_t> symbol_value(const std::string& name) const {
    const std::string_view symbols = section(".symtab");
    for (uint32_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
      if (symbol_name(index) == name) return read<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym)).st_value;
    }
    return std::nullopt;
  }

 private:
  static std::string_view string_at(std::string_view table, uint64_t offset) {
    return from(table, offset).substr(0, from(table, offset).find('\0'));
  }
  Elf64_Shdr section_header(size_t index) const {
    return read<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
  }
  std::string_view contents(size_t index) const {
    return from(bytes_, section_header(index).sh_offset).substr(0, section_header(index).sh_size);
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
};

}  // namespace

std::optional<ThreadResources> resources_in(std::string_view cubin, std::string_view function) {
  const ElfFile file(cubin);
  // For AMD, LLVM records them as symbols.
  const auto recorded = [&](const char* what) { return file.symbol_value(std::string(function) + what); };
  ThreadResources resources{static_cast<int64_t>(recorded(".num_vgpr").value_or(0) + recorded(".num_agpr").value_or(0)),
                            static_cast<int64_t>(recorded(".private_seg_size").value_or(0))};
  for (std::string_view rest = file.section(".nv.info"); !rest.empty();) {
    const auto attribute = read<Attribute>(rest, 0);
    rest = from(rest, sizeof attribute);
    if (attribute.format != Attribute::kHasPayload) continue;
    if (file.symbol_name(read<uint32_t>(rest, 0)) == function) {
      const auto value = read<uint32_t>(rest, sizeof(uint32_t));
      if (attribute.kind == Attribute::kRegisterCount) resources.registers = value;
      if (attribute.kind == Attribute::kFrameSize) resources.stack_bytes = value;
    }
    rest = from(rest, attribute.payload_bytes);
  }
  return resources.registers > 0 ? std::optional(resources) : std::nullopt;
}

}  // namespace tilert::compiler
