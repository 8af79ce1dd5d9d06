#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "codegen/emitter.h"
#include "ir/hardware_ops.h"
#include "ir/matrix_ops.h"
#include "ir/tensor_memory_ops.h"

namespace tilert::codegen {

/// Spells each hardware op in PTX: as an intrinsic where LLVM has one for every version of PTX, else as assembly.
class Instructions {
 public:
  Instructions(Emitter& emitter, const Unit& unit);

  void emit(const ir::Stmt& stmt) {
    dispatch(stmt, ir::OpList<ir::Barrier, ir::SyncWarp>{});
    dispatch(stmt, ir::HardwareOps{});
    dispatch(stmt, ir::MatrixOps{});
    dispatch(stmt, ir::TensorHardwareOps{});
  }

  std::vector<Value*> tensor_maps;

 private:
  using Values = llvm::SmallVector<Value*, 8>;

  /// Neighbouring 32-bit registers in a Local buffer.
  struct Registers {
    Value* address;
    DType element;
    int64_t count;
  };

  template <ir::Op... Ops>
  void dispatch(const ir::Stmt& stmt, ir::OpList<Ops...> /*list*/) {
    ((stmt.is<Ops>() ? emit(*stmt.as<Ops>()) : void()), ...);
  }

  // thread_instructions.cpp
  void emit(const ir::Barrier& op);
  void emit(const ir::BarrierCount& op);
  void emit(const ir::SyncWarp& op);
  void emit(const ir::Shuffle& op);
  void emit(const ir::Ballot& op);
  void emit(const ir::Match& op);
  void emit(const ir::ActiveLanes& op);
  void emit(const ir::Elect& op);
  void emit(const ir::Exit& op);
  void emit(const ir::AtomicLoad& op);
  void emit(const ir::AtomicStore& op);
  void emit(const ir::Print& op);
  void emit(const ir::MbarrierInit& op);
  void emit(const ir::MbarrierArrive& op);
  void emit(const ir::MbarrierExpect& op);
  void emit(const ir::MbarrierWait& op);
  void emit(const ir::SetRegisters& op);
  void emit(const ir::ClusterArrive& op);
  void emit(const ir::ClusterWait& op);
  void emit(const ir::RemoteLoad& op);
  void emit(const ir::RemoteStore& op);
  void emit(const ir::GridBarrier& op);
  void emit(const ir::StartNextKernel& op);
  void emit(const ir::AwaitPreviousKernel& op);
  /// In the block of that rank, if one is given.
  Value* address_in_cluster(const ir::Element& element, const ir::Expr& block);

  // matrix_instructions.cpp
  void emit(const ir::Mma& op);
  void emit(const ir::SparseMma& op);
  void emit(const ir::ScaledMma& op);
  void emit(const ir::BitMma& op);
  void multiply_doubles(const ir::Mma& op);
  /// A lane's share of an operand that has so many elements in all.
  Registers share_of(const ir::Element& first, int64_t elements);
  /// `extras` are single registers, which `tail` spells after the other operands.
  void assemble_mma(const std::string& name, const ir::Mma& op, int64_t a_elements, llvm::ArrayRef<ir::Element> extras,
                    const std::function<std::string(int64_t first_extra)>& tail);
  static std::string_view ptx_name(DType type, bool is_input);

  // tensor_instructions.cpp
  void emit(const ir::TensorAllocate& op);
  void emit(const ir::TensorFree& op);
  void emit(const ir::TensorLoad& op);
  void emit(const ir::TensorStore& op);
  void emit(const ir::TensorCopy& op);
  void emit(const ir::TensorMma& op);
  void emit(const ir::TensorCommit& op);
  void emit(const ir::CancelCluster& op);
  void emit(const ir::QueryCancellation& op);
  Value* tensor_pointer(const ir::Expr& address);

  // instructions.cpp
  void emit(const ir::LoadMatrix& op);
  void emit(const ir::StoreMatrix& op);
  void emit(const ir::CpAsync& op);
  void emit(const ir::CpAsyncCommit& op);
  void emit(const ir::CpAsyncWait& op);
  void emit(const ir::CpAsyncArrive& op);
  void emit(const ir::FenceProxyAsync& op);
  void emit(const ir::PrefetchTensorMap& op);
  void emit(const ir::TmaLoad& op);
  void emit(const ir::TmaStore& op);
  void emit(const ir::TmaStoreCommit& op);
  void emit(const ir::TmaStoreWait& op);
  void emit(const ir::BulkCopy& op);
  void emit(const ir::WgmmaFence& op);
  void emit(const ir::Wgmma& op);
  void emit(const ir::WgmmaCommit& op);
  void emit(const ir::WgmmaWait& op);

  /// "$3, $4, $5".
  static std::string operand_list(int64_t first, int64_t count);
  Value* value_of(const ir::Expr& expr) { return emitter_.evaluate(expr).value; }
  Registers registers(const ir::Element& first, int64_t count);
  llvm::Type* word_type(const Registers& registers);
  /// Appends the registers to `values`, each as a `type`.
  void read(const Registers& registers, llvm::Type* type, Values& values);
  /// Takes them from the fields of `result`, from `first` on, or from the whole of it if it has none.
  void write(const Registers& registers, Value* result, unsigned first = 0);
  /// `text` names the `updated` registers as $0 onwards, and the inputs from twice their count.
  void assemble(const std::string& text, llvm::ArrayRef<Registers> updated, llvm::ArrayRef<Value*> inputs);
  void forget_before_fence(const ir::Element& first, int64_t count);
  void settle_before_fence(const ir::Element& first, int64_t count);
  Values coordinates(const std::vector<ir::Expr>& expressions);

  Emitter& emitter_;
  Builder& b_;
  const Target& target_;
  /// An mbarrier orders ordinary accesses to other blocks' memory only at a wider scope, which costs more.
  bool has_remote_accesses_;
  llvm::Instruction* wgmma_fence_ = nullptr;  ///< The latest.
  std::set<std::pair<const ir::Buffer*, int64_t>> settled_;
};

}  // namespace tilert::codegen
