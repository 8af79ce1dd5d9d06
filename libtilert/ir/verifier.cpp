#include "ir/verifier.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/hardware_ops.h"
#include "ir/matrix_ops.h"
#include "ir/printer.h"
#include "ir/tensor_memory_ops.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"
#include "support/error.h"

namespace tilert::ir {
namespace {

template <class... Args>
void require(bool holds, fmt::format_string<Args...> pattern, Args&&... arguments) {
  if (!holds) fail(ErrorCode::Internal, "invalid IR: {}", tilert::format(pattern, std::forward<Args>(arguments)...));
}

DType type_of(const Expr& value, std::string_view role) {
  require(static_cast<bool>(value), "the {} is absent", role);
  return value.type();
}

void require_type(const Expr& value, DType type, std::string_view role) {
  require(type_of(value, role) == type, "the {} is {}, not {}", role, type_of(value, role).name(), type.name());
}

void require_integer(const Expr& value, std::string_view role) {
  const DType type = type_of(value, role);
  require(type.is_integer() && type.lanes == 1, "the {} is {}, not an integer", role, type.name());
}

const Buffer& buffer_of(const BufferRef& buffer) {
  require(buffer != nullptr, "a buffer is absent");
  return *buffer;
}

void require_scope(Scope scope, std::initializer_list<Element> operands) {
  for (const Element& operand : operands)
    require(buffer_of(operand.buffer).scope == scope, "{} is in the wrong kind of memory",
            buffer_of(operand.buffer).name);
}

/// What particular ops ask of their fields, beyond what holds for every field of a kind.
class OpRules {
 public:
  explicit OpRules(const Kernel& kernel) : kernel_(kernel) {}

  template <Op... Ops>
  void apply(const Stmt& stmt, OpList<Ops...> /*list*/) const {
    ((stmt.is<Ops>() ? check(*stmt.as<Ops>()) : void()), ...);
  }

 private:
  static void check(const Op auto& /*op*/) {}
  static void check(const Let& op) { require_type(op.var, type_of(op.value, "value"), "variable"); }
  static void check(const If& op) { require_type(op.condition, kBool, "condition"); }
  static void check(const Assert& op) { require_type(op.condition, kBool, "condition"); }
  static void check(const Fill& op) { require_type(op.value, buffer_of(op.to.buffer).type, "value"); }
  static void check(const Copy& op) { require(op.from.buffer && op.to.buffer, "a buffer is absent"); }
  static void check(const Reduce& op) { check(Copy{op.from, op.to}); }
  static void check(const StartCopy& op) { check(Copy{op.from, op.to}); }
  static void check(const LoadMatrix& op) { check_matrix(op.registers, op.row, op.count); }
  static void check(const StoreMatrix& op) { check_matrix(op.registers, op.row, op.count); }
  static void check(const Mma& op) { require_scope(Scope::Local, {op.a, op.b, op.c}); }
  static void check(const SparseMma& op) { require_scope(Scope::Local, {op.a, op.b, op.c, op.metadata}); }
  static void check(const ScaledMma& op) { require_scope(Scope::Local, {op.a, op.b, op.c, op.a_scales, op.b_scales}); }
  static void check(const BitMma& op) { require_scope(Scope::Local, {op.a, op.b, op.c}); }
  static void check(const MbarrierInit& op) { check_mbarrier(op.barrier); }
  static void check(const MbarrierArrive& op) { check_mbarrier(op.barrier); }
  void check(const TmaStore& op) const { check_tma(op.tensor_map, op.coordinates, op.from); }

