// wgmma by hand: descriptors, the instruction, and its fence, commit and wait.

#include <algorithm>
#include <charconv>
#include <utility>

#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "ir/call_ops.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

/// A descriptor's address and strides count chunks of this many bytes, in fields of 14 bits.
constexpr int64_t kChunkBytes = 16;
constexpr int64_t kLargestField = (1 << 14) - 1;

Value allocate(Call& call) {
  return allocate_descriptor(call, to_dtype(call.value_or("dtype", "uint64"), call.describe("dtype")));
}

ir::Expr chunks(const ir::Expr& count) { return ir::cast(ir::cast(count, kInt64), kUInt64); }

Value initialize_descriptor(Call& call) {
  start_descriptor(call, descriptor_field(call, "leading_byte_offset", 16) |
                             descriptor_field(call, "stride_byte_offset", 32) |
                             descriptor_field(call, "layout_type_", 62, 3));
  return {};
}

Value advance_descriptor(Call& call) {
  const ir::Element word = descriptor_argument(call, "descriptor");
  call.in.builder().emit(ir::Store{word, load(word) + descriptor_step(call, "offset")});
  return {};
}

ir::Expr descriptor_operand(const Call& call, std::string_view descriptor, std::string_view offset) {
  return load(descriptor_argument(call, descriptor)) + chunks(to_index(call[offset], call.describe(offset)));
}

DType input_type(const Call& call, DType sum) {
  const DType input = abbreviated_type(call, "a_dtype_abbrv");
  const bool is_small = input == kFloat16 || input == kFloat8E4M3 || input == kFloat8E5M2;
  const bool is_known = sum == kFloat32 ? is_small || input == kBFloat16 || input == kFloat32
                                        : (sum == kFloat16 && is_small) || (sum == kInt32 && input == kInt8);
  if (is_known && abbreviated_type(call, "b_dtype_abbrv") == input) return input;
  throw unsupported("tilert has no wgmma of {} by {} into {}", call.text("a_dtype_abbrv"), call.text("b_dtype_abbrv"),
                    call.text("accum_dtype_abbrv"))
      .note("it has fp16, bf16, tf32, e4m3 and e5m2 into fp32; fp16, e4m3 and e5m2 into fp16; and int8 into int32");
}

int64_t columns_of(const Call& call, DType input) {
  constexpr std::string_view kRows = "m64n";
  const std::string shape = call.text("wgmma_prefix");
  int64_t n = 0;
  if (shape.starts_with(kRows)) std::from_chars(&shape[kRows.size()], shape.data() + shape.size(), n);
  const int64_t step = input == kInt8 && n > 32 ? 16 : 8;
  const int64_t k = (call.has("sparse_selector") ? 512 : 256) / input.bits();
  if (shape != format("m64n{}k{}", n, k) || n < 8 || n > 256 || n % step != 0)
    throw mistake("a wgmma of {} has the shape m64nNk{}, with N a multiple of {} up to 256, not '{}'", input.name(), k,
                  step, shape);
  return n;
}

bool negates(const Call& call, std::string_view parameter) { return integer_within(call, parameter, -1, 1) != 1; }

Value multiply(Call& call) {
  const DType sum = abbreviated_type(call, "accum_dtype_abbrv");
  ir::Wgmma op{.input = input_type(call, sum)};
  op.n = columns_of(call, op.input);
  op.c = register_operand(call, "C_data", "C_offset", sum, op.n / 2 * sum.bytes());
  check_dtype(call, op.c);
  if (call.is_given("A_buf")) {
    op.a_registers = register_operand(call, "A_buf", "A_offset", op.input, 16);
  } else {
    op.a_descriptor = descriptor_operand(call, "A_desc", "A_offset");
  }
  if (call.has("sparse_selector")) {
    const char* metadata = call.is_given("E_buf") ? "E_buf" : "E_data";
    op.metadata = integer_operand(call, metadata, "E_offset", 4);
    op.selector = selector_argument(call, op.input);
  }
  op.b_descriptor = descriptor_operand(call, "B_desc", "B_offset");
  op.a_mn_major = !call.flag("a_is_k_major", true);
  op.b_mn_major = !call.flag("b_is_k_major", true);
  if ((op.a_mn_major || op.b_mn_major) && op.input.bytes() != 2)
    throw mistake("the operands of a wgmma of {} must be K-major", op.input.name());
  op.accumulate = to_expr(call["scale_out"], kBool, call.describe("scale_out"));
  op.negates = negates(call, "scale_in_a") != negates(call, "scale_in_b");
  if (op.negates && !sum.is_float()) throw mistake("a wgmma of integers cannot negate an operand");
  emit_for_threads(call, kWarpGroupThreads, std::move(op));
  return {};
}

