#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "frontend/named_layouts.h"
#include "golden/golden.h"
#include "tracing.h"

namespace tilert::test {
namespace {

layout::Table evaluated(const std::string& expression, const golden::Table& table) {
  const DType type = DType::parse(format("int{}", table.element_bits)).value_or(kFloat16);
  return frontend::named_layout(
      expression, ir::make_buffer("tile", type, ir::Scope::Shared, {table.rows, table.columns}), Target::named("cpu"));
}

/// "f(a=1)" as a Python expression that calls f with `first` as well.
std::string with_arguments(const std::string& call, const std::string& first) {
  const size_t bracket = call.find('(');
  if (bracket == std::string::npos) return format("{}({})", call, first);
  return format("{}({}, {}", call.substr(0, bracket), first, call.substr(bracket + 1));
}

TEST(Swizzles, EqualTheGoldenTables) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  const std::vector<golden::Table> tables = golden::all_tables("tilelang_swizzle.tsv");
  ASSERT_GT(tables.size(), 70U);
  for (const golden::Table& table : tables) {
    const std::string expression = table.name.starts_with("make_")
                                       ? with_arguments(table.name, "tile")
                                       : format("T.Layout(tile.shape, lambda i, j: {})",
                                                with_arguments(table.name, "i, j, tile.shape[1], tile.dtype"));
    SCOPED_TRACE(format("{} of {} by {} of {} bits", table.name, table.rows, table.columns, table.element_bits));
    const std::vector<int64_t> offsets = evaluated(expression, table).offsets;
    ASSERT_EQ(offsets.size(), table.entries.size());
    for (const std::vector<int64_t>& entry : table.entries)
      ASSERT_EQ(offsets[entry[0] * table.columns + entry[1]], entry[2]);

    // The same on compile-time values, at the element that lies furthest.
    const std::vector<int64_t> last = std::ranges::max(table.entries, {}, [](const auto& entry) { return entry[2]; });
    const std::string after =
        "import functools\nfrom tilelang.cuda.intrinsics import *\n"
        "def flat(L, *at): return functools.reduce(lambda a, b: a * b[1] + b[0], zip(L(*at), L.get_output_shape()), 0)";
    EXPECT_EQ(statements(format("tile = T.alloc_shared(({}, {}), 'int{}')\nI[0] = flat({}, {}, {})", table.rows,
                                table.columns, table.element_bits, expression, last[0], last[1]),
                         after),
              format("I[0] = {}", last[2]));
  }
}

// The values are those that TileLang 0.1.13 gives.
TEST(Swizzles, OfFourRowsLeaveNoGaps) {
  const golden::Table four_rows{.rows = 4, .columns = 128, .element_bits = 16};
  EXPECT_EQ(evaluated("make_swizzled_layout", four_rows).offsets.back(), 487);
  EXPECT_EQ(evaluated("make_half_bank_swizzled_layout", four_rows).offsets.back(), 503);
}

TEST(IndexMaps, OnRunTimeValuesEqualTheGoldenTables) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const auto& [name, operand] : golden::tables_in("tilelang_mma_layout.tsv")) {
    const golden::Table table = golden::table("tilelang_mma_layout.tsv", name, operand);
    std::set<std::vector<int64_t>> found;
    for (const auto& [element, thread, slot] : evaluated(name, table).holders) {
      const int64_t row = element / table.columns;
      const int64_t column = element % table.columns;
      if (operand == "from_tile") found.insert({row, column, thread, slot});
      if (operand == "to_tile" || (operand == "addr" && slot == 0)) found.insert({thread, slot, row, column});
    }
    EXPECT_TRUE(found == std::set(table.entries.begin(), table.entries.end())) << name;
  }
}

TEST(IndexMaps, MetalsAsAnObjectEqualsItsFunction) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  const golden::Table table =
      golden::table("tilelang_mma_layout.tsv", "metal_ct_store_32x16_to_16x32_layout", "to_tile");
  const std::vector<int64_t> offsets = evaluated("metal_ct_store_index_map()", table).offsets;
  ASSERT_EQ(offsets.size(), table.entries.size());
  for (const std::vector<int64_t>& entry : table.entries)
    ASSERT_EQ(offsets[entry[0] * 16 + entry[1]], entry[2] * 32 + entry[3]);
}

