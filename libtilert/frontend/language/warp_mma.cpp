// mma.sync by hand: dense, sparse and block-scaled.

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
  std::vector<const MatrixAtom*> found;
  for (const MatrixAtom& atom : kRichest.atoms) {
    if (atom.input == input && atom.accumulator == sum && atom.metadata.has_value() == (form == Form::Sparse) &&
        atom.scales.has_value() == (form == Form::Scaled))
      found.push_back(&atom);
  }
  return found;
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
  if (call.text("A_layout") != "row" || call.text("B_layout") != "col")
    throw mistake("this mma.sync takes A by \"row\" and B by \"col\"");
  if (call.has("operator")) throw unsupported("tilert's mma.sync only adds products");

  const MatrixAtom& atom = **found;
  return {register_operand(call, "multiplicand_a", "a_index", a, a.bytes_of(atom.a.register_count())),
          register_operand(call, "multiplicand_b", "b_index", b, b.bytes_of(atom.b.register_count())),
          register_operand(call, "accumulator", "c_index", sum, sum.bytes_of(atom.c.register_count())),
          atom.m(),
          atom.n(),
          atom.k(),
          call.flag("saturate", false) && sum.is_integer()};
}

Value dense(Call& call) {
  call.in.builder().emit_collective(checked_mma(call, Form::Dense, "C_dtype"), call.name);
  return {};
}

Value sparse(Call& call) {
  ir::SparseMma op{checked_mma(call, Form::Sparse, "C_dtype")};
  op.metadata = checked_registers(offset_element(call, "metadata", "meta_index"), 4, call.describe("metadata"));
  op.selector = selector_argument(call, op.a.buffer->type);
  call.in.builder().emit_collective(op, call.name);
  return {};
}

/// The word at an address in any memory, in a register.
ir::Element scale_word(const Call& call, std::string_view parameter) {
  const ir::Element word = to_element(call.in, call[parameter], call.describe(parameter));
  if (word.buffer->type.bits() != 32)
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
  call.in.builder().emit_collective(
      ir::ScaledMma{checked_mma(call, Form::Scaled, "accum_dtype"), scale_word(call, "scale_a"),
                    scale_word(call, "scale_b"), selector("scale_a_thread_id", 1), selector("scale_b_thread_id", 3)},
      call.name);
  return {};
}

}  // namespace

int64_t selector_argument(const Call& call, DType input) {
  return integer_within(call, "sparse_selector", 0, input.bits() > 8 ? 1 : 0);
}

void define_warp_mma(Library& library) {
  constexpr std::string_view kOperands = "multiplicand_a a_index multiplicand_b b_index accumulator c_index";
  const std::string common = format("dtype shape A_layout B_layout A_dtype B_dtype C_dtype {}", kOperands);
  library.function("T.ptx_mma", common + " saturate? operator?", dense);
  library.function("T.ptx_mma_sp", common + " metadata meta_index sparse_selector saturate?", sparse);
  library.function(
      "T.ptx_mma_block_scale",
      format("accum_dtype shape A_layout B_layout kind scale_vec_size A_dtype B_dtype scale_type {} scale_a "
             "scale_b scale_a_byte_id? scale_a_thread_id? scale_b_byte_id? scale_b_thread_id?",
             kOperands),
      scaled);
}

}  // namespace tilert::frontend
