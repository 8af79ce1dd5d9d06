#include "codegen/host/host.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <map>
#include <set>

#include "artifact/host_abi.h"
#include "codegen/calls.h"
#include "codegen/capabilities.h"
#include "codegen/codegen.h"
#include "codegen/emitter.h"
#include "codegen/host/operands.h"
#include "ir/hardware_ops.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

/// Those of this CPU's extensions that are worth using, all of which the runtime knows how to check for.
const std::vector<std::string>& features() {
  static const std::vector<std::string> kFeatures = [] {
    const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
    std::vector<std::string> names{"sse2", "sse3", "ssse3", "sse4.1",  "sse4.2",   "popcnt",   "avx",      "avx2",
                                   "bmi",  "bmi2", "fma",   "avx512f", "avx512bw", "avx512dq", "avx512vl", "f16c"};
    std::erase_if(names, [&](const std::string& name) { return !present.lookup(name); });
    return names;
  }();
  return kFeatures;
}

class HostArithmetic final : public Arithmetic {
 public:
  using Arithmetic::Arithmetic;

 private:
  bool converts(DType type) const { return type.element() == kFloat16 && has_f16c_; }

  Value* widen(const Term& narrow) override {
    if (!converts(narrow.type)) return Arithmetic::widen(narrow);
    llvm::Type* shape = narrow.value->getType();
    return b_.CreateFPExt(b_.CreateBitCast(narrow.value, shape->getWithNewType(b_.getHalfTy())),
                          shape->getWithNewType(b_.getFloatTy()));
  }

  Value* narrow(Value* wide, DType type) override {
    if (!converts(type)) return Arithmetic::narrow(wide, type);
    return b_.CreateBitCast(b_.CreateFPTrunc(wide, wide->getType()->getWithNewType(b_.getHalfTy())), type_of(type));
  }

  bool has_f16c_ = llvm::is_contained(features(), "f16c");
};

/// A Print's format, or the name of the shared tile that the op moves data to or from.
std::string message_of(const ir::Stmt& stmt) {
  if (const auto* op = stmt.as<ir::Print>()) return op->format;
  if (const auto* op = stmt.as<ir::CpAsync>()) return op->to.buffer->name;
  if (const auto* op = stmt.as<ir::TmaLoad>()) return op->to.buffer->name;
  if (const auto* op = stmt.as<ir::TmaStore>()) return op->from.buffer->name;
  if (const auto* op = stmt.as<ir::LoadMatrix>()) return op->row.buffer->name;
  if (const auto* op = stmt.as<ir::StoreMatrix>()) return op->row.buffer->name;
  return {};
}

/// As a visitor, it lists an op's operands as the words that host::Op describes.
class HostEmitter final : public Emitter, private ir::Fields {
 public:
  HostEmitter(const Unit& unit, std::vector<DeviceCode::Site>& sites) : Emitter(unit), sites_(sites) {
    arithmetic_ = std::make_unique<HostArithmetic>(b_, unit.target);
    ir::walk(unit.kernel.body, [&](const ir::Stmt& stmt) {
      if (const auto* wgmma = stmt.as<ir::Wgmma>())
        lent_.insert({wgmma->c.buffer.get(), wgmma->a_registers.buffer.get(), wgmma->metadata.buffer.get()});
    });
  }

  void run() {
    llvm::Function* function = begin_function({b_.getPtrTy(), b_.getPtrTy()});
    function->addFnAttr("tune-cpu", llvm::sys::getHostCPUName());
    function->addFnAttr("prefer-vector-width", "512");
    function->addFnAttr("probe-stack", "inline-asm");
    arguments_ = function->getArg(0);
    thread_ = function->getArg(1);
    operands_ = allocate(b_.getInt64Ty(), "operands");

    Launch launch;
    for (const Argument& argument : arguments()) {
      llvm::Type* type = argument.buffer ? b_.getPtrTy() : arithmetic_->stored_type_of(argument.var.type());
      launch.arguments.push_back(b_.CreateLoad(type, argument_address(launch.arguments.size())));
    }
    launch.shared = shared_ = thread_field(b_.getPtrTy(), offsetof(host::Thread, shared));
    launch.thread_index = thread_field(b_.getInt32Ty(), offsetof(host::Thread, thread_index));
    for (size_t axis = 0; axis < 3; ++axis)
      launch.block_index[axis] = thread_field(b_.getInt32Ty(), offsetof(host::Thread, block_index) + 4 * axis);
    emit_kernel(launch);

    llvm::GlobalVariable* bytes =
        unit_.module.getOrInsertGlobal(host::local_bytes_symbol(unit_.symbol), b_.getInt64Ty());
    // Code that is not optimised gives each value that it spills a place of its own.
    const int64_t spills = unit_.target.simulated ? int64_t{16} * function->getInstructionCount() : 0;
    bytes->setInitializer(b_.getInt64(local_bytes(unit_.kernel) + spills));
    bytes->setConstant(true);
  }

