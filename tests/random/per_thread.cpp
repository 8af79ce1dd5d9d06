// Threads pass values round through two shared arrays, under control flow that differs between them. Each statement is
// evaluated for all the threads that reach it before the next, as the barriers that the compiler must place promise.

#include <algorithm>
#include <array>

#include "random/writer.h"

namespace tilert::random_test {
namespace {

constexpr int kMostDepth = 3;

/// What a thread is doing. Skipping is for one that never came into the branch or loop at hand.
enum class State : uint8_t { Running, Skipping, Continued, Broken };

}  // namespace

struct Writer::Lanes {
  Counter* thread;
  std::array<Array*, 2> arrays;  ///< With an element for each thread.
  std::vector<State> states;
  std::vector<Counter*> loops;

  void for_each_running(const std::function<void(State&)>& work) {
    for (thread->value = 0; thread->value < thread->extent; ++thread->value) {
      if (states[thread->value] == State::Running) work(states[thread->value]);
    }
  }
};

void Writer::write_per_thread() {
  const auto lanes = std::make_shared<Lanes>();
  lanes->thread = &counters_.emplace_back(Counter{"T.get_thread_binding()", threads_});
  lanes->states.assign(threads_, State::Running);
  for (Array*& array : lanes->arrays) write_load(*(array = &new_tile(&device_test::kInt32, {threads_}, true)));
  write_lane_statements(lanes, 0);
  for (Array* array : lanes->arrays) write_store(*array);
}

void Writer::write_lane_statements(const std::shared_ptr<Lanes>& lanes, int depth) {
  for (int64_t count = 1 + below(3); count > 0; --count) {
    const int64_t kind = depth < kMostDepth ? below(100 + 40 * depth) : 100;
    if (kind < 40) {
      write_lane_branch(lanes, [&] { write_lane_statements(lanes, depth + 1); });
    } else if (kind < 75) {
      write_lane_loop(lanes, depth);
    } else {
      write_lane_store(lanes);
    }
    if (lanes->loops.empty() || !chance(20)) continue;
    const State next = chance(50) ? State::Broken : State::Continued;
    write_lane_branch(lanes, [&] {
      if (chance(30)) write_lane_store(lanes);
      add(next == State::Broken ? "break" : "continue",
          [=] { lanes->for_each_running([&](State& state) { state = next; }); });
    });
  }
}

/// No two threads have the same.
Expression Writer::lane_position(Lanes& lanes) {
  const Expression thread = lanes.thread->get();
  if (chance(35)) return thread;
  return (thread + (lanes.loops.empty() || chance(40) ? below(40) : one_of(lanes.loops)->get() * 17)) % threads_;
}

Expression Writer::lane_condition(Lanes& lanes) {
  const Expression thread = lanes.thread->get();
  switch (below(5)) {
    case 0: return thread < below(threads_ + 1);
    case 1: return thread % 64 < 32;
    case 2: return thread < uniform_index() * 20;
    case 3: return lane_position(lanes) % 3 < 1 + below(2);
    default: return element_of(*lanes.arrays[below(2)], {lane_position(lanes)}) % 3 < 2;
  }
}

void Writer::write_lane_store(const std::shared_ptr<Lanes>& lanes) {
  const int64_t which = below(2);
  Array& to = *lanes->arrays[which];
  const Expression position = lane_position(*lanes);
  Expression value = chance(70) ? element_of(*lanes->arrays[1 - which], {lane_position(*lanes)}) : lanes->thread->get();
  if (chance(50)) value = value + element_of(to, {position}) * 3;
  value = (value + 1) % 101;
  if (chance(30)) {
    // A named value may be another thread's element of the array that is then written.
    const std::string name = format("v{}", body_.size());
    const auto held = std::make_shared<Values>(threads_);
    const Expression other = element_of(to, {lane_position(*lanes)});
    add(format("{} = {}", name, other.text),
        [=] { lanes->for_each_running([&](State&) { (*held)[lanes->thread->value] = other.value(); }); });
    value = value + Expression(name, [=] { return (*held)[lanes->thread->value]; }) % 7;
  }
  add(format("{} = {}", element_of(to, {position}).text, value.text),
      [=, &to] { lanes->for_each_running([&](State&) { to.write({position.index()}, value.value()); }); });
}

void Writer::write_lane_branch(const std::shared_ptr<Lanes>& lanes, const std::function<void()>& body) {
  const Expression condition = lane_condition(*lanes);
  const Action then = nested(format("if {}:", condition.text), body);
  actions_.emplace_back([=] {
    std::vector<State*> skipping;
    lanes->for_each_running([&](State& state) {
      if (condition.value() == 0) *skipping.emplace_back(&state) = State::Skipping;
    });
    then();
    for (State* state : skipping) *state = State::Running;
    return Flow::Next;
  });
}

void Writer::write_lane_loop(const std::shared_ptr<Lanes>& lanes, int depth) {
  constexpr int64_t kMostTrips = 4;
  const int64_t kind = below(3);
  const Expression extent =
      kind == 0 ? Expression(2 + below(2)) : (kind == 1 ? uniform_index() : lanes->thread->get()) % kMostTrips;
  Counter& index = new_counter(kMostTrips);
  lanes->loops.push_back(&index);
  const Action body = nested(format("for {} in T.serial({}):", index.name, extent.text),
                             [&] { write_lane_statements(lanes, depth + 1); });
  lanes->loops.pop_back();
  actions_.emplace_back([=, &index] {
    const std::vector<State> before = lanes->states;
    std::ranges::replace_if(lanes->states, [](State state) { return state != State::Running; }, State::Skipping);
    for (index.value = 0; index.value < kMostTrips; ++index.value) {
      lanes->for_each_running([&](State& state) { state = index.value < extent.index() ? state : State::Broken; });
      body();
      std::ranges::replace(lanes->states, State::Continued, State::Running);
    }
    std::ranges::copy(before, lanes->states.begin());
    return Flow::Next;
  });
}

}  // namespace tilert::random_test
