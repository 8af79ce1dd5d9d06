#include "ir/buffer.h"

#include <algorithm>

#include "ir/linear.h"
#include "support/error.h"
#include "support/integer.h"

namespace tilert::ir {

std::optional<std::vector<int64_t>> as_integers(const std::vector<Expr>& values) {
  std::vector<int64_t> integers;
  for (const Expr& value : values) {
    const std::optional<int64_t> integer = value.as_integer();
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

std::vector<Expr> constants(const std::vector<int64_t>& values) {
  std::vector<Expr> expressions;
  expressions.reserve(values.size());
  for (const int64_t value : values) expressions.push_back(constant(value, value > INT32_MAX ? kInt64 : kInt32));
  return expressions;
}

std::optional<std::vector<int64_t>> Buffer::constant_shape() const { return as_integers(shape); }

std::vector<int64_t> Buffer::extents() const {
  std::optional<std::vector<int64_t>> known = constant_shape();
  if (!known) bug(format("the shape of {} is not constant", name));
  return *std::move(known);
}

int64_t Buffer::element_count() const { return product(extents()); }

std::vector<Expr> Buffer::element_strides() const {
  std::vector<Expr> result(shape.size());
  Expr dense = constant(1, kInt64);
  for (size_t dim = shape.size(); dim-- > 0;) {
    result[dim] = strides.empty() ? dense : widen(strides[dim]);
    dense = dense * widen(shape[dim]);
  }
  return result;
}

BufferRef make_buffer(Buffer buffer) { return std::make_shared<const Buffer>(std::move(buffer)); }

BufferRef make_buffer(std::string name, DType type, Scope scope, const std::vector<int64_t>& shape, Location location) {
  return make_buffer({.name = std::move(name),
                      .type = type,
                      .scope = scope,
                      .shape = constants(shape),
                      .location = std::move(location)});
}

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass references that outlive the result.
const BufferRef& storage_of(const BufferRef& buffer) { return buffer->base ? storage_of(buffer->base) : buffer; }

bool may_alias(const Buffer& a, const Buffer& b) {
  if (a.base) return may_alias(*a.base, b);
  if (b.base) return may_alias(a, *b.base);
  return &a == &b || (a.may_overlap && b.may_overlap);
}

Region Region::whole(const BufferRef& buffer) {
  return {buffer, std::vector(buffer->shape.size(), constant(0)), buffer->shape};
}

bool Region::is_whole() const {
  const auto equal_values = [](const Expr& a, const Expr& b) { return (widen(a) - widen(b)).is_integer(0); };
  return std::ranges::all_of(origin, [](const Expr& start) { return start.is_integer(0); }) &&
         std::ranges::equal(extents, buffer->shape, equal_values);
}

}  // namespace tilert::ir
