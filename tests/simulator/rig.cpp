#include "rig.h"

#include <algorithm>
#include <utility>

#include "runtime/host/cpu_device.h"
#include "simulator/simulator.h"

namespace tilert::test {

using host::Op;

namespace {

constexpr int32_t kCulpritLine = 1;
constexpr int32_t kMostLines = 700;

struct Job {
  const Rig* rig;
  const Body* body;
};

void entry(void* const* arguments, host::Thread* abi) {
  const auto& [rig, body] = *static_cast<const Job*>(arguments[0]);
  Thread thread(*abi, rig->shared_bytes, rig->tensors);
  (*body)(thread);
}

class FakeObject final : public host::Module {
 public:
  void* address(const std::string& symbol) const override {
    static int64_t local_bytes = 0;
    return symbol == "kernel" ? reinterpret_cast<void*>(entry) : &local_bytes;
  }
};

uint64_t word(const void* address) { return reinterpret_cast<uintptr_t>(address); }
uint64_t word(DType type) { return static_cast<uint64_t>(type.scalar); }
uint64_t word(int32_t value) { return static_cast<uint32_t>(value); }

}  // namespace

int32_t Thread::site(Line line) { return std::exchange(is_culprit_, false) ? kCulpritLine : line.number; }

void Thread::announce(host::Access access, const void* address, int64_t bytes, Line line) {
  if (thread_.announce == nullptr) return;
  const auto* at = static_cast<const std::byte*>(address);
  // Just past its end, an address still counts as meant for a buffer.
  const auto tensor = std::ranges::find_if(
      tensors_, [&](const runtime::MemoryRange& range) { return word(at) - word(range.begin) <= range.bytes; });
  if (tensor != tensors_.end())
    return thread_.announce(&thread_, site(line), access, host::Space::Global, at, bytes, tensor->begin, 0);
  if (word(at) - word(thread_.shared) > static_cast<uint64_t>(shared_bytes_))
    return thread_.announce(&thread_, site(line), access, host::Space::Cluster, at, bytes, at, bytes);
  thread_.announce(&thread_, site(line), access, host::Space::Shared, at, bytes, thread_.shared, shared_bytes_);
}

void Thread::touch_registers(std::span<const float> array, Line line) {
  const std::span bytes = std::as_bytes(array);
  thread_.announce(&thread_, site(line), host::Access::Load, host::Space::Registers, bytes.data(), sizeof(float),
                   bytes.data(), std::ssize(bytes));
}

uint64_t Thread::run(Op op, std::initializer_list<uint64_t> operands, Line line) {
  return thread_.call(&thread_, op, site(line), operands.begin());
}

void Thread::move_matrix(Op op, void* registers, const void* row, uint64_t count, bool transpose, Line line) {
  run(op, {word(registers), word(kFloat16), word(row), word(kFloat16), count, transpose}, line);
}

void Thread::mma(Typed a, Typed b, Typed c, Line line) {
  run(Op::Mma,
      {word(a.address), word(a.type), word(b.address), word(b.type), word(c.address), word(c.type), 16, 8,
       word(256 / a.type.bits()), 0},
      line);
}

void Thread::cp_async(const void* from, void* to, uint64_t bytes, bool valid, Line line) {
  run(Op::CpAsync, {word(from), word(kInt32), word(to), word(kInt32), bytes, valid}, line);
}

void Thread::mbarrier_init(uint64_t* barrier, uint64_t arrivals, Line line) {
  run(Op::MbarrierInit, {word(barrier), word(kUInt64), arrivals}, line);
}

void Thread::mbarrier_arrive(uint64_t* barrier, uint64_t expect_bytes, Line line) {
  run(Op::MbarrierArrive, {word(barrier), word(kUInt64), expect_bytes, host::kAbsent}, line);
}

void Thread::mbarrier_arrive_at(uint64_t rank, uint64_t* barrier, Line line) {
  run(Op::MbarrierArrive, {word(barrier), word(kUInt64), 0, rank}, line);
}

void Thread::cluster_barrier(Line line) {
  run(Op::ClusterArrive, {false}, line);
  run(Op::ClusterWait, {}, line);
}

void Thread::mbarrier_wait(uint64_t* barrier, uint64_t parity, Line line) {
  run(Op::MbarrierWait, {word(barrier), word(kUInt64), parity}, line);
}

void Thread::tma_load(uint64_t map, int32_t column, int32_t row, void* to, uint64_t* barrier, uint64_t multicast,
                      Line line) {
  run(Op::TmaLoad,
      {map, 2, word(column), word(row), word(to), word(kUInt8), word(barrier), word(kUInt64), multicast, 0, 0}, line);
}

void Thread::tma_store(uint64_t map, int32_t column, int32_t row, const void* from, Line line) {
  run(Op::TmaStore, {map, 2, word(column), word(row), word(from), word(kUInt8)}, line);
}

void Thread::wgmma(const WgmmaOperands& op, Line line) {
  run(Op::Wgmma,
      {static_cast<uint64_t>(op.n), word(op.input), word(op.c.address), word(op.c.type), word(op.a_registers.address),
       word(op.a_registers.type), op.a_descriptor, op.b_descriptor, op.a_mn_major, op.b_mn_major, op.accumulate, 0, 0,
       0, 0, 0},
      line);
}

void Thread::wgmma_wait(uint64_t pending, std::span<const std::byte> accumulator, Line line) {
  run(Op::WgmmaWait, {pending, accumulator.empty() ? 0U : 1U, word(accumulator.data()), accumulator.size()}, line);
}

void Thread::set_up_mbarriers(uint64_t* first, int count, uint64_t arrivals) {
  if (index == 0) {
    for (int i = 0; i < count; ++i) mbarrier_init(first + i, arrivals);
    run(Op::FenceProxyAsync);
  }
  barrier();
}

void Rig::add_tensor_map(void* matrix, DType type, uint64_t rows, uint64_t columns, uint32_t box_rows,
                         int32_t swizzle) {
  const auto box_columns = static_cast<uint32_t>(std::max(swizzle, 16) / type.bytes());
  tensor_maps.push_back({matrix, type, 2, {columns, rows}, {columns * type.bytes()}, {box_columns, box_rows}, swizzle});
}

std::optional<Error> Rig::run(const Body& body) const {
  const host::Loader loader = [](std::string_view /*object*/) { return std::make_unique<FakeObject>(); };
  const auto opened = device == "cpu" ? runtime::open_cpu_device(loader) : simulator::open_device(device, loader);

  Job job{this, &body};
  Launch launch{.function = "kernel",
                .threads = threads,
                .shared_bytes = shared_bytes,
                .arguments = {{}},
                .cluster = {cluster, 1, 1},
                .entry_registers = entry_registers,
                .is_cooperative = is_cooperative};
  std::vector<void*> arguments{&job};
  std::vector<runtime::TensorMap> maps(tensor_maps.size());
  try {
    for (int32_t i = 0; i < std::ssize(maps); ++i) {
      opened->encode_tensor_map(tensor_maps[i], maps[i]);
      launch.arguments.push_back({LaunchArgument::Kind::TensorMap, i});
      arguments.push_back(&maps[i]);
    }
    Variant variant{.launches = {launch}};
    for (int32_t line = 0; line < kMostLines; ++line) variant.code.sites.push_back({"kernel.py", line, 5, "tile"});
    const Artifact artifact{.name = "kernel", .target = device, .variants = {variant}};
    opened->load(artifact, artifact.variants[0])
        ->launch({.grid = {blocks, 1, 1}, .arguments = arguments.data(), .memory = tensors});
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

testing::AssertionResult Rig::passes(const Body& body) const {
  const std::optional<Error> error = run(body);
  return error ? testing::AssertionFailure() << error->render() : testing::AssertionSuccess();
}

testing::AssertionResult Rig::faults(std::string_view text, const Body& body) const {
  const std::optional<Error> error = run(body);
  if (!error) return testing::AssertionFailure() << "no fault was reported";
  const std::string report = error->render();
  const bool as_expected = error->code() == ErrorCode::KernelFault && report.starts_with("kernel.py:1:5: error: ") &&
                           report.find(text) != std::string::npos;
  return testing::AssertionResult(as_expected) << report;
}

testing::AssertionResult Rig::catches(std::string_view text, const std::function<void(Thread&, bool)>& body) const {
  testing::AssertionResult sound = passes([&](Thread& thread) { body(thread, false); });
  if (!sound) return sound << "\n(with no mistake planted)";
  return faults(text, [&](Thread& thread) { body(thread, true); });
}

}  // namespace tilert::test
