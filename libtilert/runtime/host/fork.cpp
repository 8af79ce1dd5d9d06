#include "runtime/host/fork.h"

#include <pthread.h>

namespace tilert::runtime {
namespace {

/// Between the process that loaded the library and this one. Unlike getpid, reading it is no system call.
int forks = 0;

[[gnu::constructor]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

}  // namespace

Birthplace::Birthplace() : forks_(forks) {}

bool Birthplace::is_this_process() const { return forks_ == forks; }

}  // namespace tilert::runtime
