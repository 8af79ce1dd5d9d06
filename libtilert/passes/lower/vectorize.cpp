// The lanes' loads are made before all of them, and their stores after, each as a vector in a small Local array.
// What is in between stays scalar code, unrolled, so any body can be vectorised in part.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/linear.h"
#include "ir/tally.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

/// An element that moves one step along its buffer's last dimension with each lane.
struct Stream {
  Element element;
  bool is_store = false;
  int64_t piece = 1;  ///< Lanes in each access.
  BufferRef values;   ///< One for each lane.
  bool adds = false;  ///< The store is an atomic sum.
};

bool same_element(const Element& a, const Element& b) {
  return a.buffer == b.buffer && std::ranges::equal(a.indices, b.indices, same);
}

/// Whether it is an atomic that a GPU can make of several neighbours at once.
bool is_plain_sum(const Stmt& stmt) {
  const auto* atomic = stmt.as<Atomic>();
  return atomic != nullptr && atomic->combine == Combine::Add && atomic->order == MemoryOrder::Relaxed &&
         !atomic->previous && atomic->value.type().is_float() && atomic->to.buffer->scope == Scope::Global;
}

/// Whether the touch is of an element at a constant distance from `element`, in the same buffer.
bool is_elsewhere(const Touch& touch, const Element& element) {
  if (touch.buffer != element.buffer || touch.indices.size() != element.indices.size()) return false;
  return !std::ranges::equal(touch.indices, element.indices, [](const Expr& a, const Expr& b) {
    return a.type() != b.type() || !is_index_type(a.type()) || (a - b).as_integer().value_or(0) == 0;
  });
}

class StreamReader final : public Rewriter {
 public:
  StreamReader(const std::vector<Stream>& streams, Var lane)
      : Rewriter(Definitions::Keep), streams_(streams), lane_(std::move(lane)) {}

 private:
  Expr on_load(Element from, DType type) override {
    for (const Stream& stream : streams_) {
      if (!stream.is_store && same_element(stream.element, from)) return ir::load(stream.values, {lane_});
    }
    return Rewriter::on_load(std::move(from), type);
  }

  const std::vector<Stream>& streams_;
  Var lane_;
};

class Vectorizer {
 public:
  Vectorizer(Context& context, Block body, Var lane)
      : context_(context), body_(std::move(body)), lane_(std::move(lane)), lanes_(lane_.range().max + 1) {
    for (const Stmt& stmt : body_) {
      for (const Touch& touch : touches_.emplace_back(touches(stmt))) {
        if (touch.writes()) written_.insert(touch.buffer);
      }
    }
  }

  Block run() {
    const auto first_varying = std::ranges::find_if_not(
        body_, [&](const Stmt& stmt) { return stmt.is<Let>() && is_invariant(stmt.as<Let>()->value); });
    Block result(body_.begin(), first_varying);
    body_.erase(body_.begin(), first_varying);
    touches_.erase(touches_.begin(), touches_.begin() + std::ssize(result));
    walk(std::as_const(body_), [&](const Stmt& stmt) {
      for (const Var& var : definitions_of(stmt)) inner_.insert(var.node());
    });

    const If* branch = body_.size() == 1 ? body_[0].as<If>() : nullptr;
    const Expr all_taken =
        branch != nullptr && is_known_early(branch->condition) ? in_all_lanes(branch->condition) : Expr();
    if (all_taken) {
      const Block& rest = is_invariant(branch->condition) ? branch->otherwise : body_;
      append(result, either(all_taken, vectorize(context_, branch->then, lane_), rest));
      return result;
    }
    find_streams();
    append(result, streams_.empty() ? lane_by_lane(body_) : either(test_, by_vectors(), body_));
    return result;
  }

 private:
  /// Whether the value can be computed before any lane runs.
  bool is_known_early(const Expr& value) const {
    bool known = true;
    walk(value, [&](const Expr& part) {
      const auto changes_it = [&](const BufferRef& written) { return may_alias(*written, *part->buffer); };
      known = known && !inner_.contains(part.node()) && !(part->buffer && std::ranges::any_of(written_, changes_it));
    });
    return known;
  }
  bool is_invariant(const Expr& value) const { return !depends_on(value, lane_) && is_known_early(value); }
  Expr at_lane(const Expr& value, int64_t lane) const { return substitute(value, lane_, constant(lane)); }

  /// Whether a condition holds in every lane, if that can be told from the first and the last.
  Expr in_all_lanes(const Expr& condition) const {
    if (!depends_on(condition, lane_)) return condition;
    const std::vector<Expr>& sides = condition->operands;
    if (condition.is(ExprKind::And)) {
      const Expr left = in_all_lanes(sides[0]);
      const Expr right = in_all_lanes(sides[1]);
      return left && right ? left & right : Expr();
    }
    if (!condition.is(ExprKind::Lt) && !condition.is(ExprKind::Le)) return {};
    const std::optional<int64_t> left = slope(sides[0], lane_);
    const std::optional<int64_t> right = slope(sides[1], lane_);
    return left && right ? at_lane(condition, *left > *right ? lanes_ - 1 : 0) : Expr();
  }

