// The IR's text form. Whatever parses and verifies must print as text that parses too.

#include "fuzz/fuzz.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"

using namespace tilert;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ir::Program program;
  try {
    program = ir::parse(fuzz::as_text(data, size));
    ir::verify(program);
  } catch (const Error&) {
    // Only tilert writes IR, so the error for what is ill-typed does admit a bug.
    return 0;
  }
  const std::string printed = ir::print(program);
  if (!fuzz::accepts([&] { ir::parse(printed); })) fuzz::found("what was printed does not parse:\n" + printed);
  return 0;
}
