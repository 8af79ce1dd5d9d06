// Compile-time Python.

#include "tracing.h"

namespace tilert::test {
namespace {

TEST(Python, AgreesWithPython) {
  const std::string text = read_file(TILERT_SOURCE_DIR "/tests/frontend/python_semantics.py");
  int checks = 0;
  for (size_t at = 0; (at = text.find("def check_", at + 1)) != std::string::npos; ++checks) {
    const std::string name = text.substr(at + 4, text.find('(', at) - at - 4);
    Source source = kernel_of(format("semantics.{}()\nI[0] = 1", name), "import semantics");
    source.modules["semantics"] = text;
    EXPECT_THAT(outcome(source, {}, "k"), StartsWith("program")) << name;
  }
  EXPECT_GT(checks, 10);
}

TEST(Python, HostCodeNeverRuns) {
  EXPECT_EQ(statements("I[0] = SIZE", R"py(
import torch
from somewhere.far import away
raise SystemExit(away.launch(torch.load("weights")))
UNUSED = 1 // 0
SIZE = 7
if __name__ == "__main__":
    SIZE = 8
)py"),
            "I[0] = 7");
}

TEST(Python, TorchGivesShapesAndLimitsButNoData) {
  const std::string host = "import torch\nA = torch.rand(3, 5, device='cuda').half() * 2 - 1";
  EXPECT_EQ(statements("I[A.shape[0]] = A.size(1)", host), "I[3] = 5");
  EXPECT_EQ(statements("I[0] = torch.finfo(torch.float8_e4m3fn).max + torch.iinfo(torch.int8).min", host),
            "I[0] = 320");
  EXPECT_EQ(statements("I[0] = 1 / torch.finfo(torch.float16).tiny + 1 / torch.finfo(torch.float16).eps", host),
            "I[0] = 17408");
  EXPECT_THAT(statements("I[0] = TOTAL", host + "\nTOTAL = A.sum().item()"),
              StartsWith("k.py:5:3: error: the value of torch.rand(...).sum(...).item(...) is needed here"));
}

TEST(Python, TheEnvironmentHoldsOnlyWhatTheCallerGives) {
  const Source source = kernel_of("I[0] = int(os.getenv('PATH', '3')) + int(os.environ.get('MORE', 0))", "import os");
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("I[0] = 3\n"));
  EXPECT_THAT(outcome(source, {{"PATH", "4"}, {"MORE", "2"}}, "k"), HasSubstr("I[0] = 6\n"));
  EXPECT_THAT(statements("open('/etc/hostname')"), HasSubstr("open() is not available"));
}

TEST(Python, AFileSeesWhatItPutsInTheEnvironment) {
  const Source source = kernel_of("I[0] = int(os.getenv('A', '1') + os.environ['B'])",
                                  "import os, torch\nos.environ.setdefault('A', '5')\nos.environ['B'] = '6'\n"
                                  "os.environ['C'] = str(torch.load('c'))");
  EXPECT_THAT(outcome(source, {}, "k"), HasSubstr("I[0] = 56\n"));
  EXPECT_THAT(outcome(source, {{"A", "7"}}, "k"), HasSubstr("I[0] = 76\n"));
}

TEST(Python, LoggingDoesNothing) {
  EXPECT_EQ(statements("log.info('%d', 1)\nI[0] = 1", "import logging\nlog = logging.getLogger(__name__)"), "I[0] = 1");
}

}  // namespace
}  // namespace tilert::test
