#include "compiler/layouts.h"

#include <algorithm>
#include <map>

#include "compiler/large_stack.h"
#include "frontend/frontend.h"
#include "frontend/named_layouts.h"
#include "ir/hardware_ops.h"
#include "ir/shared_tiles.h"
#include "ir/tabulator.h"
#include "ir/walk.h"
#include "passes/pipeline.h"
#include "support/error.h"
#include "support/integer.h"

namespace tilert::compiler {
namespace {

using layout::Table;
using Column = ir::Tabulator::Column;

constexpr int64_t kLanes = 32;

std::vector<Table::Holder> holders_of(const layout::FragmentLayout& layout) {
  std::vector<Table::Holder> holders;
  for (int64_t thread = 0; thread < layout.thread_count(); ++thread) {
    for (int64_t slot = 0; slot < layout.register_count(); ++slot) {
      const std::vector<int64_t> at = layout.coordinate(thread, slot);
      if (!std::ranges::equal(at, layout.shape, std::less())) continue;
      int64_t element = 0;
      for (size_t dim = 0; dim < at.size(); ++dim) element = element * layout.shape[dim] + at[dim];
      holders.push_back({element, thread, slot});
    }
  }
  return holders;
}

Table table_of(const ir::Allocation& allocation) {
  const ir::Buffer& buffer = *allocation.buffer;
  Table table{buffer.name, buffer.type.name(), buffer.type.bits(), buffer.extents()};
  if (allocation.layout) {
    table.holders = holders_of(*allocation.layout);
  } else {
    table.offsets = ir::element_offsets(allocation);
  }
  return table;
}

/// Runs the index arithmetic of thread IR for all the threads of a block at once.
class AccessSurvey {
 public:
  explicit AccessSurvey(const ir::Kernel& kernel)
      : threads_(kernel.threads), values_({kernel.thread_index}, {kernel.threads}) {
    for (const ir::Var& block : kernel.block_index) values_.bind(block, Column(threads_));
    survey(kernel.body, Column(threads_, 1), kernel.location);
  }

  std::map<ir::BufferRef, std::vector<Table::Access>> accesses;

 private:
  void survey(const ir::Block& block, const Column& active, const Location& outer) {
    for (const ir::Stmt& stmt : block) {
      const Location& here = stmt.location ? stmt.location : outer;
      note_accesses(stmt, active, here);
      define(stmt);
      if (const auto* branch = stmt.as<ir::If>()) {
        survey(branch->then, among(active, branch->condition), here);
        survey(branch->otherwise, among(active, ir::logical_not(branch->condition)), here);
      } else {
        for (const ir::Block* inner : ir::blocks_of(stmt)) survey(*inner, active, here);
      }
    }
  }

  /// A condition that holds for nobody now is taken to hold for everybody later.
  Column among(const Column& active, const ir::Expr& condition) const {
    Column holds = values_.evaluate(condition).value_or(active);
    std::ranges::transform(holds, active, holds.begin(), std::bit_and());
    return std::ranges::count(holds, 1) > 0 ? holds : active;
  }

  void define(const ir::Stmt& stmt) {
    if (const auto* loop = stmt.as<ir::For>()) values_.bind(loop->index, Column(threads_));
    if (const auto* let = stmt.as<ir::Let>()) {
      if (std::optional<Column> value = values_.evaluate(let->value)) values_.bind(let->var, *std::move(value));
    }
    const auto* shuffle = stmt.as<ir::Shuffle>();
    if (shuffle == nullptr || shuffle->mode != ir::ShuffleMode::Index || !shuffle->lane.is_integer(0)) return;
    std::optional<Column> value = values_.evaluate(shuffle->value);
    for (int64_t thread = 0; value && thread < threads_; ++thread)
      (*value)[thread] = (*value)[thread - thread % shuffle->width];
    if (value) values_.bind(shuffle->result, *std::move(value));
  }

