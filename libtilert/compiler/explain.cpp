#include "compiler/explain.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/cubin.h"
#include "ir/hardware_ops.h"
#include "ir/walk.h"
#include "support/text.h"

namespace tilert::compiler {
namespace {

using passes::Remark;

auto place_of(const Location& location) {
  return std::tuple(location ? std::string_view(location.file->path) : "", location.line, location.column);
}

/// Reads from thread IR what the statements of each line do to tensors, and how their threads meet.
class Traffic {
 public:
  explicit Traffic(const ir::Kernel& kernel) { survey(kernel.body, kernel.location); }

  void report(std::vector<Remark>& remarks) const {
    for (const auto& [place, line] : lines_) {
      std::vector<std::string> parts;
      for (const auto& [verb, bytes] : line.widest)
        parts.push_back(format("{} up to {} at a time", verb, format_bytes(bytes)));
      if (line.shuffles) parts.emplace_back("joins a warp's values by shuffles");
      if (line.waits) parts.emplace_back("waits at a barrier");
      remarks.push_back({line.location, "a thread " + join(parts, ", ")});
    }
  }

 private:
  struct Line {
    Location location;
    std::map<std::string_view, int64_t> widest;
    bool shuffles = false;
    bool waits = false;
  };

  Line& line_at(const Location& location) {
    return lines_.try_emplace(place_of(location), Line{location}).first->second;
  }

  void survey(const ir::Block& block, const Location& outer) {
    for (const ir::Stmt& stmt : block) {
      const Location& here = stmt.location ? stmt.location : outer;
      const auto note = [&](std::string_view verb, const ir::Buffer& buffer, const ir::Expr& value) {
        if (buffer.scope != ir::Scope::Global) return;
        int64_t& widest = line_at(here).widest[verb];
        widest = std::max<int64_t>(widest, value.type().bytes());
      };
      for (const ir::Expr& expr : ir::expressions_of(stmt)) {
        if (!expr->reads_memory) continue;
        ir::walk(expr, [&](const ir::Expr& part) {
          if (part.is(ir::ExprKind::Load)) note("loads", *part->buffer, part);
        });
      }
      if (const auto* store = stmt.as<ir::Store>()) note("stores", *store->to.buffer, store->value);
      if (const auto* atomic = stmt.as<ir::Atomic>()) note("atomically updates", *atomic->to.buffer, atomic->value);
      if (stmt.is<ir::Shuffle>()) line_at(here).shuffles = true;
      if (stmt.is<ir::Barrier>()) line_at(here).waits = true;
      for (const ir::Block* inner : ir::blocks_of(stmt)) survey(*inner, here);
    }
  }

  std::map<decltype(place_of({})), Line> lines_;
};

std::string describe_resources(const Launch& launch, const DeviceCode& code, const Target& target) {
  std::string text = format("kernel: {} thread{}, {} of shared memory", launch.threads, launch.threads == 1 ? "" : "s",
                            format_bytes(launch.shared_bytes));
  if (target.isa == Isa::Host) return text;
  text += format(" ({} allows {})", target.arch, format_bytes(target.max_shared_bytes));
  if (target.simulated) return text;
  const std::optional<ThreadResources> used = resources_in(code.binary, launch.function);
  if (!used) return text + "; only NVIDIA's driver or ptxas can count its registers";
  text += format(", {} registers a thread at launch, ", used->registers);
  return text +
         (used->stack_bytes == 0 ? "no spills" : format("and {} in local memory", format_bytes(used->stack_bytes)));
}

}  // namespace

std::vector<std::string> explain(const passes::Lowered& lowered, const Variant& variant, const Target& target) {
  std::vector<Remark> remarks = lowered.remarks;
  for (size_t index = 0; index < variant.launches.size(); ++index) {
    const ir::Kernel& kernel = lowered.program.kernels[index];
    remarks.push_back({kernel.location, describe_resources(variant.launches[index], variant.code, target)});
    Traffic(kernel).report(remarks);
  }
  std::ranges::stable_sort(remarks, {}, [](const Remark& remark) { return place_of(remark.location); });
  std::vector<std::string> lines;
  lines.reserve(remarks.size());
  for (const auto& [location, text] : remarks) {
    std::string line = location ? format("{}: {}", location.to_string(), text) : text;
    if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace tilert::compiler