 private:
  Value* argument_address(size_t index) {
    return b_.CreateLoad(b_.getPtrTy(), b_.CreateConstGEP1_64(b_.getPtrTy(), arguments_, index));
  }

  Value* thread_field(llvm::Type* type, size_t offset) {
    return b_.CreateLoad(type, b_.CreateConstGEP1_64(b_.getInt8Ty(), thread_, offset));
  }

  Value* call_field(size_t offset, llvm::Type* result, llvm::ArrayRef<Value*> values) {
    const auto types = llvm::map_to_vector(values, [](Value* value) { return value->getType(); });
    return b_.CreateCall(llvm::FunctionType::get(result, types, false), thread_field(b_.getPtrTy(), offset), values);
  }

  /// Passes the words that have been pushed.
  Value* call(host::Op op, const std::string& message) {
    most_words_ = std::max(most_words_, words_.size());
    operands_->setAllocatedType(llvm::ArrayType::get(b_.getInt64Ty(), most_words_));
    for (const auto& [index, word] : llvm::enumerate(words_))
      b_.CreateStore(word, b_.CreateConstGEP1_64(b_.getInt64Ty(), operands_, index));
    words_.clear();
    return call_without_operands(op, message);
  }

  Value* call_without_operands(host::Op op, const std::string& message) {
    return call_field(offsetof(host::Thread, call), b_.getInt64Ty(),
                      {thread_, b_.getInt32(static_cast<uint32_t>(op)), site(message), operands_});
  }

  Value* site(const std::string& message) {
    const Location& here = location();
    const auto [known, is_new] =
        site_indices_.try_emplace({here.file.get(), here.line, here.column, message}, sites_.size());
    if (is_new) sites_.push_back({here ? here.file->path : "", here.line, here.column, message});
    return b_.getInt32(known->second);
  }

  void emit_own(const ir::Stmt& stmt) override {
    if (const auto* op = stmt.as<ir::CallFunction>()) return emit(*op);
    if (const auto* op = stmt.as<ir::AtomicLoad>()) return emit(*op);
    if (const auto* op = stmt.as<ir::AtomicStore>()) return emit(*op);
    if (const auto* op = stmt.as<ir::RemoteLoad>()) return emit(*op);
    if (const auto* op = stmt.as<ir::RemoteStore>()) return emit(*op);
    if ((stmt.is<ir::Barrier>() || stmt.is<ir::SyncWarp>()) && unit_.kernel.threads == 1) return;
    const auto* name = std::ranges::find(host::kOpNames, stmt.name());
    expect(name != host::kOpNames.end(), "thread IR holds an op that host code cannot call");
    visited_ = &stmt;
    stmt.visit(*this);
    Value* result = call(static_cast<host::Op>(name - host::kOpNames.begin()), message_of(stmt));
    for (const ir::Var& var : ir::definitions_of(stmt)) define(var, arithmetic_->from_bits(result, var.type()));
    if (stmt.is<ir::Exit>()) end_thread();
  }

  void emit(const ir::CallFunction& op) {
    push(op.linkage == ir::Linkage::Packed ? 1 : 0);
    Value* callee = b_.CreateIntToPtr(call(host::Op::FindFunction, op.function), b_.getPtrTy());
    fail_if(call_registered(*this, op, callee), format("the callback '{}' failed", op.function));
  }

  void emit(const ir::AtomicLoad& op) {
    Value* address = address_of(op.from);
    if (yields_at_atomics_) call(host::Op::Yield, "");
    before_access(*op.from.buffer, address, op.result.type(), ir::Access::Update);
    Value* loaded = load_atomically(address, op.result.type(), op.order, llvm::SyncScope::System);
    order_atomic(address, op.order, ir::Access::Read);
    define(op.result, loaded);
  }

  void emit(const ir::AtomicStore& op) {
    const Term value = evaluate(op.value);
    Value* address = address_of(op.to);
    before_access(*op.to.buffer, address, value.type, ir::Access::Update);
    store_atomically(address, value, op.order, llvm::SyncScope::System);
    order_atomic(address, op.order, ir::Access::Write);
  }

