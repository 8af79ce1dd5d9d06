#include "target/nvidia.h"

#include <algorithm>

#include "support/text.h"

namespace tilert {
namespace {

using layout::FragmentLayout;

constexpr int64_t kKiB = 1024;
constexpr int64_t kRegisterBits = 32;
/// Most instructions take as many elements along k as fill this.
constexpr int64_t kDepthBits = 256;

struct Types {
  std::string_view name;
  DType input;
  DType accumulator;
};

constexpr Types kHalf{"f32.f16", kFloat16, kFloat32};
constexpr Types kHalfIntoHalf{"f16.f16", kFloat16, kFloat16};
constexpr Types kBHalf{"f32.bf16", kBFloat16, kFloat32};
constexpr Types kTf32{"f32.tf32", kFloat32, kFloat32};
constexpr Types kDouble{"f64.f64", kFloat64, kFloat64};
constexpr Types kE4M3{"f32.e4m3", kFloat8E4M3, kFloat32};
constexpr Types kE5M2{"f32.e5m2", kFloat8E5M2, kFloat32};
constexpr Types kE2M1{"f32.e2m1", kFloat4E2M1, kFloat32};
constexpr Types kS8{"s32.s8", kInt8, kInt32};
constexpr Types kU8{"s32.u8", kUInt8, kInt32};
constexpr Types kS4{"s32.s4", kInt4, kInt32};
constexpr Types kU4{"s32.u4", kUInt4, kInt32};

/// Each register of a and b packs neighbours along k, and four lanes hold a row of such registers.
MatrixAtom mma_sync(const Types& types, int64_t m, int64_t depth_bits) {
  const int64_t k = depth_bits / types.input.bits();
  const int64_t packed = std::max<int64_t>(kRegisterBits / types.input.bits(), 1);
  const int64_t row = 4 * packed;
  return {
      .name = format("m{}n8k{}.{}", m, k, types.name),
      .input = types.input,
      .accumulator = types.accumulator,
      .a = {{m, k}, {{4, 1, packed}, {8, 0, 1}}, {{packed, 1, 1}, {m / 8, 0, 8}, {k / row, 1, row}}},
      .b = {{k, 8}, {{4, 0, packed}, {8, 1, 1}}, {{packed, 0, 1}, {k / row, 0, row}}},
      .c = {{m, 8}, {{4, 1, 2}, {8, 0, 1}}, {{2, 1, 1}, {m / 8, 0, 8}}},
  };
}

MatrixAtom full_mma(const Types& types) { return mma_sync(types, 16, kDepthBits); }
MatrixAtom shallow_mma(const Types& types) { return mma_sync(types, 16, kDepthBits / 2); }
MatrixAtom small_mma(const Types& types) { return mma_sync(types, 8, kDepthBits / 2); }

/// An 8-bit float is exact in a float16. A lane keeps the elements that it has loaded, which only reorders the sum.
MatrixAtom widened_mma(const Types& types, int64_t instructions) {
  MatrixAtom atom = full_mma(types);
  atom.name += ".widened";
  atom.widens_to = kFloat16;
  atom.instructions = instructions;
  return atom;
}

MatrixAtom sparse_mma(const Types& types) {
  MatrixAtom atom = mma_sync(types, 16, 2 * kDepthBits);
  atom.name += ".sparse";
  atom.a = full_mma(types).a;
  atom.metadata = types.input.bits() == 8 ? FragmentLayout{{16, 4}, {{2, 0, 8}, {2, 1, 2}, {8, 0, 1}}, {{2, 1, 1}}}
                                          : FragmentLayout{{16, 2}, {{2, 1, 1}, {2, 0, 0}, {8, 0, 1}}, {{2, 0, 8}}};
  return atom;
}

/// One register holds the factors for the four runs of a row or a column.
MatrixAtom scaled_mma(const Types& types) {
  MatrixAtom atom = full_mma(types);
  atom.name += ".block_scale.4X";
  atom.scales = {.type = kFloat8E4M3,
                 .a = {{16, 4}, {{2, 0, 8}, {2, 0, 0}, {8, 0, 1}}, {{4, 1, 1}}},
                 .b = {{8, 4}, {{4, 0, 0}, {8, 0, 1}}, {{4, 1, 1}}}};
  return atom;
}

/// Four warps, each holding 16 rows as it does for mma.sync.
MatrixAtom by_warp_group(MatrixAtom atom) {
  atom.name.replace(0, std::string_view("m16").size(), "m64");
  atom.kind = MatrixAtom::Kind::WarpGroup;
  atom.a = atom.a.repeat_on_threads(0, 4);
  atom.b = {};
  atom.c = atom.c.repeat_on_threads(0, 4);
  if (atom.metadata) atom.metadata = atom.metadata->repeat_on_threads(0, 4);
  return atom;
}

template <class Make>
void add(Target& target, Make make, std::initializer_list<Types> each) {
  std::ranges::transform(each, std::back_inserter(target.atoms), make);
}

void add_turing_atoms(Target& target) {
  add(target, shallow_mma, {kHalf, kHalfIntoHalf});
  add(target, small_mma, {kS8, kU8, kS4, kU4});
}

void add_ampere_atoms(Target& target) {
  add(target, full_mma, {kHalf, kBHalf, kHalfIntoHalf, kTf32, kS8, kU8, kS4, kU4});
  target.atoms.push_back(mma_sync(kDouble, 8, kDepthBits));
  add(target, shallow_mma, {kBHalf, kTf32, kS8, kU8, kS4, kU4});
  add_turing_atoms(target);
  add(target, sparse_mma, {kHalf, kBHalf, kHalfIntoHalf, kTf32, kS8, kU8});
}

void add_atoms(Target& target) {
  const int capability = target.compute_capability;
  if (capability == 90) {
    const auto types = {kHalf, kBHalf, kHalfIntoHalf, kTf32, kS8, kE4M3, kE5M2};
    add(target, [](const Types& each) { return by_warp_group(full_mma(each)); }, types);
    add(target, [](const Types& each) { return by_warp_group(sparse_mma(each)); }, types);
  }
  if (capability < 75) return;
  capability < 80 ? add_turing_atoms(target) : add_ampere_atoms(target);
  if (capability < 89) {
    const int64_t instructions = capability < 80 ? 4 : 2;
    return add(target, [&](const Types& each) { return widened_mma(each, instructions); }, {kE4M3, kE5M2});
  }
  add(target, full_mma, {kE4M3, kE5M2});
  add(target, sparse_mma, {kE4M3, kE5M2});
  if (capability == 120) add(target, scaled_mma, {kE2M1});
}

Target describe(int capability, std::string device_name, int multiprocessors, int64_t shared_kib) {
  Target target{
      // From Hopper on, the best instructions are for that one generation.
      .arch = format("sm_{}{}", capability, capability >= 90 ? "a" : ""),
      .isa = Isa::Nvptx,
      .compute_capability = capability,
      .device_name = std::move(device_name),
      .multiprocessors = multiprocessors,
      .warp_size = 32,
      .max_shared_bytes = shared_kib * kKiB,
      .has_cp_async = capability >= 80,
      .has_load_matrix = capability >= 75,
      .has_store_matrix = capability >= 90,
      .has_tma = capability >= 90,
      .tensor_memory_columns = capability == 100 ? 512 : 0,
  };
  add_atoms(target);
  return target;
}

}  // namespace

std::vector<Target> nvidia_targets() {
  return {
      describe(70, "Tesla V100", 80, 96),     describe(75, "Tesla T4", 40, 64),
      describe(80, "NVIDIA A100", 108, 163),  describe(86, "NVIDIA A10", 72, 99),
      describe(89, "NVIDIA L40S", 142, 99),   describe(90, "NVIDIA H100", 132, 227),
      describe(100, "NVIDIA B200", 148, 227), describe(120, "NVIDIA GeForce RTX 5090", 170, 99),
  };
}

}  // namespace tilert
