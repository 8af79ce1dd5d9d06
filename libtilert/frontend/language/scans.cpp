// Inclusive scans, in shared memory. An axis of n elements is cut into about √n runs. Each run is scanned by one
// thread, then the last elements of the runs are, and then every other element takes in the last of the run before its
// own.

#include <algorithm>
#include <cmath>

#include "frontend/language/language.h"
#include "frontend/language/regions.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {
namespace {

/// Odd, so that the threads that scan neighbouring runs use different banks.
int64_t run_length(int64_t count) {
  constexpr int64_t kLongestSerial = 16;
  return count <= kLongestSerial ? count : static_cast<int64_t>(std::sqrt(count)) | 1;
}

class Scan {
 public:
  Scan(const Call& call, ir::Region tile, ir::Combine combine)
      : call_(call), tile_(std::move(tile)), combine_(combine), dim_(axis_of(call, tile_, 0)) {}

  void emit() const {
    Builder& builder = call_.in.builder();
    const int64_t count = *tile_.extents[dim_].as_integer();
    const int64_t run = is_local(tile_) ? count : run_length(count);
    const int64_t runs = (count + run - 1) / run;
    along_axis(runs, [&](const Indices& at, const ir::Expr& which) {
      builder.for_each({ir::constant(run - 1)}, [&](const Indices& step) {
        const ir::Expr position = which * run + step[0] + 1;
        builder.when(position < count, [&] { take_in(at, position, position - 1); });
      });
    });
    if (runs == 1) return;
    along_axis(1, [&](const Indices& at, const ir::Expr& /*zero*/) {
      builder.for_each({ir::constant(runs - 1)}, [&](const Indices& step) {
        const ir::Expr last = step[0] * run + (run - 1);
        take_in(at, ir::min(last + run, count - 1), last);
      });
    });
    along_axis(count - 1, [&](const Indices& at, const ir::Expr& position) {
      builder.when((run <= position) & (position % run < run - 1),
                   [&] { take_in(at, position, position / run * run - 1); });
    });
  }

 private:
  /// Independent iterations over the other dimensions, and over `extent` in place of the axis.
  void along_axis(int64_t extent, const std::function<void(const Indices&, const ir::Expr&)>& body) const {
    std::vector<ir::Expr> extents = tile_.extents;
    extents[dim_] = ir::constant(extent);
    for_all(call_, extents, is_local(tile_), [&](const Indices& at) { body(at, at[dim_]); });
  }

  ir::Element element(Indices at, const ir::Expr& position) const {
    at[dim_] = call_.flag("reverse", false) ? tile_.extents[dim_] - 1 - position : position;
    for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = index_binary(ir::ExprKind::Add, tile_.origin[dim], at[dim]);
    return {tile_.buffer, at};
  }

  void take_in(const Indices& at, const ir::Expr& position, const ir::Expr& earlier) const {
    const ir::Element to = element(at, position);
    store_element(call_.in, to, joined(combine_, load(element(at, earlier)), load(to)));
  }

  const Call& call_;
  ir::Region tile_;
  ir::Combine combine_;
  int64_t dim_;
};

void copy_unless_same(const Call& call, const ir::Region& from, const ir::Region& to) {
  if (from.buffer != to.buffer || !std::ranges::equal(from.origin, to.origin, ir::same)) emit_copy(call, {from, to});
}

Value scan(Call& call, ir::Combine combine) {
  const ir::Region from = to_region(call.in, call["src"], call.describe("src"));
  const ir::Region to = call.has("dst") ? to_region(call.in, call["dst"], call.describe("dst")) : from;
  check_lanes(*from.buffer, *to.buffer);
  if (tile_extents(from, call.describe("src")) != tile_extents(to, call.describe("dst")))
    throw mistake("the shapes differ in {} from {} to {}", call.name, spell(from), spell(to));
  if (is_local(from) != is_local(to))
    throw mistake("{} works on two local buffers, or on fragments and shared tiles, but not on a mix", call.name);
  ir::Region tile = to;
  if (to.buffer->scope == ir::Scope::Fragment)
    tile = ir::Region::whole(call.in.builder().allocate({"scan", to.buffer->type, ir::Scope::Shared, to.extents}));
  copy_unless_same(call, from, tile);
  Scan(call, tile, combine).emit();
  copy_unless_same(call, tile, to);
  return {};
}

}  // namespace

void define_scans(Library& library) {
  constexpr std::string_view kSignature = "src dst? dim? reverse? annotations?";
  library.function("T.cumsum", kSignature, [](Call& call) { return scan(call, ir::Combine::Add); });
  library.function("T.cummax", kSignature, [](Call& call) { return scan(call, ir::Combine::Max); });
}

}  // namespace tilert::frontend
