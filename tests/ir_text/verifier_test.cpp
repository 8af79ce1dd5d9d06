#include "ir/verifier.h"

#include <gtest/gtest.h>

#include "ir/ops.h"
#include "ir/parser.h"
#include "support/error.h"

namespace tilert::ir {
namespace {

Program program_with(const std::string& body, const std::string& level = "tile") {
  return parse(format("program p, level={} {{ tensor A: float32[8, 8]; kernel k {{ {} }} }}", level, body));
}

std::string complaint(const Program& program) {
  try {
    verify(program);
  } catch (const Error& error) {
    return error.message().substr(std::string_view("invalid IR: ").size());
  }
  return "none";
}

TEST(Verifier, ChecksScopes) {
  Program program = program_with("if tx < 1 { let x = A[0, 0]; A[0, 1] = x }");
  EXPECT_EQ(complaint(program), "none");
  Block& body = program.kernels[0].body;
  const Block inner = body[0].as<If>()->then;
  body.push_back(inner[1]);
  EXPECT_EQ(complaint(program), "x is not defined here");
  body.back() = inner[0];
  EXPECT_EQ(complaint(program), "x is defined twice");
}

TEST(Verifier, ChecksTypes) {
  EXPECT_EQ(complaint(program_with("A[0, 0] = tx")), "the value is int32, not float32");
  EXPECT_EQ(complaint(program_with("if tx {}")), "the condition is int32, not bool");
  EXPECT_EQ(complaint(program_with("A[0, 0.5] = 1")), "the index is float32, not an integer");
  EXPECT_EQ(complaint(program_with("for i in tx, unroll=true {}")), "an unrolled loop needs a constant extent");
}

TEST(Verifier, CountsIndicesByLevel) {
  EXPECT_EQ(complaint(program_with("A[0] = 1")), "A has 1 indices where it needs 2");
  EXPECT_EQ(complaint(program_with("let x = A[0, 0]", "thread")), "A has 2 indices where it needs 1");
  EXPECT_EQ(complaint(program_with("A[0:+4] = A[4:+4]", "thread")), "none");
}

TEST(Verifier, ChecksWhoOwnsBuffers) {
  Program program = program_with("local r: int32[1]; r[0] = 1");
  program.kernels[0].allocations.clear();
  EXPECT_EQ(complaint(program), "r belongs to neither the program nor this kernel");
}

TEST(Verifier, KeepsTilesInsideSharedMemory) {
  for (const char* tile :
       {"shared s: int32[8], offset=9223372036854775807", "shared s: int32[int64(0x7fffffffffffffff)], offset=0"})
    EXPECT_EQ(complaint(program_with(tile, "thread")), "s lies outside the kernel's shared memory");
}

TEST(Verifier, KeepsJumpsInsideLoops) {
  EXPECT_EQ(complaint(program_with("loop { if tx < 1 { break } }")), "none");
  EXPECT_EQ(complaint(program_with("if tx < 1 { continue }")), "continue is outside a loop");
  EXPECT_EQ(complaint(program_with("loop { parallel i in [4] { break } }")), "break is outside a loop");
}

TEST(Verifier, KeepsTilesOutOfThreadIr) {
  EXPECT_EQ(complaint(program_with("fill 0.0, A", "thread")), "thread IR holds a tile op");
  EXPECT_EQ(complaint(program_with("fragment f: int32[4]", "thread")), "thread IR holds the fragment f");
  EXPECT_EQ(complaint(program_with("shared s: int32[4]", "thread")), "s lies outside the kernel's shared memory");
}

TEST(Verifier, QuotesTheStatement) {
  try {
    verify(program_with(R"(A[0, 0] = tx @ "k.py":3:5)"));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.render(),
              "k.py:3:5: error: invalid IR: the value is int32, not float32\nnote: in kernel k: A[0, 0] = tx");
  }
}

}  // namespace
}  // namespace tilert::ir
