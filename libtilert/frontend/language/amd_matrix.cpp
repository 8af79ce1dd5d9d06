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
  const ir::Expr position = position_of(first) + int32_argument(call, index) * type.lanes;
  return checked_registers(element_at_position(first.buffer, position), type.bytes(), what);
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
  const int64_t wave = instruction.accumulator.thread_count();
  Builder& builder = call.in.builder();
  if (builder.kernel().threads < wave)
    throw mistake("{} needs {} threads, and the block has {}", call.name, wave, builder.kernel().threads);
  builder.emit_collective(ir::Mma{operand(call, "multiplicand_a", "a_index", instruction.a),
                                  operand(call, "multiplicand_b", "b_index", instruction.b),
                                  operand(call, "accumulator", "c_index", instruction.c), instruction.side,
                                  instruction.side, instruction.k},
                          call.name);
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
  checked_registers(from, instruction.c.bytes(), call.describe("src_ptr"));
  const ir::Element to = to_element(call.in, call["dst_ptr"], call.describe("dst_ptr"));
  Builder& builder = call.in.builder();
  const ir::Expr stride = builder.snapshot(int32_argument(call, "dst_stride"));
  const ir::Expr own = distance(instruction.accumulator.threads, builder.kernel().thread_index, stride);
  const auto after = [](const ir::Element& first, const ir::Expr& step) {
    return element_at_position(first.buffer, index_binary(ir::ExprKind::Add, position_of(first), step));
  };
  builder.for_each({ir::constant(instruction.c.lanes)}, [&](const Indices& slot) {
    const ir::Expr step = own + distance(instruction.accumulator.registers, slot[0], stride);
    store_element(call.in, after(to, step), load(after(from, slot[0])));
  });
}

/// TileLang takes `dtype` as the first argument, or as a keyword after all the others.
void define(Library& library, std::string_view names, const std::string& signature,
            void (*action)(const Call&, const std::string&), const char* kind) {
  library.function(names, "*operands dtype? **named", [=](Call& call) {
    Arguments arguments = std::move(call.rest);
    if (!call.is_given("dtype") && !arguments.positional.empty())
      arguments.positional.erase(arguments.positional.begin());
    const Native others(std::string(call.name), signature, ignore);
    action(Call(call.in, others, std::move(arguments)), kind);
    return Value();
  });
}

}  // namespace

void define_amd_matrix(Library& library) {
  const std::string product =
      "shape A_layout B_layout A_dtype B_dtype C_dtype multiplicand_a a_index multiplicand_b b_index accumulator "
      "c_index";
  define(library, "T.tvm_mfma T.mfma", product, multiply, "mfma");
  define(library, "T.tvm_rdna_wmma T.rdna_wmma", product, multiply, "wmma");
  const std::string tile = "m n dst_ptr src_ptr src_offset dst_stride";
  define(library, "T.tvm_mfma_store T.mfma_store", tile, store, "mfma");
  define(library, "T.tvm_rdna_wmma_store T.rdna_wmma_store", tile, store, "wmma");
}

}  // namespace tilert::frontend