  static void check(const Store& op) {
    require_type(op.value, buffer_of(op.to.buffer).type.with_lanes(type_of(op.value, "value").lanes), "value");
  }
  static void check(const Atomic& op) {
    check(Store{op.to, op.value});
    if (op.previous) require_type(op.previous, op.value.type(), "previous value");
  }
  static void check(const For& op) {
    require_integer(op.extent, "extent");
    require_type(op.index, op.extent.type(), "index");
    require(!op.unroll || op.extent.as_integer(), "an unrolled loop needs a constant extent");
  }
  static void check(const Parallel& op) {
    require(op.indices.size() == op.extents.size(), "there must be an extent for each index");
    for (const Expr& extent : op.extents) require_integer(extent, "extent");
    walk(op.body, [](const Stmt& inner) {
      require(inner.is<Parallel>() || !is_among(inner, TileOps{}), "a parallel loop holds a {}", inner.name());
    });
  }
  static void check(const Gemm& op) {
    for (const Region* operand : {&op.a, &op.b, &op.c}) {
      const Buffer& buffer = buffer_of(operand->buffer);
      require(buffer.scope != Scope::Global && buffer.rank() >= 2, "{} is not a tile", buffer.name);
    }
    require(op.a.buffer->type == op.b.buffer->type, "a and b differ in type");
    require_type(op.clear, kBool, "clear flag");
  }
  static void check(const Shuffle& op) {
    require_type(op.result, type_of(op.value, "value"), "result");
    require_type(op.lane, kInt32, "lane");
  }
  static void check(const SetRegisters& op) {
    require(op.count >= 24 && op.count <= 256 && op.count % 8 == 0, "a thread cannot have {} registers", op.count);
  }
  static void check(const Barrier& op) {
    require_type(op.id, kInt32, "barrier's number");
    require(op.threads % 32 == 0 && (op.waits || op.threads > 0), "a barrier cannot be for {} threads", op.threads);
  }
  static void check(const CpAsync& op) {
    require_scope(Scope::Global, {op.from});
    require_scope(Scope::Shared, {op.to});
    require(op.bytes == 4 || op.bytes == 8 || op.bytes == 16, "cp_async cannot move {} bytes", op.bytes);
    require_type(op.valid, kBool, "valid flag");
  }
  static void check(const MbarrierWait& op) {
    check_mbarrier(op.barrier);
    require_type(op.parity, kInt32, "parity");
  }
  void check(const TmaLoad& op) const {
    check_tma(op.tensor_map, op.coordinates, op.to);
    check_mbarrier(op.barrier);
  }
  static void check(const Wgmma& op) {
    require_scope(Scope::Local, {op.c});
    require(op.n >= 8 && op.n <= 256 && op.n % 8 == 0, "wgmma cannot be {} wide", op.n);
    require(!op.a_registers.buffer != !op.a_descriptor, "a comes either from registers or from a descriptor");
    if (op.a_descriptor) require_type(op.a_descriptor, kUInt64, "descriptor");
    require_type(op.b_descriptor, kUInt64, "descriptor");
    require_type(op.accumulate, kBool, "accumulate flag");
  }

  static void check_matrix(const Element& registers, const Element& row, int64_t count) {
    require_scope(Scope::Local, {registers});
    require_scope(Scope::Shared, {row});
    require(count == 1 || count == 2 || count == 4, "the count is {}, not 1, 2 or 4", count);
  }
  static void check_mbarrier(const Element& barrier) {
    require_scope(Scope::Shared, {barrier});
    require(barrier.buffer->type == kUInt64, "an mbarrier is a uint64");
  }
  void check_tma(int64_t map, const std::vector<Expr>& coordinates, const Element& tile) const {
    require(map >= 0 && map < std::ssize(kernel_.tensor_maps), "there is no tensor map {}", map);
    require(coordinates.size() == kernel_.tensor_maps[map].box.size(), "the coordinates do not match the box");
    for (const Expr& coordinate : coordinates) require_type(coordinate, kInt32, "coordinate");
    require_scope(Scope::Shared, {tile});
  }

  const Kernel& kernel_;
};

/// As a visitor, it checks the operands of one statement.
class Verifier : private Fields {
 public:
  explicit Verifier(const Program& program) : level_(program.level) {
    for (const Var& size : program.sizes) define(size);
    for (const Parameter& parameter : program.parameters) {
      require(!parameter.tensor != !parameter.scalar, "a parameter is either a tensor or a scalar");
      if (parameter.scalar) define(parameter.scalar);
    }
    for (const Parameter& parameter : program.parameters) {
      if (parameter.tensor) own(parameter.tensor, true);
    }
    for (const BufferRef& piece : program.workspace) own(piece, true);
    for (const TensorAnnotation& annotation : program.annotations) Verifier(*this).check(annotation);
  }

