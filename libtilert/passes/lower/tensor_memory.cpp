#include "passes/lower/tensor_memory.h"

#include <numeric>

#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"
#include "passes/lower/shared_operand.h"

namespace tilert::passes {
namespace {

constexpr auto kReader = SharedOperand::Reader::Tcgen05;
constexpr int64_t kDepthBytes = 32;

int64_t type_code(DType input) {
  if (input == kFloat32) return 2;
  return input == kBFloat16 || input == kFloat8E5M2 || input == kInt8 ? 1 : 0;
}

/// The instruction descriptor, without the choice of scales.
int64_t describe_instruction(const StartGemm& op, int64_t rows, int64_t columns) {
  const Gemm& gemm = op.gemm;
  const int64_t input = type_code(gemm.a.buffer->type);
  const int64_t sum = gemm.c.buffer->type == kInt32 ? 2 : 1;
  constexpr int64_t kPowerOfTwoScales = 1 << 23;
  return (gemm.a_scales.buffer ? kPowerOfTwoScales : sum << 4) | input << 7 | input << 10 |
         (gemm.transpose_a ? 1 << 15 : 0) | (gemm.transpose_b ? 0 : 1 << 16) | columns / 8 << 17 |
         (op.paired ? 2 * rows : rows) / 16 << 24;
}

class TensorLowering {
 public:
  TensorLowering(Context& context, std::optional<TensorAllocate> allocation)
      : context_(context), allocation_(std::move(allocation)), is_paired_(allocation_ && allocation_->paired) {}

  Block lower(Stmt stmt) {
    if (const auto* op = stmt.as<StartGemm>()) return by_issuer(multiply(*op));
    if (const auto* op = stmt.as<CopyScales>()) return by_issuer(copy_scales(*op));
    if (const auto* op = stmt.as<ArriveAfterGemms>()) {
      const Expr pair = binary(ExprKind::Shl, constant(3), context_.kernel.cluster_rank() / 2 * 2);
      return by_issuer({TensorCommit{op->barrier, op->paired ? pair : Expr(), is_paired_}});
    }
    if (const auto* op = stmt.as<TensorAddress>()) return {Let{op->result, address_of(op->of)}};
    if (const auto* copy = stmt.as<Copy>()) return move(*copy);
    if (auto* op = stmt.as<TensorMma>()) op->tiles.clear();
    return stmt.is<GemmWait>() ? Block() : Block{std::move(stmt)};
  }

 private:
  Expr address_of(const Element& element) const {
    return load(allocation_->address) + (tensor_offset_of(element) + context_.kernel.allocation(element.buffer).offset);
  }

  Expr first_address(Block& out, const Region& region) const {
    return let(out, "address", address_of({region.buffer, region.origin}));
  }

  static Expr step_in(const Region& region, const Expr& row, const Expr& column) {
    Element from_start{region.buffer, Indices(region.origin.size() - 2, constant(0))};
    from_start.indices.insert(from_start.indices.end(), {row, column});
    return tensor_offset_of(from_start);
  }

  /// Under an election the assembler knows that one thread runs, and keeps the operands in uniform registers.
  Block by_issuer(Block body) {
    const Threads threads = context_.threads();
    if (!threads.come_in_groups_of(kWarpThreads)) return when(equal(threads.index, 0), std::move(body));
    const Var elected = variable("elected", kBool);
    const Expr is_first_warp =
        threads.count == kWarpThreads ? boolean(true) : equal(uniform_warp(context_), threads.first / kWarpThreads);
    return when(is_first_warp, {Elect{elected}, If{elected, std::move(body)}});
  }

  Block multiply(const StartGemm& op) const {
    const Gemm& gemm = op.gemm;
    const SharedOperand a{gemm.a, gemm.transpose_a, constant(0)};
    const SharedOperand b{gemm.b, !gemm.transpose_b, constant(0)};
    const bool a_is_shared = !is_in_tensor_memory(gemm.a);
    const int64_t rows = std::min(gemm.m(), kTensorLanes);
    const int64_t columns = tensor_instruction_columns(context_, op);

    Block out;
    const Expr keeps = let(out, "keeps", logical_not(gemm.clear));
    const Expr a_first =
        a_is_shared ? let(out, "a_descriptor", a.descriptor(context_, kReader)) : first_address(out, gemm.a);
    const Expr b_first = let(out, "b_descriptor", b.descriptor(context_, kReader));
    const Expr c_first = first_address(out, gemm.c);
    const Expr a_scales = gemm.a_scales.buffer ? first_address(out, gemm.a_scales) : Expr();
    const Expr b_scales = gemm.b_scales.buffer ? first_address(out, gemm.b_scales) : Expr();
    for (int64_t k = 0; k < gemm.k(); k += kDepthBytes / gemm.a.buffer->type.bytes()) {
      Expr instruction = constant(describe_instruction(op, rows, columns), kUInt32);
      if (a_scales) {
        const auto factor = [&](int64_t run) { return cast((op.first_k + k) / run % 4, kUInt32); };
        instruction = instruction | factor(op.a_run) * (1 << 29) | factor(op.b_run) * (1 << 4);
      }
      for (int64_t m = 0; m < gemm.m(); m += rows) {
        for (int64_t n = 0; n < gemm.n(); n += columns) {
          out.emplace_back(TensorMma{
              .kind = tensor_kind(gemm.a.buffer->type, gemm.c.buffer->type).value(),
              .c_address = c_first + step_in(gemm.c, constant(m), constant(n)),
              .a_descriptor = a_is_shared ? a_first + a.descriptor_step(context_, m, k) : Expr(),
              .a_address = a_is_shared ? Expr() : a_first + step_in(gemm.a, constant(m), constant(k)),
              .b_descriptor = b_first + b.descriptor_step(context_, n, k),
              .instruction = instruction,
              .accumulate = k == 0 ? keeps : boolean(true),
              .a_scales = a_scales ? a_scales + m / kWarpThreads : Expr(),
              .b_scales = b_scales,
              .paired = op.paired,
          });
        }
      }
    }
    return out;
  }