  Block lane_by_lane(Block body) const {
    if (body.empty()) return {};
    Block loop{For{lane_, constant(lanes_), std::move(body)}};
    Rewriter().rewrite(loop);
    return loop;
  }

  Block either(const Expr& test, Block fast, const Block& slow) const {
    if (test.is_integer(1)) return fast;
    return {If{test, std::move(fast), lane_by_lane(slow)}};
  }

  void find_streams() {
    for (auto stmt = body_.begin(); stmt != body_.end(); ++stmt) {
      for (const Expr& expr : expressions_of(*stmt)) find_loads(expr);
      if (is_plain_sum(*stmt) && body_.size() == 1) add_stream(stmt->as<Atomic>()->to, true, true);
      const auto* store = stmt->as<Store>();
      if (store != nullptr && !is_touched_after(store->to, stmt - body_.begin())) add_stream(store->to, true);
    }
  }

  bool is_touched_after(const Element& element, size_t position) const {
    const auto may_hit = [&](const Touch& touch) {
      return may_alias(*touch.buffer, *element.buffer) && !is_elsewhere(touch, element);
    };
    return std::ranges::any_of(std::span(touches_).subspan(position + 1),
                               [&](const std::vector<Touch>& later) { return std::ranges::any_of(later, may_hit); });
  }

  /// Only loads that every lane makes, and of what no lane has written by then.
  void find_loads(const Expr& expr) {
    if (!expr->reads_memory) return;
    if (expr.is(ExprKind::Select)) return find_loads(expr->operands[0]);
    if (expr.is(ExprKind::Load) && is_written_only_last(expr->buffer))
      add_stream({expr->buffer, expr->operands}, false);
    for (const Expr& operand : expr->operands) find_loads(operand);
  }

  bool is_written_only_last(const BufferRef& buffer) {
    const auto [known, is_new] = written_only_last_.try_emplace(buffer);
    if (!is_new) return known->second;
    const auto writer =
        std::ranges::find_if(body_, [&](const Stmt& stmt) { return tally({&stmt, 1}, *buffer).writes > 0; });
    return known->second =
               writer == body_.end() || (writer->is<Store>() && tally({writer + 1, body_.end()}, *buffer).reads == 0);
  }

  bool is_contiguous(const Element& element) const {
    const Buffer& buffer = *element.buffer;
    const bool is_memory = buffer.scope == Scope::Global || buffer.scope == Scope::Shared || context_.is_collapsed();
    if (!is_memory || buffer.type.is_bool() || buffer.type.lanes > 1) return false;
    if (buffer.scope == Scope::Global) {
      const TensorAnnotation* annotation = context_.annotation(storage_of(element.buffer));
      if ((annotation != nullptr && annotation->index_map) || !buffer.element_strides().back().is_integer(1))
        return false;
    }
    for (const Expr& index : element.indices) {
      if (!is_known_early(index) || slope(index, lane_) != (&index == &element.indices.back() ? 1 : 0)) return false;
    }
    return true;
  }

  Element from_lane(Element element, int64_t lane) const {
    for (Expr& index : element.indices) index = at_lane(index, lane);
    return element;
  }

  /// When vectors of `piece` lanes are aligned, and each lies wholly inside or wholly outside its tensor.
  Expr vector_test(const Element& element, int64_t piece) const {
    const Element first = from_lane(element, 0);
    const BufferRef& buffer = element.buffer;
    const bool is_tensor = buffer->scope == Scope::Global;
    const auto is_multiple = [&](const Expr& value) {
      return value.range().is_multiple_of(piece) ? boolean(true) : equal(value % piece, 0);
    };
    Expr test = boolean(true);
    if (context_.target.aligned_vectors) {
      if (is_tensor && !context_.may_assume_aligned(buffer)) return boolean(false);
      test = is_multiple(is_tensor ? tensor_offset(first) : linearize(first.indices, buffer->shape));
    } else if (buffer->type.is_packed()) {
      test = equal((is_tensor ? tensor_offset(first) : linearize(first.indices, buffer->shape)) % 2, 0);
    }
    const Expr& extent = buffer->shape.back();
    const bool is_never_cut =
        first.indices.back().range().is_multiple_of(piece) && extent.range().is_multiple_of(piece);
    return !is_tensor || is_never_cut ? test : test & in_all_lanes(is_within(element.indices.back(), extent));
  }

