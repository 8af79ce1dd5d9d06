#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "autotune/facilities.h"

namespace tilert::autotune {

/// The code of a kernel's candidates, compiled once for all points, and the imports that it was made from.
/// Any thread may use it, and a compile heeds that thread's leash.
class Builds {
 public:
  /// The arguments outlive it. A candidate must take the arguments of `signature`.
  Builds(const Facilities& facilities, const compiler::Request& request, const Signature& signature)
      : facilities_(facilities), request_(request), signature_(signature) {}

  /// Code that can run at `point`. The general variant is compiled only once it is needed.
  Code code_for(const Parameters& configuration, const Point& point);
  /// Remembers what the files that `request` imports hold now, and returns that.
  store::Imports note_imports(const compiler::Request& request);
  /// Throws if one of them has been edited, since what was checked is then not what a later compile would get.
  void require_same_imports();

 private:
  Code compile(const compiler::Request& request);
  compiler::Compiled compile_stoppably(const compiler::Request& request) const;

  const Facilities& facilities_;
  const compiler::Request& request_;
  const Signature& signature_;
  std::mutex mutex_;
  std::set<store::Imports::value_type> imports_;  ///< A file is here twice if it changed.
  std::map<Parameters, Code> compiled_;
};

}  // namespace tilert::autotune
