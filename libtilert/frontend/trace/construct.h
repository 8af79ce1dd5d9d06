#pragma once

#include <functional>

#include "frontend/python/value.h"

namespace tilert::frontend {

class Builder;

/// What `T.Kernel(...)`, `T.serial(...)` and their kin return: something for a `with` or a `for` to open.
class Construct final : public Object {
 public:
  /// The statement that opens it.
  struct Body {
    std::vector<std::string> names;            ///< Of its targets.
    std::function<void(const Values&)> trace;  ///< Binds the targets to these, and traces the block.

    std::string name(size_t position, const std::string& fallback) const {
      return position < names.size() && !names[position].empty() ? names[position] : fallback;
    }
  };
  using Open = std::function<void(Builder&, const Body&)>;
  enum class Keyword : uint8_t { For, With };

  Construct(Keyword keyword, Open open) : keyword(keyword), open(std::move(open)) {}
  std::string type_name() const override { return "block"; }

  Keyword keyword;
  Open open;
};

}  // namespace tilert::frontend
