#include "artifact/serialize.h"

#include <cstring>
#include <tuple>
#include <type_traits>

#include "support/error.h"
#include "support/hash.h"

namespace tilert {
namespace {

constexpr std::string_view kMagic = "\x89TILERT\n";
/// Goes up whenever a field is added, dropped or given a new meaning, or the host's calling convention changes.
constexpr uint32_t kFormatVersion = 2;
constexpr size_t kChecksumBytes = 32;

template <class T, class... Any>
concept OneOf = (std::is_same_v<std::remove_const_t<T>, Any> || ...);

/// Every field of a record, in order. A field added to one of them breaks the build here until it is saved too.
template <class Record>
auto fields(Record& record) {
  if constexpr (OneOf<Record, Formula>) {
    auto& [a] = record;
    return std::tie(a);
  } else if constexpr (OneOf<Record, Formula::Step, LaunchArgument>) {
    auto& [a, b] = record;
    return std::tie(a, b);
  } else if constexpr (OneOf<Record, Signature, Signature::Value, DeviceCode>) {
    auto& [a, b, c] = record;
    return std::tie(a, b, c);
  } else if constexpr (OneOf<Record, Constraint, DeviceCode::Site, Variant>) {
    auto& [a, b, c, d] = record;
    return std::tie(a, b, c, d);
  } else if constexpr (OneOf<Record, TensorMapPlan>) {
    auto& [a, b, c, d, e] = record;
    return std::tie(a, b, c, d, e);
  } else if constexpr (OneOf<Record, Artifact>) {
    auto& [a, b, c, d, e, f] = record;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (OneOf<Record, Launch>) {
    auto& [a, b, c, d, e, f, g, h, i, j] = record;
    return std::tie(a, b, c, d, e, f, g, h, i, j);
  } else {
    static_assert(OneOf<Record, Signature::Parameter>);
    auto& [a, b, c, d, e, f, g, h] = record;
    return std::tie(a, b, c, d, e, f, g, h);
  }
}

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

[[noreturn]] void damaged(std::string_view how) {
  fail(ErrorCode::InvalidArgument, "the artifact is damaged: {}", how);
}

/// Numbers are little-endian, and whatever varies in length follows a 64-bit count.
class Writer {
 public:
  template <Number T>
  void write(const T& number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void write(const std::string& text) {
    write(uint64_t{text.size()});
    bytes_ += text;
  }
  void write(const DType& type) { write(type.name()); }
  template <class T, size_t N>
  void write(const std::array<T, N>& items) {
    for (const T& item : items) write(item);
  }
  template <class T>
  void write(const std::vector<T>& items) {
    write(uint64_t{items.size()});
    for (const T& item : items) write(item);
  }
  void write(const Parameters& parameters) {
    write(uint64_t{parameters.size()});
    for (const auto& [name, value] : parameters) {
      write(name);
      write(value);
    }
  }
  template <class Record>
  void write(const Record& record) {
    std::apply([&](const auto&... field) { (write(field), ...); }, fields(record));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Trusts no count: containers grow only as their items are read.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) damaged("it is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

 private:
  template <Number T>
  void read(T& number) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): these are bytes, and their size is given.
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
  }
  void read(bool& flag) { flag = next<uint8_t>() != 0; }
  void read(std::string& text) { text = take(next<uint64_t>()); }
  void read(DType& type) {
    const std::optional<DType> named = DType::parse(next<std::string>());
    if (!named) damaged("it has an unknown dtype");
    type = *named;
  }
  template <class T, size_t N>
  void read(std::array<T, N>& items) {
    for (T& item : items) read(item);
  }
  template <class T>
  void read(std::vector<T>& items) {
    items.clear();
    for (auto count = next<uint64_t>(); count > 0; --count) items.push_back(next<T>());
  }
  void read(Parameters& parameters) {
    for (auto count = next<uint64_t>(); count > 0; --count) read(parameters[next<std::string>()]);
  }
  template <class Record>
  void read(Record& record) {
    std::apply([&](auto&... field) { (read(field), ...); }, fields(record));
  }

  std::string_view rest_;
};

}  // namespace

std::string serialize(const Artifact& artifact) {
  Writer version;
  version.write(kFormatVersion);
  Writer body;
  body.write(artifact);
  return std::string(kMagic) + version.bytes() + digest(body.bytes()) + body.bytes();
}

Artifact deserialize(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) fail(ErrorCode::InvalidArgument, "these bytes are not a tilert artifact");
  Reader reader(bytes.substr(kMagic.size()));
  if (const auto version = reader.next<uint32_t>(); version != kFormatVersion) {
    throw Error(ErrorCode::Unsupported,
                format("the artifact has format version {}, and this tilert reads version {}", version, kFormatVersion))
        .note("compile the kernel again with this tilert");
  }
  const std::string_view checksum = reader.take(kChecksumBytes);
  if (checksum != digest(reader.rest())) damaged("its checksum does not match, so it was changed or cut short");
  auto artifact = reader.next<Artifact>();
  if (!reader.rest().empty()) damaged("bytes follow its end");
  validate(artifact);
  return artifact;
}

}  // namespace tilert
