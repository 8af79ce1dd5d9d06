// T.Kernel, and where a thread finds itself in it.

#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/limits.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/overruns.h"
#include "frontend/trace/tracer.h"
#include "ir/printer.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

using Extents = std::array<int64_t, 3>;

Extents thread_extents(const Call& call) {
  const Value threads = call.value_or("threads", call.flag("is_cpu", false) ? 1 : 128);
  const Values given = threads.as<Sequence>() != nullptr ? iterate(call.in, threads) : Values{threads};
  if (given.empty() || given.size() > 3) throw mistake("threads must be one to three extents, not {}", given.size());
  Extents extents{1, 1, 1};
  for (size_t dim = 0; dim < given.size(); ++dim) {
    extents[dim] = to_integer(given[dim], call.describe("threads"));
    if (extents[dim] < 1) throw mistake("threads must be at least 1, not {}", extents[dim]);
    if (extents[dim] > limits::kThreads || product(extents) > limits::kThreads)
      throw Error(ErrorCode::DoesNotFit, format("no device has blocks of {} threads", repr(call.in, threads)));
  }
  return extents;
}

Value kernel(Call& call) {
  const Values& blocks = call.rest.positional;
  if (blocks.size() > 3) throw mistake("a grid has at most three extents, not {}", blocks.size());
  std::array grid{ir::constant(1), ir::constant(1), ir::constant(1)};
  for (size_t dim = 0; dim < blocks.size(); ++dim) {
    const ir::Expr extent = to_index(blocks[dim], "an extent of the grid");
    if (extent.range().max < 0 || extent.range().min > INT32_MAX)
      throw mistake("a grid cannot have the extent {}", ir::print(extent));
    grid[dim] = ir::cast(extent, kInt32);
  }
  const auto open = [grid, rank = std::max<size_t>(blocks.size(), 1), threads = thread_extents(call),
                     cluster = cluster_argument(call, grid)](Builder& builder, const Construct::Body& body) {
    ir::Kernel kernel{.grid = grid, .threads = product(threads)};
    kernel.cluster = cluster;
    kernel.thread_index = ir::counter("tx", ir::constant(kernel.threads));
    for (size_t dim = 0; dim < 3; ++dim)
      kernel.block_index[dim] = ir::counter(body.name(dim, format("b{}", "xyz"[dim])), grid[dim]);
    const Values indices(kernel.block_index.begin(), kernel.block_index.begin() + rank);
    builder.launch(std::move(kernel), [&] {
      builder.thread_extents = threads;
      const Temporarily no_stream(builder.random_stream, {});
      const Temporarily no_pool(builder.barrier_pool, {});
      body.trace(indices);
      end_cluster(builder);
    });
    ir::Kernel& traced = builder.program.kernels.back();
    grow_overrun_fragments(traced);
    settle_register_requests(traced);
    connect_wgmmas(traced);
    connect_tensor_mmas(traced);
    report_regions(traced);
  };
  return call.in.make<Construct>(Construct::Keyword::With, open);
}

Value thread_index(Builder& builder, size_t dim) {
  const Extents& extents = builder.thread_extents;
  Value index = builder.kernel().thread_index / product(std::span(extents).first(dim)) % extents[dim];
  index.simplified = true;
  return index;
}

Value block_index(Builder& builder, size_t dim) { return builder.kernel().block_index[dim]; }
Value block_extent(Builder& builder, size_t dim) { return from_expr(builder.kernel().grid[dim]); }

Value thread_extent(Builder& builder, size_t dim) {
  builder.kernel();
  return builder.thread_extents[dim];
}

/// `T.get_thread_binding(dim)` and `T.get_thread_bindings()`, and so on.
void define_query(Library& library, const std::string& name, Value (*answer)(Builder&, size_t)) {
  library.function(name, "dim?", [answer](Call& call) {
    const int64_t dim = call.integer("dim", 0);
    if (dim < 0 || dim > 2) raise("IndexError", "{} must be 0, 1 or 2, not {}", call.describe("dim"), dim);
    return answer(call.in.builder(), dim);
  });
  library.function(name + "s", "", [answer](Call& call) {
    Builder& builder = call.in.builder();
    return make_list(call.in, {answer(builder, 0), answer(builder, 1), answer(builder, 2)});
  });
}

/// A loop whose iterations are the threads along one axis.
Value thread_binding(Call& call) {
  const bool names_axis_second = call["stop"].text() != nullptr;
  const std::string axis = call.text(names_axis_second ? "stop" : "thread");
  const bool has_start = call.has("stop") && !names_axis_second;
  const int64_t start = has_start ? call.integer("start") : 0;
  const int64_t count = call.integer(has_start ? "stop" : "start") - start;
  if (axis != "threadIdx.x" && axis != "threadIdx.y" && axis != "threadIdx.z")
    throw unsupported("tilert binds a loop only to threadIdx.x, .y or .z, not to '{}'", axis);
  const size_t dim = axis.back() - 'x';
  const int64_t threads = *thread_extent(call.in.builder(), dim).integer();
  if (count > threads)
    throw mistake("this binds {} iterations to {}, but the kernel has {} threads there", count, axis, threads)
        .note("raise 'threads' of T.Kernel");
  const ir::Expr index = *thread_index(call.in.builder(), dim).expr();
  return call.in.make<Construct>(Construct::Keyword::For, [=](Builder& builder, const Construct::Body& body) {
    builder.when(index < count, [&] { body.trace({index + start}); });
  });
}

}  // namespace

void define_launch(Library& library) {
  library.function("T.Kernel T.ClusterKernel", "*blocks threads? is_cpu? prelude? cluster_dims?", kernel);
  define_query(library, "T.get_thread_binding", thread_index);
  define_query(library, "T.get_block_binding", block_index);
  define_query(library, "T.get_thread_extent", thread_extent);
  define_query(library, "T.get_block_extent", block_extent);
  library.function("T.thread_binding", "start stop? thread? * annotations?", thread_binding);
}

}  // namespace tilert::frontend
