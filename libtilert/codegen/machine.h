#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace llvm {
class Module;
}

namespace tilert::codegen {

/// A processor in LLVM's spelling.
struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  bool optimizes = true;  ///< If not, instructions and registers are chosen in the quickest way.
};

enum class Output : uint8_t { Llvm, Assembly, Object };

/// Has `fill` write functions into a new module, then verifies, optimises and compiles it. Whatever LLVM would end the
/// process for becomes an Internal error.
std::string compile_module(const Machine& machine, Output output, const std::function<void(llvm::Module&)>& fill);

/// Sets up this library's private copy of LLVM, once.
void initialize_llvm();

}  // namespace tilert::codegen