  void check(const Kernel& kernel) {
    kernel_ = &kernel;
    for (const Expr& extent : kernel.grid) {
      require_type(extent, kInt32, "grid extent");
      use(extent);
    }
    for (const Var& index :
         {kernel.thread_index, kernel.block_index[0], kernel.block_index[1], kernel.block_index[2]}) {
      require_type(index, kInt32, "thread or block index");
      define(index);
    }
    for (const Allocation& allocation : kernel.allocations) check(allocation);
    for (const TensorMap& map : kernel.tensor_maps) use(map.tensor);
    check(kernel.body, {}, false);
  }

 private:
  void check(const TensorAnnotation& annotation) {
    use(annotation.tensor);
    if (annotation.safe_value) require_type(annotation.safe_value, annotation.tensor->type, "safe value");
    if (!annotation.index_map) return;
    for (const Var& index : annotation.index_map->indices) define(index);
    use(annotation.index_map->offset);
  }

  void check(const Allocation& allocation) {
    own(allocation.buffer, buffer_of(allocation.buffer).scope == Scope::Global);
    if (allocation.buffer->scope == Scope::Global) return;
    const Buffer& buffer = *allocation.buffer;
    require(buffer.constant_shape().has_value(), "the shape of {} is not constant", buffer.name);
    if (level_ == Level::Tile) return;
    require(buffer.scope != Scope::Fragment, "thread IR holds the fragment {}", buffer.name);
    require(buffer.scope != Scope::TensorMemory, "thread IR names {}, which is in tensor memory", buffer.name);
    if (buffer.scope != Scope::Shared) return;
    double bytes = buffer.type.bits() / 8.0;  // An integer could overflow.
    for (const int64_t extent : buffer.extents()) bytes *= static_cast<double>(extent);
    const double end = static_cast<double>(allocation.offset) + bytes;
    const bool is_placed = allocation.offset >= 0 && end <= static_cast<double>(kernel_->shared_bytes);
    require(is_placed, "{} lies outside the kernel's shared memory", buffer.name);
  }

  void check(const Block& block, const std::vector<Var>& given, bool in_loop) {
    const size_t outer = scope_.size();
    for (const Var& var : given) enter(var);
    for (const Stmt& stmt : block) check(stmt, in_loop);
    for (; scope_.size() > outer; scope_.pop_back()) visible_.erase(scope_.back());
  }

  void check(const Stmt& stmt, bool in_loop) {
    const std::vector<Var> defined = definitions_of(stmt);
    try {
      require(level_ == Level::Tile || (!is_among(stmt, TileOps{}) && !is_among(stmt, TensorTileOps{})),
              "thread IR holds a tile op");
      require(in_loop || !is_among(stmt, OpList<Break, Continue>{}), "{} is outside a loop", stmt.name());
      takes_offsets_ = is_among(stmt, HardwareOps{}) || is_among(stmt, MatrixOps{});
      stmt.visit(*this);
      const OpRules rules(*kernel_);
      rules.apply(stmt, CommonOps{});
      rules.apply(stmt, TileOps{});
      rules.apply(stmt, HardwareOps{});
      rules.apply(stmt, MatrixOps{});
      for (const Var& var : defined) claim(var);
    } catch (Error& error) {
      const std::string text = print(Block{stmt});
      error.locate(stmt.location).note("in kernel {}: {}", kernel_->name, text.substr(0, text.find('\n')));
      throw;
    }
    const std::vector<const Block*> blocks = blocks_of(stmt);
    in_loop = is_among(stmt, OpList<For, Loop>{}) || (in_loop && !stmt.is<Parallel>());
    for (const Block* block : blocks) check(*block, defined, in_loop);
    if (blocks.empty()) std::ranges::for_each(defined, [&](const Var& var) { enter(var); });
  }

