// What keeps a budget: compiles that can be cut short, and a queue in which they can be overtaken.

#include "autotune/patience.h"

#include <gmock/gmock.h>

#include "autotune/compile_queue.h"
#include "autotune/parallel.h"
#include "common/errors.h"

namespace tilert::autotune {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

[[noreturn]] void work_forever() {
  for (;; std::this_thread::sleep_for(1ms)) heed_leash();
}

compiler::Request request_for(int statements) {
  std::string text = R"(
import tilelang.language as T

@T.prim_func
def long(X: T.Tensor((64,), "float32")):
    with T.Kernel(1, threads=64):
        i = T.get_thread_binding()
        for step in T.unroll(32):
)";
  while (statements-- > 0) text += "            X[i] = T.tanh(X[i] + step)\n";
  return {.source = {std::make_shared<SourceFile>(SourceFile{"k.py", text})}, .target = "cpu"};
}

TEST(Patience, EndsWorkOnEveryThreadAtTheDeadlineOrWhenCancelled) {
  const auto work = [] { for_each_in_parallel(4, [](size_t) { work_forever(); }); };
  EXPECT_THROW(Patience{.deadline = Clock::now() + 20ms}.bear_with(work), Overdue);
  std::stop_source source;
  const auto cancelled_work = [&] {
    source.request_stop();
    work();
  };
  EXPECT_EQ(test::error_of([&] { Patience{.stop = source.get_token()}.bear_with(cancelled_work); }),
            "error: the work was cancelled");
}

TEST(Leash, StopsACompile) {
  std::stop_source source;
  const OnLeash leashed({source.get_token()});
  EXPECT_NO_THROW(compiler::compile(request_for(1)));
  source.request_stop();
  EXPECT_THROW(compiler::compile(request_for(1)), Interrupted);
}

TEST(Leash, MayKeepALargeKernelFromLlvm) {
  const OnLeash leashed({.refuses_long_steps = true});
  EXPECT_NO_THROW(compiler::compile(request_for(1)));
  EXPECT_THROW(compiler::compile(request_for(128)), Interrupted);
}

class Queue : public testing::TestWithParam<bool> {
 protected:
  static CompileQueue queue_of(const std::vector<std::string>& names, size_t seeds) {
    const auto compile = [](const Parameters& candidate) {
      if (candidate.contains("endless")) work_forever();
      if (candidate.contains("slow")) std::this_thread::sleep_for(100ms);
      return Code();
    };
    std::deque<Parameters> candidates;
    for (const std::string& name : names) candidates.push_back({{name, ""}});
    return {{.compile = compile, .compilers = 1, .hold_up = 10ms, .takes_turns = GetParam()}, candidates, seeds};
  }

  static std::string next_in(CompileQueue& queue) { return describe(queue.next({}).value().configuration); }
};

TEST_P(Queue, ACompileThatNeverEndsIsOvertakenAndThenCutShort) {
  CompileQueue queue = queue_of({"endless", "a", "b"}, 0);
  EXPECT_EQ(next_in(queue), "a=");
  EXPECT_EQ(next_in(queue), "b=");
  EXPECT_FALSE(queue.next({.deadline = Clock::now() + 20ms}));
  EXPECT_THAT(queue.close(), ElementsAre(Parameters{{"endless", ""}}));
}

TEST_P(Queue, ASeedIsWaitedFor) {
  CompileQueue queue = queue_of({"slow", "a"}, 1);
  EXPECT_EQ(next_in(queue), "slow=");
  EXPECT_EQ(next_in(queue), "a=");
  EXPECT_FALSE(queue.next({}));
}

INSTANTIATE_TEST_SUITE_P(TakingTurnsOrNot, Queue, testing::Bool());

}  // namespace
}  // namespace tilert::autotune
