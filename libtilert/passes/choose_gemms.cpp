#include <algorithm>
#include <functional>
#include <set>
#include <tuple>

#include "passes/analysis/gemm_plan.h"
#include "passes/build.h"
#include "passes/expand.h"
#include "passes/gemm_operands.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

bool is_dense(const Gemm& gemm) { return !gemm.metadata.buffer && !gemm.a_scales.buffer; }

bool takes_operands(const MatrixAtom& atom, const Gemm& gemm) {
  if (atom.input != gemm.a.buffer->type || atom.accumulator != gemm.c.buffer->type) return false;
  if (!atom.scales) return !gemm.a_scales.buffer && atom.metadata.has_value() == (gemm.metadata.buffer != nullptr);
  const auto suits = [&](const Region& scales) {
    return scales.buffer && scales.buffer->type == atom.scales->type &&
           constant_extents(scales).back() * atom.k() == gemm.k() * atom.scales->a.shape[1];
  };
  return suits(gemm.a_scales) && suits(gemm.b_scales);
}

/// A fragment, and those of its shape that copies and loops tie to it, which had better all have one layout.
std::set<BufferRef> kin_of(const Kernel& kernel, const BufferRef& fragment) {
  std::set<BufferRef> kin{fragment};
  for (size_t known = 0; known < kin.size();) {
    known = kin.size();
    walk(kernel.body, [&](const Stmt& stmt) {
      const std::vector<Touch> all = stmt.is<Copy>() || stmt.is<Parallel>() ? touches(stmt) : std::vector<Touch>();
      if (std::ranges::none_of(all, [&](const Touch& touch) { return kin.contains(touch.buffer); })) return;
      for (const Touch& touch : all) {
        if (touch.buffer->scope == Scope::Fragment && touch.buffer->extents() == fragment->extents())
          kin.insert(touch.buffer);
      }
    });
  }
  return kin;
}

/// Along m (0) and n (1), if the operand's rows run that way. That changes c's layout, so every other gemm that takes
/// the same values from registers must agree.
std::vector<int> dims_to_interleave(const Context& context, const Gemm& gemm) {
  if (!interleaves(context.target) || gemm.c.buffer->scope != Scope::Fragment) return {};
  std::vector<int> dims{0, 1};
  const std::set<BufferRef> kin = kin_of(context.kernel, gemm.c.buffer);
  walk(context.kernel.body, [&](const Stmt& stmt) {
    const auto* other = stmt.as<Gemm>();
    if (other == nullptr) return;
    if (kin.contains(other->a.buffer)) dims.clear();
    if (!kin.contains(other->c.buffer)) return;
    if (!other->transpose_a) std::erase(dims, 0);
    if (other->transpose_b) std::erase(dims, 1);
  });
  return dims;
}

/// Chooses for one gemm, and collects the copies that must go around it.
class GemmChooser {
 public:
  GemmChooser(Context& context, Stmt stmt)
      : context_(context),
        stmt_(std::move(stmt)),
        gemm_(*stmt_.as<Gemm>()),
        mover_(context, stmt_.location),
        interleaved_dims_(dims_to_interleave(context, gemm_)) {}

  Block run() {
    if (context_.is_collapsed()) {
      mover_.make_dense(gemm_);
      return mover_.around(std::move(stmt_));
    }
    if (gemm_.transpose_a || !is_whole_matrix_fragment(gemm_.a)) mover_.to_shared(gemm_.a);
    mover_.to_shared(gemm_.b);
    if (needs_wider_sum()) mover_.replace(gemm_.c, Scope::Fragment, kFloat32, c_access());
    std::optional<GemmPlan> plan = choose();
    if (!plan && !is_dense(gemm_)) {
      mover_.make_dense(gemm_);
      interleaved_dims_.clear();
      plan = choose();
    }
    plan ? follow(*plan) : mover_.to_shared(gemm_.a);
    return mover_.around(std::move(stmt_));
  }

 private:
  Access c_access() const { return gemm_.clear.is_integer(1) ? Access::Write : Access::Update; }

  /// The plain loops, too, add up a narrow c in float32 and round it once.
  bool needs_wider_sum() const {
    const DType sum = gemm_.c.buffer->type;
    const auto has_atom = [&](DType accumulator) {
      return std::ranges::any_of(context_.target.atoms, [&](const MatrixAtom& atom) {
        return atom.input == gemm_.a.buffer->type && atom.accumulator == accumulator;
      });
    };
    return !context_.options.plain && sum.is_float() && sum.bits() == 16 && !has_atom(sum) && has_atom(kFloat32);
  }

  void follow(const GemmPlan& plan) {
    const MatrixAtom& atom = *plan.atom;
    gemm_.atom = atom.name;
    gemm_.groups_m = plan.groups_m;
    gemm_.groups_n = plan.groups_n;
    mover_.to_registers(gemm_.c, plan.c_layout(), c_access());
    if (gemm_.a.buffer->scope == Scope::Fragment) mover_.to_registers(gemm_.a, plan.a_layout(), Access::Read);
    if (atom.metadata) mover_.to_registers(gemm_.metadata, plan.along_rows(*atom.metadata), Access::Read);
    if (!atom.scales) return;
    mover_.to_registers(gemm_.a_scales, plan.along_rows(atom.scales->a), Access::Read);
    mover_.to_registers(gemm_.b_scales, plan.along_columns(atom.scales->b), Access::Read);
  }

