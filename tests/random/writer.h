#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <random>

#include "random/program.h"
#include "support/text.h"

namespace tilert::random_test {

/// Thrown where a result would depend on how a target rounds or saturates.
struct Inexact {};

struct Expression {
  std::string text;
  std::function<double()> value;

  Expression(std::string text, std::function<double()> value) : text(std::move(text)), value(std::move(value)) {}
  Expression(int64_t number);  // NOLINT(google-explicit-constructor)
  int64_t index() const { return static_cast<int64_t>(value()); }
};
Expression operator+(const Expression& a, const Expression& b);
Expression operator*(const Expression& a, const Expression& b);
Expression operator%(const Expression& a, int64_t divisor);
Expression operator<(const Expression& a, const Expression& b);

using Indices = std::vector<Expression>;

/// An index of a loop, of the block or of the thread. It lies below `extent`.
struct Counter {
  std::string name;
  int64_t extent = 1;
  int64_t value = 0;

  Expression get() const {
    return {name, [this] { return static_cast<double>(value); }};
  }
};

enum class Flow : uint8_t { Next, Continue, Break };
using Action = std::function<Flow()>;

/// Writes one program, a statement at a time.
class Writer {
 public:
  explicit Writer(uint64_t seed) : random_(seed) {}
  Program write();

 private:
  /// Part of an array, with an extent for each of its dimensions.
  struct Region {
    Array* array;
    Indices origin;
    Shape extents;

    std::string text() const;
    /// Of the element at `position` in the region's row-major order.
    std::function<const Shape&(int64_t position)> locator() const;
  };

  // program.cpp
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool chance(int percent) { return below(100) < percent; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }
  const Type* any_type();
  Shape any_shape();
  Array& new_tensor(const Type* type, const Shape& shape);
  /// It may not be read before `live_` has it.
  Array& new_tile(const Type* type, const Shape& shape, bool is_shared);
  Counter& new_counter(int64_t extent);
  void add(const std::string& line, const std::function<void()>& effect);
  /// Adds `header`, and indented below it what `body` adds. Tiles that are first written there do not outlive it.
  Action nested(const std::string& header, const std::function<void()>& body);

  // statements.cpp: control flow.
  void write_statements(int64_t count);
  void write_statement();
  void write_loop();
  void write_while();
  void write_branch();
  void write_exit();
  void write_team();
  Expression uniform_index();
  Expression uniform_condition();

  // operations.cpp: tile operations.
  Array* find_tile(const Shape& shape, const Type* type = nullptr);
  Array& tile_to_read(const Shape& shape, const Type* type = nullptr);
  Array& tile_to_write(const Shape& shape, const Type* type);
  Array& any_live_tile();
  void define(Array& tile);
  Region whole(Array& tile);
  Region part_of(Array& tile, const Shape& extents);
  Region in_new_tensor(const Type* type, const Shape& extents, bool is_own);
  void copy(const Region& from, const Region& to, bool adds = false);
  void write_load(Array& tile);
  void write_store(Array& tile);
  void write_copy();
  void write_fill();
  void write_elementwise();
  void write_gemm();
  void write_reduce();
  void write_scan();
  Expression formula(const std::vector<Counter*>& indices, const Array& written, int depth);
  Expression operand(const std::vector<Counter*>& indices, const Array& written);

  // per_thread.cpp: code that each thread goes through in its own way.
  struct Lanes;
  void write_per_thread();
  void write_lane_statements(const std::shared_ptr<Lanes>& lanes, int depth);
  void write_lane_store(const std::shared_ptr<Lanes>& lanes);
  void write_lane_branch(const std::shared_ptr<Lanes>& lanes, const std::function<void()>& body);
  void write_lane_loop(const std::shared_ptr<Lanes>& lanes, int depth);
  Expression lane_condition(Lanes& lanes);
  Expression lane_position(Lanes& lanes);

  std::mt19937_64 random_;
  Shape extents_;  ///< The few that tiles are made of, so that they fit each other.
  const Type* favourite_type_ = nullptr;
  bool is_tidy_ = false;  ///< Whether tensors are aligned, as the fast paths want them.
  bool tells_threads_apart_ = false;
  int64_t threads_ = 0;
  bool is_in_team_ = false;

  std::deque<Array> tensors_;
  std::deque<Array> tiles_;
  std::deque<Counter> counters_;
  std::vector<const Array*> shared_;
  std::vector<Array*> live_;
  std::vector<Counter*> uniform_;  ///< The block's index, the scalar parameter, and the indices of the open loops.

  std::string allocations_;
  std::string body_;
  int depth_ = 0;
  std::vector<Action> actions_;
};

Expression element_of(const Array& array, const Indices& indices);
int64_t count_of(const Shape& shape);
/// Throws Inexact unless every partial sum of terms whose magnitudes add up to `total` fits the type.
void require_exact(double total, const Type& type);

}  // namespace tilert::random_test
