#pragma once

// Calls of functions that tilert has not written, and the addresses that they and hand-made descriptors are given.

#include "ir/stmt.h"

namespace tilert::ir {

/// A uint64 `result` is a pointer that any function can follow; a uint32 one is an address in the shared window.
/// The op that uses the address names the buffer again, so that the passes see when it is touched.
struct TakeAddress {
  static constexpr std::string_view kName = "take_address";
  Var result;
  Element of;

  void fields(Fields& f) {
    f.element("of", of, Access::Read);
    f.defines("result", result);
  }
};

enum class Linkage : uint8_t {
  Intrinsic,  ///< One of LLVM's.
  Function,   ///< One of Program::libraries or else, on the host, a C function that the caller has registered.
  Packed,     ///< On the host, a registered callback, which takes an array of tagged values.
};
inline constexpr std::array<std::string_view, 3> kLinkageNames{"intrinsic", "function", "packed"};

struct CallFunction {
  static constexpr std::string_view kName = "call";
  static constexpr size_t kMostArguments = 32;
  Var result;  ///< May be absent.
  std::string function;
  Linkage linkage = Linkage::Function;
  std::vector<Expr> arguments;
  int64_t pointers = 0;            ///< A bit for each argument that is the result of a TakeAddress.
  std::vector<BufferRef> reached;  ///< What those point into.
  bool is_pure = false;            ///< It writes nothing, so it does not matter how often it runs.

  bool is_pointer(size_t argument) const { return (pointers >> argument & 1) != 0; }

  void fields(Fields& f) {
    f.values("arguments", arguments);
    f.text("function", function);
    f.choice("linkage", linkage, kLinkageNames);
    f.number("pointers", pointers);
    f.flag("is_pure", is_pure);
    f.buffers("reached", reached, is_pure ? Access::Read : Access::Update);
    f.defines("result", result);
  }
};

using CallOps = OpList<TakeAddress, CallFunction>;

}  // namespace tilert::ir
