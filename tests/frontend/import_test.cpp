// Imports, and what the manifest records of them.

#include <filesystem>

#include "common/scratch.h"
#include "support/hash.h"
#include "tracing.h"

namespace tilert::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

TEST(Imports, TileLangIsFoundUnderEverySpelling) {
  for (const char* line : {"from tilelang import language as L", "import tilelang.cuda.language as L",
                           "import tilelang as tl; L = tl.language", "from tilelang.rocm import language as L",
                           "from tilelang import tvm; L = tvm.tirx", "from tvm import tir as L"})
    EXPECT_EQ(statements("I[0] = L.ceildiv(7, 2)", line), "I[0] = 4") << line;
  EXPECT_EQ(statements("I[0] = ceildiv(7, 2)", "from tilelang.language import *"), "I[0] = 4");
}

TEST(Imports, PackagesAreAsLazyAsModules) {
  const Scratch scratch;
  scratch.write("pack/__init__.py",
                "import torch\ntorch.ops.load()\nfrom .broken import nothing\nfrom .sizes import SIZE\n");
  scratch.write("pack/broken.py", "def (");
  scratch.write("pack/sizes.py", "ONE = 1\nfrom . import deep\nSIZE = deep.base.BASE + 1\n");
  scratch.write("pack/deep/base.py",
                "\xEF\xBB\xBF"
                "from ..sizes import ONE\r\nBASE = 4 + ONE\r\n");
  Source source = kernel_of("I[0] = pack.SIZE", "import pack");
  source.include_directories = {scratch.folder()};
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("I[0] = 6\n"));
}

TEST(Imports, TheMainFileMayLieInAPackage) {
  const Scratch scratch;
  scratch.write("pack/sizes.py", "SIZE = 3");
  Source source = kernel_of("I[0] = SIZE", "from .sizes import SIZE");
  source.main = std::make_shared<SourceFile>(SourceFile{scratch.path("pack/k.py"), source.main->text});
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("give the folder that holds the package as an include directory"));
  source.include_directories = {scratch.folder()};
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("I[0] = 3\n"));
}

TEST(Imports, CannotLeaveTheIncludeDirectories) {
  const Scratch scratch;
  scratch.write("outside.py", "SIZE = 3");
  scratch.write("include/pack/__init__.py", "");
  scratch.write("include/pack/up.py", "from ...outside import SIZE");
  for (const std::string& way :
       {std::string("pack.up"), std::string("getattr(pack, '../../outside')"),
        format("getattr(pack, '{}')", scratch.path("outside")), std::string("__import__('outside')")}) {
    Source source = kernel_of(format("I[0] = {}.SIZE", way), "import pack");
    source.include_directories = {scratch.path("include")};
    EXPECT_THAT(outcome(source, {}, "k"), HasSubstr(": error: ")) << way;
  }
}

TEST(Imports, FollowALinkOnlyIntoAnIncludeDirectory) {
  const Scratch scratch;
  const std::string outside = scratch.write("include-not/sizes.py", "SIZE = 3");
  std::filesystem::create_symlink(scratch.write("include/versions/1.py", "SIZE = 3"), scratch.path("include/near.py"));
  std::filesystem::create_symlink(outside, scratch.path("include/far.py"));
  std::filesystem::create_symlink("../include-not", scratch.path("include/folder"));
  std::filesystem::create_symlink("include", scratch.path("link"));
  const auto importing = [](const char* module, const std::vector<std::string>& include_directories) {
    Source source = kernel_of("I[0] = SIZE", format("try: from {} import SIZE\nexcept ImportError: SIZE = 0", module));
    source.include_directories = include_directories;
    return outcome(source, {}, "k");
  };
  EXPECT_THAT(importing("near", {scratch.path("link/")}), HasSubstr("I[0] = 3\n"));
  for (const char* module : {"far", "folder.sizes"}) {
    EXPECT_THAT(importing(module, {scratch.path("include")}),
                AllOf(StartsWith("k.py:6:"), HasSubstr("leads out of the include directories"),
                      HasSubstr("include-not as an include directory too")));
    EXPECT_THAT(importing(module, {scratch.path("include"), scratch.path("include-not")}), HasSubstr("I[0] = 3\n"));
  }
}