  void claim(const Var& var) {
    require(var && var.is(ExprKind::Variable), "only a variable can be defined");
    require(defined_.insert(var.node()).second, "{} is defined twice", var->name);
  }
  void enter(const Var& var) { visible_.insert(scope_.emplace_back(var.node())); }
  void define(const Var& var) {
    claim(var);
    enter(var);
  }

  void own(const BufferRef& buffer, bool is_global) {
    const std::string& name = buffer_of(buffer).name;
    require((buffer->scope == Scope::Global) == is_global && !buffer->base, "{} cannot be declared here", name);
    require(owned_.insert(buffer.get()).second, "{} is declared twice", name);
    require(!buffer->shape.empty(), "{} has no shape", name);
    use_indices(buffer->shape, buffer->shape.size(), name);
    if (!buffer->strides.empty()) use_indices(buffer->strides, buffer->shape.size(), name);
  }

  void use(const BufferRef& buffer) const {
    const std::string& name = buffer_of(buffer).name;
    require(owned_.contains(storage_of(buffer).get()), "{} belongs to neither the program nor this kernel", name);
    const bool retypes_tensor = buffer->scope == Scope::Global && buffer->type != storage_of(buffer)->type;
    require(level_ == Level::Tile || !buffer->base || retypes_tensor, "thread IR holds the view {}", name);
  }

  void use(const Expr& expr) const {
    require(static_cast<bool>(expr), "an expression is absent");
    walk(expr, [&](const Expr& part) {
      if (part.is(ExprKind::Variable)) require(visible_.contains(part.node()), "{} is not defined here", part->name);
      if (!part->buffer) return;
      use(part->buffer);
      const bool is_flat = level_ == Level::Thread || part.is(ExprKind::SharedAddress);
      count_indices(part->operands, is_flat ? 1 : part->buffer->shape.size(), part->buffer->name);
    });
  }

  static void count_indices(const std::vector<Expr>& indices, size_t count, const std::string& name) {
    require(indices.size() == count, "{} has {} indices where it needs {}", name, indices.size(), count);
    for (const Expr& index : indices) require_integer(index, "index");
  }

  void use_indices(const std::vector<Expr>& indices, size_t count, const std::string& name) const {
    count_indices(indices, count, name);
    for (const Expr& index : indices) use(index);
  }

  void value(std::string_view /*name*/, Expr& field) override {
    if (field) use(field);
  }
  void values(std::string_view /*name*/, std::vector<Expr>& field) override {
    for (const Expr& each : field) use(each);
  }
  void element(std::string_view /*name*/, Element& field, Access /*access*/) override {
    if (!field.buffer) return;
    use(field.buffer);
    const bool is_flat = level_ == Level::Thread || (takes_offsets_ && field.indices.size() == 1);
    use_indices(field.indices, is_flat ? 1 : field.buffer->shape.size(), field.buffer->name);
  }
  void region(std::string_view /*name*/, Region& field, Access /*access*/) override {
    if (!field.buffer) return;
    use(field.buffer);
    use_indices(field.origin, field.buffer->shape.size(), field.buffer->name);
    use_indices(field.extents, field.buffer->shape.size(), field.buffer->name);
  }
  void buffers(std::string_view /*name*/, std::vector<BufferRef>& field, Access /*access*/) override {
    for (const BufferRef& each : field) use(each);
  }

  Level level_;
  const Kernel* kernel_ = nullptr;
  bool takes_offsets_ = false;  ///< A hardware op may be given offsets even in tile IR.
  std::unordered_set<const Buffer*> owned_;
  std::unordered_set<const ExprNode*> defined_;
  std::unordered_set<const ExprNode*> visible_;
  std::vector<const ExprNode*> scope_;  ///< What is visible, in the order of definition.
};

}  // namespace

void verify(const Program& program) {
  const Verifier outer(program);
  std::set<std::string> names;
  for (const Kernel& kernel : program.kernels) {
    require(names.insert(kernel.name).second, "two kernels are named {}", kernel.name);
    Verifier(outer).check(kernel);
  }
}

}  // namespace tilert::ir
