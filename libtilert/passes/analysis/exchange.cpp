#include "passes/analysis/exchange.h"

#include <algorithm>
#include <span>

#include "ir/linear.h"

namespace tilert::passes {
namespace {

/// These order their own accesses.
using Signals = OpList<MbarrierInit, MbarrierArrive, MbarrierExpect, MbarrierWait, CpAsyncArrive, BulkCopy, AtomicLoad,
                       AtomicStore>;

/// Neighbouring elements, with a counter in the last index that runs over them.
Touch span_of(Element first, int64_t bits, Access access) {
  const int64_t count = bits / first.buffer->type.bits();
  if (count > 1) first.indices.back() = index_sum(first.indices.back(), counter("lane", constant(count)));
  return {first.buffer, access, first.indices};
}

Touch span_of(const Region& region, Access access) {
  Indices steps;
  for (const Expr& extent : varying_extents(region)) steps.push_back(counter("i", as_index(extent)));
  return {region.buffer, access, element_at(region, steps).indices};
}

/// What the statement's own fields touch, with indices that reach every element or else with none.
std::vector<Touch> spans_of(const Stmt& stmt) {
  std::vector<Touch> spans;
  for (const Expr& expr : expressions_of(stmt)) {
    if (!expr->reads_memory) continue;
    walk(expr, [&](const Expr& part) {
      if (part.is(ExprKind::Load))
        spans.push_back(span_of({part->buffer, part->operands}, part.type().bits(), Access::Read));
    });
  }
  if (const auto* store = stmt.as<Store>()) {
    spans.push_back(span_of(store->to, store->value.type().bits(), Access::Write));
  } else if (const auto* atomic = stmt.as<Atomic>()) {
    spans.push_back(span_of(atomic->to, atomic->value.type().bits(), Access::Update));
  } else if (const auto* transfer = stmt.as<CpAsync>()) {
    spans.push_back(span_of(transfer->to, transfer->bytes * 8, Access::Write));
  } else if (const auto* copy = stmt.as<Copy>()) {
    spans.push_back(span_of(copy->from, Access::Read));
    spans.push_back(span_of(copy->to, copy->atomic_add ? Access::Update : Access::Write));
  } else if (!is_among(stmt, Signals{})) {
    // The loads come first, and are known already.
    const std::vector<Touch> all = own_touches(stmt);
    for (const Touch& touch : std::span(all).subspan(spans.size()))
      spans.push_back({touch.buffer, touch.writes() ? Access::Write : Access::Read});
  }
  return spans;
}

}  // namespace

const std::optional<Exchange>& ExchangeFinder::add(const Stmt& stmt) {
  if (found_) return found_;
  add_own(stmt);
  if (orders_ && orders_(stmt)) unordered_.clear();

  if (const auto* branch = stmt.as<If>()) {
    std::set<size_t> other = unordered_;
    add_all(branch->then);
    std::swap(other, unordered_);
    add_all(branch->otherwise);
    unordered_.merge(other);
  } else {
    for (const Block* body : blocks_of(stmt)) stmt.is<Team>() ? add_all(*body) : add_loop(*body);
  }
  return found_;
}

void ExchangeFinder::add_all(const Block& block) {
  for (const Stmt& stmt : block) add(stmt);
}

void ExchangeFinder::add_loop(const Block& body) {
  const std::set<size_t> before = unordered_;
  const size_t first = uses_.size();
  // The second iteration meets what the first has left. Both may be skipped, or cut short.
  const auto go_round = [&] {
    add_all(body);
    unordered_.insert(before.begin(), before.end());
    if (leaves_early(body)) leave_unordered(first);
  };
  go_round();
  // If an outer loop has been round before, so has this one twice.
  if (uses_.size() == first || is_second_round_) return;
  is_second_round_ = true;
  go_round();
  is_second_round_ = false;
}

void ExchangeFinder::add_own(const Stmt& stmt) {
  const size_t first = uses_.size();
  for (const Touch& touch : spans_of(stmt)) {
    if (touch.buffer->scope == Scope::Shared || touch.buffer->scope == Scope::Fragment)
      uses_.push_back(use_of(touch, stmt.location));
  }
  for (const Use& later : std::span(uses_).subspan(first)) {
    for (const size_t earlier : unordered_) {
      if (!found_ && may_collide(uses_[earlier], later))
        found_ = {later.buffer, uses_[earlier].location, later.location};
    }
  }
  leave_unordered(first);
}

void ExchangeFinder::leave_unordered(size_t first) {
  for (size_t use = first; use < uses_.size(); ++use) {
    const auto is_alike = [&](size_t other) { return uses_[other].is_like(uses_[use]); };
    if (std::ranges::none_of(unordered_, is_alike)) unordered_.insert(use);
  }
}

ExchangeFinder::Use ExchangeFinder::use_of(const Touch& touch, const Location& location) const {
  Use use{touch.buffer, touch.access, location};
  for (size_t dim = 0; dim < touch.indices.size(); ++dim) {
    const Expr index = as_index(touch.indices[dim]);
    use.ranges.push_back(index.range());
    for (const auto& [digit, step] : Linear::of(index).terms) {
      const Wide values = Wide{digit.range().max} - digit.range().min + 1;
      if (values > INT32_MAX || !substitute(digit, context_->threads().index, constant(0)).as_integer()) continue;
      const Expr offset = (index / std::abs(step) * (step < 0 ? -1 : 1) - digit) % static_cast<int64_t>(values);
      if (offset.as_integer()) use.clues.push_back({dim, step, digit, offset->integer});
    }
  }
  return use;
}

bool ExchangeFinder::may_collide(const Use& a, const Use& b) {
  if (a.buffer != b.buffer || (a.access == b.access && a.access != Access::Write)) return false;
  for (size_t dim = 0; dim < std::min(a.ranges.size(), b.ranges.size()); ++dim) {
    if (a.ranges[dim].max < b.ranges[dim].min || b.ranges[dim].max < a.ranges[dim].min) return false;
  }
  std::vector<Clue> common = a.clues;
  std::erase_if(common, [&](const Clue& clue) { return std::ranges::count(b.clues, clue) == 0; });
  return !tell_the_thread(common);
}

bool ExchangeFinder::tell_the_thread(const std::vector<Clue>& clues) {
  if (std::ranges::count(telling_, clues) > 0) return true;
  const Threads threads = context_->threads();
  std::set<std::vector<int64_t>> seen;
  for (int64_t thread = 0; thread < threads.count; ++thread) {
    Indices digits;
    for (const Clue& clue : clues) digits.push_back(substitute(clue.digit, threads.index, constant(thread)));
    const std::optional<std::vector<int64_t>> values = as_integers(digits);
    if (!values || !seen.insert(*values).second) return false;
  }
  telling_.push_back(clues);
  return true;
}

}  // namespace tilert::passes
