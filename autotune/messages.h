#pragma once

// What passes between a worker and its parent, as bytes. The two are of one build, so there are no versions.

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "artifact/serialize.h"
#include "autotune/tester.h"

namespace tilert::autotune {

/// An Error, which cannot be filled in field by field.
struct Failure {
  ErrorCode code = ErrorCode::Internal;
  std::string message;
  Location location;
  std::vector<std::string> notes;
};

/// What goes where a pointer to a constant is read or written.
template <class Object>
void carry(auto& archive, std::shared_ptr<const Object>& pointer) {
  std::optional<Object> object = pointer ? std::optional(*pointer) : std::nullopt;
  archive(object);
  if (object && !pointer) pointer = std::make_shared<Object>(std::move(*object));
}

}  // namespace tilert::autotune

// Each both writes and reads.
namespace cereal {

#define TILERT_MESSAGE(Type, ...)                     \
  template <class Archive>                            \
  void serialize(Archive& archive, tilert::Type& x) { \
    __VA_ARGS__;                                      \
  }

TILERT_MESSAGE(DType, archive(x.scalar, x.lanes))
TILERT_MESSAGE(SourceFile, archive(x.path, x.text))
TILERT_MESSAGE(Location, archive(x.line, x.column); tilert::autotune::carry(archive, x.file))
TILERT_MESSAGE(Source, archive(x.include_directories, x.modules); tilert::autotune::carry(archive, x.main))
TILERT_MESSAGE(Manifest, archive(x.files, x.device_answers))
TILERT_MESSAGE(compiler::Request,
               archive(x.source, x.entry, x.parameters, x.target, x.multiprocessors, x.plain, x.general_variant))
TILERT_MESSAGE(compiler::Compiled, archive(x.artifact, x.manifest, x.remarks))
TILERT_MESSAGE(autotune::Array, archive(x.type, x.shape, x.bytes, x.origin))
TILERT_MESSAGE(autotune::Range, archive(x.low, x.high))
TILERT_MESSAGE(autotune::Supplied, archive(x.ranges, x.inputs, x.expected))
TILERT_MESSAGE(autotune::Subject, archive(x.reference, x.tolerance); tilert::autotune::carry(archive, x.supplied))
TILERT_MESSAGE(autotune::Briefing, archive(x.weakness, x.leaves_gaps, x.seconds))
TILERT_MESSAGE(autotune::Outcome, archive(x.status, x.reason, x.microseconds))
TILERT_MESSAGE(autotune::Failure, archive(x.code, x.message, x.location, x.notes))
#undef TILERT_MESSAGE

inline void save(BinaryOutputArchive& archive, const tilert::Artifact& artifact) {
  archive(tilert::serialize(artifact));
}

inline void load(BinaryInputArchive& archive, tilert::Artifact& artifact) {
  std::string bytes;
  archive(bytes);
  artifact = tilert::deserialize(bytes);
}

}  // namespace cereal

namespace tilert::autotune {

template <class... Values>
std::string encode(const Values&... values) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(values...);
  return std::move(stream).str();
}

/// The values of a message, in the order that `encode` was given them.
class MessageReader {
 public:
  explicit MessageReader(std::string message) : stream_(std::move(message)) {}

  template <class Value>
  Value next() {
    Value value{};
    archive_(value);
    return value;
  }

 private:
  std::istringstream stream_;
  cereal::BinaryInputArchive archive_{stream_};
};

}  // namespace tilert::autotune