  Value* emit_atomic(const ir::Atomic& op, Value* address, const Term& operand) override {
    if (op.previous && yields_at_atomics_) call(host::Op::Yield, "");
    Value* previous = Emitter::emit_atomic(op, address, operand);
    if (op.previous || op.order != ir::MemoryOrder::Relaxed) order_atomic(address, op.order, ir::Access::Update);
    return previous;
  }

  void order_atomic(Value* address, ir::MemoryOrder order, ir::Access access) {
    using enum ir::MemoryOrder;
    if (!unit_.target.simulated) return;
    const bool reads = access != ir::Access::Write;
    push_address(address);
    push(access != ir::Access::Read && order != Relaxed && order != Acquire ? 1 : 0);
    push(reads && order != Relaxed && order != Release ? 1 : 0);
    push(reads ? 1 : 0);
    call(host::Op::OrderAtomic, "");
  }

  void emit(const ir::RemoteLoad& op) {
    const DType type = op.result.type();
    Value* address = reach(op.from, op.block, type, host::Access::Load);
    define(op.result, arithmetic_->from_stored(emit_load(*op.from.buffer, address, type), type));
  }

  void emit(const ir::RemoteStore& op) {
    const Term value = evaluate(op.value);
    Value* address = reach(op.to, op.block, value.type, host::Access::Store);
    emit_store(*op.to.buffer, address, {arithmetic_->to_stored(value), value.type});
  }

  /// The address of the element in another block of the cluster, which the caller goes on to access.
  Value* reach(const ir::Element& element, const ir::Expr& block, DType type, host::Access access) {
    const ir::Buffer& buffer = *element.buffer;
    Value* offset = b_.CreatePtrDiff(b_.getInt8Ty(), address_of(element), base_of(buffer));
    Value* rank = arithmetic_->to_bits(evaluate(block), 64);
    push_address(base_of(buffer));
    words_.push_back(rank);
    Value* base = b_.CreateIntToPtr(call(host::Op::MapShared, ""), b_.getPtrTy());
    Value* address = b_.CreateGEP(b_.getInt8Ty(), base, offset);
    if (unit_.target.simulated) announce(buffer, base, host::Space::Cluster, access, address, type);
    return address;
  }

  void emit_failure(const std::string& message) override { call_without_operands(host::Op::Fail, message); }

  Value* guard_divisor(Value* divisor) override {
    Value* is_zero = b_.CreateIsNull(divisor);
    fail_if(is_zero->getType()->isVectorTy() ? b_.CreateOrReduce(is_zero) : is_zero, "integer division by zero");
    return divisor;
  }

  Value* shared_window_address(Value* pointer) override {
    return b_.CreateTrunc(b_.CreatePtrDiff(b_.getInt8Ty(), pointer, shared_), b_.getInt32Ty());
  }

  /// To LLVM a branch on an unwritten register may go anywhere, so those start as zeros. In the simulator all start as
  /// NaNs, which show in the result.
  void initialize_local(const ir::Buffer& buffer, Value* address) override {
    constexpr int64_t kMostRegisterBytes = 4096;
    if (unit_.target.simulated || buffer.bytes() <= kMostRegisterBytes)
      b_.CreateMemSet(address, b_.getInt8(unit_.target.simulated ? 0xFF : 0), buffer.bytes(), {});
  }

  void before_access(const ir::Buffer& buffer, Value* address, DType type, ir::Access access) override {
    if (!unit_.target.simulated) return;
    if (buffer.scope == ir::Scope::Local && !lent_.contains(&buffer) && is_surely_inside(buffer, address, type)) return;
    const bool is_global = buffer.scope == ir::Scope::Global;
    const host::Space inner = buffer.scope == ir::Scope::Shared ? host::Space::Shared : host::Space::Registers;
    const auto kind = std::array{host::Access::Load, host::Access::Store, host::Access::Atomic}[size_t(access)];
    announce(buffer, base_of(buffer), is_global ? host::Space::Global : inner, kind, address, type);
  }

  bool is_surely_inside(const ir::Buffer& buffer, Value* address, DType type) {
    llvm::APInt offset(64, 0);
    const Value* base = address->stripAndAccumulateConstantOffsets(unit_.module.getDataLayout(), offset, true);
    return base == base_of(buffer) && !offset.isNegative() && offset.sle(buffer.bytes() - type.bytes());
  }

