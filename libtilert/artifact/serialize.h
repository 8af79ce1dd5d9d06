#pragma once

#include <string>
#include <string_view>

#include "artifact/artifact.h"

namespace tilert {

/// The artifact as bytes: a magic number, the format's version, a checksum, then every field in order.
std::string serialize(const Artifact& artifact);

/// Throws an error for bytes that are cut short, damaged or of another version of the format.
Artifact deserialize(std::string_view bytes);

/// Throws an error unless every index, formula and rank in the artifact is in range.
void validate(const Artifact& artifact);

/// The same for a variant that is yet to join the artifact.
void validate(const Artifact& artifact, const Variant& variant);

}  // namespace tilert