void add(std::vector<ir::BufferRef>& buffers, const std::vector<ir::BufferRef>& more) {
  for (const ir::BufferRef& buffer : more) {
    if (std::ranges::count(buffers, buffer) == 0) buffers.push_back(buffer);
  }
}

/// The accumulators that wgmmas may own at some point.
struct Flights {
  std::vector<ir::BufferRef> open;
  std::vector<ir::BufferRef> committed;

  void join(const Flights& other) {
    add(open, other.open);
    add(committed, other.committed);
  }
};

std::vector<ir::BufferRef> accumulators_in(const ir::Block& block) {
  std::vector<ir::BufferRef> all;
  ir::walk(block, [&](const ir::Stmt& stmt) {
    if (const auto* op = stmt.as<ir::Wgmma>()) add(all, {ir::storage_of(op->c.buffer)});
  });
  return all;
}

/// Any descriptor may describe any of `tiles`.
Flights connect(ir::Block& block, Flights flights, const std::vector<ir::BufferRef>& tiles) {
  for (ir::Stmt& stmt : block) {
    if (auto* op = stmt.as<ir::Wgmma>()) {
      op->tiles = tiles;
      add(flights.open, {ir::storage_of(op->c.buffer)});
    } else if (stmt.is<ir::WgmmaCommit>()) {
      add(flights.committed, std::exchange(flights.open, {}));
    } else if (const auto* given = stmt.as<ir::GemmWait>()) {
      ir::WgmmaWait wait{given->pending, flights.committed};
      if (!flights.committed.empty()) wait.tiles = tiles;
      if (wait.pending == 0) flights.committed.clear();
      stmt = ir::Stmt(std::move(wait), stmt.location);
    } else if (auto* branch = stmt.as<ir::If>()) {
      const Flights taken = connect(branch->then, flights, tiles);
      flights = connect(branch->otherwise, flights, tiles);
      flights.join(taken);
    } else if (const std::vector<ir::Block*> body = ir::blocks_of(stmt); !body.empty()) {
      const std::vector<ir::BufferRef> repeated = accumulators_in(*body[0]);
      add(ir::contains<ir::WgmmaCommit>(*body[0]) ? flights.committed : flights.open, repeated);
      flights.join(connect(*body[0], flights, tiles));
      // A descriptor would not follow its tile from one stage to the next.
      if (auto* loop = stmt.as<ir::For>(); loop != nullptr && !repeated.empty()) loop->stages = 0;
    }
  }
  return flights;
}

Native::Body together(const ir::Stmt& stmt) {
  return [stmt](Call& call) {
    call.in.builder().emit_collective(stmt, call.name);
    return Value();
  };
}

}  // namespace

ir::Element descriptor_argument(const Call& call, std::string_view parameter) {
  ir::Element word = to_element(call.in, call[parameter], call.describe(parameter));
  if (word.buffer->scope != ir::Scope::Local || word.buffer->type != kUInt64)
    throw mistake("{} must be a descriptor made by T.alloc_wgmma_desc, which {} is not", call.describe(parameter),
                  word.buffer->name);
  return word;
}

ir::Expr descriptor_step(const Call& call, std::string_view bytes) {
  const ir::Expr step = to_index(call[bytes], call.describe(bytes));
  if ((step % kChunkBytes).range().min > 0) throw mistake("{} must be a multiple of 16 bytes", call.describe(bytes));
  return chunks(step / kChunkBytes);
}

