#include "ir/text/syntax.h"

#include <algorithm>

#include "ir/call_ops.h"
#include "ir/hardware_ops.h"
#include "ir/matrix_ops.h"
#include "ir/tensor_memory_ops.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"

namespace tilert::ir::text {
namespace {

template <Op... Ops>
void find_op(OpList<Ops...> /*list*/, std::string_view name, std::optional<Stmt>& found) {
  ((name == Ops::kName ? void(found.emplace(Ops{})) : void()), ...);
}

class ValueFields : public Fields {
 public:
  void value(std::string_view /*name*/, Expr& field) override { found.push_back(field); }
  void values(std::string_view /*name*/, std::vector<Expr>& field) override {
    found.insert(found.end(), field.begin(), field.end());
  }

  std::vector<Expr> found;
};

}  // namespace

std::span<const Operator> operators() {
  using enum ExprKind;
  static constexpr auto kOperators = std::to_array<Operator>({
      {"==", Eq, 1},
      {"!=", Ne, 1},
      {"<", Lt, 1},
      {"<=", Le, 1},
      {">", Lt, 1, true},
      {">=", Le, 1, true},
      {"|", Or, 2},
      {"^", Xor, 3},
      {"&", And, 4},
      {"<<", Shl, 5},
      {">>", Shr, 5},
      {"+", Add, 6},
      {"-", Sub, 6},
      {"*", Mul, 7},
      {"/", Div, 7},
      {"//", FloorDiv, 7},
      {"%", FloorMod, 7},
  });
  return kOperators;
}

bool is_name_character(char character) {
  const auto within = [&](char low, char high) { return character >= low && character <= high; };
  return within('a', 'z') || within('A', 'Z') || within('0', '9') || character == '_' || (character & 0x80) != 0;
}

bool is_reserved(std::string_view word) {
  return word == "true" || word == "false" || word == "inf" || word == "nan" || word == "none";
}

std::optional<Stmt> default_op(std::string_view name) {
  std::optional<Stmt> found;
  find_op(CommonOps{}, name, found);
  find_op(CallOps{}, name, found);
  find_op(TileOps{}, name, found);
  find_op(HardwareOps{}, name, found);
  find_op(MatrixOps{}, name, found);
  find_op(TensorTileOps{}, name, found);
  find_op(OpList<TensorAddress>{}, name, found);
  find_op(TensorHardwareOps{}, name, found);
  return found;
}

Var implied_definition(const Stmt& stmt, size_t position, std::string name) {
  ValueFields operands;
  stmt.visit(operands);
  if (position >= operands.found.size() || !operands.found[position]) return {};
  const Expr& operand = operands.found[position];
  if (!blocks_of(stmt).empty()) return operand.type().is_integer() ? counter(std::move(name), operand) : Var();
  if (stmt.is<Let>()) return variable(std::move(name), operand.type(), operand.range());
  return variable(std::move(name), operand.type());
}

void attributes(Fields& f, Program& program) {
  static constexpr std::array<std::string_view, 2> kLevelNames{"tile", "thread"};
  f.choice("level", program.level, kLevelNames);
  f.flag("fast_math", program.settings.fast_math);
  f.flag("allow_tma", program.settings.allow_tma);
  f.flag("insert_barriers", program.settings.insert_barriers);
  f.flag("allow_producer", program.settings.allow_producer);
  f.flag("guard_accesses", program.settings.guard_accesses);
}

void attributes(Fields& f, Range& range) {
  f.number("min", range.min);
  f.number("max", range.max);
  f.number("divisor", range.divisor);
}

void attributes(Fields& f, Buffer& buffer) {
  f.values("strides", buffer.strides);
  f.flag("may_overlap", buffer.may_overlap);
}

void attributes(Fields& f, Allocation& allocation) {
  f.layout("layout", allocation.layout);
  f.number("swizzle_bytes", allocation.swizzle_bytes);
  f.flag("keeps_layout", allocation.keeps_layout);
  f.number("offset", allocation.offset);
}

void attributes(Fields& f, TensorAnnotation& annotation) { f.value("safe_value", annotation.safe_value); }

void attributes(Fields& f, TensorMap& map) {
  std::vector<Expr> box;
  for (const int64_t extent : map.box) box.push_back(constant(extent));
  f.values("box", box);
  map.box.clear();
  for (const Expr& extent : box) map.box.push_back(extent.as_integer().value_or(0));
  f.number("swizzle_bytes", map.swizzle_bytes);
}

void attributes(Fields& f, Kernel& kernel) {
  std::vector<Expr> grid(kernel.grid.begin(), kernel.grid.end());
  f.values("grid", grid);
  grid.resize(kernel.grid.size(), constant(1));
  std::ranges::copy(grid, kernel.grid.begin());
  f.number("threads", kernel.threads);
  f.number("cluster_x", kernel.cluster[0]);
  f.number("cluster_y", kernel.cluster[1]);
  f.number("cluster_z", kernel.cluster[2]);
  f.number("min_blocks", kernel.min_blocks);
  f.number("panel", kernel.block_order.panel);
  f.flag("columns", kernel.block_order.columns);
  f.number("shared_bytes", kernel.shared_bytes);
}

}  // namespace tilert::ir::text
