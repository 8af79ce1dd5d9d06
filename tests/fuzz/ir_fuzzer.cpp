// The IR's text form. Whatever parses and verifies must print as text that parses too.

#include "fuzz/fuzz.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"

using namespace tilert;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ir::Program program;
  if (!fuzz::accepts([&] { program = ir::parse(fuzz::as_text(data, size)); })) return 0;
  try {
    ir::verify(program);
  } catch (const Error&) {
    return 0;
  }
  const std::string printed = ir::print(program);
  if (!fuzz::accepts([&] { ir::parse(printed); })) fuzz::found("what was printed does not parse:\n" + printed);
  return 0;
}
