#pragma once

// What libtilert.so does for the `tilert` program alone. These entries are outside the library's promise of stability:
// they pass C++ types, so the two must come from one build. Errors follow tilert.h; no exception crosses either way.

#include <optional>
#include <string>
#include <vector>

#include "artifact/artifact.h"
#include "autotune/batch.h"
#include "autotune/pack.h"
#include "autotune/space.h"
#include "autotune/worker.h"
#include "compiler/compiler.h"
#include "layout/table.h"
#include "tilert.h"

namespace tilert::cli {

struct Verdict {
  std::optional<std::string> difference;  ///< Empty if the results match.
  std::optional<std::string> weakness;    ///< Why a match proves little.
};

struct Tuning {
  std::vector<tilert_device*> devices;
  autotune::Shard shard;
  autotune::WorkerOptions worker;  ///< With no program, trials run in this process.
  autotune::BatchListener listener;
};

}  // namespace tilert::cli

extern "C" {

TILERT_API tilert_error* tilert_private_emit(const tilert_request* request, const char* target,
                                             tilert::compiler::Stage stage, std::string* out_text);

TILERT_API tilert_error* tilert_private_layouts(const tilert_request* request, const char* target,
                                                std::vector<tilert::layout::Table>* out_tables);

TILERT_API tilert_error* tilert_private_named_layout(const char* name, const std::vector<int64_t>* shape,
                                                     const tilert::DType* type, tilert::layout::Table* out_table);

TILERT_API tilert_error* tilert_private_signature(const tilert_kernel* kernel, tilert::Signature* out_signature);

/// Runs the kernel, and the CPU's plain lowering of `reference`, on the same random inputs. `tolerance` may be NULL.
TILERT_API tilert_error* tilert_private_check(const tilert_kernel* kernel, const tilert_request* reference,
                                              const tilert::autotune::Point* point, const double* tolerance,
                                              tilert::cli::Verdict* out_verdict);

/// The microseconds of each of some launches on random inputs.
TILERT_API tilert_error* tilert_private_bench(const tilert_kernel* kernel, const tilert::autotune::Point* point,
                                              std::vector<double>* out_times);

TILERT_API tilert_error* tilert_private_tune(tilert_context* context, const tilert::autotune::Config* config,
                                             const tilert::cli::Tuning* tuning);

TILERT_API tilert_error* tilert_private_pack(const tilert::autotune::Config* config,
                                             const std::vector<std::string>* targets, const char* tuned_path,
                                             const char* shipped_path,
                                             std::vector<tilert::autotune::Packed>* out_packed);

/// Makes this process the worker of the one whose socket is its standard input.
TILERT_API tilert_error* tilert_private_serve();

TILERT_API const char* tilert_private_build_id();
}
