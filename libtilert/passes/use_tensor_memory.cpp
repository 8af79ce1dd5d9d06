// A gemm into a fragment accumulates in a twin of it in tensor memory. The two are copied to each other around the
// outermost loop in which nothing but such gemms touches the fragment.

#include <map>

#include "passes/analysis/gemm_plan.h"
#include "passes/analysis/tensor_memory.h"
#include "passes/expand.h"
#include "passes/gemm_operands.h"
#include "passes/passes.h"
#include "passes/without_tensor_memory.h"

namespace tilert::passes {
namespace {

constexpr std::string_view kInstruction = "tcgen05";
constexpr int64_t kDepthBytes = 32;

Gemm* gemm_in(Stmt& stmt) { return stmt.is<StartGemm>() ? &stmt.as<StartGemm>()->gemm : stmt.as<Gemm>(); }

bool awaits_twin(const Stmt& stmt) {
  const auto* gemm = stmt.as<Gemm>();
  return gemm != nullptr && gemm->atom == kInstruction && !is_in_tensor_memory(gemm->c);
}

class TensorMemoryUser {
 public:
  explicit TensorMemoryUser(Context& context)
      : context_(context), is_paired_(works_in_pairs(context.kernel)), may_exit_(contains<Exit>(context.kernel.body)) {}

  void run() {
    widen_accumulators();
    free_columns_ = context_.target.tensor_memory_columns - tensor_columns(context_.kernel);
    context_.expand_each([&](Stmt stmt, Block& out) { out = choose(std::move(stmt)); });
    place_twins(context_.kernel.body);
    context_.expand_each([&](Stmt stmt, Block& out) { out = through_fragment(std::move(stmt)); });
  }

 private:
  /// A float16 sum would take a whole column too.
  void widen_accumulators() {
    std::vector<BufferRef> narrow;
    walk(context_.kernel.body, [&](Stmt& stmt) {
      const Gemm* gemm = gemm_in(stmt);
      if (gemm != nullptr && is_in_tensor_memory(gemm->c) && gemm->c.buffer->type == kFloat16)
        add_once(narrow, gemm->c.buffer);
    });
    for (const BufferRef& buffer : narrow) {
      const BufferRef wide =
          context_.kernel.allocate(buffer->name, kFloat32, Scope::TensorMemory, buffer->extents(), buffer->location);
      BufferSwap(buffer, wide).rewrite(context_.kernel.body);
    }
  }

  Block choose(Stmt stmt) {
    if (const auto* copy = stmt.as<CopyScales>()) context_.kernel.allocation(copy->from.buffer).swizzle_bytes = 0;
    Gemm* gemm = gemm_in(stmt);
    if (gemm == nullptr || is_private(context_, stmt)) return {std::move(stmt)};
    const bool is_asked = is_in_tensor_memory(gemm->c);
    if (!is_asked && (context_.options.plain || gemm->metadata.buffer || gemm->a_scales.buffer))
      return {std::move(stmt)};

    OperandMover mover(context_, stmt.location);
    if (gemm->metadata.buffer) mover.make_dense(*gemm);
    const bool a_may_stay = is_in_tensor_memory(gemm->a) || (!is_asked && is_whole_matrix_fragment(gemm->a));
    if (gemm->transpose_a || !a_may_stay) to_shared(mover, gemm->a);
    to_shared(mover, gemm->b);
    std::string reason = obstacle(stmt.is<StartGemm>() ? *stmt.as<StartGemm>() : StartGemm{*gemm});
    if (reason.empty() && !is_asked) reason = twin_obstacle(*gemm);
    if (reason.empty()) {
      context_.remark(stmt.location, "gemm: {}, in tensor memory", kInstruction);
      gemm->atom = kInstruction;
      if (!is_asked) take_fragments(mover, *gemm);
    } else if (is_asked) {
      throw Error(ErrorCode::Unsupported, format("tcgen05 cannot do this gemm, since {}", reason), stmt.location);
    } else {
      context_.remark(stmt.location, "gemm: not {}, since {}", kInstruction, reason);
    }
    return mover.around(std::move(stmt));
  }

  void to_shared(OperandMover& mover, Region& operand) {
    if (is_in_tensor_memory(operand)) mover.replace(operand, Scope::Shared, operand.buffer->type, Access::Read);
    mover.to_shared(operand);
    if (!context_.options.plain || operand.buffer->scope != Scope::Shared) return;
    if (context_.kernel.allocation(operand.buffer).keeps_layout) return;
    // The kernel has asked for the instruction, so even its plain lowering must lay the tile out for that.
    const SharedLayout layout = context_.shared_layout(operand.buffer);
    context_.kernel.allocation(operand.buffer).swizzle_bytes =
        SharedLayout::widest(layout.rows, layout.columns, layout.element_bytes).swizzle_bytes;
  }

