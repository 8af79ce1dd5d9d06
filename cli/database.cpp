// `db` and its commands.

#include <filesystem>
#include <list>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/library.h"
#include "cli/list.h"
#include "cli/output.h"
#include "cli/private_api.h"
#include "cli/report.h"

namespace tilert::cli {
namespace {

/// Nobody is kept waiting by these commands, so they can outwait whoever else uses the store.
const store::Options kPatient{.warn = [](const std::string& warning) { report("warning: " + warning); },
                              .lock_wait = std::chrono::seconds(60)};

/// A store that was named must be there; the default one may be yet to come.
void require_existing(const std::string& database) {
  std::error_code unknown;
  if (!database.empty() && !std::filesystem::exists(database, unknown) && !unknown)
    fail(ErrorCode::NotFound, "there is no store at {}", database);
}

store::Store open_existing(const std::string& database) {
  require_existing(database);
  return store::Store(database_or_default(database), kPatient);
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return std::filesystem::equivalent(one, other, missing);
}

std::string tabulate_artifacts(const std::vector<store::ArtifactSummary>& artifacts) {
  std::vector<std::vector<std::string>> rows{{"COMPILED KERNEL", "TARGET", "SIZE", "COMPILED (UTC)", "PARAMETERS"}};
  for (const auto& [key, bytes, compiled_at] : artifacts)
    rows.push_back(
        {key.kernel, key.target, format_bytes(bytes), compiled_at, or_dash(autotune::describe(key.parameters))});
  return tabulate(rows);
}

}  // namespace

void list_database(const std::string& database, bool as_json) {
  store::Store store = open_existing(database);
  const std::vector<store::Tuning> tunings = store.list_tunings();
  const std::vector<store::ArtifactSummary> artifacts = store.list_artifacts();
  if (as_json) return print(to_json(tunings, artifacts));

  std::vector<std::string> tables;
  if (!tunings.empty()) tables.push_back(tabulate(tunings));
  if (!artifacts.empty()) tables.push_back(tabulate_artifacts(artifacts));
  print(tables.empty() ? format("{} holds nothing\n", store.path()) : join(tables, "\n"));
}

void merge_databases(const std::string& database, const std::vector<std::string>& others) {
  std::list<store::Store> inputs;
  for (const std::string& path : others) {
    require_existing(path);
    inputs.emplace_back(path, kPatient).list_tunings();
    inputs.back().list_artifacts();
  }
  store::Store store(database_or_default(database), kPatient);
  for (store::Store& other : inputs) {
    const std::string& path = other.path();
    if (is_same_file(path, store.path())) continue;  // As when *.db names it too.
    const store::Counts copied = store.merge(other);
    print(format("{}: {} and {}\n", path, counted(copied.tunings, "tuning result"),
                 counted(copied.artifacts, "compiled kernel")));
  }
  print(format("merged into {}\n", store.path()));
}

void prune_database(const std::string& database, store::Pruning pruning) {
  store::Store store = open_existing(database);
  pruning.build = tilert_private_build_id();
  const int64_t dropped = store.prune(pruning);
  print(format("dropped {}; {} is now {}\n", counted(dropped, "compiled kernel"), store.path(),
               format_bytes(static_cast<int64_t>(std::filesystem::file_size(store.path())))));
}

void forget_tunings(const std::string& database, const std::string& kernel) {
  store::Store store = open_existing(database);
  const int64_t dropped = store.forget_tunings(kernel);
  if (dropped == 0) {
    throw Error(ErrorCode::NotFound, format("{} has no tuning result of '{}'", store.path(), kernel))
        .note("'tilert db list' shows the names");
  }
  print(format("dropped {} of {}\n", counted(dropped, "tuning result"), kernel));
}

void verify_database(const std::string& database) {
  store::Store store = open_existing(database);
  const std::vector<std::string> faults = store.verify();
  if (faults.empty()) return print(format("ok: {} is intact\n", store.path()));
  Error error(ErrorCode::Io, format("the store {} is damaged", store.path()));
  for (const std::string& fault : faults) error.note("{}", fault);
  throw error;
}

void report_database(const std::string& database, const std::string& output) {
  store::Store store = open_existing(database);
  if (is_same_file(output, store.path())) fail(ErrorCode::InvalidArgument, "-o {} would overwrite the store", output);
  const std::string page = to_html(store.path(), store.list_tunings());
  if (output == "-") return print(page);
  write_file(output, {page});
  print(format("wrote {}\n", output));
}

}  // namespace tilert::cli