  /// Best first. An a in registers has usually been another gemm's accumulator, whose layout it had better keep.
  std::vector<std::reference_wrapper<const MatrixAtom>> candidates() const {
    std::vector<std::reference_wrapper<const MatrixAtom>> atoms;
    for (const MatrixAtom& atom : context_.target.atoms) {
      if (takes_operands(atom, gemm_)) atoms.emplace_back(atom);
    }
    if (gemm_.a.buffer->scope != Scope::Fragment) return atoms;
    std::ranges::stable_partition(atoms, [&](const MatrixAtom& atom) {
      return std::ranges::any_of(context_.kernel.allocations, [&](const Allocation& other) {
        return other.layout && other.layout->shape == gemm_.a.buffer->extents() && other.layout->run() == atom.a.run();
      });
    });
    return atoms;
  }

  std::optional<GemmPlan> choose() {
    if (context_.options.plain) return std::nullopt;
    std::string declined;
    for (const MatrixAtom& atom : candidates()) {
      std::string reason = obstacle(atom);
      if (reason.empty()) {
        if (std::optional<GemmPlan> plan = best_split(atom)) {
          context_.remark(
              stmt_.location, "gemm: {} on {} x {} groups of {} threads{}{}", atom.name, plan->groups_m, plan->groups_n,
              atom.threads(),
              plan->repeats > 1 ? ", which the others repeat, since the tile does not divide among all" : "", declined);
          return plan;
        }
        reason = "no width of it divides the tile";
      }
      declined += format("; not {}, since {}", atom.name, reason);
    }
    context_.remark(stmt_.location, "gemm: {}{}", is_dense(gemm_) ? "plain loops" : "its operands are made dense",
                    declined.empty() ? ", since no matrix instruction takes these types" : declined);
    return std::nullopt;
  }

  /// Empty if there is none.
  std::string obstacle(const MatrixAtom& atom) const {
    if (!context_.threads().come_in_groups_of(atom.threads()))
      return format("it takes threads in groups of {}", atom.threads());
    if (gemm_.m() % atom.m() != 0 || gemm_.n() % atom.n() != 0 || gemm_.k() % atom.k() != 0) {
      return format("it does not divide {} x {} x {}", gemm_.m(), gemm_.n(), gemm_.k());
    }
    if (gemm_.a.buffer->scope == Scope::Local || gemm_.b.buffer->scope == Scope::Local) return "an operand is local";
    if (atom.kind == MatrixAtom::Kind::Warp) return {};
    std::string reason = warp_group_obstacle(gemm_.b, !gemm_.transpose_b, atom.k());
    if (reason.empty() && gemm_.a.buffer->scope == Scope::Shared)
      return warp_group_obstacle(gemm_.a, gemm_.transpose_a, atom.a.shape[1]);
    return reason;
  }

  std::string warp_group_obstacle(const Region& operand, bool is_mn_major, int64_t depth) const {
    if (is_mn_major && operand.buffer->type.bytes() != 2)
      return format("the rows of {} do not run along k", operand.buffer->name);
    return descriptor_obstacle(context_, operand, is_mn_major, depth);
  }

  std::optional<GemmPlan> best_split(const MatrixAtom& atom) const {
    const int64_t groups = context_.threads().count / atom.threads();
    std::optional<GemmPlan> best;
    for (int64_t along_m = 1; along_m <= groups; ++along_m) {
      for (int64_t along_n = 1; along_m * along_n <= groups; ++along_n) {
        const bool divides = groups % (along_m * along_n) == 0 && gemm_.m() % (along_m * atom.m()) == 0 &&
                             gemm_.n() % (along_n * atom.n()) == 0;
        if (!divides) continue;
        const GemmPlan plan(context_, gemm_, atom, along_m, along_n);
        GemmPlan woven = plan;
        for (const int dim : interleaved_dims_) woven = woven.interleaved(dim);
        for (const GemmPlan& each : {woven, plan}) {
          if (each.instruction_columns > 0 && (!best || cost(each) < cost(*best))) best = each;
        }
      }
    }
    return best;
  }

  std::tuple<bool, int64_t, int64_t> cost(const GemmPlan& plan) const {
    const bool converts = is_whole_matrix_fragment(gemm_.c) && mover_.conflicts(gemm_.c.buffer, plan.c_layout());
    // Splitting the rows keeps a warp group's instructions wide, and lets a stay in one copy of the registers.
    const bool prefers_rows =
        plan.atom->kind == MatrixAtom::Kind::WarpGroup || gemm_.a.buffer->scope == Scope::Fragment;
    int64_t misfit = plan.rows + plan.columns;  // What each warp loads for a step along k.
    if (gemm_.policy == WarpPolicy::FullRow || prefers_rows) misfit = plan.groups_n;
    if (gemm_.policy == WarpPolicy::FullCol) misfit = plan.groups_m;
    return {converts, plan.repeats, misfit};
  }

  Context& context_;
  Stmt stmt_;
  Gemm& gemm_;
  OperandMover mover_;
  std::vector<int> interleaved_dims_;
};

}  // namespace

void choose_gemms(Context& context) {
  context.expand_each([&](Stmt stmt, Block& out) {
    if (!stmt.is<Gemm>() || !stmt.as<Gemm>()->atom.empty() || is_private(context, stmt))
      return out.push_back(std::move(stmt));
    out = GemmChooser(context, std::move(stmt)).run();
  });
}

}  // namespace tilert::passes