  void decline(const Element& element, std::string_view reason) {
    const auto moves = [&](const Expr& index) { return depends_on(index, lane_); };
    if (is_memory(element.buffer) && std::ranges::any_of(element.indices, moves))
      context_.remark(body_[0].location, "loop: {} by single elements, since {}", element.buffer->name, reason);
  }

  void add_stream(const Element& element, bool is_store, bool adds = false) {
    const auto is_known = [&](const Stream& each) {
      return each.is_store == is_store && same_element(each.element, element);
    };
    if (std::ranges::any_of(streams_, is_known)) return;
    if (!is_contiguous(element))
      return decline(element, "neighbouring iterations are not known to touch neighbouring elements");
    const Target& target = context_.target;
    const int64_t piece =
        target.aligned_vectors ? std::min(lanes_, target.vector_bytes / element.buffer->type.bytes()) : lanes_;
    const Expr test = vector_test(element, piece);
    if (test.is_integer(0)) return decline(element, "its vectors would not be aligned");
    if (target.aligned_vectors && element.buffer->scope == Scope::Global) context_.assume_aligned(element.buffer);
    test_ = test_ & test;
    streams_.push_back({.element = element, .is_store = is_store, .piece = piece, .adds = adds});
  }

  /// The value in all lanes at once, if it is arithmetic on whole streams and invariants alone.
  Expr as_vector(const Expr& value) const {
    if (value.type().lanes > 1) return {};
    // A product stays one, to be fused with the sum around it as in scalar code.
    if (is_invariant(value) && !(value.is(ExprKind::Mul) && value.type().is_float())) return broadcast(value, lanes_);
    if (value.is(ExprKind::Load)) {
      const Element element{value->buffer, value->operands};
      const bool is_stream = std::ranges::any_of(streams_, [&](const Stream& each) {
        return !each.is_store && each.piece == lanes_ && same_element(each.element, element);
      });
      return is_stream ? load(from_lane(element, 0), lanes_) : Expr();
    }
    if (value->operands.empty() || value.is(ExprKind::Select) || !value.type().is_float()) return {};
    std::vector<Expr> operands;
    for (const Expr& operand : value->operands) {
      if (!operands.emplace_back(as_vector(operand))) return {};
    }
    if (value.is(ExprKind::Cast) && value->rounding == Rounding::Default)
      return cast(operands[0], value.type().with_lanes(lanes_));
    return value.is(ExprKind::Bitcast) ? Expr() : with_operands(value, std::move(operands));
  }

  Block by_vectors() {
    if (body_.size() == 1 && body_[0].is<Store>() && streams_.back().is_store && streams_.back().piece == lanes_) {
      const Store& store = *body_[0].as<Store>();
      if (const Expr value = as_vector(store.value))
        return {Stmt(Store{from_lane(store.to, 0), value}, body_[0].location)};
    }
    Block result;
    Block stores;
    Block body = body_;
    for (Stream& stream : streams_) {
      const Buffer& buffer = *stream.element.buffer;
      stream.values = context_.kernel.allocate(buffer.name + "_lanes", buffer.type, Scope::Local, {lanes_});
      for (int64_t lane = 0; lane < lanes_; lane += stream.piece) {
        const Element memory = from_lane(stream.element, lane);
        const Element values{stream.values, {constant(lane)}};
        if (stream.is_store) {
          const Expr vector = load(values, stream.piece);
          stores.push_back(stream.adds ? Stmt(Atomic{memory, vector}) : Stmt(Store{memory, vector}));
        } else {
          result.emplace_back(Store{values, load(memory, stream.piece)});
        }
      }
      if (!stream.is_store) continue;
      if (stream.adds) body[0] = Stmt(Store{stream.element, body[0].as<Atomic>()->value}, body[0].location);
      // Of several stores to the element, the stream is the last.
      const auto last = std::find_if(body.rbegin(), body.rend(), [&](const Stmt& stmt) {
        return stmt.is<Store>() && same_element(stmt.as<Store>()->to, stream.element);
      });
      last->as<Store>()->to = {stream.values, {lane_}};
    }
    StreamReader(streams_, lane_).rewrite(body);
    append(result, lane_by_lane(std::move(body)));
    result.back().as<For>()->unroll = true;
    append(result, std::move(stores));
    return result;
  }

  Context& context_;
  Block body_;
  Var lane_;
  int64_t lanes_;
  std::vector<std::vector<Touch>> touches_;  ///< Of each statement of the body.
  std::set<BufferRef> written_;
  std::map<BufferRef, bool> written_only_last_;
  std::set<const ExprNode*> inner_;  ///< What the body defines.
  std::vector<Stream> streams_;
  Expr test_ = boolean(true);
};

}  // namespace

Block vectorize(Context& context, Block body, const Var& lane) {
  return Vectorizer(context, std::move(body), lane).run();
}

}  // namespace tilert::passes