TEST(Imports, OfLlvmStayInTheIncludeDirectoriesToo) {
  const Scratch scratch;
  const auto importing = [&](const std::string& path) {
    Source source = kernel_of(format("T.import_llvm('{}')", path));
    source.include_directories = {scratch.path("include")};
    return outcome(source, {}, "k");
  };
  EXPECT_THAT(importing(scratch.write("include/inside.ll", "")), StartsWith("program"));
  EXPECT_THAT(importing("../include/inside.ll"), StartsWith("program"));
  for (const std::string& path :
       {scratch.write("outside.ll", ""), std::string("../outside.ll"), scratch.path("none.ll")})
    EXPECT_THAT(importing(path), HasSubstr("leads out of the include directories")) << path;
}

TEST(Imports, TheManifestHasEachPathThatWasTried) {
  const Scratch scratch;
  const std::string path = scratch.write("second/sizes.py", "SIZE = 3");
  scratch.write("second/unused.py", "");
  Source source = kernel_of("I[0] = SIZE", "import unused\nfrom sizes import SIZE");
  source.include_directories = {scratch.path("first"), scratch.path("second")};
  EXPECT_THAT(trace(source, {}, "k").manifest.files,
              ElementsAre(Pair(scratch.path("first/sizes.py"), ""), Pair(scratch.path("first/sizes/__init__.py"), ""),
                          Pair(path, digest("SIZE = 3")), Pair(scratch.path("second/sizes/__init__.py"), "")));
  source.modules["sizes"] = "SIZE = 4";
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("I[0] = 4\n"));
  EXPECT_THAT(trace(source, {}, "k").manifest.files, IsEmpty());
}

TEST(Imports, AnErrorInAModuleHasItsPlaceAndItsCaller) {
  Source source = kernel_of("I[0] = helpers.size()", "import helpers");
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("if 'helpers' is your own module, add its include directory"));
  source.modules["helpers"] = "def size():\n  return 1 // 0\n";
  EXPECT_THAT(outcome(source, {}, "k"), AllOf(StartsWith("<module helpers>:2:10: error: division by zero"),
                                              HasSubstr("in size, called at k.py:5:10")));
}

TEST(Imports, QuestionsAboutTheDeviceAreAnsweredAndRecorded) {
  const std::string imports =
      "import torch\nfrom tilelang.carver.arch import driver\nfrom tilelang.contrib import nvcc";
  EXPECT_EQ(statements("I[0] = driver.get_num_sms()", imports), "I[0] = 132");
  EXPECT_EQ(statements("I[0] = torch.cuda.get_device_capability()[0]", imports), "I[0] = 9");
  EXPECT_EQ(statements("v = nvcc.get_target_compute_version()\n"
                       "assert (v, nvcc.parse_compute_version(v), nvcc.get_target_arch(v)) == ('9.0', (9, 0), '90a')\n"
                       "I[0] = nvcc.have_fp8(v) and nvcc.have_tma(None) and not nvcc.have_fp8('8.0')",
                       imports),
            "I[0] = 1");
  EXPECT_EQ(statements("I[0] = torch.cuda.get_device_properties(0).shared_memory_per_multiprocessor >> 10", imports),
            "I[0] = 228");
  EXPECT_EQ(statements("t = tilelang.utils.target.determine_target(return_object=True)\n"
                       "I[0] = (t.kind.name, t.arch) == ('cuda', 'sm_90a')"),
            "I[0] = 1");
  const auto answers = [&](const char* body) {
    return trace(kernel_of(body, imports), {}, "k").manifest.device_answers;
  };
  EXPECT_THAT(answers("I[0] = driver.get_num_sms()"), ElementsAre(Pair("multiprocessors", "132")));
  EXPECT_THAT(answers("I[0] = nvcc.is_hopper(None)"), Contains(Pair("arch", "sm_90a")));
  EXPECT_THAT(answers("I[0] = 1"), IsEmpty());
}

}  // namespace
}  // namespace tilert::test
