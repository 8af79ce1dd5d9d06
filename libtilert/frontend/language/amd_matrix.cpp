// Single matrix instructions of AMD's GPUs: MFMA on CDNA, and WMMA on RDNA.

#include <algorithm>

#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "target/amd.h"

namespace tilert::frontend {
namespace {

using Wanted = std::function<bool(const AmdInstruction&)>;

/// The target's first instruction that is `wanted`. Without one, the error names the targets that have one.
AmdInstruction require_instruction(const Call& call, const std::string& what, const Wanted& wanted) {
  const Target& target = call.in.ask_device("arch");
  const std::vector<AmdInstruction> own = amd_instructions(target);
  if (const auto found = std::ranges::find_if(own, wanted); found != own.end()) return *found;
  std::vector<std::string> others;
  for (const Target& other : amd_targets()) {
    if (std::ranges::any_of(amd_instructions(other), wanted)) others.push_back(other.arch);
  }
  if (!others.empty()) throw unsupported("{} has no {}", target.name, what).note("it is on {}", join(others, ", "));
  Error error = mistake("there is no {}", what);
  if (!own.empty())
    error.note("{} has {}", target.name, join(own, ", ", [](const AmdInstruction& each) { return each.name; }));
  throw error;
}

/// The index counts whole operands, as if the array were one of vectors.
ir::Element operand(const Call& call, const char* base, const char* index, DType type) {
  const std::string what = call.describe(base);
  const ir::Element first = to_element(call.in, call[base], what);
  if (first.buffer->type != type.element()) {
    throw mistake("{} must hold {}, but {} is {}", what, type.element().name(), first.buffer->name,
                  first.buffer->type.name());
  }
  ir::Element indexed = element_after(call.in, first, int32_argument(call, index) * type.lanes);
  check_registers(call.in, indexed, type.bytes(), what);
  return indexed;
}

void multiply(const Call& call, const std::string& kind) {
  std::string name = format("{}_{}", kind, call.text("shape"));
  if (const std::string_view wave = "_w32"; name.ends_with(wave)) name.resize(name.size() - wave.size());
  const AmdInstruction instruction =
      require_instruction(call, name, [&](const AmdInstruction& each) { return each.name == name; });
  for (const char* layout : {"A_layout", "B_layout"}) call.choice(layout, {"row", "col"});
  for (const auto& [parameter, type] :
       {std::pair("A_dtype", instruction.a), {"B_dtype", instruction.b}, {"C_dtype", instruction.c}}) {
    if (const DType given = to_device_dtype(call.in, call[parameter], call.describe(parameter)); given != type) {
      throw mistake("{} must be {} for {} on {}, not {}", call.describe(parameter), type.name(), name,
                    call.in.ask_device("arch").arch, given.name());
    }
  }
  const ir::Mma op{operand(call, "multiplicand_a", "a_index", instruction.a),
                   operand(call, "multiplicand_b", "b_index", instruction.b),
                   operand(call, "accumulator", "c_index", instruction.c),
                   instruction.side,
                   instruction.side,
                   instruction.k};
  check_dtype(call, op.c, instruction.c.lanes);
  emit_for_threads(call, instruction.accumulator.thread_count(), op);
}

/// How far the digits of `number` move through a matrix whose rows are `stride` apart.
ir::Expr distance(const std::vector<layout::Digit>& digits, ir::Expr number, const ir::Expr& stride) {
  ir::Expr sum = ir::constant(0);
  for (const layout::Digit& digit : digits) {
    sum = sum + number % digit.extent * digit.stride * (digit.dim == 0 ? stride : ir::constant(1));
    number = number / digit.extent;
  }
  return sum;
}

void store(const Call& call, const std::string& kind) {
  const int64_t rows = call.integer("m");
  const int64_t columns = call.integer("n");
  const ir::Element from = offset_element(call, "src_ptr", "src_offset");
  const DType type = from.buffer->type;
  const AmdInstruction instruction = require_instruction(
      call, format("{} whose result is {} by {} of {}", kind, rows, columns, type.name()),
      [&](const AmdInstruction& each) {
        return each.name.starts_with(kind) && each.side == rows && each.side == columns && each.c.element() == type;
      });
  check_registers(call.in, from, instruction.c.bytes(), call.describe("src_ptr"));
  check_dtype(call, from, instruction.c.lanes);
  const ir::Expr thread = call.in.builder().kernel().thread_index;
  store_accumulator(call, from, instruction.c.lanes, [&](const ir::Expr& slot, const ir::Expr& stride) {
    return distance(instruction.accumulator.threads, thread, stride) +
           distance(instruction.accumulator.registers, slot, stride);
  });
}

Native::Body of_kind(void (*action)(const Call&, const std::string&), const char* kind) {
  return [=](Call& call) {
    action(call, kind);
    return Value();
  };
}

}  // namespace

void define_amd_matrix(Library& library) {
  constexpr std::string_view kProduct =
      "dtype shape A_layout B_layout A_dtype B_dtype C_dtype multiplicand_a a_index multiplicand_b b_index accumulator "
      "c_index";
  library.function("T.tvm_mfma T.mfma", kProduct, of_kind(multiply, "mfma"));
  library.function("T.tvm_rdna_wmma T.rdna_wmma", kProduct, of_kind(multiply, "wmma"));
  constexpr std::string_view kTile = "dtype m n dst_ptr src_ptr src_offset dst_stride";
  library.function("T.tvm_mfma_store T.mfma_store", kTile, of_kind(store, "mfma"));
  library.function("T.tvm_rdna_wmma_store T.rdna_wmma_store", kTile, of_kind(store, "wmma"));
}

}  // namespace tilert::frontend
