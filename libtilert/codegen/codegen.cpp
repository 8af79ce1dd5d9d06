#include "codegen/codegen.h"

#include <algorithm>

#include "codegen/amdgpu/amdgpu.h"
#include "codegen/amdgpu/code_object.h"
#include "codegen/blame.h"
#include "codegen/capabilities.h"
#include "codegen/host/host.h"
#include "codegen/host/loader.h"
#include "codegen/libraries.h"
#include "codegen/machine.h"
#include "codegen/nvptx/errata.h"
#include "codegen/nvptx/nvptx.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

Machine machine_of(const ir::Program& program, const Target& target) {
  if (target.runs_on_host()) return host_machine(target);
  return target.isa == Isa::Amdgpu ? amdgpu_machine(target) : nvptx_machine(target, program);
}

void emit(const Unit& unit, std::vector<DeviceCode::Site>& sites) {
  if (unit.target.runs_on_host()) return emit_for_host(unit, sites);
  unit.target.isa == Isa::Amdgpu ? emit_for_amdgpu(unit) : emit_for_nvptx(unit);
}

std::string run_llvm(const ir::Program& program, const Target& target, Output output,
                     std::vector<DeviceCode::Site>& sites) {
  const auto fill = [&](llvm::Module& module) {
    link_libraries(module, program);
    for (size_t index = 0; index < program.kernels.size(); ++index) {
      const Unit unit{module, target, program, program.kernels[index], function_name(program, index)};
      emit(unit, sites);
    }
    inline_libraries(module, program);
  };
  std::string code = compile_module(machine_of(program, target), output, fill);
  if (output == Output::Object && target.runs_on_host()) require_loadable(code);
  return code;
}

void try_out(const ir::Program& program, const Target& target) {
  std::vector<DeviceCode::Site> sites;
  run_llvm(program, target, target.isa == Isa::Nvptx ? Output::Assembly : Output::Object, sites);
}

std::string translate(const ir::Program& program, const Target& target, Output output,
                      std::vector<DeviceCode::Site>& sites) {
  expect(program.level == ir::Level::Thread, "code is generated from thread IR");
  for (const ir::Kernel& kernel : program.kernels) require_capabilities(kernel, target);
  try {
    return run_llvm(program, target, output, sites);
  } catch (const Error& error) {
    throw blame_calls(error, program, target, try_out);
  }
}

std::string listing(const ir::Program& program, const Target& target, Output output) {
  std::vector<DeviceCode::Site> sites;
  return translate(program, target, output, sites);
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

DeviceCode generate(const ir::Program& program, const Target& target) {
  DeviceCode code;
  if (target.runs_on_host()) {
    code.binary = translate(program, target, Output::Object, code.sites);
  } else if (target.isa == Isa::Amdgpu) {
    code.binary = link_code_object(translate(program, target, Output::Object, code.sites));
  } else {
    code.ptx = assembly_listing(program, target);
  }
  return code;
}

std::string llvm_listing(const ir::Program& program, const Target& target) {
  return listing(program, target, Output::Llvm);
}

std::string assembly_listing(const ir::Program& program, const Target& target) {
  std::string text = listing(program, target, Output::Assembly);
  return target.isa == Isa::Nvptx ? avoid_errata(std::move(text)) : text;
}

std::string function_name(const ir::Program& program, size_t kernel) {
  // PTX names are ASCII, and Python's need not be.
  std::string name = program.name;
  std::ranges::replace_if(name, [](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  if (name.empty() || !is_letter(name[0])) name.insert(name.begin(), '_');
  return kernel == 0 ? name + "_kernel" : format("{}_kernel_{}", name, kernel);
}

}  // namespace tilert::codegen
