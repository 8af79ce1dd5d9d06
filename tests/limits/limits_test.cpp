// docs/limits.md, through the C API and from a thread with a small stack.

#include <pthread.h>

#include <functional>
#include <sstream>

#include "api/client.h"

namespace tilert::api_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kCompiles = "compiles";

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string indented(const std::string& text, int columns) {
  std::string all;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) all += std::string(columns, ' ') + line + "\n";
  return all;
}

/// `body` inside `depth` blocks that each start with the line `head`.
std::string nested(const std::string& head, int depth, const std::string& body) {
  return depth == 0 ? body : head + "\n" + indented(nested(head, depth - 1, body), 1);
}

std::string kernel(const std::string& body, const std::string& before = "") {
  return "import copy, functools, itertools\nimport tilelang.language as T\n" + before + R"(
@T.prim_func
def k(I: T.Tensor(T.dynamic('n'), 'int32'), F: T.Tensor(T.dynamic('n')), m: T.int32):
 with T.Kernel(1, threads=64):
  tx = T.get_thread_binding()
)" + indented(body, 2);
}

/// A kernel that runs plain Python while it is traced.
std::string python(const std::string& body) { return kernel("f()", "def f():\n" + indented(body, 1)); }

std::string on_small_stack(const std::function<void()>& work) {
  std::string outcome = kCompiles;
  std::function<void()> guarded = [&] {
    try {
      work();
    } catch (const std::runtime_error& error) {
      outcome = error.what();
    }
  };
  const auto start = [](void* run) -> void* {
    (*static_cast<std::function<void()>*>(run))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, start, &guarded) != 0) return "no thread";
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return outcome;
}

class Limits : public Client {
 protected:
  Limits() { device_ = make(tilert_device_release, tilert_device_open, "sim:sm_90a", nullptr); }

  std::string outcome(const std::string& text) {
    return on_small_stack([&] {
      use_text(text.c_str());
      create();
    });
  }

  /// Each text with a part of its error.
  void expect_errors(const std::vector<std::pair<std::string, const char*>>& rows) {
    for (const auto& [text, error] : rows)
      EXPECT_THAT(outcome(text), AllOf(StartsWith("k.py:"), HasSubstr(error))) << text.substr(0, 400);
    EXPECT_EQ(outcome(kScale), kCompiles);
  }
};

