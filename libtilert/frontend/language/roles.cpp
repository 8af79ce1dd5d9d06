// Warp groups that each do their own part of a kernel.

#include <numeric>
#include <optional>

#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/trace/tracer.h"
#include "ir/walk.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

Value specialize(Call& call) {
  const ir::Kernel& kernel = call.in.builder().kernel();
  if (call.rest.positional.empty()) throw mistake("{} needs at least one warp group", call.name);
  ir::Expr is_member = ir::boolean(false);
  for (const Value& each : call.rest.positional) {
    const int64_t group = to_integer(each, "a warp group");
    if (group < 0 || group >= ceil_div(kernel.threads, kWarpGroupThreads))
      throw mistake("a block of {} threads has no warp group {}", kernel.threads, group)
          .note("each has 128 threads; raise 'threads' of T.Kernel");
    is_member = is_member | ir::equal(kernel.thread_index / kWarpGroupThreads, group);
  }
  return call.in.make<Construct>(Construct::Keyword::With, [is_member](Builder& builder, const Construct::Body& body) {
    builder.when(is_member, [&] { body.trace({}); });
  });
}

Value set_registers(const Call& call, bool increase) {
  const int64_t count = integer_within(call, "reg_count", 24, 256);
  if (count % 8 != 0) throw mistake("{} must be a multiple of 8, not {}", call.describe("reg_count"), count);
  call.in.builder().emit_collective(ir::SetRegisters{count, increase}, call.name);
  return {};
}

/// The last SetRegisters that `thread` is sure to run, or null. Sets `is_known` to false if it may run others.
const ir::Stmt* last_request(const ir::Block& block, const ir::Var& index, int64_t thread, bool& is_known) {
  const ir::Stmt* last = nullptr;
  for (const ir::Stmt& stmt : block) {
    const auto* branch = stmt.as<ir::If>();
    const auto taken =
        branch != nullptr ? ir::substitute(branch->condition, index, ir::constant(thread)).as_integer() : std::nullopt;
    if (stmt.is<ir::SetRegisters>()) {
      last = &stmt;
    } else if (taken) {
      const ir::Stmt* inner = last_request(*taken != 0 ? branch->then : branch->otherwise, index, thread, is_known);
      last = inner != nullptr ? inner : last;
    } else {
      for (const ir::Block* inner : ir::blocks_of(stmt)) is_known = is_known && !ir::contains<ir::SetRegisters>(*inner);
    }
  }
  return last;
}

std::optional<int64_t> count_of(const ir::Stmt* request) {
  return request != nullptr ? std::optional(request->as<ir::SetRegisters>()->count) : std::nullopt;
}

}  // namespace

void settle_register_requests(ir::Kernel& kernel) {
  const int64_t entry = ir::entry_registers(kernel);
  if (entry == 0) return;
  bool is_known = true;
  std::vector<int64_t> held;
  bool is_scattered = false;
  Location greediest = kernel.location;
  for (int64_t first = 0; first < kernel.threads; first += kWarpGroupThreads) {
    const ir::Stmt* request = last_request(kernel.body, kernel.thread_index, first, is_known);
    for (int64_t last = first + kWarpThreads - 1; last < first + kWarpGroupThreads; last += kWarpThreads) {
      const ir::Stmt* other =
          last < kernel.threads ? last_request(kernel.body, kernel.thread_index, last, is_known) : nullptr;
      if (count_of(other) != count_of(request)) {
        throw compile_error((request != nullptr ? request : other)->location,
                            "all 128 threads of a warp group must set their registers together");
      }
      is_scattered = is_scattered || other != request;
    }
    held.push_back(count_of(request).value_or(entry));
    if (held.back() > entry) greediest = request->location;
  }
  if (is_scattered) {
    return ir::expand_each(kernel.body, [](ir::Stmt stmt, ir::Block& out) {
      if (!stmt.is<ir::SetRegisters>()) out.push_back(std::move(stmt));
    });
  }
  if (!is_known || std::reduce(held.begin(), held.end()) <= entry * std::ssize(held)) return;
  throw compile_error(greediest, "the warp groups ask for {} registers a thread, and would wait for ever",
                      join(held, " + "))
      .note("they begin with {} each, so the sum may be at most {}", entry, entry * std::ssize(held));
}

void define_roles(Library& library) {
  // A schedule never changes the results, and the passes make their own.
  library.function(
      "T.WSSchedule T.WSRole T.WSPipeline T.WSScope T.WSOpRef T.WSSync "
      "T.WSSync.producer_acquire "
      "T.WSSync.producer_commit T.WSSync.consumer_wait T.WSSync.consumer_release",
      "*arguments **keywords", ignore);
  library.constant("T.WSID", "tl.ws_op_id");
  library.constant("T.WSScope.ROOT", "root");
  library.function("T.ws T.WarpSpecialize", "*groups", specialize);
  library.function("T.set_max_nreg", "reg_count is_inc",
                   [](Call& call) { return set_registers(call, call.flag("is_inc", false)); });
  library.function("T.inc_max_nreg", "reg_count", [](Call& call) { return set_registers(call, true); });
  library.function("T.dec_max_nreg", "reg_count", [](Call& call) { return set_registers(call, false); });
  library.function("T.annotate_producer_reg_dealloc T.annotate_consumer_reg_alloc", "reg_count?", ignore);
  library.function("T.annotate_min_blocks_per_sm", "n", [](Call& call) {
    constexpr int64_t kMultiprocessorThreads = 2048;
    ir::Kernel& kernel = call.in.builder().kernel();
    const int64_t most = kMultiprocessorThreads / round_up(kernel.threads, 2 * kWarpThreads);
    kernel.min_blocks = std::min(integer_within(call, "n", 1, INT32_MAX), std::max<int64_t>(most, 1));
    return Value();
  });
  library.function("T.thread_return T.ret", "val?", emits(ir::Exit{}));
}

}  // namespace tilert::frontend