uint64_t descriptor_field(const Call& call, std::string_view parameter, int first_bit, int64_t most) {
  return static_cast<uint64_t>(call.has(parameter) ? integer_within(call, parameter, 0, most) : 0) << first_bit;
}

Value allocate_descriptor(const Call& call, DType type) {
  const std::string& name = call.rest.result_name;
  return call.in.make<BufferValue>(
      call.in.builder().allocate({name.empty() ? "descriptor" : name, type, ir::Scope::Local, {ir::constant(1)}}));
}

void start_descriptor(const Call& call, uint64_t fields) {
  const ir::Element word = descriptor_argument(call, "descriptor");
  const ir::Expr address = take_address(call.in.builder(), shared_row(call, "start_address"), kUInt32);
  const ir::Expr start = ir::cast((address / kChunkBytes) & kLargestField, kUInt64);
  call.in.builder().emit(ir::Store{word, start + ir::constant(static_cast<int64_t>(fields), kUInt64)});
}

std::vector<ir::BufferRef> described_tiles(const ir::Kernel& kernel) {
  std::vector<ir::BufferRef> tiles;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    const auto* address = stmt.as<ir::TakeAddress>();
    if (address != nullptr && address->result.type() == kUInt32) add(tiles, {ir::storage_of(address->of.buffer)});
  });
  return tiles;
}

void connect_wgmmas(ir::Kernel& kernel) {
  if (!ir::contains<ir::Wgmma>(kernel.body)) {
    // T.wgmma_gemm fences its registers and commits by itself.
    return ir::expand_each(kernel.body, [](ir::Stmt stmt, ir::Block& out) {
      if (!stmt.is<ir::WgmmaFence>() && !stmt.is<ir::WgmmaCommit>()) out.push_back(std::move(stmt));
    });
  }
  connect(kernel.body, {}, described_tiles(kernel));
}

void define_wgmma(Library& library) {
  library.function("T.alloc_descriptor", "kind? dtype?", allocate);
  library.function("T.alloc_wgmma_desc", "dtype?", allocate);
  library.function("T.initialize_wgmma_descriptor",
                   "descriptor start_address layout_type_? leading_byte_offset? stride_byte_offset?",
                   initialize_descriptor);
  library.function("T.increase_descriptor_offset", "descriptor offset", advance_descriptor);
  library.function("T.ptx_wgmma_ss",
                   "dtype wgmma_prefix a_is_k_major b_is_k_major a_dtype_abbrv b_dtype_abbrv accum_dtype_abbrv "
                   "A_desc A_offset B_desc B_offset C_data C_offset scale_out scale_in_a scale_in_b",
                   multiply);
  library.function("T.ptx_wgmma_rs",
                   "dtype wgmma_prefix b_is_k_major a_dtype_abbrv b_dtype_abbrv accum_dtype_abbrv "
                   "A_buf A_offset B_desc B_offset C_data C_offset scale_out scale_in_a scale_in_b",
                   multiply);
  library.function(
      "T.ptx_wgmma_sp_ss",
      "dtype wgmma_prefix a_is_k_major b_is_k_major a_dtype_abbrv b_dtype_abbrv accum_dtype_abbrv A_desc "
      "A_offset E_data E_offset sparse_selector B_desc B_offset C_data C_offset scale_out scale_in_a scale_in_b",
      multiply);
  library.function("T.ptx_wgmma_sp_rs",
                   "dtype wgmma_prefix b_is_k_major a_dtype_abbrv b_dtype_abbrv accum_dtype_abbrv A_buf A_offset E_buf "
                   "E_offset sparse_selector B_desc B_offset C_data C_offset scale_out scale_in_a scale_in_b",
                   multiply);
  library.function("T.warpgroup_arrive", "", together(ir::WgmmaFence{}));
  library.function("T.warpgroup_commit_batch", "", together(ir::WgmmaCommit{}));
  // The fence and the wait name their registers to the compiler by themselves.
  library.function("T.warpgroup_fence_operand", "buffer_or_ptr offset? num_regs? dtype?", ignore);
}

}  // namespace tilert::frontend
