#include "frontend/trace/tracer.h"

#include <algorithm>
#include <utility>

#include "frontend/python/containers.h"
#include "frontend/python/library.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/ops.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

using Frame = Builder::Frame;
using Binding = Environment::Binding;

bool is_conditional(const Frame& frame) { return frame.kind >= Frame::Kind::Branch; }

bool is_live(const Binding* binding) { return binding != nullptr && !binding->has_expired(); }

void refuse_else(const ast::Stmt& loop) {
  if (!loop.otherwise.empty()) throw unsupported("a loop of a kernel cannot have an 'else'");
}

}  // namespace

Value Tracer::snapshot(const Value& value, const std::string& name) {
  // TileLang substitutes what reads no memory, so only what does is cut down to its type here.
  if (value.uncut && !value.uncut->reads_memory) {
    const ir::Expr uncut = builder_.snapshot(value.uncut, name);
    Value kept = ir::same(uncut, value.uncut) ? value : ir::cast(uncut, value.expr()->type());
    kept.uncut = uncut;
    return kept;
  }
  if (value.is_run_time()) return builder_.snapshot(*value.expr(), name);
  if (value.expr() != nullptr && !value.simplified) return from_expr(*value.expr());
  if (value.as<RegionValue>() == nullptr) return value;
  ir::Region region = value.as<RegionValue>()->region;
  for (ir::Expr& start : region.origin) start = builder_.snapshot(start, name);
  for (ir::Expr& extent : region.extents) extent = builder_.snapshot(extent, name);
  return in_.make<RegionValue>(std::move(region));
}

void Tracer::refuse_carrying(const std::string& name, const Binding& old) const {
  for (const Frame& frame : builder_.frames()) {
    if (frame.kind >= Frame::Kind::Loop && old.bound_at <= frame.opened_at && frame.opened_at < old.read_at)
      throw mistake("'{}' is a compile-time constant, so the next iteration of this loop would not see the change",
                    name)
          .note("make it a variable before the loop: {} = T.alloc_var(dtype, init=...)", name);
  }
}

void Tracer::rebind(const std::string& name, const Value& value) {
  Binding binding{.value = snapshot(value, name), .location = in_.location, .bound_at = in_.now()};
  const Binding* old = environment_.local(name);
  const Frame& frame = builder_.frames().back();
  if (acts_as_run_time(binding.value) || binding.value.as<Reference>() != nullptr) {
    binding.validity = frame.lifetime;
  } else if (old != nullptr && is_conditional(frame)) {
    if (is_live(old) && identical(old->value, binding.value)) return;
    if (is_live(old) && old->value.is_number() && binding.value.is_number()) refuse_carrying(name, *old);
    if (old->bound_at <= frame.opened_at || old->validity) binding.validity = frame.lifetime;
  }
  if (old == nullptr) in_.allocate(sizeof(Binding) + name.size());
  environment_.bind(name, std::move(binding));
}

void Tracer::bind(const std::string& name, const Value& value) {
  const Binding* old = environment_.local(name);
  const auto* variable = is_live(old) ? old->value.as<Reference>() : nullptr;
  if (variable == nullptr || !is_scalar(value)) return rebind(name, value);
  store_element(in_, variable->element, value);
}

Values Tracer::snapshots(const ast::Expr& targets, Values values) {
  if (values.size() != targets.operands.size()) {
    for (Value& value : values) value = snapshot(value, "value");
    return values;
  }
  for (size_t at = 0; at < values.size(); ++at) {
    const ast::Expr& target = targets[at];
    values[at] = target.is_sequence() ? make_tuple(in_, snapshots(target, iterate(in_, values[at])))
                                      : snapshot(values[at], target.is(ast::Expr::Kind::Name) ? target.text : "value");
  }
  return values;
}

void Tracer::unpack(const ast::Expr& targets, Values values) {
  Evaluator::unpack(targets, snapshots(targets, std::move(values)));
}

void Tracer::store(const Value& object, const Value& index, const Value& value) {
  if (object.as<BufferValue>() == nullptr && variable_read_by(in_, object) == nullptr) {
    if (object.expr() != nullptr) wrong_type(object, "what is assigned into", "a buffer");
    return Evaluator::store(object, index, snapshot(value, "value"));
  }
  store_subscript(in_, get_item(in_, object, index), value);
}

void Tracer::check(const ast::Stmt& assertion, const Value& condition) {
  if (!acts_as_run_time(condition)) return Evaluator::check(assertion, condition);
  const ir::Expr holds = to_condition(condition, "a condition");
  if (!holds.is_integer(1))
    builder_.emit(ir::Assert{holds, assertion.detail ? str(in_, evaluate(assertion.detail)) : ""});
}

