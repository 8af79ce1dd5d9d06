// The compiler's layouts against the vendors' own.

#include "golden/golden.h"

#include <gtest/gtest.h>

#include <array>
#include <regex>

#include "layout/shared_layout.h"
#include "support/text.h"
#include "target/nvidia.h"

namespace tilert::layout {
namespace {

void expect_table(const FragmentLayout& layout, const char* file, const std::string& name, const char* operand) {
  const golden::Table table = golden::table(file, name, operand);
  ASSERT_EQ(std::ssize(table.entries), layout.thread_count() * layout.register_count()) << name << " " << operand;
  for (const std::vector<int64_t>& entry : table.entries) {
    ASSERT_EQ(layout.coordinate(entry[0], entry[1]), (std::vector{entry[2], entry[3]})) << name << " " << operand;
  }
}

TEST(GoldenLayouts, EveryWarpInstruction) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  // The tables give one of the types of each size, and neither sparse shapes nor the shallower ones of 4 bits.
  const auto listed_name = [](std::string name) {
    for (const auto& [own, listed] : {std::pair(".u", ".s"), {".e5m2", ".e4m3"}, {".widened", ""}})
      name = std::regex_replace(name, std::regex(std::string("\\") + own), listed);
    return name;
  };
  for (const Target& target : nvidia_targets()) {
    for (const MatrixAtom& atom : target.atoms) {
      if (atom.kind != MatrixAtom::Kind::Warp || atom.metadata || (atom.input.bits() == 4 && atom.k() == 32)) continue;
      const std::string name = listed_name(atom.name);
      expect_table(atom.a, "nv_mma_sync.tsv", name, "A");
      expect_table(atom.b, "nv_mma_sync.tsv", name, "B");
      expect_table(atom.c, "nv_mma_sync.tsv", name, "C");
      if (!atom.scales) continue;
      expect_table(atom.scales->a, "nv_mma_sync.tsv", name, "SFA");
      expect_table(atom.scales->b.project(std::array{1, 0}), "nv_mma_sync.tsv", name, "SFB");
    }
  }
}

TEST(GoldenLayouts, EveryWarpGroupInstruction) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const MatrixAtom& atom : Target::named("sm_90a").atoms) {
    if (atom.kind != MatrixAtom::Kind::WarpGroup || atom.metadata) continue;
    std::string name = "m64n64" + atom.name.substr(std::string_view("m64n8").size());
    // The tables give one of the 8-bit floats for both.
    if (atom.input == kFloat8E5M2) name.replace(name.find("e5m2"), 4, "e4m3");
    expect_table(atom.a, "nv_wgmma.tsv", name, "A");
    expect_table(atom.c.repeat_on_registers(1, 8), "nv_wgmma.tsv", name, "C");
  }
}

TEST(GoldenLayouts, EverySwizzle) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const int64_t width : {32, 64, 128}) {
    const SharedLayout layout = SharedLayout::widest(8, width, 1);
    const golden::Table table = golden::table("nv_swizzle.tsv", format("{}B", width), "smem");
    ASSERT_EQ(std::ssize(table.entries), 8 * width);
    for (const std::vector<int64_t>& entry : table.entries) {
      ASSERT_EQ(layout.offset(entry[0] / width, entry[0] % width), entry[1]) << width;
    }
  }
}

}  // namespace
}  // namespace tilert::layout
