#pragma once

// The commands of the `tilert` program, and what each takes from its command line. They throw to fail.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "autotune/batch.h"
#include "autotune/space.h"
#include "support/source.h"

namespace tilert::cli {

struct KernelOptions {
  std::string name;  ///< "path/file.py:entry".
  Parameters defines;
  std::vector<std::string> include_directories;
  std::string database;  ///< Empty for the default.
  bool no_database = false;
};

struct CompileOptions {
  std::string target;  ///< Empty for that of the default device.
  std::string emit = "binary";
  std::string output;
  bool explain = false;
};

struct LaunchOptions {
  std::string device = "auto";
  autotune::Point arguments;
};

/// Paths of .npy files, by tensor.
struct TensorFiles {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
};

struct TuneOptions {
  std::string config;
  std::vector<std::string> devices;  ///< Empty for those of the file,
  std::string database;              ///< as is this.
  autotune::Shard shard;
  bool again = false;
  bool in_process = false;
};

struct PackOptions {
  std::string config;
  std::string database;  ///< Empty for that of the file.
  std::vector<std::string> targets;
  std::string output;
};

struct LayoutOptions {
  std::string buffer;  ///< Of a kernel; empty to list them all.
  std::string target = "sm_90a";
  std::vector<int64_t> shape{16, 64};  ///< Of the tile that a named layout is made for.
  std::string dtype = "float16";
  std::vector<int64_t> rows;  ///< The first and the end; empty for as many as fit.
  std::vector<int64_t> columns;
  size_t access = 0;  ///< Counted from 1; 0 for the worst of the widest.
  std::string output;
};

void compile(const KernelOptions& kernel, const CompileOptions& options);
void run(const KernelOptions& kernel, const LaunchOptions& options, const TensorFiles& files);
void check(const KernelOptions& kernel, const LaunchOptions& options, std::optional<double> tolerance);
void bench(const KernelOptions& kernel, const LaunchOptions& options);
void tune(const TuneOptions& options);
void pack(const PackOptions& options);
void list_database(const std::string& database, bool as_json);
void merge_databases(const std::string& database, const std::vector<std::string>& others);
void prune_database(const std::string& database, store::Pruning pruning);
void forget_tunings(const std::string& database, const std::string& kernel);
void verify_database(const std::string& database);
void report_database(const std::string& database, const std::string& output);
void list_kernels(const KernelOptions& file);
void list_devices();
/// `kernel.name` may also name a layout.
void show_layout(const KernelOptions& kernel, const LayoutOptions& options);

}  // namespace tilert::cli