TEST(NamedLayouts, EachCanBeShown) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  std::istringstream list(read_file(TILERT_SOURCE_DIR "/../shared/intrinsics.tsv"));
  for (std::string module, name, group; list >> module >> name >> group;) {
    if (module.find("layout") == std::string::npos) continue;
    const layout::Table table = evaluated(name, {.rows = 32, .columns = 64, .element_bits = 16});
    const int64_t elements = table.shape.at(0) * table.shape.at(1);
    EXPECT_TRUE(table.holders.size() >= 32 || std::ssize(table.offsets) == elements) << name;
    for (const layout::Table::Holder& holder : table.holders) ASSERT_LT(holder.element, elements) << name;
  }
}

/// The line of the program that declares `tile`.
std::string annotated(const std::string& allocation, const std::string& layout) {
  const std::string text =
      outcome(kernel_of(format("tile = T.alloc_{}\nT.annotate_layout({{tile: {}}})", allocation, layout),
                        "from tilelang.layout import *"),
              {}, "k");
  const size_t at = text.starts_with("program") ? text.find("tile:") : 0;
  return text.substr(at, text.find('\n', at) - at);
}

TEST(Annotations, ASwizzleIsKnownHoweverItIsSpelt) {
  const std::string tile = "shared((2, 8, 64), 'float16')";
  EXPECT_THAT(annotated(tile, "make_half_bank_swizzled_layout(tile[0, 1, 2])"), HasSubstr("swizzle_bytes=64"));
  EXPECT_THAT(annotated(tile, "lambda s, i, j: (s, i, j ^ i << 3)"), HasSubstr("swizzle_bytes=128"));
  EXPECT_THAT(annotated(tile, "T.Layout((8, 64), lambda i, j: (i, j ^ i << 3))"), HasSubstr("swizzle_bytes=128"));
  EXPECT_EQ(annotated(tile, "make_linear_layout(tile)"), "tile: float16[2, 8, 64], keeps_layout=true");
}

TEST(Annotations, AFragmentKeepsALayoutThatDigitsDescribe) {
  const std::string tile = "fragment((8, 8), 'float16')";
  EXPECT_THAT(annotated(tile, "make_gemm_fragment_8x8()"), HasSubstr("8x8:t(4@1*2,8@0*1):r(2@1*1)"));
  EXPECT_THAT(annotated(tile, "make_fully_replicated_layout_fragment(tile, 32)"),
              HasSubstr("8x8:t(32@0*0):r(8@1*1,8@0*1)"));
  EXPECT_THAT(annotated(tile, "T.Fragment((8, 8), forward_thread_fn=lambda i, j: i)"), HasSubstr("t(8@0*1):r(8@1*1)"));
  EXPECT_EQ(annotated(tile, "T.Fragment((8, 8), lambda i, j: (i ^ j, j))"), "tile: float16[8, 8], keeps_layout=true");
}

TEST(Intrinsics, OperandsThatAreAllocatedTogetherHaveTheirOwnNames) {
  EXPECT_THAT(statements("a, b = T.alloc_local(1, 'int32'), T.alloc_local(1, 'int32'); a[0] = b[0]"),
              HasSubstr("a[0] = b[0]"));
}

TEST(Intrinsics, AreSpeltInAnyOfTileLangsWays) {
  EXPECT_EQ(statements("F[0] = op.exp(x, span=None); cuda.ptx_commit_group(dtype='handle'); rocm.ptx_wait_group(num=1)",
                       "from tilelang.language.tir import op\nimport tilelang.cuda.language as cuda\n"
                       "from tilelang.rocm import language as rocm"),
            statements("F[0] = T.exp(x); T.ptx_commit_group(); T.ptx_wait_group(1)"));
  EXPECT_THAT(statements("T.create_barriers(2); T.ptx_arrive_barrier(barrier_id=1)"), StartsWith("mbarrier_arrive"));
}

