#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/buffer.h"
#include "ir/expr.h"
#include "layout/fragment_layout.h"
#include "support/source.h"

namespace tilert::ir {

class Stmt;
using Block = std::vector<Stmt>;

/// What an op does to the memory that one of its fields names.
enum class Access : uint8_t { Read, Write, Update };

/// Visits the fields of an op. Each op lists its fields once, and printing, parsing, rewriting, verifying and every
/// analysis of memory follow from that list. An Expr, a Var or a buffer may be absent where the op says so.
class Fields {
 public:
  virtual ~Fields() = default;

  virtual void value(std::string_view /*name*/, Expr& /*field*/) {}
  virtual void values(std::string_view /*name*/, std::vector<Expr>& /*field*/) {}
  /// A variable that is visible in the op's blocks or, if it has none, in the statements after it.
  virtual void defines(std::string_view /*name*/, Var& /*field*/) {}
  virtual void defines_each(std::string_view /*name*/, std::vector<Var>& /*field*/) {}
  virtual void element(std::string_view /*name*/, Element& /*field*/, Access /*access*/) {}
  virtual void region(std::string_view /*name*/, Region& /*field*/, Access /*access*/) {}
  virtual void buffers(std::string_view /*name*/, std::vector<BufferRef>& /*field*/, Access /*access*/) {}
  virtual void block(std::string_view /*name*/, Block& /*field*/) {}
  virtual void number(std::string_view /*name*/, int64_t& /*field*/) {}
  virtual void flag(std::string_view /*name*/, bool& /*field*/) {}
  virtual void text(std::string_view /*name*/, std::string& /*field*/) {}
  virtual void dtype(std::string_view /*name*/, DType& /*field*/) {}
  virtual void layout(std::string_view /*name*/, std::optional<layout::FragmentLayout>& /*field*/) {}
  virtual void option(std::string_view /*name*/, int& /*field*/, std::span<const std::string_view> /*names*/) {}

  /// An enumeration, with the names of its values in order.
  template <class Enum>
  void choice(std::string_view name, Enum& field, std::span<const std::string_view> names) {
    int index = static_cast<int>(field);
    option(name, index, names);
    if (index != static_cast<int>(field)) field = static_cast<Enum>(index);
  }
};

template <class T>
concept Op = requires(T op, Fields& fields) {
  T::kName;
  op.fields(fields);
};

/// Any op with its source location. It is a value: a copy is deep, though it defines the same variables.
class Stmt {
 public:
  template <Op T>
  Stmt(T op, Location where = {})  // NOLINT(google-explicit-constructor)
      : location(std::move(where)), held_(std::make_unique<Holder<T>>(std::move(op))) {}
  Stmt(const Stmt& other);
  Stmt(Stmt&& other) noexcept;
  Stmt& operator=(const Stmt& other);
  Stmt& operator=(Stmt&& other) noexcept;
  ~Stmt();

  std::string_view name() const { return held_->name(); }

  template <Op T>
  bool is() const {
    return name() == T::kName;
  }
  template <Op T>
  T* as() {
    return is<T>() ? &static_cast<Holder<T>&>(*held_).op : nullptr;
  }
  template <Op T>
  const T* as() const {
    return is<T>() ? &static_cast<const Holder<T>&>(*held_).op : nullptr;
  }

  /// On a const statement the visitor must change nothing.
  void visit(Fields& fields) const { held_->visit(fields); }

  Location location;

 private:
  struct Held {
    virtual ~Held() = default;
    virtual std::unique_ptr<Held> clone() const = 0;
    virtual std::string_view name() const = 0;
    virtual void visit(Fields& fields) = 0;
  };

  template <class T>
  struct Holder final : Held {
    explicit Holder(T held) : op(std::move(held)) {}
    std::unique_ptr<Held> clone() const override { return std::make_unique<Holder>(op); }
    std::string_view name() const override { return T::kName; }
    void visit(Fields& fields) override { op.fields(fields); }
    T op;
  };

  std::unique_ptr<Held> held_;
};

template <Op... Ops>
struct OpList {};

template <Op... Ops>
bool is_among(const Stmt& stmt, OpList<Ops...> /*list*/) {
  return (stmt.is<Ops>() || ...);
}

}  // namespace tilert::ir
