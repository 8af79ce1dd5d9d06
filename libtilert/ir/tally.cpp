#include "ir/tally.h"

#include "support/leash.h"

namespace tilert::ir {
namespace {

class Counter final : public Fields {
 public:
  Counter(const Buffer& buffer, bool enters_blocks) : buffer_(buffer), enters_blocks_(enters_blocks) {}

  void value(std::string_view /*name*/, Expr& field) override {
    if (field) add_loads(field);
  }
  void values(std::string_view name, std::vector<Expr>& field) override {
    for (Expr& each : field) value(name, each);
  }
  void element(std::string_view name, Element& field, Access access) override {
    if (!field.buffer) return;
    values(name, field.indices);
    add(*field.buffer, access);
  }
  void region(std::string_view name, Region& field, Access access) override {
    if (!field.buffer) return;
    values(name, field.origin);
    values(name, field.extents);
    add(*field.buffer, access);
  }
  void buffers(std::string_view /*name*/, std::vector<BufferRef>& field, Access access) override {
    for (const BufferRef& each : field) add(*each, access);
  }
  void block(std::string_view /*name*/, Block& field) override {
    if (!enters_blocks_) return;
    for (const Stmt& stmt : field) stmt.visit(*this);
  }

  Tally total;

 private:
  void add(const Buffer& touched, Access access) {
    if (!may_alias(touched, buffer_)) return;
    total.reads += access != Access::Write ? 1 : 0;
    total.writes += access != Access::Read ? 1 : 0;
  }
  void add_loads(const Expr& expr) {
    if (!expr->reads_memory) return;
    for (const Expr& operand : expr->operands) add_loads(operand);
    if (expr.is(ExprKind::Load)) add(*expr->buffer, Access::Read);
  }

  const Buffer& buffer_;
  bool enters_blocks_;
};

}  // namespace

Tally own_tally(const Stmt& stmt, const Buffer& buffer) {
  Counter counter(buffer, false);
  stmt.visit(counter);
  return counter.total;
}

Tally tally(std::span<const Stmt> statements, const Buffer& buffer) {
  heed_leash();
  Counter counter(buffer, true);
  for (const Stmt& stmt : statements) stmt.visit(counter);
  return counter.total;
}

}  // namespace tilert::ir
