// What the operations on tiles cover, and layouts.

#include "tracing.h"

namespace tilert::test {
namespace {

std::string with_tiles(const std::string& body) {
  return statements(
      "S = T.alloc_shared((16, 32), 'float16'); R = T.alloc_fragment((16, 16), 'float32'); "
      "V = T.alloc_fragment(16, 'float32'); L = T.alloc_local(2, 'float32')\n" +
      body);
}

TEST(Tiles, ACornerTakesTheOtherSidesLastExtents) {
  EXPECT_EQ(with_tiles("T.copy(H[b * 16, 32], S)"), "copy H[b * 16:+16, 32:+32], S");
  EXPECT_EQ(with_tiles("T.copy(V, H[b, 0])"), "copy V, H[b, 0:+16]");
  EXPECT_EQ(with_tiles("T.copy(F[0], I[1])"), "I[1] = int32(F[0])");
}

TEST(Tiles, ExtentsOfOneAreDropped) {
  EXPECT_EQ(with_tiles("T.copy(H[b * 16 : (b + 1) * 16, 3], V)"), "copy H[b * 16:+16, 3], V");
}

TEST(Tiles, TheMoreLocalSideDecidesTheExtents) {
  EXPECT_EQ(with_tiles("T.copy(H[0:4, :32], S)"), "copy H[0:+16, 0:+32], S");
  EXPECT_THAT(with_tiles("T.copy(H[0:16, :], S)"),
              HasSubstr("the shapes differ in T.copy from H (16, 64) to S (16, 32)"));
}

TEST(Tiles, VectorsAndScalarsDoNotMix) {
  for (const std::string op : {"T.copy(R, P)", "T.copy(P, R)", "T.atomic_add(H[0, 0], P)", "T.reduce_sum(P, V)",
                               "T.cumsum(R, P)", "T.gemm(S, S, P, transpose_B=True)"})
    EXPECT_THAT(with_tiles("P = T.alloc_fragment((16, 16), 'float32x2'); " + op), HasSubstr("the lanes differ")) << op;
}

TEST(Tiles, LocalBuffersAreEachThreadsOwnWork) {
  EXPECT_EQ(with_tiles("T.copy(F[b], L)"), "for i in 2, unroll=true, is_vector=true { L[i] = F[b + i] }");
  EXPECT_EQ(with_tiles("T.fill(L, x)"), "for i in 2 { L[i] = x }");
}

TEST(Tiles, GemmAndReduce) {
  EXPECT_EQ(with_tiles("T.gemm(S, S, R, transpose_B=True, policy=T.GemmWarpPolicy.FullRow, clear_accum=b == 0)"),
            "gemm S, S, R, transpose_b=true, clear=b == 0, policy=full_row");
  EXPECT_EQ(with_tiles("T.reduce_absmax(R, V, clear=False)"),
            "reduce R, V, dim=1, combine=max, absolute=true, clear=false");
  EXPECT_EQ(with_tiles("T.atomic_add(H[b, 0], R)"), "copy R, H[b:+16, 0:+16], atomic_add=true");
}

TEST(Tiles, AMismatchGivesBothSidesAndAWayOut) {
  EXPECT_THAT(
      with_tiles("T.gemm(S, S, R)"),
      AllOf(StartsWith("k.py:6:3: error: the shapes do not fit in T.gemm: S (16, 32) times S (16, 32) into R (16, 16)"),
            HasSubstr("they would with transpose_B=True")));
  EXPECT_THAT(with_tiles("T.gemm(S[:, :16], R, R)"),
              AllOf(HasSubstr("S is float16 and R is float32"), HasSubstr("T.copy casts")));
  EXPECT_THAT(with_tiles("T.reduce_sum(S, V, dim=0)"), HasSubstr("gives the shape (32,), not that of V (16,)"));
  EXPECT_THAT(with_tiles("T.gemm(H[0:16, 0:32], S, R)"), HasSubstr("cannot be in global memory"));
  EXPECT_THAT(with_tiles("T.view(S, (16, 32), 'float32')"), HasSubstr("the sizes differ"));
  EXPECT_THAT(with_tiles("S[:, :] = 0"), HasSubstr("for tiles use T.copy and T.fill"));
  EXPECT_THAT(with_tiles("for i in T.Parallel(4): T.clear(R)"), HasSubstr("cannot be inside a T.Parallel loop"));
  EXPECT_THAT(with_tiles("T.alloc_shared((H.shape[0], 8), 'int8')"),
              HasSubstr("compile-time constants, but buffer has the shape (n, 8)"));
}

TEST(Tiles, AReducerIsUpdatedOnlyInParallelLoopsThatDoNotReadIt) {
  const std::string start = "r = T.alloc_reducer(4, 'float32'); T.reducer_init(r)\n";
  EXPECT_THAT(statements(start + "r[0] += F[T.get_thread_binding()]"), HasSubstr("only inside a T.Parallel loop"));
  EXPECT_THAT(statements(start + "for i, j in T.Parallel(4, 8):\n r[i] += F[j]\n F[j] = r[i]"),
              HasSubstr("reduces into r, so it cannot also use it"));
  EXPECT_THAT(statements(start + "for i, j in T.Parallel(4, 8): r[i] += F[j]"), HasSubstr("reduce r_partial"));
  EXPECT_THAT(statements(start + "for i in T.Parallel(4): r[i] += F[i]"), Not(HasSubstr("partial")));
}

TEST(Layouts, OfTensors) {
  const auto annotated = [](const char* map) {
    return outcome(kernel_of(format("S = T.alloc_shared((8, 64), 'float16')\nT.annotate_layout({})", map)), {}, "k");
  };
  EXPECT_THAT(annotated("{S: tilelang.layout.make_swizzled_layout(S), I: lambda i: [i % 2, i // 2]}"),
              HasSubstr("int64(i0 % 2) * 4 + int64(i0 // 2)"));
  EXPECT_THAT(annotated("{I: T.Layout((8,), lambda i: i * 2)}"), HasSubstr("needs more room than its shape"));
  EXPECT_THAT(annotated("{I: T.Layout((4,), lambda i: i)}"), HasSubstr("its layout has (4,)"));
  EXPECT_THAT(annotated("{I: T.Layout((8,), lambda i: i ^ i >> 1).inverse()}"), HasSubstr("only a hint"));
}

// The values are those that TileLang 0.1.13 gives.
TEST(Layouts, Methods) {
  const std::vector<std::array<const char*, 2>> answers{
      {"L.get_output_shape()", "[3, 8]"},
      {"L.repeat(1, 2).map_forward_index([3, 11])", "[1, 2, 7]"},
      {"L.expand([5])(4, 1, 2)", "[4, 1, 2]"},
      {"L.reshape([24]).map_forward_index([17])", "[2, 5]"},
      {"L.is_equal(L.repeat(0, 1)), L.is_equal(L.reshape([6, 4]))", "(True, False)"},
      {"R.get_thread_size()", "32"},
      {"R.repeat([2, 3], True).map_forward_thread([9, 20])", "[166]"},
      {"R.repeat([2, 3], False, False).map_forward_index([9, 5])", "[3]"},
      {"R.replicate(4).get_thread_size()", "128"}};
  for (const auto& [question, answer] : answers) {
    EXPECT_THAT(statements(format("assert False, str(({}))", question),
                           "L = T.Layout((4, 6), lambda i, j: [j // 2, i * 2 + j % 2])\n"
                           "R = T.Fragment((8, 8), lambda i, j: (i * 4 + j // 2, j % 2))"),
                HasSubstr(format("failed: {}\n", answer)));
  }
}

}  // namespace
}  // namespace tilert::test
