#include "autotune/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <string_view>

#include "support/error.h"
#include "support/integer.h"

namespace tilert::autotune {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  std::string_view code;
  DType type;
};
constexpr std::array<TypeCode, 12> kTypeCodes{{{"b1", kBool},
                                               {"i1", kInt8},
                                               {"i2", kInt16},
                                               {"i4", kInt32},
                                               {"i8", kInt64},
                                               {"u1", kUInt8},
                                               {"u2", kUInt16},
                                               {"u4", kUInt32},
                                               {"u8", kUInt64},
                                               {"f2", kFloat16},
                                               {"f4", kFloat32},
                                               {"f8", kFloat64}}};

Error refusal(std::string why) { return {ErrorCode::InvalidArgument, std::move(why)}; }

/// Takes the header, a Python dict, off the front of a file.
std::string_view take_header(std::string_view& file) {
  if (file.starts_with("PK")) throw refusal("it is an .npz archive; save one array with numpy.save");
  if (!file.starts_with(kMagic) || file.size() < 12) throw refusal("it is not a .npy file; write one with numpy.save");
  const int version = static_cast<unsigned char>(file[kMagic.size()]);
  if (version < 1 || version > 3)
    throw refusal(format("it has version {} of the format, and 1 to 3 are known", version));
  const size_t length_at = kMagic.size() + 2;
  const size_t length_bytes = version == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, file.data() + length_at, length_bytes);
  file.remove_prefix(length_at + length_bytes);
  if (length > file.size()) throw refusal("it ends inside its header");
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);
  return header;
}

std::string_view without_leading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.size(), text.find_first_not_of(characters)));
}

/// The rest of the header, from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) throw refusal(format("its header has no '{}'", key));
  return without_leading(header.substr(at + key.size()), "'\": ");
}

/// `descr` is a byte order and a type code, such as "<f4".
DType parse_type(std::string_view descr) {
  if (descr.starts_with('[')) throw refusal("it holds records; save one field as an array of its own");
  descr = descr.substr(0, descr.find_first_of("'\""));
  const auto* known = std::ranges::find(kTypeCodes, without_leading(descr, "<>|="), &TypeCode::code);
  if (known != kTypeCodes.end()) return known->type;
  throw refusal(
      format("its dtype '{}' is not a bool, an integer or a float of 16 to 64 bits; convert it with astype "
             "(bfloat16 and fp8 go as float32)",
             descr));
}

std::vector<int64_t> parse_shape(std::string_view text) {
  constexpr size_t kMostDimensions = 64;  // As in NumPy.
  std::vector<int64_t> shape;
  while (!(text = without_leading(text, "(, L")).starts_with(')')) {
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc() || extent < 0 || shape.size() == kMostDimensions)
      throw refusal("the shape in its header is damaged");
    shape.push_back(extent);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

void check_length(const Array& array) {
  int64_t needed = array.type.bytes();
  for (const int64_t extent : array.shape) {
    if (__builtin_mul_overflow(needed, extent, &needed)) throw refusal("the shape in its header is damaged");
  }
  if (needed != std::ssize(array.bytes)) {
    throw refusal(format("a {} array of shape {} has {} bytes, but it holds {}", array.type.name(),
                         describe_shape(array.shape), needed, array.bytes.size()));
  }
}

void swap_byte_order(Array& array) {
  for (auto element = array.bytes.begin(); element != array.bytes.end(); element += array.type.bytes())
    std::reverse(element, element + array.type.bytes());
}

void reorder_from_fortran(Array& array) {
  const int64_t size = array.type.bytes();
  std::string ordered(array.bytes.size(), '\0');
  for (int64_t from = 0; from < product(array.shape); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t extent : array.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::copy_n(array.bytes.begin() + from * size, size, ordered.begin() + to * size);
  }
  array.bytes = std::move(ordered);
}

Array parse(std::string&& file) {
  std::string_view data = file;
  const std::string header(take_header(data));
  file.erase(0, file.size() - data.size());
  const std::string_view descr = value_of(header, "descr");
  Array array{parse_type(descr), parse_shape(value_of(header, "shape")), std::move(file)};
  check_length(array);
  if (descr.starts_with('>')) swap_byte_order(array);
  if (value_of(header, "fortran_order").starts_with("True")) reorder_from_fortran(array);
  return array;
}

}  // namespace

DType stored_type(DType type) {
  if (type.element().is_packed() && type.is_integer()) return type.is_signed() ? kInt8 : kUInt8;
  return std::ranges::count(kTypeCodes, type.element(), &TypeCode::type) > 0 ? type.element() : kFloat32;
}

Array read_npy(const std::string& path) {
  std::string file = read_file(path);
  try {
    Array array = parse(std::move(file));
    array.origin = path;
    return array;
  } catch (const Error& error) {
    fail(error.code(), "cannot read {}: {}", path, error.message());
  }
}

std::string npy_header(DType type, std::span<const int64_t> shape) {
  const auto* known = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  expect(known != kTypeCodes.end(), "only a stored type is written");
  std::string header = format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                              type.bytes() == 1 ? '|' : '<', known->code, describe_shape(shape));
  // Spaces and a newline pad the header, so that the data starts at a multiple of 64 bytes.
  constexpr int64_t kPreamble = 10;
  header.resize(round_up(kPreamble + std::ssize(header) + 1, 64) - kPreamble, ' ');
  header.back() = '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size()),
                                               static_cast<char>(header.size() >> 8)};
  return std::string(kMagic).append(version_and_length.data(), version_and_length.size()) + header;
}

std::string describe_shape(std::span<const int64_t> shape) {
  return format("({}{})", join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace tilert::autotune