  void announce(const ir::Buffer& buffer, Value* base, host::Space space, host::Access access, Value* address,
                DType type) {
    call_field(offsetof(host::Thread, announce), b_.getVoidTy(),
               {thread_, site(buffer.name), b_.getInt32(static_cast<uint32_t>(access)),
                b_.getInt32(static_cast<uint32_t>(space)), address, b_.getInt64(type.bytes()), base,
                b_.getInt64(space == host::Space::Global ? 0 : buffer.bytes())});
  }

  /// The models follow the addresses that they are given, so one that is chosen at run time must stay in its buffer.
  void check_operand(const ir::Element& operand, Value* address) {
    const ir::Buffer& buffer = *operand.buffer;
    if (buffer.scope == ir::Scope::Global) return;
    const Reach reach = reach_of(*visited_, operand, unit_);
    Value* start = b_.CreatePtrDiff(b_.getInt8Ty(), address, base_of(buffer));
    Value* last_start = b_.CreateSub(b_.getInt64(buffer.bytes()), evaluate(ir::cast(reach.bytes, kInt64)).value);
    Value* is_outside = b_.CreateOr(b_.CreateIsNeg(start), b_.CreateICmpSGT(start, last_start));
    fail_if(b_.CreateAnd(evaluate(reach.is_used).value, is_outside),
            format("out of bounds: an operand of this instruction reaches outside '{}'", buffer.name));

    const int64_t packed = 32 / buffer.type.bits();
    if (buffer.scope != ir::Scope::Local || packed < 2 || operand.indices[0].range().is_multiple_of(packed)) return;
    fail_if(evaluate(0 < operand.indices[0] % packed).value,
            format("misaligned access: an operand of this instruction begins inside a register of '{}'", buffer.name));
  }

  void push(int64_t word) { words_.push_back(b_.getInt64(word)); }
  void push_address(Value* address) { words_.push_back(b_.CreatePtrToInt(address, b_.getInt64Ty())); }

  void value(std::string_view /*name*/, ir::Expr& field) override {
    field ? words_.push_back(arithmetic_->to_bits(evaluate(field), 64)) : push(static_cast<int64_t>(host::kAbsent));
  }
  void values(std::string_view name, std::vector<ir::Expr>& field) override {
    push(std::ssize(field));
    for (ir::Expr& each : field) value(name, each);
  }
  void element(std::string_view /*name*/, ir::Element& field, ir::Access /*access*/) override {
    if (!field.buffer) return void(words_.insert(words_.end(), 2, b_.getInt64(0)));
    Value* address = address_of(field);
    check_operand(field, address);
    push_address(address);
    push(static_cast<int64_t>(field.buffer->type.scalar));
  }
  void buffers(std::string_view /*name*/, std::vector<ir::BufferRef>& field, ir::Access /*access*/) override {
    push(std::ssize(field));
    for (const ir::BufferRef& buffer : field) {
      push_address(base_of(*buffer));
      push(buffer->bytes());
    }
  }
  void number(std::string_view /*name*/, int64_t& field) override { push(field); }
  void flag(std::string_view /*name*/, bool& field) override { push(field ? 1 : 0); }
  void dtype(std::string_view /*name*/, DType& field) override { push(static_cast<int64_t>(field.scalar)); }
  void option(std::string_view /*name*/, int& field, std::span<const std::string_view> /*names*/) override {
    push(field);
  }

  std::vector<DeviceCode::Site>& sites_;
  std::map<std::tuple<const SourceFile*, int, int, std::string>, size_t> site_indices_;
  std::set<const ir::Buffer*> lent_;  ///< The Local buffers that a wgmma names.
  /// A thread may be spinning until another changes a value. The simulator yields at every atomic by itself.
  bool yields_at_atomics_ = !unit_.target.simulated && ir::contains<ir::Loop>(unit_.kernel.body);
  const ir::Stmt* visited_ = nullptr;
  Value* arguments_ = nullptr;
  Value* thread_ = nullptr;
  Value* shared_ = nullptr;
  llvm::AllocaInst* operands_ = nullptr;  ///< One array for every call, as long as the longest needs.
  size_t most_words_ = 1;
  std::vector<Value*> words_;
};

}  // namespace

const std::string& host_features() {
  static const std::string kList = join(features(), ",");
  return kList;
}

Machine host_machine(const Target& target) {
  // The simulator's time goes into its checks, so better code would not repay the time taken to compile it.
  return {"x86_64-unknown-linux-gnu", "x86-64",
          join(features(), ",", [](const std::string& name) { return "+" + name; }), !target.simulated};
}

void emit_for_host(const Unit& unit, std::vector<DeviceCode::Site>& sites) { HostEmitter(unit, sites).run(); }

}  // namespace tilert::codegen
