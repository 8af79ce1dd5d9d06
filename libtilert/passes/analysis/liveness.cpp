#include "passes/analysis/liveness.h"

#include "ir/tally.h"
#include "passes/build.h"

namespace tilert::passes {
namespace {

bool overwrites(const Block& block, size_t position, const BufferRef& tile) {
  if (const auto* fill = block[position].as<Fill>()) return fill->to.buffer == tile && fill->to.is_whole();
  const auto* copy = block[position].as<Copy>();
  return copy != nullptr && copy->to.buffer == tile && fill_length(block, position) > 0;
}

bool is_constant_box(const Region& region) {
  if (!as_integers(region.origin) || !as_integers(region.extents)) return false;
  for (int dim = 0; dim < region.buffer->rank(); ++dim) {
    const int64_t start = region.origin[dim]->integer;
    if (start < 0 || start + region.extents[dim]->integer > region.buffer->extents()[dim]) return false;
  }
  return true;
}

bool are_disjoint(const Region& a, const Region& b) {
  for (size_t dim = 0; dim < a.origin.size(); ++dim) {
    const int64_t gap = b.origin[dim]->integer - a.origin[dim]->integer;
    if (gap >= a.extents[dim]->integer || -gap >= b.extents[dim]->integer) return true;
  }
  return false;
}

bool check(const Block& block, const BufferRef& tile, const Stmt* hidden) {
  const auto is_hidden = [&](const Stmt& each) { return &each == hidden; };
  bool is_written = false;
  for (const Stmt& stmt : block) {
    if (&stmt != hidden && !is_written && own_tally(stmt, *tile).reads > 0) return false;
    is_written = is_written && (hidden == nullptr || !any_within(stmt, is_hidden));
    if (&stmt == hidden || is_written) continue;
    for (const Block* inner : blocks_of(stmt)) {
      if (!check(*inner, tile, hidden)) return false;
    }
    is_written = overwrites(block, &stmt - block.data(), tile);
  }
  return true;
}

}  // namespace

size_t fill_length(const Block& block, size_t position) {
  std::vector<Region> parts;
  int64_t covered = 0;
  for (; position < block.size(); ++position) {
    const auto* copy = block[position].as<Copy>();
    if (copy == nullptr || copy->atomic_add || copy->to.buffer->scope == Scope::Global || !is_constant_box(copy->to))
      break;
    const auto fits = [&](const Region& part) {
      return part.buffer == copy->to.buffer && are_disjoint(part, copy->to);
    };
    if (!std::ranges::all_of(parts, fits) || reads(own_touches(block[position]), copy->to.buffer)) break;
    parts.push_back(copy->to);
    covered += product(constant_extents(copy->to));
    if (covered == copy->to.buffer->element_count()) return parts.size();
  }
  return 0;
}

bool is_overwritten_before_reads(const Block& block, const BufferRef& tile, const Stmt* hidden) {
  return check(block, tile, hidden);
}

}  // namespace tilert::passes
