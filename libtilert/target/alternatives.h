#pragma once

#include <functional>

#include "support/error.h"
#include "target/target.h"

namespace tilert {

/// The error with a note that names the real targets that would do instead, if there are any.
Error with_alternatives(Error error, const std::function<bool(const Target&)>& would_do);

}  // namespace tilert