  /// Empty if there is none.
  std::string obstacle(const StartGemm& op) const {
    const Gemm& gemm = op.gemm;
    const DType input = gemm.a.buffer->type;
    if (!tensor_kind(input, gemm.c.buffer->type))
      return format("it does not sum {} in {}", input.name(), gemm.c.buffer->type.name());
    if (op.paired != is_paired_) return "the kernel has other gemms that use pairs of blocks";
    const bool takes_64_rows = !op.paired && !gemm.a_scales.buffer;
    if (gemm.m() % kTensorLanes != 0 && (gemm.m() != kTensorLanes / 2 || !takes_64_rows))
      return format("it takes {}a multiple of 128 rows", takes_64_rows ? "64 or " : "");
    const int64_t depth = kDepthBytes / input.bytes();
    for (const auto& [operand, is_mn_major] : {std::pair(&gemm.a, gemm.transpose_a), {&gemm.b, !gemm.transpose_b}}) {
      if (std::string reason = operand_obstacle(*operand, is_mn_major, depth); !reason.empty()) return reason;
    }
    if (gemm.k() % depth != 0 || tensor_instruction_columns(context_, op) == 0)
      return format("no shape of it divides {} x {} x {}", gemm.m(), gemm.n(), gemm.k());
    return is_in_tensor_memory(gemm.c) ? tensor_region_obstacle(gemm.c) : std::string();
  }

  std::string operand_obstacle(const Region& operand, bool is_mn_major, int64_t depth) const {
    if (operand.buffer->scope == Scope::Fragment) return {};
    if (operand.buffer->scope == Scope::Local) return "an operand is local";
    if (is_in_tensor_memory(operand)) return tensor_region_obstacle(operand);
    if (is_mn_major && operand.buffer->type == kFloat32)
      return format("the rows of {} do not run along k", operand.buffer->name);
    return descriptor_obstacle(context_, operand, is_mn_major, depth);
  }

  std::string twin_obstacle(const Gemm& gemm) const {
    if (!context_.threads().come_in_groups_of(kWarpGroupThreads)) return "it takes threads in groups of 128";
    if (may_exit_) return "a thread may end before the memory is freed";
    const bool has_room = twins_.contains(gemm.c.buffer) && is_whole_matrix_fragment(gemm.c) &&
                          context_.layout_of(gemm.c.buffer) == layout_for(gemm.c);
    return has_room || columns_of(gemm.c) <= free_columns_ ? "" : "tensor memory is full";
  }

  static int64_t columns_of(const Region& matrix) {
    return tensor_columns(matrix.buffer->type, constant_extents(matrix));
  }

  FragmentLayout layout_for(const Region& matrix) const {
    const std::vector<int64_t> extents = constant_extents(matrix);
    return tensor_fragment_layout(matrix.buffer->type, extents.end()[-2], extents.back(), context_.threads().count)
        .canonical();
  }

  void take_fragments(OperandMover& mover, Gemm& gemm) {
    mover.to_registers(gemm.c, layout_for(gemm.c), gemm.clear.is_integer(1) ? Access::Write : Access::Update);
    if (const BufferRef& sum = gemm.c.buffer; !twins_.contains(sum)) {
      twins_[sum] = context_.kernel.allocate(sum->name, sum->type, Scope::TensorMemory, sum->extents(), sum->location);
      free_columns_ -= columns_of(gemm.c);
    }
    if (gemm.a.buffer->scope != Scope::Fragment) return;
    // Bytes are not held as an accumulator holds them, so they would pass through shared memory anyway.
    const bool fits = gemm.a.buffer->type.bytes() > 1 && columns_of(gemm.a) <= free_columns_ &&
                      !mover.conflicts(gemm.a.buffer, layout_for(gemm.a));
    if (fits) free_columns_ -= columns_of(gemm.a);
    mover.replace(gemm.a, fits ? Scope::TensorMemory : Scope::Shared, gemm.a.buffer->type, Access::Read);
  }

  /// The fragments that the statement, a gemm or a loop, touches only as the sums of gemms that await a twin.
  static std::vector<BufferRef> summed_in(const Stmt& stmt) {
    std::vector<BufferRef> sums;
    if (!is_among(stmt, OpList<Gemm, For, Loop>{}) || any_within(stmt, std::mem_fn(&Stmt::is<Team>))) return sums;
    any_within(stmt, [&](const Stmt& each) {
      if (awaits_twin(each)) sums.push_back(each.as<Gemm>()->c.buffer);
      return false;
    });
    const std::vector<Touch> all = touches(stmt);
    std::vector<BufferRef> alone;
    for (const BufferRef& sum : sums) {
      if (stmt.is<Gemm>() || std::ranges::count(all, sum, &Touch::buffer) == std::ranges::count(sums, sum))
        add_once(alone, sum);
    }
    return alone;
  }

