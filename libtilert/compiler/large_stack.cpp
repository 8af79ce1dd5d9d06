#include "compiler/large_stack.h"

#include <cfenv>
#include <system_error>

#include "support/error.h"
#include "support/leash.h"

namespace tilert::compiler {
namespace {

/// Only the pages that are touched cost anything.
constexpr size_t kStackBytes = size_t{256} << 20;

void* start(void* work) {
  // A thread inherits the host's rounding mode and flush-to-zero, which would change how constants fold.
  std::fesetenv(FE_DFL_ENV);
  (*static_cast<std::function<void()>*>(work))();
  return nullptr;
}

}  // namespace

LargeStackThread::LargeStackThread(std::function<void()> work)
    : work_([work = std::move(work), leash = OnLeash::current()] {
        const OnLeash held(leash);
        work();
      }) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const int failure = pthread_create(&thread_, &attributes, start, &work_);
  pthread_attr_destroy(&attributes);
  if (failure != 0)
    fail(ErrorCode::OutOfMemory, "cannot start a thread to compile on: {}", std::generic_category().message(failure));
}

LargeStackThread::~LargeStackThread() { pthread_join(thread_, nullptr); }

}  // namespace tilert::compiler
