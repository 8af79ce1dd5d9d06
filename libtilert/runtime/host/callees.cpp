#include "runtime/host/callees.h"

#include <mutex>

#include "support/error.h"

namespace tilert::runtime {

void Callees::add(const std::string& name, const host::Callee& callee) {
  const std::unique_lock lock(mutex_);
  if (!by_name_.emplace(name, callee).second)
    fail(ErrorCode::InvalidArgument, "this device already has a function '{}'", name);
}

const host::Callee* Callees::find(const std::string& name, bool is_packed) const {
  const std::shared_lock lock(mutex_);
  const auto found = by_name_.find(name);
  return found != by_name_.end() && found->second.is_packed == is_packed ? &found->second : nullptr;
}

}  // namespace tilert::runtime
