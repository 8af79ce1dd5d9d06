#include "codegen/host/loader.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#include <llvm/Object/ObjectFile.h>

#include <cmath>
#include <cstring>
#include <map>

#include "codegen/machine.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

namespace orc = llvm::orc;

template <class Signature>
orc::ExecutorAddr address_of(Signature* function) {
  return orc::ExecutorAddr::fromPtr(function);
}

/// All that generated code may call: the first three anywhere, and the rest where the CPU has no such instruction.
const std::map<std::string, orc::ExecutorAddr, std::less<>>& c_library() {
  static const auto* const kFunctions = new std::map<std::string, orc::ExecutorAddr, std::less<>>{
      {"memcpy", address_of(memcpy)},
      {"memmove", address_of(memmove)},
      {"memset", address_of(memset)},
      {"floorf", address_of(floorf)},
      {"ceilf", address_of(ceilf)},
      {"truncf", address_of(truncf)},
      {"rintf", address_of(rintf)},
      {"fminf", address_of(fminf)},
      {"fmaxf", address_of(fmaxf)},
      {"fmaf", address_of(fmaf)},
      {"ldexpf", address_of(ldexpf)},
      {"floor", address_of<double(double)>(floor)},
      {"ceil", address_of<double(double)>(ceil)},
      {"trunc", address_of<double(double)>(trunc)},
      {"rint", address_of<double(double)>(rint)},
      {"fmin", address_of<double(double, double)>(fmin)},
      {"fmax", address_of<double(double, double)>(fmax)},
      {"fma", address_of<double(double, double, double)>(fma)},
      {"ldexp", address_of<double(double, int)>(ldexp)},
  };
  return *kFunctions;
}

/// Each has a session of its own, so that modules share no symbols and no lock.
class LinkedObject final : public host::Module {
 public:
  LinkedObject() : session_(take(orc::SelfExecutorProcessControl::Create())) {
    session_.setErrorReporter([this](llvm::Error error) { causes_ += toString(std::move(error)) + "; "; });
  }
  ~LinkedObject() override { llvm::consumeError(session_.endSession()); }

  void add(std::string_view object) {
    check(library_.define(orc::absoluteSymbols(offered_symbols())));
    check(linker_.add(library_, llvm::MemoryBuffer::getMemBufferCopy(object, "the kernel's code")));
  }

  void* address(const std::string& symbol) const override {
    return take(session_.lookup({&library_}, symbol)).getAddress().toPtr<void*>();
  }

 private:
  orc::SymbolMap offered_symbols() {
    orc::SymbolMap symbols;
    for (const auto& [name, address] : c_library())
      symbols[session_.intern(name)] = {address, llvm::JITSymbolFlags::Exported};
    return symbols;
  }

  void check(llvm::Error error) const {
    if (error)
      fail(ErrorCode::InvalidArgument, "host code cannot be loaded: {}{}", causes_, toString(std::move(error)));
  }

  template <class T>
  T take(llvm::Expected<T> result) const {
    check(result.takeError());
    return std::move(*result);
  }

  std::string causes_;
  mutable orc::ExecutionSession session_;
  orc::ObjectLinkingLayer linker_{session_};
  orc::JITDylib& library_ = session_.createBareJITDylib("kernel");
};

}  // namespace

void require_loadable(std::string_view object) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object, "the kernel's code"}));
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) == 0) continue;
    const std::string_view name = llvm::cantFail(symbol.getName());
    if (name != "_GLOBAL_OFFSET_TABLE_" && !c_library().contains(name))
      bug(format("LLVM makes it a call of {}, which no kernel can reach", name));
  }
}

std::unique_ptr<host::Module> load_object(std::string_view object) {
  initialize_llvm();
  auto linked = std::make_unique<LinkedObject>();
  linked->add(object);
  return linked;
}

}  // namespace tilert::codegen
