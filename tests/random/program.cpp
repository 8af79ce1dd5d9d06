// Arrays, expressions, and the frame of a program.

#include "random/program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "random/writer.h"

namespace tilert::random_test {
namespace {

using namespace device_test;  // NOLINT(google-build-using-namespace)

/// -1 outside the shape.
int64_t offset_of(const Shape& at, const Shape& shape) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (at[dim] < 0 || at[dim] >= shape[dim]) return -1;
    offset = offset * shape[dim] + at[dim];
  }
  return offset;
}

template <class Operation>
Expression infix(const Expression& a, const char* symbol, const Expression& b, Operation operation) {
  return {format("({} {} {})", a.text, symbol, b.text), [=] {
            const double result = operation(a.value(), b.value());
            require_exact(std::abs(result), kFloat32);
            return result;
          }};
}

}  // namespace

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

void require_exact(double total, const Type& type) {
  const double limit = &type == &kInt8 ? 127 : &type == &kBFloat16 ? 256 : &type == &kFloat16 ? 2048 : 0x1p24;
  if (!(total <= limit)) throw Inexact();
}

double Array::read(const Shape& at) const {
  const int64_t offset = offset_of(at, shape);
  return offset < 0 ? 0 : values[offset];
}

void Array::write(const Shape& at, double value) {
  if (type == &kInt8) require_exact(std::abs(value), kInt8);
  std::array<std::byte, 8> element{};
  type->encode(value, element.data());
  const double stored = type->decode(element.data());
  require_exact(std::abs(stored), kFloat32);
  if (const int64_t offset = offset_of(at, shape); offset >= 0) values[offset] = stored;
}

Expression::Expression(int64_t number)
    : text(std::to_string(number)), value([number] { return static_cast<double>(number); }) {}

Expression operator+(const Expression& a, const Expression& b) {
  if (a.text == "0" || b.text == "0") return a.text == "0" ? b : a;
  return infix(a, "+", b, std::plus());
}
Expression operator*(const Expression& a, const Expression& b) { return infix(a, "*", b, std::multiplies()); }
Expression operator<(const Expression& a, const Expression& b) { return infix(a, "<", b, std::less()); }
Expression operator%(const Expression& a, int64_t divisor) {
  return infix(a, "%", divisor, [](double x, double y) { return x - std::floor(x / y) * y; });
}

Expression element_of(const Array& array, const Indices& indices) {
  return {format("{}[{}]", array.name, join(indices, ", ", [](const Expression& index) { return index.text; })),
          [&array, indices, at = Shape(indices.size())]() mutable {
            std::ranges::transform(indices, at.begin(), &Expression::index);
            return array.read(at);
          }};
}

const Type* Writer::any_type() {
  return chance(55) ? favourite_type_
                    : one_of<const Type*>({&kFloat16, &kBFloat16, &kFloat32, &kFloat32, &kInt8, &kInt32});
}

Shape Writer::any_shape() {
  Shape shape{one_of(extents_)};
  if (chance(85)) shape.push_back(one_of(extents_));
  return shape;
}

Array& Writer::new_tensor(const Type* type, const Shape& shape) {
  Values values(count_of(shape));
  for (double& value : values) value = static_cast<double>(below(7) - 3);
  return tensors_.emplace_back(Array{format("X{}", tensors_.size()), type, shape, std::move(values)});
}

Array& Writer::new_tile(const Type* type, const Shape& shape, bool is_shared) {
  Array& tile = tiles_.emplace_back(
      Array{format("{}{}", is_shared ? 's' : 'f', tiles_.size()), type, shape, Values(count_of(shape))});
  allocations_ += format("        {} = T.alloc_{}([{}], \"{}\")\n", tile.name, is_shared ? "shared" : "fragment",
                         join(shape, ", "), type->name);
  if (is_shared) shared_.push_back(&tile);
  return tile;
}

Counter& Writer::new_counter(int64_t extent) {
  return counters_.emplace_back(Counter{format("i{}", counters_.size()), extent});
}

void Writer::add(const std::string& line, const std::function<void()>& effect) {
  body_ += std::string(8 + 4 * static_cast<size_t>(depth_), ' ') + line + "\n";
  if (effect) actions_.emplace_back([effect] { return effect(), Flow::Next; });
}

Action Writer::nested(const std::string& header, const std::function<void()>& body) {
  add(header, nullptr);
  std::vector<Action> outer = std::exchange(actions_, {});
  const size_t live_count = live_.size();
  ++depth_;
  body();
  --depth_;
  live_.resize(live_count);
  return [inner = std::exchange(actions_, std::move(outer))] {
    for (const Action& action : inner) {
      if (const Flow flow = action(); flow != Flow::Next) return flow;
    }
    return Flow::Next;
  };
}

Program Writer::write() {
  is_tidy_ = chance(60);
  tells_threads_apart_ = chance(25);
  favourite_type_ = one_of<const Type*>({&kFloat16, &kFloat16, &kBFloat16, &kFloat32, &kInt8});
  threads_ = is_tidy_ ? one_of<int64_t>({32, 64, 128, 128, 128, 256, 256, 384})
                      : one_of<int64_t>({1, 7, 32, 48, 96, 100, 128, 160});
  for (int count = 0; count < 3; ++count) {
    extents_.push_back(is_tidy_ || chance(30) ? one_of<int64_t>({16, 32, 32, 48, 64, 64, 64, 64, 96, 128})
                                              : one_of<int64_t>({1, 2, 3, 5, 8, 12, 17, 24, 33, 40, 72}));
  }
  Counter& block = counters_.emplace_back(Counter{"bx", 1 + below(3)});
  Counter& scalar = counters_.emplace_back(Counter{"n", 6, below(6)});
  uniform_ = {&block, &scalar};
  write_statements(1 + below(5));
  any_live_tile();
  for (Array* tile : std::vector(live_)) {
    if (tile == live_.back() || chance(60)) write_store(*tile);
  }

  Program program{.scalar = scalar.value};
  std::string parameters;
  for (const Array& tensor : tensors_) {
    program.parameters.push_back({tensor, {}, chance(is_tidy_ ? 2 : 15) ? 1 : 0});
    std::vector<std::string> extents;
    for (const int64_t extent : tensor.shape)
      extents.push_back(chance(20) ? format("T.dynamic(\"{}_{}\")", tensor.name, extents.size())
                                   : std::to_string(extent));
    parameters += format("    {}: T.Tensor([{}], \"{}\"),  # [{}]\n", tensor.name, join(extents, ", "),
                         tensor.type->name, join(tensor.shape, ", "));
  }
  program.source = format(
      "import tilelang.language as T\n\n\n@T.prim_func\ndef main(\n{}    n: T.int32,  # {}\n):\n"
      "    with T.Kernel({}, threads={}) as bx:\n{}{}",
      parameters, scalar.value, block.extent, threads_, allocations_, body_);
  for (block.value = 0; block.value < block.extent; ++block.value) {
    for (const Action& action : actions_) action();
  }
  for (size_t index = 0; index < tensors_.size(); ++index) program.parameters[index].after = tensors_[index].values;
  return program;
}

Program make_program(uint64_t seed) {
  for (std::mt19937_64 attempts(seed);;) {
    try {
      return Writer(attempts()).write();
    } catch (const Inexact&) {
      continue;
    }
  }
}

}  // namespace tilert::random_test