/// `statement` is at line 6.
std::string with_operands(const std::string& statement) {
  return statements(
      "s = T.alloc_shared((64, 24), 'float16'); r = T.alloc_local(32, 'float32'); d = T.alloc_wgmma_desc(); "
      "h = T.alloc_local(8, 'float16'); u = T.alloc_local(8, 'int32'); t = T.get_thread_binding(); "
      "f = T.alloc_fragment(8, 'int8'); w = T.alloc_buffer((16, 16), 'float16', scope='wmma.matrix_a')\n" +
          statement,
      "from tilelang.layout import *\nfrom tilelang.contrib.ptodsl.simt import *\n"
      "from tilelang.contrib.cutedsl.ldsm import *");
}

void expect_mistakes(const std::vector<std::array<std::string, 2>>& mistakes) {
  for (const auto& [statement, complaint] : mistakes)
    EXPECT_THAT(with_operands(statement), AllOf(StartsWith("k.py:6:"), HasSubstr(complaint))) << statement;
}

TEST(Intrinsics, MistakesAreReportedAtTheUsersLine) {
  const auto wgmma = [](const char* shape, const char* types, const char* rest = "d, 0, d, 0, r, 0, 1, 1, 1") {
    return format("T.ptx_wgmma_ss('float32', '{}', True, True, {}, {})", shape, types, rest);
  };
  constexpr const char* kHalves = "'fp16', 'fp16', 'fp32'";
  expect_mistakes({
      {wgmma("m64n64k8", kHalves), "has the shape m64nNk16"},
      {wgmma("m64n12k16", kHalves), "N a multiple of 8"},
      {wgmma("", kHalves), "has the shape m64nNk16"},
      {wgmma("m64n128k16", kHalves), "takes 64 elements, and reaches outside r"},
      {wgmma("m64n8k16", "'fp16', 'bf16', 'fp32'"), "no wgmma of fp16 by bf16"},
      {wgmma("m64n8k16", "'fp16', 'fp16', 'fp16'"), "must hold float16, but r is float32"},
      {wgmma("m64n8k16", kHalves, "s, 0, d, 0, r, 0, 1, 1, 1"), "must be a descriptor"},
      {wgmma("m64n8k16", kHalves, "d, 0, d, 0, r, 0, 1"), "needs the argument 'scale_in_a'"},
      {"T.ptx_mma('float32', 'm16n8k16', 'row', 'col', 'fp16', 'fp16', 'fp32', h, 0, h, 0, r, False)",
       "needs the argument 'saturate'"},
      {"T.initialize_wgmma_descriptor(d, T.address_of(s[0, 4]))", "aligned to 16 bytes"},
      {"T.initialize_wgmma_descriptor(d, H.access_ptr('r'))", "must be in shared memory"},
      {"T.initialize_wgmma_descriptor(d, s, 4)", "must be from 0 to 3"},
      {"T.increase_descriptor_offset(d, 32 * b + 8)", "multiple of 16 bytes"},
      {"ptx_ldmatrix_x1(T.address_of(s[b, 4]), r)", "aligned to 16 bytes"},
      {"ptx_stmatrix_x2(s, I[0])", "takes 2 values, not 1"},
      {"T.ptx_cp_async(s[0, 0], H[0, 0], 3)", "4, 8 or 16 bytes"},
      {"T.ptx_cp_async(s[0, 0], H[b, 2], 4)", "aligned to 8 bytes"},
      {"T.create_barriers(1); T.ptx_cp_async_bulk('float16', s, 4, H, 0, 32, 0)", "aligned to 16 bytes"},
      {"T.tvm_fill_fragment(w, 16, 16, 8, 0, 0)", "is one of"},
      {"T.tvm_fill_fragment(w, 16, 16, 16, 1, 0)", "has no tile 1"},
      {"T.tvm_fill_fragment(r, 16, 16, 16, 0, 0)", "made by T.alloc_buffer"},
      {"T.tvm_load_matrix_sync(w, 16, 16, 16, 0, F, 16, 'row_major')", "F must hold float16"},
      {"T.tvm_load_matrix_sync(w, 16, 16, 16, 0, s, 16, 'rows')", "'row_major' or 'col_major'"},
      {"T.tvm_mma_sync(w, 0, w, 0, w, 0, w, 0)", "w must have the scope 'wmma.accumulator'"},
      {"make_full_bank_swizzled_layout(s)", "a multiple of 64 columns, and s has 24"},
      {"make_swizzled_layout(H)", "to be constants"},
      {"T.annotate_layout({s: lambda i, j: (i, j // 2)})", "puts s[0, 0] and s[0, 1] in the same place"},
      {"T.annotate_layout({s: lambda i, j: (i, j + b)})", "its own indices alone"},
      {"T.annotate_layout({s: T.Layout((8, 8), lambda i, j: (i, j))})", "its layout has (8, 8)"},
      {"simt_allreduce_sum(x, threads=24)", "needs 'scratch'"},
      {"shuffle_vec('float32', [x, x], [2])", "there are only 2"},
      {"scalar_binary_fp8('/', I[0], I[1], 'float8_e5m2')", "must be '+', '-' or '*'"},
      {"T.call_extern('float32', 'expf', x, x)", "takes 1 arguments, not 2"},
      {"T.call_extern('void', 'f', f)", "so it has no address"},
      {"T.call_intrin('float32', 'tirx.nothing', x)", "no operator 'tirx.nothing'"},
      {"T.call_llvm_intrin('float32', 'llvm.sin', I[0])", "is asked for float32 (int32)"},
      {"T.import_llvm('missing.bc')", "there is no file 'missing.bc'"},
      {"T.end_profile_intrinsic(3)", "has started region 3"},
      {"T.TVMBackendAllocWorkspace(2, 0, 64, 2, 32)", "belongs outside"},
      {"T.annotate_layout({f: lambda i: 7 - i})", "must be a T.Fragment"},
      {"T.mma_store('float32', 16, 16, s, r, 0, 24); T.annotate_layout({s: lambda i, j: (j, i)})",
       "annotate it before"},
      {"T.annotate_layout({s: lambda i, j: (i ^ j % 8, j)}); T.mma_store('float32', 16, 16, s, r, 0, 24)",
       "side by side"},
      {"T.mma_store('float32', 16, 16, f, r, 0, 24)", "must be in global or shared memory"},
      {wgmma("m64n8k16", kHalves), "needs 128 threads, and the block has 32"},
  });
}

