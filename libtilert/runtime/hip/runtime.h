#pragma once

#include <string_view>

#include "runtime/hip/abi.h"
#include "support/error.h"

namespace tilert::hip {

/// Every call into HIP goes through this table, so a test can replace any entry.
struct Runtime {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define TILERT_DECLARE(returned, name, parameters) returned(*name) parameters = nullptr;
  TILERT_HIP_FUNCTIONS(TILERT_DECLARE)
#undef TILERT_DECLARE

  /// Takes the libamdhip64 that the process has loaded, or else loads one, which then stays. Throws a NotFound error if
  /// there is none or it finds no GPU, and a DriverTooOld error if it lacks a function.
  static Runtime open();

  /// "cannot <action>: out of memory (hipErrorOutOfMemory)".
  Error error(Result result, std::string_view action) const;
  void check(Result result, std::string_view action) const {
    if (result != Result::Success) throw error(result, action);
  }
};

}  // namespace tilert::hip
