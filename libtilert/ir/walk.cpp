#include "ir/walk.h"

#include <algorithm>

#include "support/leash.h"

namespace tilert::ir {
namespace {

/// Sorts the fields of one statement by what they hold.
class FieldCollector final : public Fields {
 public:
  explicit FieldCollector(const Stmt& stmt) { stmt.visit(*this); }

  void value(std::string_view /*name*/, Expr& field) override {
    if (field) expressions.push_back(field);
  }
  void values(std::string_view name, std::vector<Expr>& field) override {
    for (Expr& each : field) value(name, each);
  }
  void defines(std::string_view /*name*/, Var& field) override {
    if (field) definitions.push_back(field);
  }
  void defines_each(std::string_view name, std::vector<Var>& field) override {
    for (Var& each : field) defines(name, each);
  }
  void element(std::string_view name, Element& field, Access access) override {
    if (!field.buffer) return;
    values(name, field.indices);
    named.push_back({field.buffer, access, field.indices});
  }
  void region(std::string_view name, Region& field, Access access) override {
    if (!field.buffer) return;
    values(name, field.origin);
    values(name, field.extents);
    named.push_back({field.buffer, access});
  }
  void buffers(std::string_view /*name*/, std::vector<BufferRef>& field, Access access) override {
    for (const BufferRef& buffer : field) named.push_back({buffer, access});
  }

  std::vector<Expr> expressions;
  std::vector<Var> definitions;
  std::vector<Touch> named;
};

struct BlockCollector final : Fields {
  void block(std::string_view /*name*/, Block& field) override { blocks.push_back(&field); }
  std::vector<Block*> blocks;
};

void add_loads(const Expr& expr, std::vector<Touch>& found) {
  if (!expr->reads_memory) return;
  for (const Expr& operand : expr->operands) add_loads(operand, found);
  if (expr.is(ExprKind::Load)) found.push_back({expr->buffer, Access::Read, expr->operands});
}

void add_touches(const Stmt& stmt, std::vector<Touch>& found) {
  FieldCollector fields(stmt);
  for (const Expr& expr : fields.expressions) add_loads(expr, found);
  std::ranges::move(fields.named, std::back_inserter(found));
}

}  // namespace

void walk(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const Expr& operand : expr->operands) walk(operand, visit);
}

bool depends_on(const Expr& expr, const Var& var) {
  return expr.node() == var.node() ||
         std::ranges::any_of(expr->operands, [&](const Expr& operand) { return depends_on(operand, var); });
}

void walk(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) {
    heed_leash();
    visit(stmt);
    for (const Block* inner : blocks_of(stmt)) walk(*inner, visit);
  }
}

void walk(Block& block, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : block) {
    heed_leash();
    visit(stmt);
    for (Block* inner : blocks_of(stmt)) walk(*inner, visit);
  }
}

std::vector<Block*> blocks_of(Stmt& stmt) {
  BlockCollector fields;
  stmt.visit(fields);
  return std::move(fields.blocks);
}

std::vector<const Block*> blocks_of(const Stmt& stmt) {
  BlockCollector fields;
  stmt.visit(fields);
  return {fields.blocks.begin(), fields.blocks.end()};
}

std::vector<Expr> expressions_of(const Stmt& stmt) { return FieldCollector(stmt).expressions; }

std::vector<Var> definitions_of(const Stmt& stmt) { return FieldCollector(stmt).definitions; }

std::vector<Touch> own_touches(const Stmt& stmt) {
  std::vector<Touch> found;
  add_touches(stmt, found);
  return found;
}

std::vector<Touch> touches(const Stmt& stmt) {
  std::vector<Touch> found = own_touches(stmt);
  for (const Block* inner : blocks_of(stmt)) walk(*inner, [&](const Stmt& each) { add_touches(each, found); });
  return found;
}

std::vector<Touch> touches(const Block& block) {
  std::vector<Touch> found;
  walk(block, [&](const Stmt& each) { add_touches(each, found); });
  return found;
}

void expand_each(Block& block, const std::function<void(Stmt, Block&)>& expand) {
  Block result;
  for (Stmt& stmt : block) {
    heed_leash();
    for (Block* inner : blocks_of(stmt)) expand_each(*inner, expand);
    const Location location = stmt.location;
    Block replacement;
    expand(std::move(stmt), replacement);
    locate(replacement, location);
    append(result, std::move(replacement));
  }
  block = std::move(result);
}

void locate(Block& block, const Location& location) {
  for (Stmt& stmt : block) {
    if (stmt.location) continue;
    stmt.location = location;
    for (Block* inner : blocks_of(stmt)) locate(*inner, location);
  }
}

void append(Block& block, Block more) { std::ranges::move(more, std::back_inserter(block)); }

}  // namespace tilert::ir