  void note_accesses(const ir::Stmt& stmt, const Column& active, const Location& location) {
    const auto note = [&](std::string_view verb, const ir::Element& element, int64_t bytes, int64_t lanes = kLanes) {
      const std::optional<Column> offsets = values_.evaluate(element.indices[0]);
      if (element.buffer->scope != ir::Scope::Shared || !offsets) return;
      Table::Access access{format("line {}: {}", location.line, verb), bytes};
      const int64_t first = (std::ranges::find(active, 1) - active.begin()) / kLanes * kLanes;
      for (int64_t thread = first; thread < std::min(first + lanes, threads_); ++thread)
        access.addresses.push_back(active[thread] != 0 ? (*offsets)[thread] * element.buffer->type.bits() / 8 : -1);
      accesses[element.buffer].push_back(std::move(access));
    };
    for (const ir::Expr& expr : ir::expressions_of(stmt)) {
      ir::walk(expr, [&](const ir::Expr& part) {
        if (part.is(ir::ExprKind::Load)) note("load", {part->buffer, part->operands}, part.type().bytes());
      });
    }
    if (const auto* op = stmt.as<ir::Store>()) note("store", op->to, op->value.type().bytes());
    if (const auto* op = stmt.as<ir::Atomic>()) note("atomic", op->to, op->value.type().bytes());
    if (const auto* op = stmt.as<ir::CpAsync>()) note("cp.async", op->to, op->bytes);
    if (const auto* op = stmt.as<ir::LoadMatrix>()) note("ldmatrix", op->row, 16, 8 * op->count);
    if (const auto* op = stmt.as<ir::StoreMatrix>()) note("stmatrix", op->row, 16, 8 * op->count);
  }

  int64_t threads_;
  ir::Tabulator values_;
};

/// The passes turn a tile with an index map into one row, so it is shown as it was traced.
const ir::Allocation& as_written(const ir::Allocation& planned, const ir::Kernel& traced) {
  const auto found = std::ranges::find_if(traced.allocations, [&](const ir::Allocation& each) {
    return each.index_map && planned.keeps_layout && each.buffer->name == planned.buffer->name &&
           each.buffer->type == planned.buffer->type;
  });
  return found != traced.allocations.end() ? *found : planned;
}

std::vector<Table> tables_of(const ir::Program& traced, const Target& target) {
  std::vector<ir::Kernel> planned;
  const auto keep_plan = [&](std::string_view pass, const ir::Program& program) {
    if (pass == "plan_shared_memory") planned = program.kernels;
  };
  const ir::Program lowered = passes::lower(traced, target, {.after_each_pass = keep_plan}).program;
  std::vector<Table> tables;
  for (size_t index = 0; index < planned.size(); ++index) {
    AccessSurvey survey(lowered.kernels[index]);
    for (const ir::Allocation& allocation : planned[index].allocations) {
      if (allocation.buffer->scope != ir::Scope::Shared && !allocation.layout) continue;
      tables.push_back(table_of(as_written(allocation, traced.kernels[index])));
      tables.back().accesses = std::move(survey.accesses[allocation.buffer]);
    }
  }
  return tables;
}

Table operand_table(const std::string& instruction, char operand) {
  std::vector<std::string> names;
  for (const std::string& target : Target::names()) {
    for (const MatrixAtom& atom : Target::named(target).atoms) {
      const layout::FragmentLayout& layout = operand == 'A' ? atom.a : (operand == 'B' ? atom.b : atom.c);
      if (layout.shape.empty() || std::ranges::count(names, atom.name) > 0) continue;
      if (atom.name == instruction) return {.shape = layout.shape, .holders = holders_of(layout)};
      names.push_back(atom.name);
    }
  }
  throw Error(ErrorCode::NotFound, format("no instruction '{}' has its {} in registers", instruction, operand))
      .note("these have: {}", join(names, ", "));
}

}  // namespace

std::vector<Table> kernel_layouts(const Request& request) {
  const Target target = Target::named(request.target);
  Task task([&] {
    return tables_of(frontend::trace(request.source, request.entry, request.parameters, target).program, target);
  });
  return task.get();
}

Table named_layout(const std::string& name, const std::vector<int64_t>& shape, DType type) {
  Task task([&] {
    if (name.ends_with(":A") || name.ends_with(":B") || name.ends_with(":C"))
      return operand_table(name.substr(0, name.size() - 2), name.back());
    return frontend::named_layout(name, ir::make_buffer("tile", type, ir::Scope::Shared, shape),
                                  Target::named("sm_90a"));
  });
  Table table = task.get();
  table.name = name;
  return table;
}

}  // namespace tilert::compiler
