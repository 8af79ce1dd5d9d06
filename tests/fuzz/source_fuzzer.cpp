// A kernel's source, through the parser, the evaluator and every pass. The last entry of the file is compiled, for a
// target that the length of the file chooses.

#include <memory>

#include "compiler/compiler.h"
#include "frontend/frontend.h"
#include "fuzz/fuzz.h"

using namespace tilert;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<std::string> targets = Target::names();

  const std::string_view text = fuzz::as_text(data, size);
  compiler::Request request{.source = {.include_directories = {TILERT_KERNELS}},
                            .target = targets[size % targets.size()]};
  request.source.main = std::make_shared<SourceFile>(SourceFile{"fuzzed.py", std::string(text)});
  fuzz::accepts([&] {
    try {
      for (const frontend::Entry& entry : frontend::list_entries(request.source)) {
        request.entry = entry.name;
        request.parameters.clear();
        for (const frontend::Entry::Parameter& parameter : entry.parameters)
          if (!parameter.default_value) request.parameters[parameter.name] = "128";
      }
      compiler::check(request);
    } catch (Error& error) {
      error.note("for {} on {}", request.entry, request.target);
      throw;
    }
  });
  return 0;
}
