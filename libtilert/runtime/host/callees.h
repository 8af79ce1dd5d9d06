#pragma once

#include <map>
#include <shared_mutex>
#include <string>

#include "artifact/host_calls.h"

namespace tilert::runtime {

/// The functions that the caller has registered with a device. Safe to use from many threads; none is ever removed.
class Callees {
 public:
  void add(const std::string& name, const host::Callee& callee);
  /// Null unless there is one of that name and kind.
  const host::Callee* find(const std::string& name, bool is_packed) const;

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::string, host::Callee> by_name_;
};

}  // namespace tilert::runtime
