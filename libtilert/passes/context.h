#pragma once

#include <set>
#include <utility>

#include "ir/hardware_ops.h"
#include "ir/program.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"
#include "layout/shared_layout.h"
#include "passes/pipeline.h"
#include "passes/threads.h"
#include "support/error.h"
#include "support/integer.h"

namespace tilert::passes {

using namespace ir;  // NOLINT(google-build-using-namespace): nearly every line of a pass names the IR.
using layout::FragmentLayout;
using layout::SharedLayout;

/// The alignment, in bytes, that a GPU's widest accesses need, and that its fast variant assumes of tensors.
inline constexpr int64_t kTensorAlignment = 16;

/// What a pass works on: one kernel of a program that is being lowered.
struct Context {
  Lowered& lowered;
  Kernel& kernel;
  const Target& target;
  const Options& options;
  /// Whether shared memory may be spent where it only buys speed.
  bool has_spare_memory = true;
  /// Shared tiles that are always overwritten before they are read, so that no loop carries them round.
  std::set<BufferRef> transient;
  /// Shared tiles whose first dimension counts the stages of a pipeline.
  std::set<BufferRef> staged;
  /// The buffers that the user knows nothing of, and so cannot order accesses to.
  std::set<BufferRef> temporaries;
  /// How many registers each thread of the user's may have.
  int64_t registers = 0;
  /// Where the block stands in its cluster, along each axis. The block indices are sums with these.
  std::vector<Var> ranks;
  /// Whether split_producer has made the kernel two teams.
  bool has_producer = false;
  /// What the running pass wants the whole block to do once, at the start of the kernel.
  Block prologue;
  Var warp;  ///< See uniform_warp.
  std::optional<Threads> team;

  /// Those that run the statement which the pass is working on.
  Threads threads() const { return team.value_or(Threads{0, kernel.threads, kernel.thread_index}); }
  template <class Work>
  void within(const Team& inner, const Work& work) {
    const std::optional<Threads> outer = std::exchange(team, Threads::of(inner));
    work();
    team = outer;
  }
  /// Calls `work` on each block of the statement, with the threads that run it.
  void enter(Stmt& stmt, const std::function<void(Block&)>& work);
  /// As ir::walk and ir::expand_each on the kernel's body, but keeping threads() true and staying out of Parallels.
  void visit_each(const std::function<void(Stmt&)>& visit);
  void expand_each(const std::function<void(Stmt, Block&)>& expand);
  void place_prologue();

  const Program& program() const { return lowered.program; }
  /// One CPU thread runs the block, so a fragment is an ordinary row-major array.
  bool is_collapsed() const { return target.isa == Isa::Host && kernel.threads == 1; }
  bool swizzles() const { return target.isa != Isa::Host && !options.plain; }

  template <class... Args>
  void remark(const Location& location, fmt::format_string<Args...> pattern, Args&&... arguments) {
    lowered.remarks.push_back({location, tilert::format(pattern, std::forward<Args>(arguments)...)});
  }

  /// A buffer that is written before it is read, wherever it is used. A shared one is swizzled if it can be.
  BufferRef temporary(std::string name, DType type, Scope scope, const std::vector<int64_t>& shape,
                      const Location& location = {});
  void swizzle(const BufferRef& tile);
  /// Of the last two dimensions.
  SharedLayout shared_layout(const BufferRef& tile) const;
  const FragmentLayout& layout_of(const BufferRef& fragment) const;

  /// Null if the tensor has none.
  const TensorAnnotation* annotation(const BufferRef& tensor) const;
  /// The position among the parameters, unless it is a piece of the workspace.
  std::optional<size_t> parameter_of(const BufferRef& tensor) const;
  /// Whether the code may rest on the tensor starting at a multiple of kTensorAlignment.
  bool may_assume_aligned(const BufferRef& tensor) const;
  void assume_aligned(const BufferRef& tensor);
  void assume_nonempty(const BufferRef& tensor);
};

}  // namespace tilert::passes
