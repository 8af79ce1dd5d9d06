#pragma once

#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "frontend/frontend.h"
#include "store/store.h"
#include "tilert.h"

struct tilert_source {
  explicit tilert_source(tilert::Source text);
  tilert_source(const tilert_source&) = delete;
  tilert_source& operator=(const tilert_source&) = delete;

  tilert::Source source;
  std::vector<tilert::frontend::Entry> entries;
  std::vector<std::vector<tilert_define>> defines;  ///< By entry; they point into `entries`.
};

namespace tilert::api {

/// A tilert_request. It has no target yet, and its source has no main file if it is by name alone.
struct Request : compiler::Request {
  bool uses_tuning = true;
  std::vector<store::Tuning> pinned;  ///< Each only a configuration and its sizes.
};

Request read_request(const tilert_request* request);

}  // namespace tilert::api
