// Where the passes take elements of tensor memory to lie, against NVIDIA's own description.

#include "passes/analysis/tensor_memory.h"

#include <gtest/gtest.h>

#include "golden/golden.h"

namespace tilert::passes {
namespace {

TEST(TensorMemoryLayouts, SumsLieWhereTheInstructionPutsThem) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const char* name : {"cta_group1.m128n16.f32", "cta_group1.m64n16.f32", "cta_group2.m256n32.f32"}) {
    const golden::Table table = golden::table("nv_tcgen05_acc.tsv", name, "C");
    const BufferRef sums = make_buffer("sums", kFloat32, Scope::TensorMemory, {table.rows, table.columns});
    for (const std::vector<int64_t>& entry : table.entries)
      ASSERT_EQ(tensor_offset_of({sums, constants({entry[0], entry[1]})}).as_integer(), entry[2] << 16 | entry[3])
          << name;
  }
}

TEST(TensorMemoryLayouts, FragmentsAreHeldAsLoadsAndStoresHoldThem) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const DType type : {kFloat32, kFloat16, kInt8}) {
    const int64_t packed = 4 / type.bytes();
    for (const char* direction : {"ld", "st"}) {
      const std::string name = format("tcgen05.{}.16x{}b.x4", direction, packed == 1 ? 256 : 128);
      const golden::Table table = golden::table("nv_tcgen05_ld.tsv", name, "reg");
      const FragmentLayout layout = tensor_fragment_layout(type, 64, table.columns * packed, 128);
      ASSERT_EQ(std::ssize(table.entries) * packed, 32 * layout.register_count());
      for (const std::vector<int64_t>& entry : table.entries)
        ASSERT_EQ(layout.coordinate(entry[0], entry[1] * packed), (std::vector{entry[2], entry[3] * packed})) << name;
    }
  }
}

}  // namespace
}  // namespace tilert::passes
