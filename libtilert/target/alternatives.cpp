#include "target/alternatives.h"

namespace tilert {

Error with_alternatives(Error error, const std::function<bool(const Target&)>& would_do) {
  std::vector<std::string> others;
  for (const std::string& name : Target::names())
    if (const Target other = Target::named(name); !other.simulated && would_do(other)) others.push_back(name);
  if (!others.empty()) error.note("this compiles for {}", join(others, ", "));
  return error;
}

}  // namespace tilert
