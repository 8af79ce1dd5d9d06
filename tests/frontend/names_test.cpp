// Walks the list of TileLang's low-level names. A name counts as tested only if a golden table covers it, a case with
// an expected value uses it, or a kernel whose results a device test checks is seen to call it.

#include <algorithm>
#include <regex>
#include <set>
#include <sstream>

#include "golden/golden.h"
#include "tracing.h"

namespace tilert::test {
namespace {

using Words = std::set<std::string>;

std::string project_file(const std::string& path) { return read_file(TILERT_SOURCE_DIR "/" + path); }

/// The first group of each match.
Words matches(const std::string& text, const char* pattern) {
  const std::regex regex(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1), {}};
}

/// intrinsics_test.cpp compares these over their whole domain.
Words names_with_tables() {
  Words names;
  for (const char* file : {"tilelang_mma_layout.tsv", "tilelang_swizzle.tsv"}) {
    for (const auto& [name, operand] : golden::tables_in(file)) names.insert(name.substr(0, name.find('(')));
  }
  return names;
}

/// Those that an expression calls, or passes to what it calls.
Words names_in_cases() {
  Words names;
  for (const std::string& expression :
       matches(project_file("tests/device/scalar_names_test.cpp"), R"re(\{"([^"]+)",\s+IS\()re"))
    names.merge(matches(std::regex_replace(expression, std::regex("'[^']*'"), ""), R"re((\w+)[(,])re"));
  return names;
}

struct CheckedKernel {
  std::string test;  ///< In the file `suite`_test.cpp of tests/device.
  std::string suite;
  std::string file;
  std::string entry;
  Parameters parameters;
  std::string target = "sm_90a";

  std::string text() const {
    return project_file(file.starts_with("examples/") ? file : "tests/device/kernels/" + file);
  }

  /// The error, if any.
  std::string trace(const std::string& source) const {
    return error_of([&] {
      frontend::trace({std::make_shared<SourceFile>(SourceFile{"k.py", source})}, entry, parameters,
                      Target::named(target));
    });
  }

  /// Whether it notices when the name, under any module or none, stands for a function that fails.
  bool calls(const std::string& name) const {
    const std::string source = text();
    if (source.find(name) == std::string::npos) return false;
    const std::regex use(R"(\b(\w+\.)?)" + name + R"(\b)");
    std::string failing;
    std::istringstream lines(source);
    for (std::string line; std::getline(lines, line);) {
      const bool may_use = line.find(name) != std::string::npos && !line.starts_with("from ");
      failing += (may_use ? std::regex_replace(line, use, "planted") : line) + "\n";
    }
    failing += "def planted(*arguments, **keywords): raise ValueError('it was ' + 'called')\n";
    return trace(failing).find("it was called") != std::string::npos;
  }
};

std::vector<CheckedKernel> checked_kernels() {
  const Parameters halves{{"dtype", "float16"}, {"accum_dtype", "float32"}};
  const auto with_halves = [&](Parameters more) {
    more.insert(halves.begin(), halves.end());
    return more;
  };
  const auto amd = [&](const char* shape, const char* held) {
    return with_halves({{"shape", shape}, {"side", "16"}, {"depth", "16"}, {"held", held}});
  };
  const char* matrix = "matrix_instructions";
  return {
      {"WmmaMultipliesEachShapeAndType", "intrinsics", "intrinsics.py", "wmma",
       with_halves({{"m", "16"}, {"n", "16"}, {"k", "16"}, {"b_layout", "row_major"}})},
      {"WmmaCountsDifferingBits", "intrinsics", "intrinsics.py", "differing_bits"},
      {"EveryFormOfLdmatrix", "intrinsics", "intrinsics.py", "load_matrices"},
      {"EveryFormOfStmatrix", "intrinsics", "intrinsics.py", "store_matrices"},
      {"NumberedBarriersWaitForCopies", "intrinsics", "intrinsics.py", "numbered_barriers"},
      {"StorageSyncOrdersEachScope", "intrinsics", "intrinsics.py", "storage_sync"},
      {"ActiveMaskNamesTheLanesInABranch", "intrinsics", "intrinsics.py", "active_lanes"},
      {"AllReducesJoinRunsOfThreads",
       "intrinsics",
       "intrinsics.py",
       "allreduce",
       {{"threads", "8"}, {"scale", "2"}, {"offset", "0"}}},
      {"Fp8ArithmeticRoundsAndSaturates", "intrinsics", "intrinsics.py", "fp8_bytes"},
      {"RetEndsTheThread", "intrinsics", "intrinsics.py", "early_return"},
      {"WorkspaceCallsUseTheLaunchsWorkspace", "intrinsics", "intrinsics.py", "through_workspace"},
      {"ProfiledRegionsReportTheirCycles", "intrinsics", "intrinsics.py", "profiled"},
      {"ReachWhatIsRegistered", "intrinsics", "intrinsics.py", "host_calls"},
      {"EachSwizzleAndType", "intrinsics", "wgmma.py", "from_tiles", with_halves({{"width", "128"}})},
      {"AInRegistersAndBAlongN", "intrinsics", "wgmma.py", "from_registers"},
      {"TheExampleByMmaSync", "intrinsics", "examples/gemm_mma.py", "gemm_mma", {{"N", "136"}, {"K", "200"}}},
      {"OneTileByHand", "instructions", "instructions.py", "one_tile"},
      {"SparseMma", matrix, "matrix_instructions.py", "sparse"},
      {"BlockScaledMma", matrix, "matrix_instructions.py", "scaled"},
      {"SparseWgmma", matrix, "matrix_instructions.py", "sparse_warp_group"},
      {"Tcgen05", matrix, "matrix_instructions.py", "tensor_unit", {}, "sm_100a"},
      {"EachMultipliesAndStoresItsTile", "amd", "amd.py", "one_instruction", amd("'f32_16x16x16f16'", "4"), "gfx942"},
      {"EachMultipliesAndStoresItsTile", "amd", "amd.py", "one_instruction", amd("'f32_16x16x16_f16_w32'", "8"),
       "gfx1201"},
      {"ReduceAlongEitherAxisOfAnyBlock",
       "threads",
       "threads.py",
       "allreduce",
       {{"width", "32"}, {"height", "2"}, {"axis", "0"}}},
  };
}

TEST(Names, TheKernelsThatVouchForThemTraceAndAreRun) {
  for (const CheckedKernel& kernel : checked_kernels()) {
    EXPECT_EQ(kernel.trace(kernel.text()), "no error") << kernel.entry;
    const std::string tests = project_file(format("tests/device/{}_test.cpp", kernel.suite));
    EXPECT_TRUE(matches(tests, R"(TEST_P\(\w+, (\w+)\))").contains(kernel.test)) << kernel.test << " is gone";
    EXPECT_TRUE(matches(tests, R"re("(\w+)")re").contains(kernel.entry)) << "no test compiles " << kernel.entry;
  }
}

TEST(Names, EachIsImportableDocumentedAndEitherTestedOrRefused) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  Words tested = names_with_tables();
  tested.merge(names_in_cases());
  const std::vector<CheckedKernel> kernels = checked_kernels();
  const Words documented = matches(project_file("docs/intrinsics.md"), R"(`(\w+)[`(])");
  std::istringstream list(project_file("../shared/intrinsics.tsv"));
  list.ignore(INT32_MAX, '\n');
  int names = 0;
  int refusals = 0;
  for (std::string module, name, group; list >> module >> name >> group; ++names) {
    // Whatever exists either runs without arguments, or complains of them.
    const std::string outcome = statements(name + "()", format("from {} import {}", module, name));
    EXPECT_THAT(outcome, AllOf(Not(HasSubstr("unknown name")), Not(HasSubstr("does not have it")))) << name;
    EXPECT_TRUE(documented.contains(name)) << name << " is not in docs/intrinsics.md";
    if (outcome.find("tilert does not support") == std::string::npos) {
      const auto calls_it = [&](const CheckedKernel& kernel) { return kernel.calls(name); };
      EXPECT_TRUE(tested.contains(name) || std::ranges::any_of(kernels, calls_it)) << name << " has no test";
      continue;
    }
    ++refusals;
    EXPECT_EQ(group, "host_runtime") << name << " is refused";
    EXPECT_THAT(outcome, AllOf(StartsWith("k.py:5:"), HasSubstr("note: ")));
  }
  EXPECT_EQ(names, 234);
  EXPECT_LE(refusals, 15);
}

}  // namespace
}  // namespace tilert::test
