#include "codegen/amdgpu/code_object.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <vector>

#include "support/error.h"
#include "support/integer.h"

namespace tilert::codegen {
namespace {

constexpr uint64_t kPageBytes = 4096;
/// Read-only, executable and writable memory, then the dynamic table and the notes.
constexpr size_t kSegments = 5;

enum class Relocation : uint32_t { Relative64 = 5, RelativeLow32 = 10, RelativeHigh32 = 11 };

template <class Record>
std::vector<Record> records_in(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(Record));
  return records;
}

template <class Record>
std::string bytes_of(const std::vector<Record>& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)};
}

struct Section {
  std::string name;
  Elf64_Shdr header{};
  std::string bytes;
};

class Linker {
 public:
  explicit Linker(std::string_view object)
      : object_(object),
        header_(records_in<Elf64_Ehdr>(object.substr(0, sizeof(Elf64_Ehdr))).at(0)),
        inputs_(records_in<Elf64_Shdr>(object.substr(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)))),
        symbol_table_(*std::ranges::find(inputs_, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type)),
        symbols_(records_in<Elf64_Sym>(contents(symbol_table_))) {}

  std::string link() {
    const size_t exported = 1 + symbols_.size() - symbol_table_.sh_info;
    const std::string names(contents(inputs_[symbol_table_.sh_link]));
    const std::vector<Elf64_Sym> no_symbols(exported);

    begin_segment(PF_R);
    take(SHT_NOTE, SHF_ALLOC);
    const size_t notes = sections_.size() - 1;
    const size_t dynstr = add({".dynstr", {.sh_type = SHT_STRTAB, .sh_flags = SHF_ALLOC, .sh_addralign = 1}, names});
    const size_t dynsym = add({".dynsym", table<Elf64_Sym>(SHT_DYNSYM, SHF_ALLOC, dynstr, 1), bytes_of(no_symbols)});
    const size_t hash = add({".hash", table<Elf64_Word>(SHT_HASH, SHF_ALLOC, dynsym), hash_table(exported)});
    take(SHT_PROGBITS, SHF_ALLOC);
    begin_segment(PF_R | PF_X);
    take(SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR);
    begin_segment(PF_R | PF_W);
    const std::vector<Elf64_Dyn> entries{{DT_SYMTAB, {address_of(dynsym)}}, {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                         {DT_STRTAB, {address_of(dynstr)}}, {DT_STRSZ, {names.size()}},
                                         {DT_HASH, {address_of(hash)}},     {DT_NULL, {0}}};
    const size_t dynamic =
        add({".dynamic", table<Elf64_Dyn>(SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, dynstr), bytes_of(entries)});
    point_at(dynamic, PT_DYNAMIC, PF_R | PF_W);
    point_at(notes, PT_NOTE, PF_R);

    resolve_symbols();
    relocate();
    std::vector<Elf64_Sym> kernels(symbols_.begin() + symbol_table_.sh_info - 1, symbols_.end());
    kernels[0] = {};
    sections_[dynsym].bytes = bytes_of(kernels);
    const size_t strtab = add({".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, names});
    add({".symtab", table<Elf64_Sym>(SHT_SYMTAB, 0, strtab, symbol_table_.sh_info), bytes_of(symbols_)});
    name_sections();
    return write();
  }

 private:
  template <class Record>
  static Elf64_Shdr table(Elf64_Word type, Elf64_Xword flags, size_t link, Elf64_Word info = 0) {
    return {.sh_type = type,
            .sh_flags = flags,
            .sh_link = static_cast<Elf64_Word>(link),
            .sh_info = info,
            .sh_addralign = alignof(Record),
            .sh_entsize = sizeof(Record)};
  }

  /// One bucket, whose chain runs from the last symbol to the first.
  static std::string hash_table(Elf64_Word symbols) {
    std::vector<Elf64_Word> words{1, symbols, symbols - 1, 0};
    for (Elf64_Word symbol = 1; symbol < symbols; ++symbol) words.push_back(symbol - 1);
    return bytes_of(words);
  }

  std::string_view contents(const Elf64_Shdr& input) const { return object_.substr(input.sh_offset, input.sh_size); }
  uint64_t address_of(size_t section) const { return sections_[section].header.sh_addr; }

  /// Each segment is loaded one page further from its place in the file, so that no two share a page.
  void begin_segment(Elf64_Word flags) {
    const uint64_t offset = segments_.empty() ? 0 : end_;
    const uint64_t address = offset + segments_.size() * kPageBytes;
    segments_.push_back({PT_LOAD, flags, offset, address, address, 0, 0, kPageBytes});
  }

  void point_at(size_t section, Elf64_Word type, Elf64_Word flags) {
    const Elf64_Shdr& at = sections_[section].header;
    segments_.push_back({type, flags, at.sh_offset, at.sh_addr, at.sh_addr, at.sh_size, at.sh_size, at.sh_addralign});
  }

  size_t add(Section section) {
    Elf64_Shdr& header = section.header;
    header.sh_offset = round_up(end_, header.sh_addralign);
    header.sh_size = section.bytes.size();
    end_ = header.sh_offset + header.sh_size;
    if ((header.sh_flags & SHF_ALLOC) != 0) {
      Elf64_Phdr& segment = segments_.back();
      header.sh_addr = segment.p_vaddr + header.sh_offset - segment.p_offset;
      segment.p_filesz = segment.p_memsz = end_ - segment.p_offset;
    }
    sections_.push_back(std::move(section));
    return sections_.size() - 1;
  }

  /// Adds the object's sections of one kind.
  void take(Elf64_Word type, Elf64_Xword flags) {
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const Elf64_Shdr& input = inputs_[index];
      if (input.sh_type != type || (input.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) != flags) continue;
      const std::string_view name = contents(inputs_[header_.e_shstrndx]).substr(input.sh_name);
      taken_[index] = add({std::string(name.substr(0, name.find('\0'))), input, std::string(contents(input))});
    }
  }

  void resolve_symbols() {
    for (Elf64_Sym& symbol : std::span(symbols_).subspan(1)) {
      if (symbol.st_shndx == SHN_ABS) continue;
      expect(taken_.contains(symbol.st_shndx), "a kernel names something that is neither its code nor a constant");
      symbol.st_shndx = taken_[symbol.st_shndx];
      symbol.st_value += address_of(symbol.st_shndx);
    }
  }

  void relocate() {
    for (const Elf64_Shdr& input : inputs_) {
      if (input.sh_type != SHT_RELA || !taken_.contains(input.sh_info)) continue;
      Section& section = sections_[taken_[input.sh_info]];
      for (const auto& [offset, info, addend] : records_in<Elf64_Rela>(contents(input))) {
        const uint64_t distance = symbols_[ELF64_R_SYM(info)].st_value + addend - (section.header.sh_addr + offset);
        const auto patch = [place = &section.bytes[offset]](auto value) { std::memcpy(place, &value, sizeof value); };
        switch (static_cast<Relocation>(ELF64_R_TYPE(info))) {
          case Relocation::Relative64: patch(distance); break;
          case Relocation::RelativeLow32: patch(static_cast<uint32_t>(distance)); break;
          case Relocation::RelativeHigh32: patch(static_cast<uint32_t>(distance >> 32)); break;
          default: bug(format("a kernel has a relocation of type {}", ELF64_R_TYPE(info)));
        }
      }
    }
  }

  void name_sections() {
    std::string names;
    const auto enter = [&](const std::string& name) {
      const auto offset = static_cast<Elf64_Word>(names.size());
      names += name + '\0';
      return offset;
    };
    for (Section& section : sections_) section.header.sh_name = enter(section.name);
    const Elf64_Shdr header{.sh_name = enter(".shstrtab"), .sh_type = SHT_STRTAB, .sh_addralign = 1};
    add({.header = header, .bytes = names});
  }

  /// The section headers come last: HIP is not told a code object's size, and finds its end by them.
  std::string write() {
    header_.e_type = ET_DYN;
    header_.e_phoff = sizeof(Elf64_Ehdr);
    header_.e_phentsize = sizeof(Elf64_Phdr);
    header_.e_phnum = segments_.size();
    header_.e_shoff = round_up(end_, alignof(Elf64_Shdr));
    header_.e_shnum = sections_.size();
    header_.e_shstrndx = sections_.size() - 1;
    std::string file = bytes_of(std::vector{header_}) + bytes_of(segments_);
    file.resize(header_.e_shoff);
    for (const Section& section : sections_) {
      section.bytes.copy(&file[section.header.sh_offset], section.bytes.size());
      file += bytes_of(std::vector{section.header});
    }
    return file;
  }

  std::string_view object_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> inputs_;
  Elf64_Shdr symbol_table_;
  std::vector<Elf64_Sym> symbols_;  ///< The local ones come first.
  std::vector<Section> sections_{1};
  std::vector<Elf64_Phdr> segments_;
  std::map<size_t, size_t> taken_;  ///< From `inputs_` to `sections_`.
  uint64_t end_ = sizeof(Elf64_Ehdr) + kSegments * sizeof(Elf64_Phdr);
};

}  // namespace

std::string link_code_object(std::string_view object) { return Linker(object).link(); }

}  // namespace tilert::codegen
