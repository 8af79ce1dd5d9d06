#pragma once

// How host code calls a packed callback. tilert.h declares the same layouts for C.

#include <cstddef>
#include <cstdint>

namespace tilert::host {

struct PackedValue {
  enum class Kind : int64_t { Integer, Real, Address };  // NOLINT(performance-enum-size): the C struct has 64 bits.
  Kind kind = Kind::Integer;
  int64_t integer = 0;
  double real = 0;
  void* address = nullptr;
};

/// What Op::FindFunction points to. `code` is a C function of the kernel's own signature or, if it is packed, an
/// `int32_t(void* user_data, const PackedValue* arguments, size_t count, PackedValue* result)`, which returns 0.
struct Callee {
  void (*code)() = nullptr;
  void* user_data = nullptr;
  bool is_packed = false;
};

}  // namespace tilert::host