  void place_twins(Block& block) {
    Block result;
    for (Stmt& stmt : block) {
      Block after;
      for (const BufferRef& sum : summed_in(stmt)) {
        const Region twin = Region::whole(twins_.at(sum));
        auto* gemm = stmt.as<Gemm>();
        if (gemm == nullptr || !gemm->clear.is_integer(1))
          result.emplace_back(Copy{Region::whole(sum), twin}, stmt.location);
        gemm != nullptr ? void(gemm->c = twin) : BufferSwap(sum, twin.buffer).rewrite(stmt);
        after.emplace_back(Copy{twin, Region::whole(sum)}, stmt.location);
      }
      for (Block* inner : blocks_of(stmt)) place_twins(*inner);
      result.push_back(std::move(stmt));
      append(result, std::move(after));
    }
    block = std::move(result);
  }

  /// Leaves only copies between tensor memory and a whole fragment of its type, laid out for that.
  Block through_fragment(Stmt stmt) {
    if (const auto* fill = stmt.as<Fill>(); fill != nullptr && is_in_tensor_memory(fill->to)) {
      const Region fragment = fragment_for(fill->to, stmt.location);
      return {Fill{fragment, cast(fill->value, fragment.buffer->type)}, Copy{fragment, fill->to}};
    }
    const auto* copy = stmt.as<Copy>();
    if (copy == nullptr || (!is_in_tensor_memory(copy->from) && !is_in_tensor_memory(copy->to))) {
      if (!is_for_tensor_unit(stmt) && !stmt.is<TensorAddress>()) refuse_tensor_memory(stmt);
      return {std::move(stmt)};
    }
    const bool loads = is_in_tensor_memory(copy->from);
    const Region& tile = loads ? copy->from : copy->to;
    const Region& other = loads ? copy->to : copy->from;
    if (copy->atomic_add && is_in_tensor_memory(copy->to)) refuse_tensor_memory(stmt);
    require_movable(tile, stmt.location);
    if (is_whole_matrix_fragment(other) && other.buffer->type == tile.buffer->type && !copy->atomic_add &&
        !OperandMover(context_, stmt.location).conflicts(other.buffer, layout_for(tile))) {
      context_.kernel.allocation(other.buffer).layout = layout_for(tile);
      return {std::move(stmt)};
    }
    const Region fragment = fragment_for(tile, stmt.location);
    const Copy rest{.from = fragment, .to = copy->to, .atomic_add = copy->atomic_add};
    Block result{Copy{copy->from, fragment}};
    append(result, loads ? through_fragment(Stmt(rest, stmt.location)) : Block{rest});
    return result;
  }

  Region fragment_for(const Region& tile, const Location& location) {
    require_movable(tile, location);
    const FragmentLayout layout = layout_for(tile);
    const BufferRef fragment =
        context_.temporary(tile.buffer->name + "_moved", tile.buffer->type, Scope::Fragment, layout.shape, location);
    context_.kernel.allocation(fragment).layout = layout;
    return Region::whole(fragment);
  }

  void require_movable(const Region& tile, const Location& location) const {
    std::string reason = tensor_region_obstacle(tile);
    if (const Threads threads = context_.threads(); !threads.come_in_groups_of(kWarpGroupThreads))
      reason =
          format("that takes whole groups of 128 threads, not those from {} up to {}", threads.first, threads.end());
    if (!reason.empty())
      throw Error(ErrorCode::Unsupported, format("tensor memory cannot be copied here, since {}", reason), location);
  }

  static void refuse_tensor_memory(const Stmt& stmt) {
    for (const Touch& touch : touches_of_step(stmt)) {
      if (touch.buffer->scope != Scope::TensorMemory) continue;
      throw Error(ErrorCode::Unsupported,
                  format("{} is in tensor memory, which only copies and gemms can reach", touch.buffer->name),
                  stmt.location)
          .note("T.copy it to a fragment first");
    }
  }

  Context& context_;
  bool is_paired_;
  bool may_exit_;
  int64_t free_columns_ = 0;
  std::map<BufferRef, BufferRef> twins_;
};

}  // namespace

void use_tensor_memory(Context& context) {
  const bool is_paired = works_in_pairs(context.kernel);
  walk(context.kernel.body, [&](Stmt& stmt) {
    if (auto* copy = stmt.as<StartCopy>()) copy->paired = copy->paired && is_paired;
  });
  context.target.tensor_memory_columns > 0 ? TensorMemoryUser(context).run() : do_without_tensor_memory(context);
}

}  // namespace tilert::passes
