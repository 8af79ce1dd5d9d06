// `if`, `while` and stores as TVM's script spells them, which plain Python can use too.

#include "frontend/language/language.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/tracer.h"
#include "ir/ops.h"

namespace tilert::frontend {
namespace {

using Body = Construct::Body;

Value make_block(Call& call, Construct::Open open) {
  return call.in.make<Construct>(Construct::Keyword::With, std::move(open));
}

ir::Expr condition_of(const Call& call) { return to_condition(call["condition"], call.describe("condition")); }

Value if_block(Call& call) {
  return make_block(call, [condition = condition_of(call)](Builder& builder, const Body& body) {
    const Temporarily open(builder.open_condition, builder.snapshot(condition, "condition"));
    body.trace({});
  });
}

Native::Body arm(bool is_then) {
  return [is_then](Call& call) {
    return make_block(call, [is_then, name = call.name](Builder& builder, const Body& body) {
      const ir::Expr condition = builder.open_condition;
      if (!condition) throw mistake("{} belongs directly inside 'with T.If(...)'", name);
      const Temporarily closed(builder.open_condition, {});
      builder.when(is_then ? condition : ir::logical_not(condition), [&] { body.trace({}); });
    });
  };
}

Value while_block(Call& call) {
  return make_block(call, [condition = condition_of(call)](Builder& builder, const Body& body) {
    builder.emit(ir::Loop{builder.nested(Builder::Frame::Kind::Loop, {}, [&] {
      builder.when(ir::logical_not(condition), [&] { builder.emit(ir::Break{}); });
      body.trace({});
    })});
  });
}

}  // namespace

void define_blocks(Library& library) {
  library.function("T.If", "condition", if_block);
  library.function("T.Then", "", arm(true));
  library.function("T.Else", "", arm(false));
  library.function("T.buffer_store", "buffer value indices", [](Call& call) {
    store_subscript(call.in, call.object<BufferValue>("buffer", "a buffer").item(call.in, call["indices"]),
                    call["value"]);
    return Value();
  });
  library.function("T.While", "condition", while_block);
  // The ranges of a profiler, and the labels of a schedule that tilert ignores.
  library.function("tilelang.tools.cuda.iket.range T.ws_op", "*arguments **keywords", [](Call& call) {
    return make_block(call, [](Builder& /*builder*/, const Body& body) { body.trace({}); });
  });
}

}  // namespace tilert::frontend