TEST(Intrinsics, AWrongDtypeIsAMistake) {
  const auto bits = [](const char* shape, const char* types, const char* rest) {
    return format("T.ptx_mma('int32', '{}', 'row', 'col', {}, {})", shape, types, rest);
  };
  constexpr const char* kBits = "'int1', 'int1', 'int32'";
  constexpr const char* kMma = "'row', 'col', 'fp16', 'fp16', 'fp32', h, 0, h, 0, r, 0";
  expect_mistakes({
      {format("T.ptx_mma('int8', 'm16n8k16', {}, False)", kMma), "'dtype' of T.ptx_mma is int8, but r holds float32"},
      {format("T.ptx_mma('m16n8k16', {}, False, dtype='real')", kMma), "'real' is not a dtype"},
      {format("T.ptx_mma('float32', 'm16n8k16', {}, False, 'xor')", kMma), "only for inputs of int1"},
      {format("T.ptx_mma_sp('float16', 'm16n8k32', {}, u, 0, 0, False)", kMma), "is float16, but r holds float32"},
      {format("T.ptx_mma_sp('float32', 'm16n8k32', {}, r, 0, 0, False)", kMma),
       "'metadata' of T.ptx_mma_sp must hold integers"},
      {"T.ptx_wgmma_rs('int32', 'm64n8k16', 1, 'fp16', 'fp16', 'fp32', h, 0, d, 0, r, 0, 1, 1, 1)",
       "but r holds float32"},
      {bits("m8n8k128", kBits, "u, 0, u, 0, u, 0, False"), "needs an operator"},
      {bits("m8n8k128", kBits, "u, 0, u, 0, u, 0, False, 'or'"), "must be one of 'xor', 'and'"},
      {bits("m8n8k256", kBits, "u, 0, u, 0, u, 0, False, 'xor'"), "must be one of 'm8n8k128'"},
      {bits("m8n8k128", kBits, "r, 0, u, 0, u, 0, False, 'xor'"), "must hold integers"},
      {bits("m16n8k256", kBits, "u, 5, u, 0, u, 0, False, 'xor'"), "takes 4 elements, and reaches outside u"},
      {bits("m8n8k128", "'int1', 'int8', 'int32'", "u, 0, u, 0, u, 0, False, 'xor'"), "int1 by int1 into int32"},
      {"T.mma_fill('float16', 8, r, 0)", "is float16, but r holds float32"},
      {"T.mma_store('int32', 16, 16, F, r, 0, 16)", "is int32, but r holds float32"},
      {"T.create_barriers(1); T.ptx_cp_async_bulk('float32', s, 0, H, 0, 32, 0)", "is float32, but s holds float16"},
      {"T.tvm_access_ptr(T.type_annotation('float32'), s.data, 0, 8, 1)", "is float32, but s holds float16"},
      {"T.tvm_access_ptr(T.type_annotation('float16'), s.data, 0, 8, 4)", "must be from 1 to 3"},
      {"T.access_ptr(s, 'x')", "must be one of 'r', 'w'"},
      {"T.vectorlow('float32x4', T.Broadcast(x, 4))", "its result is a float32x2"},
      {"T.vectorcombine('int32x2', x, x)", "its result is a float32x2"},
      {"T.ptx_tcgen05_mma_ss('int8', d, 0, d, 0, T.alloc_tmem((128, 32), 'float32'), 0, 0, 1, 0, 0, 0, 0)",
       "cannot add into"},
      {"T.q_multiply_shift(x, 2, 31, 0)", "works on integers, not on float32"},
      {"T.call_llvm_intrin('float32', 'llvm.lround', x)", "is int (float)"},
  });
}

