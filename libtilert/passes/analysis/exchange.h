#pragma once

#include <set>

#include "passes/build.h"

namespace tilert::passes {

/// Two accesses to a shared tile or a fragment that different threads may make to one element, one of them a write.
struct Exchange {
  BufferRef buffer;
  Location earlier;
  Location later;
};

/// Follows per-thread code in the order in which one thread runs it, round each loop too. The arms of a branch come in
/// no order, so they exchange nothing with each other. Accesses are harmless if their indices have no value in common,
/// or if the element tells which thread touches it, as `s[4 * tx + k]` does for k below 4.
class ExchangeFinder {
 public:
  using Test = std::function<bool(const Stmt&)>;

  /// Nothing is exchanged across a statement that `orders` accepts.
  explicit ExchangeFinder(const Context& context, Test orders = nullptr)
      : context_(&context), orders_(std::move(orders)) {}

  /// Takes the next statement, and returns the first exchange so far.
  const std::optional<Exchange>& add(const Stmt& stmt);

 private:
  /// What an element tells of the thread that touches it: its index along `dim`, divided by `step`, is `digit` plus
  /// `offset`, modulo the number of values that `digit` has.
  struct Clue {
    size_t dim;
    int64_t step;
    Expr digit;  ///< Depends on the thread alone.
    int64_t offset;

    friend bool operator==(const Clue& a, const Clue& b) {
      return a.dim == b.dim && a.step == b.step && a.offset == b.offset && same(a.digit, b.digit);
    }
  };
  struct Use {
    BufferRef buffer;
    Access access;  ///< Update stands for an atomic.
    Location location;
    std::vector<Range> ranges;  ///< For each dimension; empty if the elements are not known.
    std::vector<Clue> clues;

    bool is_like(const Use& other) const {
      return buffer == other.buffer && access == other.access && ranges == other.ranges && clues == other.clues;
    }
  };

  void add_all(const Block& block);
  void add_loop(const Block& body);
  void add_own(const Stmt& stmt);
  /// Takes `uses_` from `first` on into `unordered_`, but for those that are like one that is there.
  void leave_unordered(size_t first);
  Use use_of(const Touch& touch, const Location& location) const;
  bool may_collide(const Use& a, const Use& b);
  bool tell_the_thread(const std::vector<Clue>& clues);

  const Context* context_;
  Test orders_;
  std::vector<Use> uses_;
  std::set<size_t> unordered_;  ///< Those of `uses_` that may have come since the last statement that orders.
  std::vector<std::vector<Clue>> telling_;  ///< Sets of clues that have been found to tell the thread.
  std::optional<Exchange> found_;
  bool is_second_round_ = false;  ///< Of a loop around the statement.
};

}  // namespace tilert::passes
