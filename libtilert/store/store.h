#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "artifact/artifact.h"
#include "artifact/manifest.h"

namespace tilert::store {

/// A digest of each file that a kernel imported, by its path within the include directories.
using Imports = std::map<std::string, std::string>;
/// Says whether those files are still the same. An empty one accepts any.
using ImportsCheck = std::function<bool(const Imports&)>;

/// What was asked for. It names no source, so that a library with no compiler can ask it too.
struct RequestKey {
  std::string kernel;
  Parameters parameters;
  std::string options;
  std::string target;
};

/// What a stored artifact must have been made from to be of use now.
struct Origin {
  std::string source;  ///< A digest of the main file and the modules.
  std::string build;   ///< The compiler's.
  ImportsCheck imports_hold;
};

/// What is tuned, apart from its dynamic sizes.
struct Problem {
  std::string kernel;  ///< The entry's name.
  std::string tokens;  ///< A digest of the source's tokens. To find by name alone, leave it empty.
  /// Those that the user fixed. A word is the same problem with quotes or without.
  Parameters parameters;
};

struct Trial {
  enum class Status : uint8_t { Timed, DoesNotFit, CompileFailed, WrongResult, Faulted, Skipped, TimedOut };

  Parameters configuration;
  Status status = Status::Timed;
  double microseconds = 0;  ///< If it was timed.
  std::string reason;       ///< If it was not.
};

/// "timed", "does not fit", "compile failed", "wrong result", "faulted", "skipped" or "timed out".
std::string_view to_string(Trial::Status status);

/// The winner of one search.
struct Tuning {
  Problem problem;
  Sizes sizes;
  std::string device_model;
  std::string target;
  Parameters configuration;  ///< To be added to the problem's parameters.
  double microseconds = 0;
  std::vector<Trial> trials;
  std::string tuned_at;  ///< UTC, as "2026-01-31 12:00:00". The store sets it if it is empty.
  Imports imports;
  std::string search;  ///< A digest of what was tried and how, to tell whether asking again is asking anything new.
  std::string build;   ///< The compiler that the winner was last checked with.
  int64_t multiprocessors = 0;
  double roofline_microseconds = 0;  ///< What the device's nominal rates allow; 0 if that is not known.
};

struct ArtifactSummary {
  RequestKey key;
  int64_t bytes = 0;
  std::string compiled_at;
};

struct Counts {
  int64_t tunings = 0;
  int64_t artifacts = 0;
};

/// Which artifacts to drop.
struct Pruning {
  std::string build;                 ///< Those whose build does not start with this,
  std::optional<int64_t> days;       ///< those older than this,
  std::optional<int64_t> max_bytes;  ///< and the oldest of the rest, until they take no more than this.
};

struct Options {
  std::function<void(const std::string&)> warn;
  std::chrono::milliseconds lock_wait{2000};
  int64_t max_artifact_bytes = int64_t{1} << 30;  ///< Past it, saving an artifact evicts the oldest.
  bool is_shipped = false;                        ///< Nothing ever writes it, so it is read without locks.
};

/// Compiled kernels and tuning results in one SQLite file, which many threads and processes may share.
///
/// The file is made by the first save. If it is locked, read-only, full, damaged or of a newer version, finding is a
/// miss and saving returns false, each distinct cause is reported once, and the file is left as it is.
class Store {
 public:
  explicit Store(std::string path, Options options = {});
  ~Store();

  const std::string& path() const;

  /// The newest artifact of that origin, or of any if there is none, whose answers about the device agree with these.
  std::optional<Artifact> find_artifact(const RequestKey& key, const std::optional<Origin>& origin,
                                        const std::map<std::string, std::string>& device_answers);
  /// The manifest's files are Imports.
  bool save_artifact(const RequestKey& key, const Origin& origin, const Manifest& manifest, const Artifact& artifact);

  /// The winner at each size tuned on `device_model`, or if there is none, the newest on any device of `target`.
  /// They come without their trials, as do those of the next two.
  std::vector<Tuning> find_tunings(const Problem& problem, const std::string& device_model, const std::string& target,
                                   const ImportsCheck& imports_hold = {});
  /// Those of every model of device, oldest first.
  std::vector<Tuning> find_all_tunings(const Problem& problem, const std::string& target,
                                       const ImportsCheck& imports_hold = {});
  /// The latest results for the same kernel, whatever its parameters and text.
  std::vector<Tuning> find_related_tunings(const std::string& kernel, const std::string& target);
  /// Each replaces an earlier result for the same problem, imports, sizes and device model. What took long to find is
  /// worth a long wait for a lock, which `stop` cuts short.
  bool save_tunings(std::span<const Tuning> tunings, const std::stop_token& stop = {});
  bool save_tuning(const Tuning& tuning, const std::stop_token& stop = {}) { return save_tunings({&tuning, 1}, stop); }
  /// For one that was found here, and has turned out to be wrong.
  bool forget_tuning(const Tuning& tuning, const std::stop_token& stop = {});
  /// Notes that the winner has been checked with `tuning.build`.
  bool confirm_tuning(const Tuning& tuning);

  /// The trials so far of a search that has not ended. Saving none forgets the search.
  std::vector<Trial> find_unfinished(const std::string& search);
  bool save_unfinished(const std::string& search, std::span<const Trial> trials);

  // The rest serve the commands that look after a store, and throw an Io error where the above would warn.
  // A damaged row is still only a warning, so that the others can be rescued.

  /// Everything, with trials. A file that does not exist lists nothing.
  std::vector<Tuning> list_tunings();
  std::vector<ArtifactSummary> list_artifacts();
  /// Copies what `other` has and this lacks. Of two results for one search the later is kept.
  Counts merge(Store& other);
  /// Drops every tuning result of that name, and returns how many.
  int64_t forget_tunings(const std::string& kernel);
  /// Drops artifacts, unfinished searches and what is damaged, but no intact tuning result, and shrinks the file.
  /// Returns how many artifacts.
  int64_t prune(const Pruning& pruning);
  /// Makes the file if there is none, and writes to it, changing nothing.
  void require_writable();
  /// What is wrong with the file or with a row of it; nothing if all is well.
  std::vector<std::string> verify();

 private:
  class File;

  /// Those that are intact, without their trials. Each value fills a `?`.
  std::vector<Tuning> tunings_where(const std::string& condition, const std::vector<std::string>& values);

  std::unique_ptr<File> file_;
};

}  // namespace tilert::store
