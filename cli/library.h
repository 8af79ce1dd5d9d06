#pragma once

// libtilert.so as the commands use it: handles that release themselves, and errors that are thrown.

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "artifact/artifact.h"
#include "cli/commands.h"
#include "support/error.h"
#include "tilert.h"

namespace tilert::cli {

/// An error of the library's; `what` is ready to print.
class LibraryError : public std::runtime_error {
 public:
  explicit LibraryError(const tilert_error* error)
      : std::runtime_error(tilert_error_message(error)), code_(static_cast<ErrorCode>(tilert_error_code(error))) {}
  /// For one that has no place of its own.
  LibraryError(const LibraryError& error, const Location& location)
      : std::runtime_error(location.to_string() + ": " + error.what()), code_(error.code_) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

/// Takes what a function of the library returned, and throws it if it is an error.
void require(tilert_error* error);

template <class Object>
using Handle = std::unique_ptr<Object, void (*)(Object*)>;

/// `path`, or if that is empty $TILERT_DB, or else a file in the user's cache folder. Empty if there is no such folder.
std::string database_or_default(const std::string& path);

/// Warnings go to standard error, and the compiler's remarks too if `explain` is set. An empty `database` is none.
Handle<tilert_context> open_context(const std::string& database, bool explain = false);
Handle<tilert_context> open_context(const KernelOptions& options);

Handle<tilert_device> open_device(const std::string& name);
tilert_device_info info_of(const tilert_device* device);
std::vector<tilert_device_info> all_devices();

/// A kernel's source with its compile-time parameters.
class Request {
 public:
  explicit Request(const KernelOptions& options);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  /// Lasts as long as this object.
  tilert_request get() const;

 private:
  KernelName name_;
  Parameters parameters_;
  std::vector<tilert_define> defines_;
  Handle<tilert_source> source_;
};

Handle<tilert_kernel> create_kernel(tilert_context* context, tilert_device* device, const tilert_request& request);
Signature signature_of(const tilert_kernel* kernel);

/// They point into `sizes`.
std::vector<tilert_size> to_api(const Sizes& sizes);

}  // namespace tilert::cli
