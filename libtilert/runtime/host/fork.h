#pragma once

// The child of a fork has a copy of every object, but none of the parent's other threads. A lock that one of them held
// stays locked, and a wait for one never ends; so what threads share can be neither used nor destroyed there.

#include <atomic>
#include <memory>
#include <utility>

namespace tilert::runtime {

/// Remembers the process that it was made in.
class Birthplace {
 public:
  Birthplace();
  bool is_this_process() const;

 private:
  int forks_;
};

/// A value that each process makes for itself when it first asks. The one that a child inherits is leaked.
template <class Value>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (Made* made = made_; is_own(made)) delete made;
  }

  /// The arguments are for the value's constructor. Any thread may ask.
  template <class... Arguments>
  Value& get(Arguments&&... arguments) {
    Made* made = made_;
    if (is_own(made)) return made->value;
    std::unique_ptr<Made> fresh(new Made{Value(std::forward<Arguments>(arguments)...)});
    return made_.compare_exchange_strong(made, fresh.get()) ? fresh.release()->value : made->value;
  }

 private:
  struct Made {
    Value value;
    Birthplace birthplace;
  };

  static bool is_own(const Made* made) { return made != nullptr && made->birthplace.is_this_process(); }

  std::atomic<Made*> made_ = nullptr;
};

}  // namespace tilert::runtime
