#include <algorithm>
#include <map>
#include <set>

#include "passes/analysis/divergence.h"
#include "passes/build.h"
#include "passes/expand.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// A view of another type, each of whose elements is reached as one or more whole elements of the storage.
bool is_composite(const BufferRef& buffer) {
  const DType stored = storage_of(buffer)->type;
  return buffer->scope == Scope::Global ? buffer->type.bits() > stored.bits() : buffer->type != stored;
}

bool is_resolved_view(const BufferRef& buffer) {
  return buffer->base && (buffer->scope != Scope::Global || is_composite(buffer));
}

/// A bool would keep only whether its byte is 0.
DType with_all_bits(DType type) { return type.is_bool() ? kUInt8.with_lanes(type.lanes) : type; }

/// The same bits as elements of a type that is no wider.
Buffer split_into(Buffer buffer, DType type) {
  const int count = buffer.type.bits() / type.bits();
  buffer.type = type;
  if (buffer.strides.empty()) {
    buffer.shape.back() = buffer.shape.back() * count;
  } else {
    for (Expr& stride : buffer.strides) stride = stride * count;
    buffer.shape.push_back(constant(count));
    buffer.strides.push_back(constant(1));
  }
  return buffer;
}

/// A layout that the user has given a shared tile still puts each byte where it was.
void narrow_allocation(Allocation& allocation, const BufferRef& narrow) {
  const int64_t parts = allocation.buffer->type.bits() / narrow->type.bits();
  allocation.buffer = narrow;
  allocation.layout.reset();
  if (!allocation.index_map) return;
  auto& [indices, offset] = *allocation.index_map;
  const Var column = counter("column", narrow->shape.back());
  offset = substitute(offset, indices.back(), column / parts) * parts + column % parts;
  indices.back() = column;
}

Buffer stored_as(const Buffer& storage, DType type) {
  if (type.bits() <= storage.type.bits()) return split_into(storage, type);
  Buffer joined = storage;
  joined.type = type;
  joined.shape = {constant(storage.element_count() * storage.type.bits() / type.bits())};
  return joined;
}

/// Among the elements of its storage, in row-major order.
Expr position_in_storage(const Element& element) {
  const Buffer& view = *element.buffer;
  if (view.strides.empty()) return linearize(element.indices, view.shape);
  Expr position = constant(0);
  for (int dim = 0; dim < view.rank(); ++dim)
    position = position + cast(element.indices[dim], kInt32) * cast(view.strides[dim], kInt32);
  return position;
}

/// Gives each allocation the narrowest type under which it is used, so that no store changes part of an element.
/// Among those of one width, an atomic's comes first.
class StorageNarrower final : public Rewriter {
 public:
  explicit StorageNarrower(Kernel& kernel) : Rewriter(Definitions::Keep) {
    std::map<BufferRef, std::pair<int, DType>> best;
    std::set<BufferRef> retyped;
    for (const Touch& touch : touches(kernel.body)) {
      const BufferRef& storage = storage_of(touch.buffer);
      if (storage->scope == Scope::Global) continue;
      const Allocation& allocation = kernel.allocation(storage);
      // A tile with a layout keeps its rows, and so can only be split.
      const bool is_shared = storage->scope == Scope::Shared && !allocation.index_map && allocation.swizzle_bytes == 0;
      const DType type =
          is_shared || touch.buffer->type.bits() < storage->type.bits() ? touch.buffer->type : storage->type;
      const int cost = 3 * type.bits() + (is_shared && touch.access == Access::Update ? 0
                                          : type == storage->type                     ? 1
                                                                                      : 2);
      if (!best.contains(storage) || cost < best[storage].first) best[storage] = {cost, type};
      if (touch.buffer->type != storage->type) retyped.insert(storage);
    }
    for (const BufferRef& storage : retyped) {
      const DType type = with_all_bits(best.at(storage).second);
      if (type != storage->type) narrowed_[storage] = make_buffer(stored_as(*storage, type));
    }
    // Any view can be read and assigned, but an atomic needs storage of its own type.
    walk(kernel.body, [&](const Stmt& stmt) {
      const auto* atomic = stmt.as<Atomic>();
      if (atomic == nullptr) return;
      const BufferRef& storage = storage_of(atomic->to.buffer);
      const DType type = atomic->to.buffer->type;
      if (storage->scope != Scope::Global && type != storage->type && type.bits() == storage->type.bits())
        narrowed_.try_emplace(storage, make_buffer(split_into(*storage, type)));
    });
    for (const auto& [storage, narrow] : narrowed_) narrow_allocation(kernel.allocation(storage), narrow);
  }

 private:
  BufferRef on_buffer(const BufferRef& buffer) override {
    const auto narrowed = narrowed_.find(storage_of(buffer));
    if (narrowed == narrowed_.end()) return buffer;
    Buffer view = *buffer;
    view.base = narrowed->second;
    return make_buffer(std::move(view));
  }

  std::map<BufferRef, BufferRef> narrowed_;
};