TEST_F(Limits, TheSizeOfASource) {
  expect_errors({
      {"#" + std::string(4 << 20, ' '), "larger than the limit of 4 MiB"},
      {repeated("a;", 300'000), "more than 500000 tokens"},
      {"f'" + repeated("{a}", 200'000) + "'", "more than 500000 tokens"},
      {repeated("a", 1001), "longer than 1000 bytes"},
      {"from " + repeated("a.", 500) + "a import b", "longer than 1000 bytes"},
  });
  std::string parameters;
  for (int index = 0; index < 501; ++index) parameters += "a" + std::to_string(index) + ",";
  expect_errors({{"def f(" + parameters + "): pass", "more than 500 parameters"}});
  EXPECT_THAT(on_small_stack([] { make(tilert_source_release, tilert_source_from_file, "/dev/zero", nullptr); }),
              HasSubstr("larger than the limit of 4 MiB"));
}

TEST_F(Limits, Nesting) {
  constexpr const char* kTooDeep = "evaluation is nested more than 1000 deep";
  expect_errors({
      {repeated("(", 20'000), "brackets are nested more than 100 deep"},
      {nested("if a:", 101, "pass"), "blocks are nested more than 100 deep"},
      {"1" + repeated("+1", 20'000), "chains more than 500 operations"},
      {python("f()"), kTooDeep},
      {python("a = []\na.append(a)\nstr(a)"), kTooDeep},
      {python("a = []\nb = [a]\na.append(b)\na == b"), kTooDeep},
      {python("a = []\na.append(a)\ncopy.deepcopy(a)"), kTooDeep},
      {python("for _ in range(2000): g = functools.partial(g if _ else print)\ng()"), kTooDeep},
      {kernel("g(I)", "@T.macro\ndef g(I):\n if I[0]: g(I)"), "run-time blocks are nested more than 200 deep"},
  });
}

TEST_F(Limits, ImportDepth) {
  for (int index = 0; index < 1100; ++index)
    scratch_.write("m" + std::to_string(index) + ".py", "from m" + std::to_string(index + 1) + " import SIZE");
  const std::string path = scratch_.write("k.py", kernel("I[0] = SIZE", "from m0 import SIZE"));
  source_ = make(tilert_source_release, tilert_source_from_file, path.c_str(), nullptr);
  request_.source = source_.get();
  EXPECT_THAT(on_small_stack([&] { create(); }), HasSubstr("nested more than 1000 deep"));
}

TEST_F(Limits, Steps) {
  constexpr const char* kTooMany = "evaluation takes more than 2000000 steps";
  expect_errors({
      {python("while True: pass"), kTooMany},
      {python("t = (1,)\nfor _ in range(99): t = (t, t)\n{t: 1}"), "evaluation takes more than"},
      {python("while True:\n try: 1 // 0\n except Exception: pass"), "evaluation takes more than"},
      {python("class A: pass\nwhile True:\n class A(A): pass"), kTooMany},
      {python("('a' * 10**6).strip('b' * 10**6 + 'a')"), kTooMany},
      {python("a = []\na += [a] * 10**5\nstr(a)"), kTooMany},
      {python("a, b = [], []\na += [a] * 10**5\nb += [b] * 10**5\na == b"), kTooMany},
  });
}

TEST_F(Limits, TimeThatStepsDoNotCount) {
  expect_errors({{python("a = 'x' * 4000000\nb = 'x' * 4000000\nwhile True: a is b"), "seconds of CPU time"}});
}

TEST_F(Limits, Memory) {
  constexpr const char* kTooMuch = "needs more than 256 MiB of memory";
  constexpr const char* kTooLong = "this string is longer than 4 MiB";
  expect_errors({
      {python("[0] * 10 ** 12"), kTooMuch},
      {python("sorted(range(10 ** 12))"), kTooMuch},
      {python("itertools.product(range(9999), repeat=99)"), "compile-time evaluation"},
      {python("'x' * 10 ** 12"), kTooLong},
      {python("s = 'x'\nwhile True: s += s"), kTooLong},
      {python("('x' * 10 ** 6).join([''] * 1000)"), kTooLong},
      {python("('{0:9999}' * 10 ** 5).format(1)"), kTooLong},
      {python("f'{1:{10 ** 12}}'"), "is too wide"},
      {python("2 ** 10 ** 10"), "more than 128 bits"},
      {python("1 << 10 ** 10"), "more than 128 bits"},
  });
}

TEST_F(Limits, TheSizeOfAKernel) {
  const std::string stores = "@T.macro\ndef g(I, z):\n" + repeated(" I[z] = z\n", 100);
  expect_errors({
      {kernel("F[0] = f(F[0])", "def f(x):\n for _ in range(99): x = x * x\n return x"), "more than 5000 operations"},
      {kernel("f(I)", stores + "def f(I):\n while True: g(I, 0)"), "more than 100000 statements"},
      {python("while True: T.alloc_local(1, 'int8')"), "more than 10000 buffers"},
      {kernel("I[0] = " + repeated("I[", 40) + "tx" + repeated("]", 40)), "expression has more than 100000 operations"},
      {kernel(repeated("for i, j in T.grid(m, m):\n" + indented(nested("for i in T.unroll(64):", 2, "F[i] += 1"), 1),
                       200)),
       "with its loops unrolled this kernel has more than 5000000 operations"},
      {kernel("T.alloc_fragment((1 << 20, 1 << 20), 'int8')"), "no block has room"},
      {kernel("for i in T.Parallel(*[2] * 17): pass"), "more than 16 dimensions"},
      {kernel(nested("for i in T.Parallel(1 << 30):", 3, "I[i] = 1")), "more than 2**56 iterations"},
      {kernel("for i in T.Pipelined(m, num_stages=10 ** 6): pass"), "num_stages must be from 0 to 64"},
      {python("with T.Kernel(1, threads=10 ** 9): pass"), "no device has blocks of"},
  });
}

TEST_F(Limits, WhatALaunchTakes) {
  const auto entry = [](int scalars, int pieces) {
    std::string text = "import tilelang.language as T\n@T.prim_func\ndef k(F: T.Tensor(1)";
    for (int index = 0; index < scalars; ++index) text += ", a" + std::to_string(index) + ": T.float32";
    return text + "):\n" + repeated(" w = T.alloc_global(1, 'float32')\n with T.Kernel(1): w[0] = F[0]\n", pieces);
  };
  EXPECT_THAT(outcome(entry(128, 1)), HasSubstr("'k' has 129 parameters, and a kernel may have 128"));
  EXPECT_THAT(outcome(entry(0, 65)), HasSubstr("'k' has 65 workspace buffers, and a kernel may have 64"));
  EXPECT_EQ(outcome(entry(127, 64)), kCompiles);
}

/// None of these would end, or fit the stack, if a pass took a tree's or a nest's worst case.
TEST_F(Limits, WhatIsDeepButWithinThemCompiles) {
  const std::string tile = "s = T.alloc_shared(128, 'int32')\n";
  for (const std::string& text : {
           python("a = []\nfor _ in range(50000): a = [a]"),
           kernel("F[0] = f(F[0])", "def f(x):\n for _ in range(2400): x = x + 1.5\n return x"),
           kernel("I[0] = sum([I[tx + i] for i in range(200)])"),
           kernel(tile + nested("for i in range(m):", 60, "s[tx] += 1")),
           kernel(tile + nested("for i in range(m):", 60, "T.copy(I[0], s)\nT.copy(s, I[128])")),
           kernel(nested("for i in range(m):", 60, "if I[0]: T.thread_return()")),
           kernel(tile + "for i in T.Pipelined(m, num_stages=2):\n y = i\n" + repeated(" y = y * y % m\n", 200) +
                  " T.copy(F[y * 128], T.view(s, dtype='float32'))\n T.copy(I[y * 128], s)\n F[tx] = s[0]"),
       })
    EXPECT_EQ(outcome(text), kCompiles) << text.substr(0, 400);
}

TEST_F(Limits, ALongSumOfIntegersKeepsItsValue) {
  device_ = make(tilert_device_release, tilert_device_open, "cpu", nullptr);
  use_text(R"(
import tilelang.language as T
@T.prim_func
def k(I: T.Tensor(100, 'int32')):
 with T.Kernel(1, threads=1):
  for j in T.unroll(2): I[j] = sum([I[i + j] * (i - 50) + j for i in range(2, 99)]) - 7
)");
  std::vector<int32_t> values(100);
  for (int32_t at = 0; at < 100; ++at) values[at] = at * at % 17;
  std::vector<int32_t> wanted = values;
  for (const int32_t j : {0, 1}) {
    wanted[j] = -7;
    for (int32_t i = 2; i < 99; ++i) wanted[j] += values[i + j] * (i - 50) + j;
  }
  const int64_t length = 100;
  const tilert_tensor tensor{values.data(), {TILERT_MEMORY_HOST}, 1, {TILERT_DTYPE_INT, 32, 1}, &length};
  const tilert_argument argument{.tensor = &tensor};
  require(tilert_kernel_launch(create().get(), &argument, 1, nullptr));
  EXPECT_EQ(values, wanted);
}

}  // namespace
}  // namespace tilert::api_test
