// `list` and `devices`, and the table of tuning results.

#include "cli/list.h"

#include <algorithm>
#include <span>

#include "cli/commands.h"
#include "cli/library.h"
#include "cli/output.h"
#include "standard/standard.h"

namespace tilert::cli {

using autotune::describe;
using Rows = std::vector<std::vector<std::string>>;

std::string tabulate(const std::vector<store::Tuning>& tunings) {
  Rows rows{{"TUNED KERNEL", "PARAMETERS", "SIZES", "DEVICE", "TIME", "TIMED", "CONFIGURATION"}};
  for (const store::Tuning& tuning : tunings) {
    const auto timed = std::ranges::count(tuning.trials, store::Trial::Status::Timed, &store::Trial::status);
    rows.push_back({tuning.problem.kernel, or_dash(describe(tuning.problem.parameters)),
                    or_dash(describe(autotune::Point(tuning.sizes.begin(), tuning.sizes.end()))), tuning.device_model,
                    format_time(tuning.microseconds),
                    tuning.trials.empty() ? "-" : format("{}/{}", timed, tuning.trials.size()),
                    autotune::name_of(tuning.configuration)});
  }
  return tabulate(rows);
}

void list_kernels(const KernelOptions& file) {
  if (file.name.empty()) {
    for (const std::string& name : standard::names()) list_kernels({name});
    return;
  }
  const Request request(file);
  const tilert_source* source = request.get().source;
  const size_t count = tilert_source_entry_count(source);
  if (count == 0) report(format("{} has no kernel: no function in it uses @tilelang.jit or @T.prim_func", file.name));
  for (size_t index = 0; index < count; ++index) {
    tilert_entry_info entry{sizeof(entry)};
    require(tilert_source_get_entry(source, index, &entry));
    const auto spell = [](const tilert_define& one) {
      return one.value != nullptr ? format("{}={}", one.name, one.value) : one.name;
    };
    std::string name = entry.name;
    if (standard::is_name(file.name))
      name = name == standard::default_entry(file.name) ? file.name : format("{}:{}", file.name, name);
    print(format("{}({})\n", name, join(std::span(entry.defines, entry.define_count), ", ", spell)));
  }
}

void list_devices() {
  Rows rows{{"DEVICE", "TARGET", "MULTIPROCESSORS", "MEMORY", "MODEL"}};
  for (const tilert_device_info& info : all_devices())
    rows.push_back(
        {info.name, info.target, std::to_string(info.multiprocessors), format_bytes(info.memory_bytes), info.model});
  print(tabulate(rows));
}

}  // namespace tilert::cli