  Block copy_scales(const CopyScales& op) const {
    // Not swizzled, with each 8 rows of 16 bytes right after the last.
    constexpr int64_t kFields = int64_t{8} << 32 | int64_t{1} << 46;
    Block out;
    const Expr first = first_address(out, op.to);
    for (int64_t word = 0; word < product(constant_extents(op.from)); word += kTensorLanes) {
      const Expr address =
          shared_address(op.from.buffer, panel_offset(context_, element_at(op.from, {constant(word)})));
      out.emplace_back(
          TensorCopy{first + word / kWarpThreads, cast(address / 16 % 0x4000, kUInt64) + kFields, is_paired_});
    }
    return out;
  }

  /// Each warp moves its strips of 16 rows.
  Block move(const Copy& copy) {
    constexpr int64_t kLaneDigits = 2;
    constexpr int64_t kMostSteps = 16;
    const bool loads = is_in_tensor_memory(copy.from);
    const Region& tile = loads ? copy.from : copy.to;
    const BufferRef& fragment = (loads ? copy.to : copy.from).buffer;
    const Threads threads = context_.threads();
    const FragmentLayout layout =
        tensor_fragment_layout(fragment->type, fragment->extents()[0], fragment->extents()[1], threads.count);
    const layout::Digit& steps = layout.registers[2];
    const int64_t bits = steps.stride * fragment->type.bits();
    const int64_t count = std::gcd(steps.extent, kMostSteps);
    const Placement place({layout.shape, {layout.threads.begin() + kLaneDigits, layout.threads.end()}});

    Block out = place.define_thread_digits(uniform_warp(context_) - threads.first / kWarpThreads);
    const Expr first = first_address(out, tile);
    Block moves;
    for (int64_t number = 0; number < layout.register_count(); number += count * steps.stride / 2) {
      const std::vector<int64_t> corner = layout.coordinate(0, number);
      const Element registers{fragment, constants(corner)};
      const Expr address = first + step_in(tile, place.coordinates[0] + corner[0], place.coordinates[1] + corner[1]);
      moves.push_back(loads ? Stmt(TensorLoad{registers, address, bits, count})
                            : Stmt(TensorStore{registers, address, bits, count}));
    }
    append(out, when(loads ? boolean(true) : place.is_first_replica, std::move(moves)));
    return out;
  }

  Context& context_;
  std::optional<TensorAllocate> allocation_;
  bool is_paired_;
};

/// A block waits for columns that another holds. If that may in turn be waiting for a block of its own cluster or grid,
/// both could wait for ever; so each takes enough shared memory to keep out those for which no columns are left.
void limit_residents(Context& context, int64_t columns) {
  Kernel& kernel = context.kernel;
  if (kernel.cluster_blocks() == 1 && !contains<GridBarrier>(kernel.body)) return;
  const int64_t residents = context.target.tensor_memory_columns / columns;
  kernel.shared_bytes = std::max(kernel.shared_bytes, context.target.max_shared_bytes / (residents + 1) + 1024);
}

}  // namespace

void lower_tensor_memory(Context& context) {
  if (context.target.tensor_memory_columns == 0) return;
  std::optional<TensorAllocate> allocation;
  walk(context.kernel.body, [&](const Stmt& stmt) {
    if (stmt.is<TensorAllocate>()) allocation = *stmt.as<TensorAllocate>();
  });
  if (allocation) limit_residents(context, allocation->columns);
  TensorLowering lowering(context, allocation);
  context.expand_each([&](Stmt stmt, Block& out) { out = lowering.lower(std::move(stmt)); });
  std::erase_if(context.kernel.allocations,
                [](const Allocation& each) { return each.buffer->scope == Scope::TensorMemory; });
}

}  // namespace tilert::passes
