// Loads and stores of several neighbouring elements by one thread.

#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/language/threads.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/builder.h"

namespace tilert::frontend {
namespace {

DType words_of(int bits) { return kUInt32.with_lanes(bits / 32); }

ir::Expr predicate(const Call& call) { return to_condition(call.value_or("pred", true), call.describe("pred")); }

/// The neighbouring elements that fill some bits, and the registers that they pass through.
class Run {
 public:
  Run(const Call& call, const char* parameter, int bits)
      : builder_(call.in.builder()), first_(to_element(call.in, call[parameter], call.describe(parameter))) {
    const ir::Buffer& buffer = *first_.buffer;
    if (bits % buffer.type.bits() != 0)
      throw mistake("{} moves {} bits, less than an element of {}", call.name, bits, buffer.name);
    for (ir::Expr& index : first_.indices) index = builder_.snapshot(index, "index");
    count_ = bits / buffer.type.bits();
    permuted_ = neighbours_in_memory(call.in, first_, count_);
    registers_ = builder_.allocate({"lanes", buffer.type, ir::Scope::Local, {ir::constant(count_)}});
  }

  std::vector<ir::Element> registers() const { return lanes_of(ir::Region::whole(registers_)); }
  DType type() const { return registers_->type.with_lanes(registers_->type.lanes * count_); }

  /// Calls `move` with each element and its register, under a run-time condition.
  void move_if(const ir::Expr& condition, const std::function<void(const ir::Element&, const ir::Element&)>& move) {
    if (permuted_) {
      return builder_.when(condition, [&] {
        for (const ir::Element& held : registers()) move(permuted_(held.indices[0]), held);
      });
    }
    const auto loop = [&](bool is_in_one_row) {
      builder_.for_each(
          {ir::constant(count_)},
          [&](const Indices& at) {
            ir::Element element = first_;
            element.indices.back() = index_binary(ir::ExprKind::Add, element.indices.back(), at[0]);
            move(is_in_one_row ? element : element_at_position(element.buffer, position_of(element)), {registers_, at});
          },
          is_in_one_row);
    };
    // The access is aligned, so only in rows of another length can it run on into the next.
    const ir::Expr& row = first_.buffer->shape.back();
    const ir::Expr fits = first_.indices.size() == 1 || row.range().is_multiple_of(count_)
                              ? ir::boolean(true)
                              : index_binary(ir::ExprKind::Le, first_.indices.back() + count_, row);
    builder_.when(condition, [&] {
      builder_.when(fits, [&] { loop(true); });
      builder_.when(ir::logical_not(fits), [&] { loop(false); });
    });
  }

 private:
  Builder& builder_;
  ir::Element first_;
  int count_ = 1;
  std::function<ir::Element(const ir::Expr&)> permuted_;
  ir::BufferRef registers_;
};

Value load_words(Call& call, int bits) {
  Builder& builder = call.in.builder();
  Run run(call, "src", bits);
  if (call.has("pred")) store_lanes(call.in, run.registers(), 0);
  run.move_if(predicate(call),
              [&](const ir::Element& memory, const ir::Element& held) { builder.emit(ir::Store{held, load(memory)}); });
  return builder.snapshot(ir::bitcast(load_lanes(run.registers()), words_of(bits)), "words");
}

Value store_words(Call& call, int bits) {
  Run run(call, "dst", bits);
  const ir::Expr value = call["value"].is_int() && bits == 32 ? to_expr(call["value"], kUInt32, call.describe("value"))
                                                              : to_expr(call["value"], call.describe("value"));
  if (value.type().bits() != bits)
    throw mistake("{} stores {} bits, but a {} has {}", call.name, bits, value.type().name(), value.type().bits());
  store_lanes(call.in, run.registers(), ir::bitcast(value, run.type()));
  run.move_if(predicate(call), [&](const ir::Element& memory, const ir::Element& held) {
    call.in.builder().emit(ir::Store{memory, load(held)});
  });
  return {};
}

Value make_ramp(Call& call) {
  return ramp(to_index(call["base"], call.describe("base")), to_index(call["stride"], call.describe("stride")),
              call.integer("lanes"));
}

}  // namespace

void define_wide_accesses(Library& library) {
  for (const int bits : {32, 64, 128, 256}) {
    library.function(format("T.ldg{0} T.lds{0}", bits), "src pred?",
                     [bits](Call& call) { return load_words(call, bits); });
    library.function(format("T.stg{0} T.sts{0}", bits), "dst value pred?",
                     [bits](Call& call) { return store_words(call, bits); });
  }
  // Every tensor that a kernel only reads goes through the read-only cache.
  library.function("T.__ldg", "load_or_buf index?", [](Call& call) {
    if (call.has("index")) return call.object<BufferValue>("load_or_buf", "a buffer").item(call.in, call["index"]);
    return Value(load(to_element(call.in, call["load_or_buf"], "the argument of T.__ldg")));
  });
  library.function("T.Ramp T.ramp", "base stride lanes span?", make_ramp);
}

}  // namespace tilert::frontend