Flow Tracer::branch(const ast::Stmt& stmt, const Value& condition) {
  if (!condition.is_run_time()) return Evaluator::branch(stmt, condition);
  ir::If op{to_condition(condition, "a condition")};
  if (!builder_.in_kernel()) {
    builder_.when(op.condition, [&] { run_scope(stmt.body); });
    builder_.when(ir::logical_not(op.condition), [&] { run_scope(stmt.otherwise); });
    return Flow::Next;
  }
  op.then = builder_.nested(Frame::Kind::Branch, {}, [&] { run_scope(stmt.body); });
  op.otherwise = builder_.nested(Frame::Kind::Branch, {}, [&] { run_scope(stmt.otherwise); });
  builder_.emit(std::move(op));
  return Flow::Next;
}

Flow Tracer::run(const ast::Block& block) {
  Remainder remainder{block, remainder_};
  const Temporarily innermost(remainder_, &remainder);
  return finish(remainder);
}

Flow Tracer::finish(Remainder& remainder) {
  while (!remainder.statements.empty()) {
    const ast::Stmt& next = std::exchange(remainder.statements, remainder.statements.subspan(1)).front();
    if (const Flow flow = run(next); flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Flow Tracer::run_scope(const ast::Block& block) {
  const Temporarily apart(remainder_, nullptr);
  return run(block);
}

/// The rest of the scope is its body.
Flow Tracer::leave_open(const ast::Stmt& stmt, const Value& construct) {
  std::vector<Remainder> rest;
  for (Remainder* at = remainder_; at != nullptr; at = at->outer) rest.push_back({std::exchange(at->statements, {})});
  return open(stmt, *construct.as<Construct>(), [&] {
    // A loop around launches runs its body more than once.
    std::vector<Remainder> turn = rest;
    for (size_t at = 1; at < turn.size(); ++at) turn[at - 1].outer = &turn[at];
    for (Remainder& each : turn) {
      const Temporarily innermost(remainder_, &each);
      if (const Flow flow = finish(each); flow != Flow::Next) return flow;
    }
    return Flow::Next;
  });
}

Flow Tracer::loop_over(const ast::Stmt& stmt, const Value& iterable) {
  refuse_else(stmt);
  if (const auto* range = iterable.as<Range>())
    return loop_over(stmt, call(in_, *in_.library.find("T.serial"), {{range->start, range->stop, range->step}}));
  const auto* construct = iterable.as<Construct>();
  if (construct == nullptr)
    throw mistake("a loop of a kernel runs over range, T.serial, T.Parallel or their kin, not a {}",
                  iterable.type_name())
        .note("to repeat code for each of some compile-time values, call a T.macro from a plain function");
  if (construct->keyword != Construct::Keyword::For) throw mistake("this is not a loop; open it with 'with'");
  return open(stmt, *construct, [&] { return run_scope(stmt.body); });
}

Flow Tracer::loop_while(const ast::Stmt& stmt) {
  refuse_else(stmt);
  builder_.kernel();
  bool never_runs = false;
  ir::Block body = builder_.nested(Frame::Kind::Loop, {}, [&] {
    const Value condition = evaluate(stmt.value);
    never_runs = !condition.is_run_time() && !truth(in_, condition);
    if (never_runs || condition.is_run_time()) {
      const ir::Expr ends = never_runs ? ir::boolean(true) : ir::logical_not(to_condition(condition, "a condition"));
      builder_.when(ends, [&] { builder_.emit(ir::Break{}); });
    }
    if (!never_runs) run_scope(stmt.body);
  });
  if (!ir::contains<ir::Break>(body))
    throw mistake("this loop never ends: its condition is always true")
        .note("what changes from one iteration to the next must be a variable made by T.alloc_var");
  if (!never_runs || body.size() > 1) builder_.emit(ir::Loop{std::move(body)});
  return Flow::Next;
}

Flow Tracer::jump(Flow flow) {
  if (flow == Flow::Break) builder_.emit(ir::Break{});
  if (flow == Flow::Continue) builder_.emit(ir::Continue{});
  if (flow == Flow::Return && std::ranges::any_of(std::span(builder_.frames()).subspan(outer_frames_), is_conditional))
    throw mistake("'return' cannot be under a run-time condition or in a loop of the kernel")
        .note("put the code to be skipped under an 'if'");
  return flow;
}

}  // namespace tilert::frontend
