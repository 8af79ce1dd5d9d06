// A user's own waits only bring ours forward: each block of statements ends with nothing in flight, so what they
// promise holds wherever they stand.

#include <algorithm>
#include <deque>

#include "passes/analysis/gemm_plan.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// Ops through which no other thread can learn how far this one has come.
using QuietOps = OpList<Let, Store, For, Loop, If, Assert, Parallel, Copy, Fill, Reduce, Gemm, Shuffle>;

bool is_quiet(const Stmt& stmt) {
  return !any_within(stmt, [](const Stmt& inner) { return !is_among(inner, QuietOps{}); });
}

class Overlapper {
 public:
  explicit Overlapper(Context& context) : context_(context) {}

  void run(Block& block) {
    for (Stmt& stmt : block) add(std::move(stmt));
    retire(flights_.size());
    block = std::move(result_);
  }

 private:
  void add(Stmt stmt) {
    if (stmt.is<GemmWait>() || (stmt.is<WgmmaWait>() && !flights_.empty())) {
      const int64_t pending = stmt.is<GemmWait>() ? stmt.as<GemmWait>()->pending : stmt.as<WgmmaWait>()->pending;
      retire(std::max<int64_t>(std::ssize(flights_) - pending, 0));
      if (stmt.is<GemmWait>()) return;
    }
    size_t count = flights_.size();
    while (count > 0 && !must_wait(stmt, *flights_[count - 1].as<Gemm>())) --count;
    retire(count);

    if (!stmt.is<Parallel>()) context_.enter(stmt, [&](Block& inner) { Overlapper(context_).run(inner); });
    if (auto* gemm = stmt.as<Gemm>()) {
      const bool is_asynchronous = is_warp_group_gemm(context_, stmt);
      if (is_asynchronous) flights_.push_back(stmt);
      gemm->in_flight = is_asynchronous;
    }
    result_.push_back(std::move(stmt));
  }

  bool must_wait(const Stmt& stmt, const Gemm& flight) const {
    const std::vector<Touch> all = touches(stmt);
    if (writes(all, flight.a.buffer) || writes(all, flight.b.buffer)) return true;
    // Until it is done, a gemm owns the registers of its operand too, and only other gemms may read them.
    if (flight.a.buffer->scope == Scope::Fragment && uses_buffer(all, flight.a.buffer) &&
        !is_warp_group_gemm(context_, stmt))
      return true;
    if (uses_buffer(all, flight.c.buffer)) return !follows_on(stmt, flight);
    if (stmt.is<Gemm>()) return false;
    const Block whole{stmt};
    if (stmt.is<Team>() || leaves_early(whole) || contains<Gemm>(whole) || contains<GemmWait>(whole) ||
        contains<WgmmaWait>(whole)) {
      return true;
    }
    // Whoever asked for a gemm in flight has placed the waits that other threads rely on.
    return !flight.in_flight && !is_quiet(stmt);
  }

  /// Instructions of one shape may follow each other into an accumulator without a wait.
  bool follows_on(const Stmt& stmt, const Gemm& flight) const {
    if (!stmt.is<Gemm>() || !is_warp_group_gemm(context_, stmt)) return false;
    const Gemm& gemm = *stmt.as<Gemm>();
    return gemm.a.buffer != flight.c.buffer && !gemm.clear->reads_memory && have_one_shape(context_, gemm, flight);
  }

  /// Waits for the oldest `count` gemms.
  void retire(size_t count) {
    if (count == 0) return;
    const Location location = flights_[count - 1].location;
    GemmWait wait{static_cast<int64_t>(flights_.size() - count)};
    for (; count > 0; --count) {
      const Gemm gemm = *flights_.front().as<Gemm>();
      flights_.pop_front();
      add_once(wait.operands, gemm.a.buffer);
      add_once(wait.operands, gemm.b.buffer);
      const auto continues = [&](const Stmt& later) { return later.as<Gemm>()->c.buffer == gemm.c.buffer; };
      if (std::ranges::none_of(flights_, continues)) wait.accumulators.push_back(gemm.c.buffer);
    }
    result_.emplace_back(std::move(wait), location);
  }

  Context& context_;
  std::deque<Stmt> flights_;  ///< As the user wrote them.
  Block result_;
};

}  // namespace

void overlap_gemms(Context& context) { Overlapper(context).run(context.kernel.body); }

}  // namespace tilert::passes
