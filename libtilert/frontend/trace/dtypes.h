#pragma once

#include "frontend/python/value.h"

namespace tilert::frontend {

/// One of TileLang's types as the source sees it, where a float6 has 6 bits.
struct DTypeName {
  std::string scalar;  ///< "float16" for "half" and for "float16x2".
  int scalar_bits = 0;
  int lanes = 1;

  static std::optional<DTypeName> parse(std::string_view name);
  /// Every spelling of a scalar type.
  static std::vector<std::string> spellings();
};

inline bool is_dtype_name(std::string_view name) { return DTypeName::parse(name).has_value(); }

/// Takes a name, or Python's `int`, `float` or `bool`.
DTypeName to_dtype_name(const Value& value, std::string_view what);
DType to_dtype(const Value& value, std::string_view what);
/// For the type of a buffer or a value. The plain "float8_e4m3" is then the encoding that the target multiplies.
DType to_device_dtype(Interpreter& in, const Value& value, std::string_view what);

}  // namespace tilert::frontend