TEST(Intrinsics, AWrongAlignmentIsAMistake) {
  const std::string padded = "T.annotate_layout({s: lambda i, j: i * 28 + j}); ";
  expect_mistakes({
      {"ptx_ldmatrix_x1(T.address_of(s[0, 4 * t]), r)", "is not in lane 1"},
      {"ptx_stmatrix_x2(T.address_of(s[t, t // 8 * 4]), I[0], I[1])", "is not in lane 8"},
      {padded + "ptx_ldmatrix_x1(T.address_of(s[t, 0]), r)", "is not in lane 1"},
      {"ptx_ldmatrix_x1(T.address_of(s[64, 0]), r)", "reaches outside s"},
      {"T.ptx_cp_async(s[0, 4 * t], H[t, 0], 8)", "is not in lane 1"},
      {"T.ptx_cp_async(s[t, 0], T.make_tensor(H, (1, 60), 'float16')[0, 1], 8)", "aligned to 16 bytes"},
      {"T.ptx_cp_async(s[t, 0], T.make_tensor(H, (8, 8), 'float16', (1, 8))[0, 0], 8)", "moves neighbours in memory"},
      {"T.create_barriers(1); T.ptx_cp_async_bulk('float16', s, 0, H, 0, 32 * b + 8, 0)", "a multiple of 16"},
      {"T.create_barriers(1); T.ptx_cp_async_bulk('float16', s, 1024, H, 0, 2048, 0)", "reaches outside s"},
      {"T.tvm_load_matrix_sync(w, 16, 16, 16, 0, T.address_of(s[0, 4]), 24, 'row_major')", "aligned to 16 bytes"},
      {"T.tvm_load_matrix_sync(w, 16, 16, 16, 0, s, 20, 'row_major')", "must be a multiple of 8, not 20"},
      {"T.ptx_tcgen05_mma_ss('fp16', d, 8, d, 0, T.alloc_tmem((128, 32), 'float32'), 0, 0, 1, 0, 0, 0, 0)",
       "multiple of 16 bytes"},
      {"T.initialize_tcgen05_descriptor(d, s, 1, 1, 0, False, 3)", "must be 0, 1, 2, 4 or 6"},
  });
  for (const char* right : {
           "ptx_ldmatrix_x1(T.address_of(s[t % 8, t // 8]), r)",  // Only eight lanes give rows.
           "if t % 2 == 0: T.ptx_cp_async(s[0, 4 * t], H[t, 0], 8)",
           "T.ptx_cp_async(s[t, 0], H[0, 4 * t], 8, t % 2 == 0)",
           "n = T.alloc_shared((8, 12), 'float16'); T.annotate_layout({n: lambda i, j: 16 * i + j}); "
           "ptx_ldmatrix_x1(n[1, 0], r)",
       })
    EXPECT_THAT(with_operands(right), Not(HasSubstr("error")));
}

}  // namespace
}  // namespace tilert::test
