// Control flow, which is the same in every thread of a block.

#include "random/writer.h"

namespace tilert::random_test {
namespace {

constexpr int kMostDepth = 3;

}  // namespace

void Writer::write_statements(int64_t count) {
  while (count-- > 0) write_statement();
}

void Writer::write_statement() {
  if (tells_threads_apart_ && !is_in_team_ && chance(30)) return chance(50) ? write_per_thread() : write_team();
  const int64_t roll = below(100);
  if (roll < 40 - 15 * depth_ && depth_ < kMostDepth) {
    const int64_t kind = below(10);
    return kind < 7 ? write_loop() : kind < 9 ? write_branch() : write_while();
  }
  const int64_t kind = below(100);
  if (kind < 28) return write_gemm();
  if (kind < 50) return write_elementwise();
  if (kind < 62) return write_reduce();
  if (kind < 72) return write_copy();
  if (kind < 80) return write_store(any_live_tile());
  if (kind < 84) return write_fill();
  if (kind < 87) return write_scan();
  const Shape shape = any_shape();
  write_load(tile_to_write(shape, any_type()));
}

/// From 0 up to 6.
Expression Writer::uniform_index() {
  if (chance(80)) return one_of(uniform_)->get();
  const Array& table = new_tensor(&device_test::kInt32, {6});
  return element_of(table, {one_of(uniform_)->get()}) + 3;
}

Expression Writer::uniform_condition() {
  const Expression index = uniform_index();
  const int64_t bound = 1 + below(3);
  return chance(50) ? index < bound : index % (bound + 1) < 1;
}

void Writer::write_loop() {
  constexpr int64_t kMostTrips = 6;
  // What a loop adds to or hands on must be there before it.
  if (chance(70)) write_fill();
  const Expression extent = chance(50) ? Expression(below(kMostTrips) + (chance(5) ? 0 : 1)) : uniform_index();
  Counter& index = new_counter(kMostTrips);
  const std::string range = chance(75) ? format("T.Pipelined({}, num_stages={})", extent.text, below(5))
                                       : format("T.serial({})", extent.text);
  const Action body = nested(format("for {} in {}:", index.name, range), [&] {
    uniform_.push_back(&index);
    write_statements(1 + below(3));
    if (chance(10)) {
      write_exit();
      write_statement();
    }
    uniform_.pop_back();
  });
  actions_.emplace_back([=, &index] {
    const int64_t trips = extent.index();
    for (index.value = 0; index.value < trips && body() != Flow::Break;) ++index.value;
    return Flow::Next;
  });
}

void Writer::write_while() {
  const Expression extent = uniform_index();
  Counter& index = new_counter(6);
  allocations_ += format("        {} = T.alloc_var(\"int32\")\n", index.name);
  add(index.name + " = 0", [&index] { index.value = 0; });
  const Action body = nested(format("while {} < {}:", index.name, extent.text), [&] {
    uniform_.push_back(&index);
    write_statements(1 + below(2));
    uniform_.pop_back();
    add(index.name + " += 1", [&index] { ++index.value; });
  });
  actions_.emplace_back([=, &index] {
    while (index.value < extent.index()) body();
    return Flow::Next;
  });
}

void Writer::write_branch() {
  const Expression condition = uniform_condition();
  const auto arm = [&] { write_statements(1 + below(2)); };
  const Action then = nested(format("if {}:", condition.text), arm);
  const Action otherwise = chance(40) ? nested("else:", arm) : [] { return Flow::Next; };
  actions_.emplace_back([=] { return condition.value() != 0 ? then() : otherwise(); });
}

/// Tile operations mean the same whichever threads run them.
void Writer::write_team() {
  const int64_t unit = threads_ % 128 == 0 && chance(50) ? 128 : threads_ % 32 == 0 && chance(70) ? 32 : 1;
  const int64_t first = below(threads_ / unit);
  const int64_t end = first + 1 + below(threads_ / unit - first);
  is_in_team_ = true;
  actions_.push_back(
      nested(format("if {0} >= {1} and {0} < {2}:", "T.get_thread_binding()", first * unit, end * unit), [&] {
        write_statements(1 + below(3));
        if (chance(50)) write_store(any_live_tile());
      }));
  is_in_team_ = false;
}

void Writer::write_exit() {
  const Expression condition = uniform_condition();
  const Flow flow = chance(50) ? Flow::Break : Flow::Continue;
  nested(format("if {}:", condition.text), [&] { add(flow == Flow::Break ? "break" : "continue", nullptr); });
  actions_.emplace_back([=] { return condition.value() != 0 ? flow : Flow::Next; });
}

}  // namespace tilert::random_test
