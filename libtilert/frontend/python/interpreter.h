#pragma once

#include "artifact/manifest.h"
#include "frontend/python/meter.h"
#include "frontend/python/value.h"

namespace tilert {
struct Target;
}

namespace tilert::frontend {

class Builder;
class Library;
class Modules;

/// The caller's compile-time parameters. Each is evaluated when it is first taken.
class GivenParameters {
 public:
  explicit GivenParameters(const Parameters& parameters) : spellings_(parameters) {}

  std::optional<Value> take(Interpreter& in, const std::string& name);
  /// Those that nothing has taken.
  std::vector<std::string> unused() const;
  /// The error for a parameter that is needed and was not given.
  Error missing(const std::string& name) const;

 private:
  Parameters spellings_;
  /// Empty for a name that was not given, and while its value is being evaluated.
  std::map<std::string, std::optional<Value>> taken_;
};

/// All the state of one evaluation, and the limits on it.
class Interpreter {
 public:
  Interpreter(const Library& library, const Source& source, const Parameters& parameters, const Target& target);
  ~Interpreter();

  template <class Kind, class... Args>
  Kind* make(Args&&... arguments) {
    allocate(sizeof(Kind));
    auto* made = new Kind(std::forward<Args>(arguments)...);
    own(made);
    return made;
  }

  /// Counts a step and, while it lives, a level of depth.
  class Step {
   public:
    explicit Step(Interpreter& in);
    Step(const Step&) = delete;
    ~Step() { --in_.depth_; }

   private:
    Interpreter& in_;
  };

  void count_steps(int64_t steps);
  /// A clock that every step advances.
  int64_t now() const { return steps_; }
  /// Counts the steps that a pass over that many bytes is worth.
  void scan(size_t bytes) { count_steps(static_cast<int64_t>(bytes / 128)); }
  void allocate(size_t bytes);
  /// Throws unless `count` things of that size could be allocated.
  void reserve(Int count, size_t bytes_each) const;
  /// Throws unless a string may be that long.
  void reserve_text(Int bytes) const;
  /// Accounts for a string or an expression that an operation has just made.
  Value account(Value result);

  /// The target, for a question that is recorded in the manifest.
  const Target& ask_device(const std::string& question);
  /// The variable that `T.dynamic(name)` stands for.
  ir::Var dynamic_size(const std::string& name, DType type);
  bool has_dynamic_size(const std::string& name) const { return sizes_.contains(name); }
  bool is_dynamic_size(const ir::Expr& expr) const;
  /// What `T.*` calls add to. It is an error to need one outside traced code.
  Builder& builder() const;

  const Library& library;
  GivenParameters parameters;
  std::map<std::string, Value> environment;  ///< What the source has put in `os.environ`.
  Manifest manifest;
  std::unique_ptr<Modules> modules;
  Builder* tracing = nullptr;
  Location location;  ///< Of the statement or call under evaluation.

 private:
  void own(Object* object);

  const Target& target_;
  std::vector<std::unique_ptr<Object>> heap_;
  std::map<std::string, ir::Var> sizes_;
  Meter meter_;
  int64_t steps_ = 0;
  int64_t bytes_ = 0;
  int depth_ = 0;
};

/// Gives a variable another value for as long as it lives.
template <class T>
class Temporarily {
 public:
  Temporarily(T& variable, std::type_identity_t<T> value) : variable_(variable), saved_(std::move(variable)) {
    variable = std::move(value);
  }
  Temporarily(const Temporarily&) = delete;
  ~Temporarily() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

}  // namespace tilert::frontend
