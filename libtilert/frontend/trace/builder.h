#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "frontend/python/interpreter.h"
#include "ir/ops.h"
#include "ir/program.h"

namespace tilert::frontend {

/// Whether a loop of `count` iterations is short enough to be unrolled.
bool can_unroll(const ir::Expr& count);

/// The program that one traced function is making. It refuses whatever would not be valid IR, in the source's terms.
class Builder {
 public:
  /// An open block.
  struct Frame {
    enum class Kind : uint8_t { Function, Kernel, Branch, Loop, Parallel };
    Kind kind = Kind::Function;
    int64_t opened_at = 0;  ///< By Interpreter::now.
    std::shared_ptr<const void> lifetime = std::make_shared<char>();
    ir::Block block;
    std::vector<ir::Var> variables;
    std::vector<ir::BufferRef> placed;
  };

  /// What is known of a fragment that `T.alloc_reducer` made.
  struct Reducer {
    ir::Combine combine = ir::Combine::Add;
    bool is_open = true;  ///< Not finalized yet.
  };

  Builder(Interpreter& in, std::string name);

  /// Adds a statement to the open block, at the place of the call or statement under evaluation.
  void emit(ir::Stmt stmt);
  /// The same for an op that the threads of the block run together. `name` is its name in the source.
  void emit_collective(ir::Stmt stmt, std::string_view name);
  /// What `body` emits, while `variables` are in scope.
  ir::Block nested(Frame::Kind kind, const std::vector<ir::Var>& variables, const std::function<void()>& body);
  /// Outside a kernel, the launches that `body` makes are skipped unless the condition holds.
  void when(const ir::Expr& condition, const std::function<void()>& body);
  /// Nested serial loops. With `is_vector`, the iterations of the innermost are independent.
  void for_each(const std::vector<ir::Expr>& extents, const std::function<void(const std::vector<ir::Expr>&)>& body,
                bool is_vector = false);
  /// The value that `expr` has here, whatever is stored later.
  ir::Expr snapshot(const ir::Expr& expr, const std::string& name = "value");
  /// The load that a snapshot was taken of, or else `expr`.
  ir::Expr source_of(const ir::Expr& expr) const;

  /// An error now if `condition` is known to fail, and an assertion if it is not known.
  void require(const ir::Expr& condition, const std::string& complaint);
  /// Throws unless the host can compute `expr`, given `others`, before the launch.
  void check_host_value(const ir::Expr& expr, std::string_view what, const std::vector<ir::Var>& others = {});

  void add_parameter(ir::Parameter parameter);
  /// The tensor parameter that takes the place of the `T.ptr` of its name or, if one already has, a view of that.
  ir::BufferRef give_shape(ir::Buffer tensor);
  /// Adds a buffer to the open kernel or, if it is global, to the workspace.
  ir::BufferRef allocate(ir::Buffer buffer);
  /// A tensor at an address that the kernel computes. It lasts as long as the open block.
  ir::BufferRef place(ir::Buffer tensor, const ir::Expr& address);
  ir::TensorAnnotation& annotation(const ir::BufferRef& tensor);
  /// Traces `body` as a launch of `kernel`.
  void launch(ir::Kernel kernel, const std::function<void()>& body);
  /// The open kernel. It is an error to need one outside `with T.Kernel`.
  ir::Kernel& kernel();
  bool in_kernel() const { return kernel_.has_value(); }
  bool is_inside(Frame::Kind kind) const;
  const std::vector<Frame>& frames() const { return frames_; }

  /// Says that a compile-time object is being changed here. Under a run-time condition or in a loop, it then has no one
  /// value afterwards, and `check_settled` throws.
  void note_change(const Object* object);
  void check_settled(const Object* object) const;

  ir::Program finish();

  ir::Program program;
  std::array<int64_t, 3> thread_extents{1, 1, 1};  ///< Of the open kernel.
  bool is_eager = false;
  std::map<std::string, Value> constants;              ///< What the call of an eager function gave for `T.const`.
  std::unordered_set<ir::BufferRef> variables;         ///< What `T.alloc_var` made.
  std::unordered_set<ir::BufferRef> cluster_barriers;  ///< What `T.alloc_cluster_barrier` made.
  std::unordered_set<ir::BufferRef> stepped;           ///< An offset has counted through their memory.
  std::unordered_map<ir::BufferRef, Reducer> reducers;
  std::unordered_map<ir::BufferRef, Value> unkept_layouts;  ///< Of fragments, where the passes cannot be given them.
  std::vector<ir::BufferRef> overlapping;                   ///< What `T.annotate_restrict_buffers` named.
  Value reduce_scope;                                       ///< The `T.comm_reducer` of the open `T.attr`.
  Value random_stream;                                      ///< Of the open kernel's latest `T.rng_init`,
  ir::BufferRef barrier_pool;                               ///< and of its `T.create_barriers`.
  ir::Expr open_condition;                                  ///< Of the `with T.If` whose arms come next.

 private:
  void check_use(const ir::Expr& expr);
  void check_use(const ir::BufferRef& buffer);
  void check_jump(const ir::Stmt& stmt) const;
  void declare(const ir::Var& variable);
  void declare(const ir::BufferRef& buffer);

  Interpreter& in_;
  std::optional<ir::Kernel> kernel_;
  std::vector<Frame> frames_;
  ir::Expr launch_condition_ = ir::boolean(true);
  std::unordered_set<const ir::ExprNode*> visible_;
  std::unordered_set<ir::BufferRef> owned_;
  std::unordered_map<const ir::ExprNode*, std::pair<ir::Var, ir::Expr>> sources_;
  std::unordered_map<const Object*, std::pair<std::weak_ptr<const void>, Location>> changes_;
  int64_t statements_ = 0;
};

}  // namespace tilert::frontend
