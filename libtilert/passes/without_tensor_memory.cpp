#include "passes/without_tensor_memory.h"

#include "passes/analysis/tensor_memory.h"
#include "target/alternatives.h"

namespace tilert::passes {
namespace {

constexpr int64_t kScaleRun = 32;

[[noreturn]] void refuse(const Target& target, const Location& location) {
  const Error error(ErrorCode::Unsupported, format("{} has no tensor memory", target.name), location);
  const auto has_some = [](const Target& other) { return other.tensor_memory_columns > 0; };
  throw with_alternatives(error, has_some)
      .note("T.gemm into a fragment runs anywhere, and uses tensor memory where there is some");
}

class Emulator {
 public:
  explicit Emulator(Context& context) : context_(context) {}

  Block expand(Stmt stmt) {
    location_ = stmt.location;
    if (const auto* op = stmt.as<StartGemm>()) return multiply(*op);
    if (const auto* op = stmt.as<CopyScales>()) return copy_scales(*op);
    if (const auto* op = stmt.as<ArriveAfterGemms>()) return arrive(*op);
    if (const auto* op = stmt.as<QueryCancellation>()) return {Let{op->result, constant(0, kUInt32)}};
    if (stmt.is<TensorAddress>()) refuse(context_.target, stmt.location);
    return stmt.is<CancelCluster>() ? Block() : Block{std::move(stmt)};
  }

 private:
  /// The ranks of the blocks that an op works for; one that is absent means this block.
  std::vector<Expr> blocks_for(bool paired) const {
    const Expr even = context_.kernel.cluster_rank() / 2 * 2;
    return paired ? std::vector{even, even + 1} : std::vector{Expr()};
  }

  static Expr read(Block& body, const Element& element, const Expr& block) {
    if (!block) return load(element);
    const Var value = variable("remote", element.buffer->type);
    body.emplace_back(RemoteLoad{value, element, block});
    return value;
  }

  static Stmt write(const Element& element, const Expr& value, const Expr& block) {
    return block ? Stmt(RemoteStore{element, value, block}) : Stmt(Store{element, value});
  }

  using Source = std::function<Expr(Block& body, const Expr& row, const Expr& column)>;

  Region tile_of(Block& out, DType type, int64_t rows, int64_t columns, const Source& source) {
    const BufferRef tile = context_.temporary("operand", type, Scope::Shared, {rows, columns}, location_);
    append(out, parallel(tile->shape, [&](const Indices& at) {
             Block body;
             const Expr value = source(body, at[0], at[1]);
             body.emplace_back(Store{{tile, at}, value});
             return body;
           }));
    return Region::whole(tile);
  }

  Region scales_of(Block& out, const StartGemm& op, const Region& words, int64_t count, int64_t run,
                   const Expr& block) {
    return tile_of(out, kFloat8E8M0, count, op.gemm.k() / kScaleRun,
                   [&](Block& body, const Expr& mn, const Expr& step) {
                     const Expr word = cast(read(body, matrix_element(words, mn % 32, mn / 32), block), kUInt32);
                     const Expr place = cast((op.first_k + step * kScaleRun) / run % 4 * 8, kUInt32);
                     return bitcast(cast(binary(ExprKind::Shr, word, place), kUInt8), kFloat8E8M0);
                   });
  }

  Block multiply(const StartGemm& op) {
    const Gemm& given = op.gemm;
    const DType input = given.a.buffer->type;
    const std::vector<Expr> blocks = blocks_for(op.paired);
    const int64_t share = given.n() / std::ssize(blocks);
    Block out;
    const Region b = tile_of(out, input, given.k(), given.n(), [&](Block& body, const Expr& k, const Expr& n) {
      return read(body, matrix_element(given.b, k, n % share, given.transpose_b),
                  op.paired ? blocks[0] + n / share : Expr());
    });
    for (const Expr& block : blocks) {
      const auto fetch = [&](const Region& region, int64_t columns, bool is_transposed) {
        return tile_of(out, region.buffer->type, given.m(), columns, [&](Block& body, const Expr& i, const Expr& j) {
          return read(body, matrix_element(region, i, j, is_transposed), block);
        });
      };
      Gemm gemm{fetch(given.a, given.k(), given.transpose_a), b, fetch(given.c, given.n(), false)};
      gemm.clear = given.clear;
      if (given.a_scales.buffer) {
        gemm.a_scales = scales_of(out, op, given.a_scales, given.m(), op.a_run, block);
        gemm.b_scales = scales_of(out, op, given.b_scales, given.n(), op.b_run, block);
      }
      out.emplace_back(gemm);
      append(out, parallel(gemm.c.extents, [&](const Indices& at) -> Block {
               return {write(matrix_element(given.c, at[0], at[1]), ir::load(gemm.c.buffer, at), block)};
             }));
    }
    out.emplace_back(Barrier{});
    return out;
  }

  /// Only the first quarter of the lanes is ever read.
  Block copy_scales(const CopyScales& op) const {
    Block out;
    for (const Expr& block : blocks_for(op.paired)) {
      append(out, parallel(varying_extents(op.from), [&](const Indices& at) {
               Block body;
               const Expr word = read(body, element_at(op.from, at), block);
               const Element to = matrix_element(op.to, at[0] / 4 % 32, at[0] / kTensorLanes * 4 + at[0] % 4);
               body.push_back(write(to, cast(word, to.buffer->type), block));
               return body;
             }));
    }
    out.emplace_back(Barrier{});
    return out;
  }

  Block arrive(const ArriveAfterGemms& op) const {
    Block arrivals;
    for (const Expr& block : blocks_for(op.paired)) arrivals.emplace_back(MbarrierArrive{op.barrier, 0, block});
    Block out{Barrier{}};
    append(out, when(equal(context_.threads().index, 0), std::move(arrivals)));
    return out;
  }

  Context& context_;
  Location location_;
};

}  // namespace

void do_without_tensor_memory(Context& context) {
  Kernel& kernel = context.kernel;
  const bool is_cpu = context.target.isa == Isa::Host;
  for (size_t index = 0; index < kernel.allocations.size(); ++index) {
    const BufferRef buffer = kernel.allocations[index].buffer;
    if (buffer->scope != Scope::TensorMemory || !uses_buffer(touches(kernel.body), buffer)) continue;
    if (!is_cpu) refuse(context.target, buffer->location);
    BufferSwap(buffer, kernel.allocate(buffer->name, buffer->type, Scope::Shared, buffer->extents(), buffer->location))
        .rewrite(kernel.body);
  }
  Emulator emulator(context);
  context.expand_each([&](Stmt stmt, Block& out) {
    out = is_cpu || stmt.is<ArriveAfterGemms>() ? emulator.expand(std::move(stmt)) : Block{std::move(stmt)};
  });
}

}  // namespace tilert::passes
