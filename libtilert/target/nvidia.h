#pragma once

#include <vector>

#include "target/target.h"

namespace tilert {

/// From Volta to Blackwell, oldest first.
std::vector<Target> nvidia_targets();

}  // namespace tilert
