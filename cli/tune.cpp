// `tune` and `pack`.

#include <unistd.h>

#include <filesystem>

#include "autotune/config.h"
#include "cli/commands.h"
#include "cli/library.h"
#include "cli/list.h"
#include "cli/output.h"
#include "cli/private_api.h"
#include "cli/progress.h"
#include "store/store.h"

namespace tilert::cli {
namespace {

namespace fs = std::filesystem;
using Fate = autotune::Result::Fate;

std::string choose_database(const std::string& given, const autotune::Config& config) {
  std::string database = database_or_default(given.empty() ? config.database.value_or("") : given);
  if (database.empty()) fail(ErrorCode::InvalidArgument, "there is no home folder to keep results in; give --db FILE");
  // A store only warns of trouble, as a compile can do without it. These commands cannot.
  const auto refuse = [](const std::string& warning) {
    throw Error(ErrorCode::Io, warning).note("name another file with --db");
  };
  store::Store(database, {refuse, std::chrono::seconds(60)}).find_tunings({}, "", "");
  return database;
}

void make_folder_of(const std::string& file) {
  std::error_code failure;
  fs::create_directories(fs::absolute(file).parent_path(), failure);
  if (failure) fail(ErrorCode::Io, "cannot make the folder of {}: {}", file, failure.message());
}

/// "all" stands for every GPU.
std::vector<Handle<tilert_device>> open_devices(const std::vector<std::string>& names) {
  std::vector<Handle<tilert_device>> devices;
  for (const std::string& name : names) {
    const size_t before = devices.size();
    for (const tilert_device_info& info : name == "all" ? all_devices() : std::vector<tilert_device_info>()) {
      if (info.memory.kind != TILERT_MEMORY_HOST) devices.push_back(open_device(info.name));
    }
    if (devices.size() == before) devices.push_back(open_device(name == "all" ? "auto" : name));
  }
  return devices;
}

/// Leaves the winners' code in the store, so that the first program to ask for the kernel need not compile.
void compile_winners(const autotune::KernelConfig& kernel, tilert_context* context, tilert_device* device) {
  const compiler::Request& tuned = kernel.search.request;
  const Request request(
      {format("{}:{}", tuned.source.main->path, tuned.entry), tuned.parameters, tuned.source.include_directories});
  create_kernel(context, device, request.get());
}

}  // namespace

void tune(const TuneOptions& options) {
  autotune::Config config = autotune::read_config(options.config);
  for (autotune::KernelConfig& kernel : config.kernels) kernel.search.again = options.again;
  std::vector<Handle<tilert_device>> devices;
  try {
    devices = open_devices(options.devices.empty() ? config.devices : options.devices);
  } catch (const LibraryError& error) {
    if (!options.devices.empty() || !config.devices_location) throw;
    throw LibraryError(error, config.devices_location);
  }
  const std::string database = choose_database(options.database, config);
  make_folder_of(database);
  const Handle<tilert_context> context = open_context(database);

  Tuning tuning{.shard = options.shard,
                .worker = {options.in_process ? "" : fs::read_symlink("/proc/self/exe"), config.memory_limit}};
  std::vector<std::string> names;
  for (const Handle<tilert_device>& device : devices) {
    tuning.devices.push_back(device.get());
    names.emplace_back(info_of(device.get()).name);
  }
  ProgressDisplay display(names, isatty(STDERR_FILENO) != 0);
  std::vector<store::Tuning> winners;
  std::set<std::pair<const autotune::KernelConfig*, size_t>> tuned;
  size_t unsaved = 0;
  tuning.listener = {.started = std::bind_front(&ProgressDisplay::start, &display),
                     .noticed = std::bind_front(&ProgressDisplay::notice, &display),
                     .tried = std::bind_front(&ProgressDisplay::show, &display),
                     .finished =
                         [&](const autotune::Errand& errand, const autotune::Result& result) {
                           display.finish(errand, result);
                           winners.push_back(result.tuning);
                           const bool is_kept = result.fate == Fate::Saved || result.fate == Fate::FoundInStore;
                           if (is_kept) tuned.emplace(&errand.kernel, errand.device);
                           unsaved += is_kept ? 0 : 1;
                         },
                     .failed = std::bind_front(&ProgressDisplay::fail, &display)};
  const Handle<tilert_error> failure(tilert_private_tune(context.get(), &config, &tuning), tilert_error_free);

  for (const auto& [kernel, device] : tuned) compile_winners(*kernel, context.get(), devices[device].get());
  if (!winners.empty()) print(tabulate(winners));
  if (failure) throw LibraryError(failure.get());
  if (unsaved > 0)
    fail(ErrorCode::Io, "{} of these {} results could not be saved in {}", unsaved, winners.size(), database);
  print(winners.empty() ? "this shard has nothing to tune\n" : format("saved in {}\n", database));
}

void pack(const PackOptions& options) {
  const autotune::Config config = autotune::read_config(options.config);
  const std::string database = choose_database(options.database, config);
  if (fs::weakly_canonical(database) == fs::weakly_canonical(options.output))
    fail(ErrorCode::InvalidArgument, "-o {} would overwrite the store that is packed from", options.output);
  store::Store(options.output).list_artifacts();  // Only a store is replaced.
  make_folder_of(options.output);

  // Whoever has the old file open keeps it whole.
  const std::string draft = format("{}.{}.part", options.output, getpid());
  std::vector<autotune::Packed> packed;
  std::error_code failure;
  try {
    require(tilert_private_pack(&config, &options.targets, database.c_str(), draft.c_str(), &packed));
    fs::rename(draft, options.output, failure);
    if (failure) fail(ErrorCode::Io, "cannot write {}: {}", options.output, failure.message());
  } catch (...) {
    fs::remove(draft, failure);
    throw;
  }

  std::vector<std::vector<std::string>> rows{{"KERNEL", "PARAMETERS", "TARGET", "CONFIGURATIONS"}};
  for (const auto& [kernel, parameters, target, tunings, artifacts] : packed) {
    rows.push_back({kernel, or_dash(autotune::describe(parameters)), target,
                    tunings == 0
                        ? "the default; not tuned"
                        : format("{}, from {}", artifacts, counted(static_cast<int64_t>(tunings), "tuning result"))});
  }
  print(format("{}wrote {} ({})\n", tabulate(rows), options.output,
               format_bytes(static_cast<int64_t>(fs::file_size(options.output)))));
}

}  // namespace tilert::cli