/// The elements of the storage's type that make up one of a composite view.
std::vector<Element> pieces_of(const Element& element) {
  const DType stored = with_all_bits(storage_of(element.buffer)->type);
  const int count = element.buffer->type.bits() / stored.bits();
  std::vector<Element> pieces(count, {make_buffer(split_into(*element.buffer, stored)), element.indices});
  for (int piece = 0; piece < count; ++piece) {
    Indices& indices = pieces[piece].indices;
    element.buffer->strides.empty() ? void(indices.back() = indices.back() * count + piece)
                                    : indices.push_back(constant(piece));
  }
  return pieces;
}

void store_pieces(const Store& store, Block& out) {
  const std::vector<Element> pieces = pieces_of(store.to);
  const int width = pieces[0].buffer->type.lanes;
  const Expr value = cast(store.value, with_all_bits(store.value.type()));
  const Expr bits = let(out, "bits", bitcast(value, pieces[0].buffer->type.with_lanes(width * std::ssize(pieces))));
  for (int piece = 0; piece < std::ssize(pieces); ++piece) {
    std::vector<Expr> lanes;
    for (int at = 0; at < width; ++at) lanes.push_back(lane(bits, piece * width + at));
    out.emplace_back(Store{pieces[piece], pack(std::move(lanes))});
  }
}

class ViewResolver final : public Rewriter {
 public:
  ViewResolver() : Rewriter(Definitions::Keep) {}

 private:
  Expr on_load(Element from, DType type) override {
    if (!is_composite(from.buffer)) return Rewriter::on_load(std::move(from), type);
    std::vector<Expr> pieces;
    for (const Element& piece : pieces_of(from)) pieces.push_back(Rewriter::on_load(piece, piece.buffer->type));
    return cast(bitcast(pack(std::move(pieces)), with_all_bits(type)), type);
  }

  void on_element(Element& element) override {
    if (is_composite(element.buffer)) {
      throw Error(ErrorCode::Unsupported, "this view has another type, so it can only be read, assigned and copied",
                  element.buffer->location)
          .note("for atomics and hardware operations, allocate the buffer in the type that they need");
    }
    if (!is_resolved_view(element.buffer)) return;
    const BufferRef storage = storage_of(element.buffer);
    element = {storage, delinearize(position_in_storage(element), storage->shape)};
  }
};

/// Gives an op a tile of its own in place of each region of a chosen buffer.
class OperandCopier final : public Fields {
 public:
  OperandCopier(Context& context, const std::function<bool(const BufferRef&)>& is_chosen)
      : context_(context), is_chosen_(is_chosen) {}

  void region(std::string_view /*name*/, Region& field, Access access) override {
    if (!field.buffer || !is_chosen_(field.buffer)) return;
    const Buffer& view = *field.buffer;
    const Region tile =
        Region::whole(context_.temporary(view.name, view.type, view.scope, constant_extents(field), view.location));
    if (access != Access::Write) append(before, expand_copy(context_, Copy{field, tile}));
    if (access != Access::Read) append(after, expand_copy(context_, Copy{tile, field}));
    field = tile;
  }

  Block before;
  Block after;

 private:
  Context& context_;
  const std::function<bool(const BufferRef&)>& is_chosen_;
};

/// form_teams refuses a region on which the threads that share it disagree, but cannot tell once it is a loop.
void check_varying_regions(Context& context, const std::function<bool(const BufferRef&)>& is_chosen) {
  std::vector<Expr> bounds;
  walk(context.kernel.body, [&](const Stmt& stmt) {
    if (is_among(stmt, OpList<Copy, Fill, Reduce, Gemm>{}) && !is_private(context, stmt) &&
        std::ranges::any_of(own_touches(stmt), is_chosen, &Touch::buffer)) {
      std::ranges::copy(expressions_of(stmt), std::back_inserter(bounds));
    }
  });
  if (bounds.empty()) return;
  const Divergence divergence(context);
  if (std::ranges::none_of(bounds, [&](const Expr& bound) { return divergence.varies(bound); })) return;
  Block unformed = context.kernel.body;
  form_teams(context);
  context.kernel.body = std::move(unformed);
}

}  // namespace

void expand_regions(Context& context, const std::function<bool(const BufferRef&)>& is_chosen) {
  check_varying_regions(context, is_chosen);
  expand_each(context.kernel.body, [&](Stmt stmt, Block& out) {
    if (std::ranges::none_of(own_touches(stmt), is_chosen, &Touch::buffer)) return out.push_back(std::move(stmt));
    if (stmt.is<Copy>()) return append(out, expand_copy(context, stmt));
    if (stmt.is<Fill>()) return append(out, expand_fill(context, stmt));
    if (const auto* copy = stmt.as<StartCopy>()) {
      out = expand_copy(context, Copy{copy->from, copy->to});
      return out.push_back(Barrier{});
    }
    OperandCopier copier(context, is_chosen);
    stmt.visit(copier);
    append(out, std::move(copier.before));
    out.push_back(std::move(stmt));
    append(out, std::move(copier.after));
  });
}

void resolve_views(Context& context) {
  StorageNarrower(context.kernel).rewrite(context.kernel.body);
  expand_regions(context, is_resolved_view);
  expand_each(context.kernel.body, [](Stmt stmt, Block& out) {
    const auto* store = stmt.as<Store>();
    store != nullptr&& is_composite(store->to.buffer) ? store_pieces(*store, out) : out.push_back(std::move(stmt));
  });

  ViewResolver().rewrite(context.kernel.body);
}

}  // namespace tilert::passes
