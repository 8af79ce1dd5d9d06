// mma.sync by hand: dense, sparse, block-scaled and of single bits.

#include <algorithm>

#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/trace/buffers.h"
#include "ir/matrix_ops.h"
#include "target/target.h"

namespace tilert::frontend {
namespace {

enum class Form : uint8_t { Dense, Sparse, Scaled };

std::string shape_of(const MatrixAtom& atom) { return format("m{}n{}k{}", atom.m(), atom.n(), atom.k()); }

/// Those of any GPU. Whether the kernel's own target has one is for code generation to say.
std::vector<const MatrixAtom*> instructions_for(Form form, DType input, DType sum) {
  static const Target kRichest = Target::named("sm_120a");
  if (form == Form::Dense) sum = ir::sum_with_same_operands(input, sum);
  std::vector<const MatrixAtom*> found;
  for (const MatrixAtom& atom : kRichest.atoms) {
    if (atom.input == input && atom.accumulator == sum && atom.metadata.has_value() == (form == Form::Sparse) &&
        atom.scales.has_value() == (form == Form::Scaled))
      found.push_back(&atom);
  }
  return found;
}

void check_layouts(const Call& call) {
  if (call.text("A_layout") != "row" || call.text("B_layout") != "col")
    throw mistake("this mma.sync takes A by \"row\" and B by \"col\"");
}

ir::Mma checked_mma(const Call& call, Form form, std::string_view sum_parameter) {
  const DType a = abbreviated_type(call, "A_dtype");
  const DType b = abbreviated_type(call, "B_dtype");
  const DType sum = abbreviated_type(call, sum_parameter);
  const std::vector<const MatrixAtom*> atoms = instructions_for(form, a, sum);
  if (atoms.empty() || instructions_for(form, b, sum).empty() || (a != b && (a.bits() != b.bits() || a.bits() > 8)))
    throw unsupported("tilert has no {} of {} by {} into {}", call.name, call.text("A_dtype"), call.text("B_dtype"),
                      call.text(sum_parameter));
  const auto found =
      std::ranges::find(atoms, call.text("shape"), [](const MatrixAtom* atom) { return shape_of(*atom); });
  if (found == atoms.end())
    throw unsupported("tilert's mma.sync of {} has the shape {}, not {}", a.name(),
                      join(atoms, " or ", [](const MatrixAtom* atom) { return shape_of(*atom); }), call.text("shape"));
  check_layouts(call);
  if (call.has("operator")) throw mistake("{} is only for inputs of int1", call.describe("operator"));

  const MatrixAtom& atom = **found;
  const ir::Element c = register_operand(call, "accumulator", "c_index", sum, sum.bytes_of(atom.c.register_count()));
  check_dtype(call, c);
  return {register_operand(call, "multiplicand_a", "a_index", a, a.bytes_of(atom.a.register_count())),
          register_operand(call, "multiplicand_b", "b_index", b, b.bytes_of(atom.b.register_count())),
          c,
          atom.m(),
          atom.n(),
          atom.k(),
          call.flag("saturate", false) && sum.is_integer()};
}

bool is_one_bit(const Call& call, std::string_view parameter) {
  const std::string name = call.text(parameter);
  return name == "int1" || name == "b1";
}

ir::BitMma checked_bit_mma(const Call& call) {
  if (!is_one_bit(call, "A_dtype") || !is_one_bit(call, "B_dtype") || abbreviated_type(call, "C_dtype") != kInt32)
    throw mistake("an mma.sync of single bits takes int1 by int1 into int32");
  if (!call.has("operator")) throw mistake("an mma.sync of single bits needs an operator, 'xor' or 'and'");
  check_layouts(call);
  const size_t shape = call.choice("shape", {"m8n8k128", "m16n8k128", "m16n8k256"});
  ir::BitMma op{{.m = shape == 0 ? 8 : 16, .n = 8, .k = shape == 2 ? 256 : 128}};
  op.counts_common = call.choice("operator", {"xor", "and"}) == 1;
  op.a = integer_operand(call, "multiplicand_a", "a_index", op.m * op.k / kWarpThreads / 8);
  op.b = integer_operand(call, "multiplicand_b", "b_index", op.n * op.k / kWarpThreads / 8);
  op.c = register_operand(call, "accumulator", "c_index", kInt32, kInt32.bytes_of(op.m * op.n / kWarpThreads));
  check_dtype(call, op.c);
  if (call.flag("saturate", false)) throw mistake("an mma.sync of single bits cannot saturate");
  return op;
}

Value dense(Call& call) {
  const bool takes_bits = is_one_bit(call, "A_dtype") || is_one_bit(call, "B_dtype");
  emit_for_threads(call, kWarpThreads,
                   takes_bits ? ir::Stmt(checked_bit_mma(call)) : checked_mma(call, Form::Dense, "C_dtype"));
  return {};
}

Value sparse(Call& call) {
  ir::SparseMma op{checked_mma(call, Form::Sparse, "C_dtype")};
  op.metadata = integer_operand(call, "metadata", "meta_index", 4);
  op.selector = selector_argument(call, op.a.buffer->type);
  emit_for_threads(call, kWarpThreads, op);
  return {};
}

/// The word at an address in any memory, in a register.
ir::Element scale_word(const Call& call, std::string_view parameter) {
  const ir::Element word = to_element(call.in, call[parameter], call.describe(parameter));
  if (word.buffer->type.bits() != 32 || !word.buffer->type.is_integer())
    throw mistake("{} must be a uint32 with four scales, not {}", call.describe(parameter), word.buffer->type.name());
  return thread_variable(call.in.builder(), "scales", load(word));
}

Value scaled(Call& call) {
  if (call.text("kind") != "mxf4nvf4" || call.integer("scale_vec_size") != 4 || call.text("scale_type") != "ue4m3" ||
      call.integer("scale_a_byte_id", 0) != 0 || call.integer("scale_b_byte_id", 0) != 0)
    throw unsupported("tilert's {} has the kind mxf4nvf4, with four ue4m3 scales from byte 0 on", call.name);
  const auto selector = [&](const char* parameter, int64_t most) {
    return call.has(parameter) ? integer_within(call, parameter, 0, most) : 0;
  };
  emit_for_threads(
      call, kWarpThreads,
      ir::ScaledMma{checked_mma(call, Form::Scaled, "accum_dtype"), scale_word(call, "scale_a"),
                    scale_word(call, "scale_b"), selector("scale_a_thread_id", 1), selector("scale_b_thread_id", 3)});
  return {};
}

}  // namespace

int64_t selector_argument(const Call& call, DType input) {
  return integer_within(call, "sparse_selector", 0, input.bits() > 8 ? 1 : 0);
}

void define_warp_mma(Library& library) {
  constexpr std::string_view kOperands = "multiplicand_a a_index multiplicand_b b_index accumulator c_index";
  const std::string common = format("dtype shape A_layout B_layout A_dtype B_dtype C_dtype {}", kOperands);
  library.function("T.ptx_mma", common + " saturate operator?", dense);
  library.function("T.ptx_mma_sp", common + " metadata meta_index sparse_selector saturate", sparse);
  library.function(
      "T.ptx_mma_block_scale",
      format("accum_dtype shape A_layout B_layout kind scale_vec_size A_dtype B_dtype scale_type {} scale_a "
             "scale_b scale_a_byte_id? scale_a_thread_id? scale_b_byte_id? scale_b_thread_id?",
             kOperands),
      scaled);
}

}  // namespace tilert::frontend
