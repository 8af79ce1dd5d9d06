#pragma once

// Which configurations a search tries.

#include <vector>

#include "autotune/search.h"
#include "frontend/frontend.h"

namespace tilert::autotune {

/// On a stack that is large enough.
frontend::Trace trace(const compiler::Request& request);
/// The one that the request names, or the only one. If reading the source does not show it, only its name is known.
frontend::Entry entry_of(const compiler::Request& request);

/// The search's own candidates, or else those of the kernel's `@tilelang.autotune`, or else values around the defaults
/// of each parameter that is seen to change tiles, stages or threads and to leave the signature alone.
/// A misspelt name is the user's mistake, not one candidate's, so it is thrown here.
std::vector<Parameters> candidates_of(const Search& search, const frontend::Entry& entry);

/// The candidate that spells out nothing but the entry's defaults, or else the configuration that sets nothing.
Parameters defaults_among(const std::vector<Parameters>& candidates, const frontend::Entry& entry);

}  // namespace tilert::autotune
