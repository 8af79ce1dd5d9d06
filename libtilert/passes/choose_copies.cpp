#include <algorithm>

#include "passes/analysis/async_copy.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

bool take_engine(Context& context, StartCopy& copy) {
  if (context.options.plain) return false;
  if (copy.engine == CopyEngine::Tma) {
    const std::optional<TensorMap> map = tensor_map_for(context, copy.from, copy.to);
    if (map) copy.tensor_map = use_tensor_map(context, *map);
    return map.has_value();
  }
  const bool loads = copy.from.buffer->scope == Scope::Global && copy.to.buffer->scope == Scope::Shared;
  if (!loads || cp_async_lanes(context, copy.from, copy.to) == 0) return false;
  context.assume_aligned(copy.from.buffer);
  return true;
}

/// One thread's plain copy of neighbouring bytes, or of zeros unless `valid`.
Block copy_run(const Element& from, const Element& to, const Expr& bytes, const Expr& valid) {
  const DType type = to.buffer->type;
  return serial(bytes * 8 / type.bits(), [&](const Expr& step) -> Block {
    const auto later = [&](const Element& first) {
      const Indices& shape = first.buffer->shape;
      return Element{first.buffer, delinearize(index_sum(linearize(first.indices, shape), step), shape)};
    };
    return {Store{later(to), select(valid, load(later(from)), constant(0, type))}};
  });
}

/// The user's own cp.async is kept unless its tensor may start anywhere.
Block single_copy(Context& context, const CpAsync& copy) {
  if (!context.target.has_cp_async || !context.may_assume_aligned(copy.from.buffer))
    return copy_run(copy.from, copy.to, constant(copy.bytes), copy.valid);
  context.assume_aligned(copy.from.buffer);
  return {copy};
}

/// Its mbarrier waits for bytes that nothing else can bring, so every variant needs the tensor aligned.
Block single_copy(Context& context, const BulkCopy& copy, const Location& location) {
  if (context.target.has_tma) {
    context.assume_aligned(copy.from.buffer);
    return {copy};
  }
  const TensorAnnotation* annotation = context.annotation(storage_of(copy.from.buffer));
  if (annotation != nullptr && annotation->index_map) {
    throw Error(ErrorCode::Unsupported,
                format("{} has no TMA, which a bulk copy needs to follow the layout of {}", context.target.name,
                       copy.from.buffer->name),
                location);
  }
  return copy_run(copy.from, copy.to, copy.bytes, boolean(true));
}

/// The user's own staging of a fragment on its way to a tensor, which stage_epilogues can do better.
void skip_staging(Context& context, Block& block) {
  for (size_t position = 0; position + 1 < block.size(); ++position) {
    const auto* in = block[position].as<Copy>();
    auto* out = block[position + 1].as<Copy>();
    if (in == nullptr || out == nullptr || in->atomic_add || out->atomic_add) continue;
    const BufferRef& tile = in->to.buffer;
    const auto reads_tile = [&](const Touch& touch) { return touch.buffer == tile && touch.reads(); };
    if (in->from.buffer->scope == Scope::Fragment && tile->scope == Scope::Shared && out->from.buffer == tile &&
        out->to.buffer->scope == Scope::Global && out->to.buffer->type == tile->type && in->to.is_whole() &&
        out->from.is_whole() && in->from.is_whole() &&
        std::ranges::count_if(touches(context.kernel.body), reads_tile) == 1) {
      out->from = in->from;
      block.erase(block.begin() + static_cast<ptrdiff_t>(position));
    }
  }
}

}  // namespace

void choose_copies(Context& context) {
  if (context.swizzles()) {
    skip_staging(context, context.kernel.body);
    context.visit_each([&](Stmt& stmt) {
      for (Block* inner : blocks_of(stmt)) skip_staging(context, *inner);
    });
  }

  CopiesLanded landed;
  std::set<BufferRef> signalled;
  context.expand_each([&](Stmt stmt, Block& out) {
    auto* copy = stmt.as<StartCopy>();
    if (const auto* single = stmt.as<CpAsync>()) {
      out = single_copy(context, *single);
      add_once(landed.tiles, single->to.buffer);
    } else if (const auto* bulk = stmt.as<BulkCopy>()) {
      out = single_copy(context, *bulk, stmt.location);
    } else if (const auto* arrival = stmt.as<CpAsyncArrive>()) {
      signalled.insert(arrival->barrier.buffer);
      out.push_back(std::move(stmt));
    } else if (copy == nullptr) {
      out.push_back(std::move(stmt));
    } else if (take_engine(context, *copy)) {
      if (copy->engine == CopyEngine::CpAsync) add_once(landed.tiles, copy->to.buffer);
      out.push_back(std::move(stmt));
    } else {
      context.remark(stmt.location, "copy: done at once, since {} cannot do it",
                     kCopyEngineNames[static_cast<size_t>(copy->engine)]);
      out = {Copy{.from = copy->from, .to = copy->to, .allow_tma = false}, Barrier{}};
    }
  });
  if (landed.tiles.empty()) return;
  context.expand_each([&](Stmt stmt, Block& out) {
    const bool waits = stmt.is<CpAsyncWait>();
    // A cp.async that signals an mbarrier lands after any fence of its own thread's.
    const bool fences = stmt.is<MbarrierWait>() && signalled.contains(stmt.as<MbarrierWait>()->barrier.buffer);
    out.push_back(std::move(stmt));
    if (waits) out.emplace_back(landed);
    if (fences) out.emplace_back(FenceProxyAsync{});
  });
}

}  // namespace tilert::passes
