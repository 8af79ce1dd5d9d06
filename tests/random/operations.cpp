// The tile operations.

#include <algorithm>
#include <cmath>

#include "random/writer.h"

namespace tilert::random_test {
namespace {

using namespace device_test;  // NOLINT(google-build-using-namespace)

Expression call(const char* name, const Expression& a, const Expression& b, double (*function)(double, double)) {
  return {format("{}({}, {})", name, a.text, b.text), [=] { return function(a.value(), b.value()); }};
}

Expression as(const char* type, const Expression& x) { return {format("T.{}({})", type, x.text), x.value}; }

/// Bytes are added and multiplied in 32 bits, and wrap only in a cast.
Expression on_bytes(const Expression& a, const Expression& b, bool is_signed, bool wraps) {
  const char* type = is_signed ? "int8" : "uint8";
  const auto byte = [=](int64_t value) { return is_signed ? int64_t{static_cast<int8_t>(value)} : value & 255; };
  const std::string text = format("(T.{0}({1}) * T.{0}(101) - T.{0}({2})) >> 1", type, a.text, b.text);
  return {format("T.int32({})", wraps ? format("T.{}({})", type, text) : text), [=] {
            const int64_t result = (byte(a.index()) * 101 - byte(b.index())) >> 1;
            return static_cast<double>(wraps ? byte(result) : result);
          }};
}

Indices values_of(const std::vector<Counter*>& counters) {
  Indices indices;
  for (const Counter* counter : counters) indices.push_back(counter->get());
  return indices;
}

const char* spell(bool flag) { return flag ? "True" : "False"; }

/// The element of a matrix, or of a vector as if it were one row, that is `step` along `dim` in line number `line`.
Shape along(const Array& tile, int64_t dim, int64_t line, int64_t step) {
  if (tile.shape.size() == 1) return {step};
  return dim == 0 ? Shape{step, line} : Shape{line, step};
}

}  // namespace

std::string Writer::Region::text() const {
  const bool is_tensor = array->name.starts_with('X');  // Its extents may be dynamic.
  if (!is_tensor && extents == array->shape &&
      std::ranges::all_of(origin, [](const Expression& start) { return start.text == "0"; }))
    return array->name;
  std::vector<std::string> slices;
  for (size_t dim = 0; dim < origin.size(); ++dim)
    slices.push_back(format("{0} : {0} + {1}", origin[dim].text, extents[dim]));
  return format("{}[{}]", array->name, join(slices, ", "));
}

std::function<const Shape&(int64_t)> Writer::Region::locator() const {
  Shape start;
  for (const Expression& index : origin) start.push_back(index.index());
  return [start, at = start, extents = extents](int64_t position) mutable -> const Shape& {
    for (size_t dim = at.size(); dim-- > 0; position /= extents[dim]) at[dim] = start[dim] + position % extents[dim];
    return at;
  };
}

Array* Writer::find_tile(const Shape& shape, const Type* type) {
  std::vector<Array*> found = live_;
  std::erase_if(found,
                [&](const Array* tile) { return tile->shape != shape || (type != nullptr && tile->type != type); });
  return found.empty() ? nullptr : one_of(found);
}

void Writer::define(Array& tile) {
  if (std::ranges::count(live_, &tile) == 0) live_.push_back(&tile);
}

Array& Writer::tile_to_read(const Shape& shape, const Type* type) {
  if (Array* tile = find_tile(shape, type); tile != nullptr && chance(50)) return *tile;
  Array* other = find_tile(shape);
  const bool converts = other != nullptr && type != &kInt8 && chance(50);
  const Type* own_type = type != nullptr ? type : any_type();
  Array& tile = new_tile(own_type, shape, chance(converts ? 30 : 80));
  converts ? copy(whole(*other), whole(tile)) : write_load(tile);
  return tile;
}

Array& Writer::tile_to_write(const Shape& shape, const Type* type) {
  if (Array* tile = find_tile(shape); tile != nullptr && chance(50)) return *tile;
  return new_tile(type, shape, chance(40));
}

Array& Writer::any_live_tile() { return live_.empty() ? tile_to_read(any_shape()) : *one_of(live_); }

Writer::Region Writer::whole(Array& tile) { return {&tile, Indices(tile.shape.size(), 0), tile.shape}; }

Writer::Region Writer::part_of(Array& tile, const Shape& extents) {
  Region part{&tile, {}, extents};
  for (size_t dim = 0; dim < extents.size(); ++dim) {
    const int64_t pieces = tile.shape[dim] / extents[dim];
    if (pieces > 1 && chance(50)) {
      part.origin.push_back(uniform_index() % pieces * extents[dim]);
    } else {
      part.origin.emplace_back(is_tidy_ ? below(pieces) * extents[dim] : below(tile.shape[dim] - extents[dim] + 1));
    }
  }
  return part;
}

/// The region often reaches outside the tensor. If `is_own`, no other block's overlaps it.
Writer::Region Writer::in_new_tensor(const Type* type, const Shape& extents, bool is_own) {
  Region region{nullptr, {}, extents};
  Shape shape;
  const auto own_dim = static_cast<size_t>(below(std::ssize(extents)));
  bool has_loop_index = false;
  for (size_t dim = 0; dim < extents.size(); ++dim) {
    const Counter* counter = chance(70) && !has_loop_index ? uniform_.back() : one_of(uniform_);
    if (is_own && dim == own_dim) counter = uniform_.front();
    const bool moves = (is_own && dim == own_dim) || chance(75);
    has_loop_index = has_loop_index || (moves && counter == uniform_.back());
    const int64_t shift = chance(is_tidy_ ? 8 : 40) ? one_of<int64_t>({-16, -1, 1, 3, 8}) : 0;
    // A start that is provably negative would count from the end.
    const bool may_be_negative = moves && counter == uniform_[1];
    region.origin.push_back((moves ? counter->get() * extents[dim] : 0) + (may_be_negative ? shift : std::abs(shift)));
    const int64_t reach = (moves ? counter->extent : 1) * extents[dim];
    const int64_t step = is_tidy_ && dim + 1 == extents.size() ? 16 : 1;
    shape.push_back(std::max<int64_t>(chance(50) ? reach : (reach + 8 - below(reach / 2 + 12)) / step * step, step));
  }
  if (chance(20)) {
    const auto place = below(std::ssize(extents) + (is_tidy_ ? 0 : 1));
    shape.insert(shape.begin() + place, 2);
    region.extents.insert(region.extents.begin() + place, 1);
    region.origin.insert(region.origin.begin() + place, uniform_index() % 3);
  }
  region.array = &new_tensor(type, shape);
  return region;
}

void Writer::copy(const Region& from, const Region& to, bool adds) {
  add(adds ? format("T.atomic_add({}, {})", to.text(), from.text()) : format("T.copy({}, {})", from.text(), to.text()),
      [=] {
        const auto source = from.locator();
        const auto destination = to.locator();
        for (int64_t position = 0; position < count_of(to.extents); ++position) {
          const double value = from.array->read(source(position));
          const Shape& at = destination(position);
          // Three blocks may add to an element in any order, in each of 216 iterations.
          if (adds) require_exact(std::abs(value) * 1000, *to.array->type);
          to.array->write(at, adds ? to.array->read(at) + value : value);
        }
      });
  if (std::ranges::any_of(tiles_, [&](const Array& tile) { return &tile == to.array; })) define(*to.array);
}

void Writer::write_load(Array& tile) {
  const Type* type = chance(85) ? tile.type : any_type();
  copy(in_new_tensor(type, tile.shape, false), whole(tile));
}

void Writer::write_store(Array& tile) {
  const bool adds = chance(15);
  const Type* type = adds         ? (tile.type == &kInt32 ? &kInt32 : &kFloat32)
                     : chance(50) ? tile.type
                                  : one_of<const Type*>({&kFloat16, &kBFloat16, &kFloat32});
  copy(whole(tile), in_new_tensor(type, tile.shape, !adds), adds);
}

void Writer::write_copy() {
  Array& from = any_live_tile();
  Shape extents = from.shape;
  if (chance(50)) {
    for (int64_t& extent : extents)
      extent = is_tidy_ && extent % 2 == 0 ? extent / one_of<int64_t>({1, 2}) : 1 + below(extent);
  }
  const Region source = extents == from.shape ? whole(from) : part_of(from, extents);
  Array* other = find_tile(from.shape);
  if (other != &from && chance(60)) return copy(source, part_of(*other, extents));
  const Type* type = any_type();
  copy(source, whole(new_tile(type, extents, chance(50))));
}

void Writer::write_fill() {
  const bool is_accumulator = chance(70);
  const Shape shape = is_accumulator ? Shape{extents_[0], extents_[1]} : any_shape();
  Array& tile = is_accumulator ? new_tile(favourite_type_ == &kInt8 ? &kInt32 : &kFloat32, shape, false)
                               : tile_to_write(shape, any_type());
  const Expression value = chance(70) ? Expression(below(2)) : uniform_index();
  add(format("T.fill({}, {})", tile.name, value.text), [=, &tile] { std::ranges::fill(tile.values, value.value()); });
  define(tile);
}

/// Of `written`, it reads only the element that the iteration writes.
Expression Writer::operand(const std::vector<Counter*>& indices, const Array& written) {
  Indices at = values_of(indices);
  Shape shape = written.shape;
  const int64_t kind = below(100);
  if (kind < 10) return below(5) - 2;
  if (kind < 18) return one_of(indices)->get() % 5;
  if (kind < 24) return one_of(uniform_)->get();
  if (kind < 38) {
    const Region region = in_new_tensor(any_type(), shape, false);
    for (size_t dim = 0; dim < region.extents.size() && at.size() < region.extents.size(); ++dim) {
      if (dim == shape.size() || region.extents[dim] != shape[dim])
        at.insert(at.begin() + static_cast<int64_t>(dim), 0);
    }
    for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = region.origin[dim] + at[dim];
    return element_of(*region.array, at);
  }
  if (kind < 55 && shape.size() == 2) {
    const int64_t kept = below(2);
    at = {at[kept]};
    shape = {shape[kept]};
  } else if (kind < 62) {
    std::ranges::reverse(at);
    std::ranges::reverse(shape);
  } else if (kind < 68) {
    const int64_t dim = below(std::ssize(shape));
    at[dim] = chance(50) ? (at[dim] + below(9)) % shape[dim] : Expression(below(shape[dim]));
  }
  const Array* tile = find_tile(shape);
  return tile == nullptr || (tile == &written && kind < 68) ? one_of(indices)->get() % 3 : element_of(*tile, at);
}

Expression Writer::formula(const std::vector<Counter*>& indices, const Array& written, int depth) {
  const bool is_whole = written.type == &kInt32 || written.type == &kInt8;
  if (depth == 0 || chance(20)) return as(is_whole ? "int32" : "float32", operand(indices, written));
  const Expression a = formula(indices, written, depth - 1);
  const Expression b = formula(indices, written, depth - 1);
  const int64_t kind = below(10);
  // With the scalar in it the product is never one of two constants, which would wrap.
  if (is_whole && kind % 3 == 0) return on_bytes(a + uniform_[1]->get(), b, kind % 2 == 0, kind > 5) % 61;
  if (kind < 4) return a + b;
  if (kind < 6) return a * b;
  if (kind < 8) return kind == 6 ? call("T.max", a, b, std::fmax) : call("T.min", a, b, std::fmin);
  const Expression condition = one_of(indices)->get() < indices.front()->get() + (below(5) - 2);
  return {format("T.if_then_else({}, {}, {})", condition.text, a.text, b.text),
          [=] { return condition.value() != 0 ? a.value() : b.value(); }};
}

void Writer::write_elementwise() {
  const Shape shape = chance(70) ? any_live_tile().shape : any_shape();
  tile_to_read(shape);
  if (shape.size() == 2 && chance(30)) tile_to_read({shape[below(2)]});
  Array& tile = tile_to_write(shape, any_type());
  std::vector<Counter*> indices;
  for (const int64_t extent : shape) indices.push_back(&new_counter(extent));
  Expression value = formula(indices, tile, 2);
  if (tile.type == &kInt8 || chance(30)) value = as("int32", value) % 7 + -3;
  const bool is_guarded = std::ranges::count(live_, &tile) > 0 && chance(30);
  Expression guard = 1;
  if (is_guarded && chance(40)) {
    const Counter* index = one_of(indices);
    guard = index->get() < (chance(50) ? index->extent / 2 : below(index->extent + 2));
  } else if (is_guarded) {
    guard = (indices.front()->get() + indices.back()->get()) % 3 < uniform_index();
  }

  const Indices at = values_of(indices);
  const auto assign = [&] { add(format("{} = {}", element_of(tile, at).text, value.text), nullptr); };
  nested(format("for {} in T.Parallel({}):", join(indices, ", ", [](const Counter* index) { return index->name; }),
                join(shape, ", ")),
         [&] { is_guarded ? void(nested(format("if {}:", guard.text), assign)) : assign(); });
  actions_.emplace_back([=, &tile, region = whole(tile)] {
    const auto locate = region.locator();
    for (int64_t position = 0; position < count_of(shape); ++position) {
      const Shape& element = locate(position);
      for (size_t dim = 0; dim < shape.size(); ++dim) indices[dim]->value = element[dim];
      if (guard.value() != 0) tile.write(element, value.value());
    }
    return Flow::Next;
  });
  define(tile);
}

void Writer::write_gemm() {
  const bool is_usual = chance(70);
  const int64_t m = is_usual ? extents_[0] : one_of(extents_);
  const int64_t n = is_usual ? extents_[1] : one_of(extents_);
  const int64_t k = one_of(extents_);
  const Type* type = chance(80) ? favourite_type_ : one_of<const Type*>({&kFloat16, &kBFloat16, &kFloat32, &kInt8});
  const Type* sum_type = type == &kInt8 ? &kInt32 : type == &kFloat16 && chance(10) ? &kFloat16 : &kFloat32;
  const bool transposes_a = chance(25);
  const bool transposes_b = chance(50);
  const Array& a = tile_to_read(transposes_a ? Shape{k, m} : Shape{m, k}, type);
  const Array& b = tile_to_read(transposes_b ? Shape{n, k} : Shape{k, n}, type);
  Array* old = find_tile({m, n}, sum_type);
  const bool is_new = old == nullptr || old == &a || old == &b || std::ranges::count(shared_, old) > 0 || chance(15);
  Array& c = is_new ? new_tile(sum_type, {m, n}, false) : *old;
  const Expression clear =
      is_new || chance(85) ? Expression(spell(is_new), [is_new] { return is_new ? 1 : 0; }) : uniform_condition();

  add(format("T.gemm({}, {}, {}, {}, {}, policy=T.GemmWarpPolicy.{}, clear_accum={})", a.name, b.name, c.name,
             spell(transposes_a), spell(transposes_b), one_of<const char*>({"Square", "FullRow", "FullCol"}),
             clear.text),
      [=, &a, &b, &c] {
        // float32 is multiplied with the mantissa of a float16.
        for (const Array* factor : {&a, &b}) {
          for (const double value : factor->values) require_exact(std::abs(value), kFloat16);
        }
        if (clear.value() != 0) std::ranges::fill(c.values, 0);
        for (int64_t element = 0; element < m * n; ++element) {
          const int64_t i = element / n;
          const int64_t j = element % n;
          double total = std::abs(c.values[element]);
          for (int64_t step = 0; step < k; ++step) {
            const double term = a.values[transposes_a ? step * m + i : i * k + step] *
                                b.values[transposes_b ? j * k + step : step * n + j];
            c.values[element] += term;
            total += std::abs(term);
          }
          require_exact(total, *c.type);
        }
      });
  define(c);
}

void Writer::write_reduce() {
  const Array& from = any_live_tile();
  const int64_t dim = below(std::ssize(from.shape));
  const int64_t lines = count_of(from.shape) / from.shape[dim];
  const std::string kind = one_of<const char*>({"sum", "sum", "max", "max", "min", "absmax"});
  const Type* type = kind == "sum" ? (from.type == &kInt8 || from.type == &kInt32 ? &kInt32 : &kFloat32) : from.type;
  Array* old = find_tile({lines}, type);
  const bool is_new = old == nullptr || old == &from || chance(25);
  Array& to = is_new ? new_tile(type, {lines}, chance(20)) : *old;
  const bool clears = is_new || kind == "absmax" || chance(30);
  add(format("T.reduce_{}({}, {}, dim={}, clear={})", kind, from.name, to.name, dim, spell(clears)), [=, &from, &to] {
    for (int64_t line = 0; line < lines; ++line) {
      double& result = to.values[line];
      if (clears) result = kind == "min" ? HUGE_VAL : kind == "max" ? -HUGE_VAL : 0;
      double total = std::abs(result);
      for (int64_t step = 0; step < from.shape[dim]; ++step) {
        const double value = from.read(along(from, dim, line, step));
        total += std::abs(value);
        result = kind == "sum"   ? result + value
                 : kind == "min" ? std::min(result, value)
                                 : std::max(result, kind == "max" ? value : std::abs(value));
      }
      if (kind == "sum") require_exact(total, *to.type);
    }
  });
  define(to);
}

void Writer::write_scan() {
  const Shape shape = any_live_tile().shape;
  Array& tile = tile_to_read(shape, one_of<const Type*>({&kFloat32, &kInt32}));
  const int64_t dim = below(std::ssize(shape));
  const bool reverses = chance(30);
  add(format("T.cumsum({}, dim={}, reverse={})", tile.name, dim, spell(reverses)), [=, &tile] {
    for (int64_t line = 0; line < count_of(shape) / shape[dim]; ++line) {
      double sum = 0;
      double total = 0;
      for (int64_t step = 0; step < shape[dim]; ++step) {
        const Shape at = along(tile, dim, line, reverses ? shape[dim] - 1 - step : step);
        require_exact(total += std::abs(tile.read(at)), *tile.type);
        tile.write(at, sum += tile.read(at));
      }
    }
  });
}

}  // namespace tilert::random_test
