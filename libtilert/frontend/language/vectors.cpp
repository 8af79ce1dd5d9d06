// Making vectors, and taking them apart.

#include <bit>

#include "frontend/language/language.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/dtypes.h"

namespace tilert::frontend {
namespace {

ir::Expr argument(const Call& call, const char* parameter) {
  return to_expr(call[parameter], call.describe(parameter));
}

void check_lanes(const Call& call, int64_t lanes) {
  constexpr int64_t kMostLanes = 64;
  if (lanes > kMostLanes || !std::has_single_bit(static_cast<uint64_t>(lanes)))
    throw mistake("{} would make {} lanes; a vector has a power of two, up to {}", call.name, lanes, kMostLanes);
}

/// The lanes at `positions`, counted through the vectors in order.
ir::Expr gather(const Call& call, const Values& vectors, const std::vector<int64_t>& positions) {
  std::vector<ir::Expr> lanes;
  for (const Value& each : vectors) {
    const ir::Expr vector = to_expr(each, format("a vector of {}", call.name));
    if (!lanes.empty() && lanes[0].type() != vector.type().element())
      throw mistake("{} cannot mix lanes of {} and {}", call.name, lanes[0].type().name(),
                    vector.type().element().name());
    for (int position = 0; position < vector.type().lanes; ++position) lanes.push_back(ir::lane(vector, position));
  }
  check_lanes(call, std::ssize(positions));
  std::vector<ir::Expr> chosen;
  for (const int64_t position : positions) {
    if (position < 0 || position >= std::ssize(lanes))
      throw mistake("{} asks for lane {}, but there are only {}", call.name, position, lanes.size());
    chosen.push_back(lanes[position]);
  }
  return ir::pack(std::move(chosen));
}

std::vector<int64_t> run_of(int64_t first, int64_t count) {
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) position = first++;
  return positions;
}

Value extract_lane(Call& call) {
  if (argument(call, "vector").type().lanes == 1) wrong_type(call["vector"], call.describe("vector"), "a vector");
  return gather(call, {call["vector"]}, {call.integer("lane")});
}

ir::Expr of_stated_type(const Call& call, const ir::Expr& result) {
  if (const DType stated = to_device_dtype(call.in, call["dtype"], call.describe("dtype")); stated != result.type())
    throw mistake("{} is {}, but its result is a {}", call.describe("dtype"), stated.name(), result.type().name());
  return result;
}

Native::Body half_of_vector(bool is_high) {
  return [is_high](Call& call) {
    const int64_t half = argument(call, "vec").type().lanes / 2;
    return of_stated_type(call, gather(call, {call["vec"]}, run_of(is_high ? half : 0, half)));
  };
}

Value concatenate(Call& call) {
  const int64_t lanes = argument(call, "vec1").type().lanes + argument(call, "vec2").type().lanes;
  return of_stated_type(call, gather(call, {call["vec1"], call["vec2"]}, run_of(0, lanes)));
}

Value shuffle(Call& call) {
  std::vector<int64_t> positions;
  for (const Value& index : call.items("indices")) positions.push_back(to_integer(index, "an index of T.Shuffle"));
  return gather(call, call.items("vectors"), positions);
}

Value broadcast(Call& call) {
  const int64_t lanes = call.integer("lanes");
  check_lanes(call, lanes);
  return to_expr(call["value"], argument(call, "value").type().with_lanes(lanes), call.describe("value"));
}

}  // namespace

void define_vectors(Library& library) {
  library.function("T.extract_lane", "vector lane", extract_lane);
  library.function("T.vectorlow", "dtype vec", half_of_vector(false));
  library.function("T.vectorhigh", "dtype vec", half_of_vector(true));
  library.function("T.vectorcombine", "dtype vec1 vec2", concatenate);
  library.function("T.Shuffle", "vectors indices", shuffle);
  library.function("T.Broadcast T.broadcast", "value lanes", broadcast);
  library.function("T.vscale", "", [](Call& /*call*/) { return 1; });
}

}  // namespace tilert::frontend
