#include "target/amd.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace tilert {
namespace {

using layout::Digit;
using layout::FragmentLayout;

enum class Family : uint8_t { Cdna2, Cdna3, Cdna4, Rdna3, Rdna4 };
using enum Family;

struct Part {
  std::string_view arch;
  Family family;
  std::string_view device_name;
  int multiprocessors;  ///< As HIP counts: compute units on CDNA, and pairs of them on RDNA.
  int64_t shared_kib;

  int64_t wave() const { return family <= Cdna4 ? 64 : 32; }
};

constexpr auto kParts = std::to_array<Part>({
    {"gfx90a", Cdna2, "AMD Instinct MI250X", 110, 64},
    {"gfx942", Cdna3, "AMD Instinct MI300X", 304, 64},
    {"gfx950", Cdna4, "AMD Instinct MI355X", 256, 160},
    {"gfx1100", Rdna3, "AMD Radeon RX 7900 XTX", 48, 64},
    {"gfx1201", Rdna4, "AMD Radeon RX 9070 XT", 32, 64},
});

/// An instruction, and the families that have it. One of 8-bit floats stands for all four pairs of those.
struct Row {
  Family first;
  Family last;
  int64_t side;
  int64_t k;
  DType input;
  std::string_view suffix;
};

/// For each type, the deepest comes first.
constexpr auto kRows = std::to_array<Row>({
    {Cdna4, Cdna4, 16, 32, kFloat16, "_f16"},     {Cdna4, Cdna4, 32, 16, kFloat16, "_f16"},
    {Cdna2, Cdna4, 16, 16, kFloat16, "f16"},      {Cdna2, Cdna4, 32, 8, kFloat16, "f16"},
    {Cdna4, Cdna4, 16, 32, kBFloat16, "_bf16"},   {Cdna4, Cdna4, 32, 16, kBFloat16, "_bf16"},
    {Cdna2, Cdna4, 16, 16, kBFloat16, "bf16_1k"}, {Cdna2, Cdna4, 32, 8, kBFloat16, "bf16_1k"},
    {Cdna2, Cdna4, 16, 4, kFloat32, "f32"},       {Cdna2, Cdna4, 32, 2, kFloat32, "f32"},
    {Cdna2, Cdna4, 16, 4, kFloat64, "f64"},       {Cdna4, Cdna4, 16, 64, kInt8, "_i8"},
    {Cdna4, Cdna4, 32, 32, kInt8, "_i8"},         {Cdna3, Cdna4, 16, 32, kInt8, "_i8"},
    {Cdna3, Cdna4, 32, 16, kInt8, "_i8"},         {Cdna2, Cdna2, 16, 16, kInt8, "i8"},
    {Cdna2, Cdna2, 32, 8, kInt8, "i8"},           {Cdna3, Cdna4, 16, 32, kFloat8E4M3, ""},
    {Cdna3, Cdna4, 32, 16, kFloat8E4M3, ""},      {Rdna3, Rdna4, 16, 16, kFloat16, "_f16"},
    {Rdna3, Rdna4, 16, 16, kBFloat16, "_bf16"},   {Rdna3, Rdna4, 16, 16, kInt8, "_iu8"},
    {Rdna4, Rdna4, 16, 16, kFloat8E4M3, ""},
});

/// A thread has runs of rows in one column.
FragmentLayout accumulator_of(const Part& part, const Row& row) {
  const int64_t groups = part.wave() / row.side;
  const int64_t run = part.family == Rdna3 || row.input == kFloat64 ? 1 : part.family == Rdna4 ? 8 : 4;
  return FragmentLayout{{row.side, row.side},
                        {{row.side, 1, 1}, {groups, 0, run}},
                        {{run, 0, 1}, {row.side / groups / run, 0, groups * run}}}
      .canonical();
}

AmdInstruction instruction_of(const Part& part, const Row& row, DType a, DType b, std::string_view suffix) {
  const auto [sum, sum_name] = a == kFloat64  ? std::pair(kFloat64, "f64")
                               : a.is_float() ? std::pair(kFloat32, "f32")
                                              : std::pair(kInt32, "i32");
  // Both halves of an RDNA 3 wave hold all of a and of b.
  const int64_t inputs = part.family == Rdna3 ? row.k : row.side * row.k / part.wave();
  return {
      format("{}_{}_{}x{}x{}{}", part.family <= Cdna4 ? "mfma" : "wmma", sum_name, row.side, row.side, row.k, suffix),
      row.side,
      row.k,
      a.with_lanes(inputs),
      b.with_lanes(inputs),
      sum.with_lanes(row.side * row.side / part.wave()),
      accumulator_of(part, row)};
}

std::vector<AmdInstruction> instructions_of(const Part& part) {
  const std::array float8s{std::pair(part.family == Cdna3 ? kFloat8E4M3Fnuz : kFloat8E4M3, "fp8"),
                           std::pair(part.family == Cdna3 ? kFloat8E5M2Fnuz : kFloat8E5M2, "bf8")};
  std::vector<AmdInstruction> all;
  for (const Row& row : kRows) {
    if (part.family < row.first || part.family > row.last) continue;
    if (row.input != kFloat8E4M3) {
      all.push_back(instruction_of(part, row, row.input, row.input, row.suffix));
      continue;
    }
    for (const auto& [a, a_name] : float8s) {
      for (const auto& [b, b_name] : float8s)
        all.push_back(instruction_of(part, row, a, b, format("_{}_{}", a_name, b_name)));
    }
  }
  return all;
}

constexpr int64_t kSide = 16;

FragmentLayout transposed(const FragmentLayout& layout) { return layout.project(std::array{1, 0}); }

/// `count` instructions along k, for which a thread holds `run` neighbours at a time in one row of a. That need not be
/// the manual's order of k: any will do that a and b agree on.
///
/// Given b first, an instruction leaves a thread neighbours in one row of c. They are stored as a vector, and are laid
/// out as the a of another gemm. RDNA 3 would leave it every second element, so there it is not worth it.
MatrixAtom atom_of(const Part& part, const AmdInstruction& instruction, int64_t count, int64_t run) {
  const int64_t k = count * instruction.k;
  const int64_t held = count * instruction.a.lanes;
  const Digit across{part.wave() / kSide, 1, held == k ? 0 : run};
  const FragmentLayout a =
      FragmentLayout{{kSide, k}, {{kSide, 0, 1}, across}, {{run, 1, 1}, {held / run, 1, k * run / held}}}.canonical();
  const bool is_transposed = part.family != Rdna3;
  const FragmentLayout& c = instruction.accumulator;
  return {.name = format("{}{}{}", instruction.name, count > 1 ? format(".x{}", count) : "",
                         run < held ? format(".by{}", run) : ""),
          .input = instruction.a.element(),
          .accumulator = instruction.c.element(),
          .a = a,
          .b = transposed(a),
          .c = is_transposed ? transposed(c) : c,
          .transposed = is_transposed,
          .instructions = count};
}

std::vector<MatrixAtom> atoms_of(const Part& part) {
  // Only reads of 16 bytes are free of bank conflicts in a swizzled tile.
  constexpr int kReadBytes = 16;
  std::vector<MatrixAtom> atoms;
  const std::vector<AmdInstruction> instructions = instructions_of(part);
  for (const AmdInstruction& instruction : instructions) {
    if (instruction.side != kSide || instruction.a != instruction.b) continue;
    const int64_t held = instruction.a.lanes;
    const bool is_deepest = std::ranges::count(atoms, instruction.a.element(), &MatrixAtom::input) == 0;
    const int64_t count = kReadBytes / instruction.a.bytes();
    if (is_deepest && count > 1) atoms.push_back(atom_of(part, instruction, count, count * held));
    atoms.push_back(atom_of(part, instruction, 1, held));
    // For an a that was an accumulator.
    if (part.family != Rdna3 && instruction.a.is_float() && held > instruction.c.lanes)
      atoms.push_back(atom_of(part, instruction, 1, instruction.c.lanes));
  }
  // The 8-bit floats that the part lacks. CDNA 2 flushes the subnormals of a float16, so the wide ones avoid those.
  for (const auto& [narrow, wide] : {std::pair(kFloat8E4M3, kFloat16),
                                     {kFloat8E4M3Fnuz, kFloat16},
                                     {kFloat8E5M2, kBFloat16},
                                     {kFloat8E5M2Fnuz, kBFloat16}}) {
    if (std::ranges::count(atoms, narrow, &MatrixAtom::input) > 0) continue;
    const AmdInstruction& instruction = *std::ranges::find_if(instructions, [type = wide](const AmdInstruction& each) {
      return each.side == kSide && each.a.element() == type;
    });
    for (int64_t held = kReadBytes; held >= instruction.a.lanes; held /= 2) {
      MatrixAtom& atom = atoms.emplace_back(atom_of(part, instruction, held / instruction.a.lanes, held));
      atom.name += ".from_" + narrow.name();
      atom.input = narrow;
      atom.widens_to = wide;
    }
  }
  return atoms;
}

Target target_of(const Part& part) {
  constexpr int64_t kSimds = 4;
  const bool is_cdna = part.family <= Cdna4;
  return {.arch = std::string(part.arch),
          .isa = Isa::Amdgpu,
          .device_name = std::string(part.device_name),
          .multiprocessors = part.multiprocessors,
          .warp_size = part.wave(),
          .max_shared_bytes = part.shared_kib * 1024,
          .max_private_bytes = int64_t{96} * 1024,
          .block_registers = kSimds * part.wave() * (is_cdna ? 512 : 1536),
          .thread_registers = is_cdna ? 512 : 256,
          .has_numbered_barriers = false,
          .atoms = atoms_of(part)};
}

}  // namespace

std::vector<Target> amd_targets() {
  std::vector<Target> targets;
  std::ranges::transform(kParts, std::back_inserter(targets), target_of);
  return targets;
}

std::vector<AmdInstruction> amd_instructions(const Target& target) {
  const auto* part = std::ranges::find(kParts, target.arch, &Part::arch);
  return part == kParts.end() ? std::vector<AmdInstruction>() : instructions_of(*part);
}

}  // namespace tilert
