#include "passes/build.h"
#include "passes/expand.h"

namespace tilert::passes {
namespace {

/// A long row has this many partial results on any CPU, so that its sum loses less than in one running total.
constexpr int64_t kLongRowLanes = 32;

bool has_long_rows(const Reduce& reduce) {
  const Buffer& from = *reduce.from.buffer;
  return reduce.dim + 1 == from.rank() && from.extents().back() >= 2 * kLongRowLanes;
}

/// Joins the two halves of a vector until one lane is left.
Expr join_lanes(const Reduce& reduce, Block& block, Expr vector) {
  for (int half = vector.type().lanes / 2; half > 0; half /= 2) {
    const auto lanes_from = [&](int first) {
      std::vector<Expr> lanes(half);
      for (Expr& each : lanes) each = lane(vector, first++);
      return pack(std::move(lanes));
    };
    vector = let(block, "joined", join_values(reduce, lanes_from(0), lanes_from(half)));
  }
  return vector;
}

class VectorReduce {
 public:
  VectorReduce(Context& context, const Reduce& reduce)
      : reduce_(reduce),
        type_(reduce.to.buffer->type),
        lanes_(has_long_rows(reduce) ? kLongRowLanes
                                     : std::min<int64_t>(context.target.vector_bytes / type_.bytes(), kMostLanes)),
        columns_(reduce.from.buffer->extents().back()),
        partial_{context.temporary("partial", type_, Scope::Local, {lanes_}), {constant(0)}} {}

  Block run() const {
    Indices outer = reduce_.to.extents;
    outer.back() = constant(1);
    const bool is_along_rows = reduce_.dim + 1 == std::ssize(outer);
    return serial_nest(outer, [&](const Indices& at) { return is_along_rows ? along_row(at) : across_rows(at); });
  }

 private:
  static constexpr int64_t kMostLanes = 16;

  /// Runs `body` on the first column and the lanes of each whole vector of a row, and then on each column that is left.
  Block over_columns(const std::function<Block(const Expr&, int64_t)>& body, int64_t lanes) const {
    const int64_t whole = columns_ / lanes_ * lanes_;
    if (lanes == 1) return serial(constant(columns_ - whole), [&](const Expr& step) { return body(whole + step, 1); });
    return serial(constant(whole / lanes), [&](const Expr& step) { return body(step * lanes, lanes); });
  }

  Stmt restart(int64_t lanes) const { return Store{partial_, broadcast(identity_of(reduce_), lanes)}; }

  Stmt take_in(const Indices& at, int64_t lanes) const {
    Expr value = cast(ir::load(reduce_.from.buffer, at, lanes), type_.with_lanes(lanes));
    if (reduce_.absolute) value = math(ExprKind::Abs, {value});
    return Store{partial_, join_values(reduce_, load(partial_, lanes), value)};
  }

  Block along_row(const Indices& result_at) const {
    Indices at = result_at;
    const auto take_column = [&](const Expr& column, int64_t lanes) -> Block {
      at.back() = column;
      return {take_in(at, lanes)};
    };
    Block result{restart(lanes_)};
    append(result, over_columns(take_column, lanes_));
    const Expr joined = join_lanes(reduce_, result, let(result, "lanes", load(partial_, lanes_)));
    result.emplace_back(Store{partial_, joined});
    append(result, over_columns(take_column, 1));
    result.emplace_back(Store{{reduce_.to.buffer, result_at}, load(partial_)});
    return result;
  }

  Block across_rows(const Indices& result_at) const {
    const auto reduce_columns = [&](const Expr& column, int64_t lanes) {
      Indices at = result_at;
      at.back() = column;
      const Store finish{{reduce_.to.buffer, at}, load(partial_, lanes)};
      Block block{restart(lanes)};
      append(block, serial(reduce_.from.extents[reduce_.dim], [&](const Expr& row) -> Block {
               at[reduce_.dim] = row;
               return {take_in(at, lanes)};
             }));
      block.emplace_back(finish);
      return block;
    };
    Block result = over_columns(reduce_columns, lanes_);
    append(result, over_columns(reduce_columns, 1));
    return result;
  }

  const Reduce& reduce_;
  DType type_;
  int64_t lanes_;
  int64_t columns_;
  Element partial_;
};

}  // namespace

bool reduces_by_vectors(const Context& context, const Reduce& reduce) {
  return context.is_collapsed() && (!context.options.plain || has_long_rows(reduce)) && !reduce.propagate_nan &&
         has_vectors(reduce.from.buffer->type) && has_vectors(reduce.to.buffer->type);
}

Block vector_reduce(Context& context, const Reduce& reduce) { return VectorReduce(context, reduce).run(); }

}  // namespace tilert::passes
