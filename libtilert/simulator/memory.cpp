#include "simulator/memory.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>

namespace tilert::simulator {

using host::Access;
using host::Space;

namespace {

/// By integers, since a wild address may be anywhere.
int64_t distance(const std::byte* from, const std::byte* to) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from));
}

bool is_inside(const std::byte* address, int64_t bytes, const std::byte* begin, int64_t size) {
  const int64_t offset = distance(begin, address);
  return offset >= 0 && offset <= size - bytes;
}

/// Calls `visit(chunk, mask)` for each chunk that the bytes lie in.
template <class Visit>
void for_each_chunk(const std::byte* address, int64_t bytes, Visit visit) {
  int64_t skipped = distance(nullptr, address) % kChunkBytes;
  for (const std::byte* chunk = address - skipped; bytes > 0; chunk += kChunkBytes) {
    const int64_t taken = std::min(bytes, kChunkBytes - skipped);
    visit(chunk, static_cast<ByteMask>(((1U << taken) - 1) << skipped));
    bytes -= taken;
    skipped = 0;
  }
}

/// Reads only the bytes in `mask`: the rest may lie outside the tensor.
void copy_masked(const std::byte* chunk, ByteMask mask, ChunkBytes& into) {
  for (; mask != 0; mask &= mask - 1) into[std::countr_zero(mask)] = chunk[std::countr_zero(mask)];
}

/// The copy engines and the matrix units have ways of their own to shared memory.
bool takes_turns(Instruction instruction) {
  using enum Instruction;
  return std::ranges::count(std::array{Load, Store, Ldmatrix, Stmatrix, CpAsync}, instruction) > 0;
}

/// Those of `bytes` that nothing has written, or that hold what another tile has left in the same place.
ByteMask unwritten_bytes(const Reporter& reporter, const Accessor& who, const Shadow& shadow, ByteMask bytes) {
  const ByteMask untouched = bytes & ~shadow.written();
  const std::string_view tile = reporter.message(who.site);
  if (untouched != 0 || tile.empty() || who.instruction == Instruction::Mbarrier) return untouched;
  for (const Access access : {Access::Store, Access::Atomic}) {
    for (const Record& write : shadow.records(access)) {
      if ((write.bytes & bytes) == 0) continue;
      const std::string_view written = reporter.message(write.site);
      if (written.empty() || written == tile) bytes &= ~write.bytes;
    }
  }
  return bytes;
}

std::string_view way_to_order(Timeline timeline) {
  switch (timeline) {
    case Timeline::CpAsync: return "it owns its bytes until its thread waits for its group; others then need a barrier";
    case Timeline::TmaStore: return "it owns its source until its thread waits for its group";
    case Timeline::TmaWrite: return "it owns its target until its thread waits for its group to be written";
    case Timeline::Wgmma:
      return "it owns its operands until its group is waited for; other threads then need a barrier";
    case Timeline::TensorUnit: return "it owns its operands until the mbarrier that it is committed to is waited for";
    case Timeline::Mbarrier: return "it owns its bytes until the phase of its mbarrier that expects them is waited for";
    default: return "no barrier orders the two";
  }
}

}  // namespace

bool Memory::Tensor::holds(const std::byte* address, int64_t size) const {
  return is_inside(address, size, begin, static_cast<int64_t>(bytes));
}

void Memory::reset(const Signature& signature, std::span<const runtime::MemoryRange> ranges,
                   std::span<const runtime::MemoryRange> allocations) {
  allocations_ = allocations;
  shared_bytes_ = gang_.launch().shared_bytes;
  const size_t chunks = gang_.blocks().size() * gang_.shared_stride() / kChunkBytes;
  if (shared_chunks_.size() < chunks) shared_chunks_.resize(chunks);
  std::for_each_n(shared_chunks_.begin(), chunks, [](Shadow& shadow) { shadow.clear(); });
  hosts_.assign(gang_.blocks().size(), {});

  tensors_.clear();
  const auto& parameters = signature.parameters;
  for (const runtime::MemoryRange& range : ranges) {
    const auto parameter = std::ranges::find(parameters, range.name, &Signature::Parameter::name);
    tensors_.push_back({range, parameter == parameters.end() || parameter->is_written});
  }
  global_chunks_.clear();
  unsettled_.clear();
}

int Memory::block_at(const std::byte* address) const {
  const int64_t offset = distance(gang_.shared(0), address);
  const int64_t block = offset / gang_.shared_stride();
  return offset >= 0 && block < std::ssize(gang_.blocks()) ? static_cast<int>(block) : -1;
}

void Memory::announce(const Accessor& who, Access access, Space space, const std::byte* address, int64_t bytes) {
  if (space == Space::Global) {
    if (!require_in_tensor(who, address, bytes)) return;
    for_each_chunk(address, bytes, [&](const std::byte* chunk, ByteMask mask) {
      GlobalChunk& global = global_chunks_[chunk];
      visit(who, access, global.shadow, chunk, mask, &global);
    });
    return;
  }

  const int host = space == Space::Cluster ? block_at(address) : -1;
  const std::byte* shared = host >= 0 ? gang_.shared(host) : shared_of(who.thread);
  if (!is_inside(address, bytes, shared, shared_bytes_)) {
    throw reporter_.fault(Fault::OutOfBounds, who.site, "{} touches {} bytes at byte {} of shared memory, which has {}",
                          describe_access(who), bytes, distance(shared, address), shared_bytes_);
  }
  if (banks && space == Space::Shared && takes_turns(who.instruction))
    banks->note(who.thread, who.site, access == Access::Load, distance(shared, address), bytes);
  // The only atomic of one byte is the store of a 4-bit element.
  const bool needs_contents = access == Access::Load || (access == Access::Atomic && bytes > 1);
  for_each_chunk(address, bytes, [&](const std::byte* chunk, ByteMask mask) {
    Shadow& shadow = shared_chunks_[(chunk - gang_.shared(0)) / kChunkBytes];
    if (const ByteMask unwritten = needs_contents ? unwritten_bytes(reporter_, who, shadow, mask) : 0; unwritten != 0) {
      throw reporter_
          .fault(Fault::Uninitialised, who.site, "{} reads {}, which nothing has written", describe_access(who),
                 describe_byte(chunk + std::countr_zero(unwritten)))
          .note("fill it first; if another thread does, a barrier must come between, and if a copy does, its wait");
    }
    visit(who, access, shadow, chunk, mask, nullptr);
  });
}

void Memory::read(const Accessor& who, Space space, const std::byte* address, int64_t bytes, void* into) {
  announce(who, Access::Load, space, address, bytes);
  std::memcpy(into, address, bytes);
}

void Memory::write(const Accessor& who, Space space, std::byte* address, int64_t bytes, const void* from) {
  announce(who, Access::Store, space, address, bytes);
  std::memcpy(address, from, bytes);
  settle();
}

void Memory::visit(const Accessor& who, Access access, Shadow& shadow, const std::byte* chunk, ByteMask bytes,
                   GlobalChunk* global) {
  if (access == Access::Store) {
    overwrite(who, shadow, chunk, bytes, global);
  } else {
    for (const Access other : {Access::Store, access == Access::Load ? Access::Atomic : Access::Load}) {
      for (const Record& earlier : shadow.records(other))
        if (const ByteMask overlap = earlier.bytes & bytes; overlap != 0)
          require_order(who, earlier, chunk + std::countr_zero(overlap));
    }
  }
  shadow.add(access, {who.stamp, who.site, bytes, static_cast<uint16_t>(who.thread), who.instruction});
}

/// A store takes the place of the accesses that it is ordered after.
void Memory::overwrite(const Accessor& who, Shadow& shadow, const std::byte* chunk, ByteMask bytes,
                       GlobalChunk* global) {
  UnsettledStore store{.chunk = chunk, .bytes = bytes, .global = global};
  for (const Access other : Shadow::kAccesses) {
    for (Record& earlier : shadow.records(other)) {
      const ByteMask overlap = earlier.bytes & bytes;
      if (overlap == 0) continue;
      if (other == Access::Store && earlier.instruction == who.instruction && !uses_async_proxy(who.instruction) &&
          order(who, earlier.stamp) == Order::Unordered) {
        store.contested |= overlap;
        store.rival = earlier;
        continue;
      }
      require_order(who, earlier, chunk + std::countr_zero(overlap));
      earlier.bytes &= ~bytes;
    }
    std::erase_if(shadow.records(other), [](const Record& record) { return record.bytes == 0; });
  }
  if (global == nullptr && store.contested == 0) return;
  copy_masked(chunk, store.contested, store.before);
  unsettled_.push_back(store);
  last_storer_ = who;
}

void Memory::settle_stores() {
  for (const UnsettledStore& store : unsettled_) {
    if (store.global != nullptr) copy_masked(store.chunk, store.bytes, store.global->stored);
    if (store.contested == 0) continue;
    ChunkBytes after{};
    copy_masked(store.chunk, store.contested, after);
    if (const ByteMask changed = difference(store.before, after); changed != 0)
      fail_order(last_storer_, store.rival, store.chunk + std::countr_zero(changed));
  }
  unsettled_.clear();
}

Order Memory::order(const Accessor& who, Stamp stamp) const {
  if (who.observers.empty()) return clocks_.order(stamp, who.thread);
  Order least = Order::Fenced;
  for (const Clocks::Vector* heard : who.observers) least = std::min(least, clocks_.order(stamp, *heard));
  return least;
}

void Memory::require_order(const Accessor& who, const Record& earlier, const std::byte* address) const {
  const bool crosses_proxies = uses_async_proxy(who.instruction) && !uses_async_proxy(earlier.instruction);
  if (order(who, earlier.stamp) < (crosses_proxies ? Order::Fenced : Order::Before)) fail_order(who, earlier, address);
}

bool Memory::require_in_tensor(const Accessor& who, const std::byte* address, int64_t bytes) const {
  bool found = false;
  for (const Tensor& tensor : tensors_) {
    if (!tensor.holds(address, bytes)) continue;
    if (tensor.is_written) return true;
    found = true;
  }
  if (found) return false;
  throw reporter_.fault(Fault::OutOfBounds, who.site, "{} touches {} bytes that no tensor holds, at {}",
                        describe_access(who), bytes, describe_byte(address));
}

void Memory::require_inside(const Accessor& who, const std::byte* address, int64_t bytes, const std::byte* buffer,
                            int64_t buffer_bytes) {
  if (buffer_bytes > 0 && is_inside(address, bytes, buffer, buffer_bytes)) return;
  if (buffer_bytes == 0) {
    for (const Tensor& tensor : tensors_) {
      if (!tensor.holds(buffer, 1)) continue;
      if (tensor.holds(address, bytes)) return;
      buffer_bytes = distance(buffer, tensor.begin + tensor.bytes);
    }
  }
  if (buffer_bytes == 0) {
    for (const runtime::MemoryRange& allocation : allocations_) {
      const Tensor reached{allocation, true};
      if (!reached.holds(buffer, 1)) continue;
      tensors_.push_back(reached);
      return require_inside(who, address, bytes, buffer, 0);
    }
    throw reporter_.fault(Fault::OutOfBounds, who.site,
                          "{} goes through a pointer into no argument, and no memory from tilert_device_allocate",
                          describe_access(who));
  }
  throw reporter_.fault(Fault::OutOfBounds, who.site, "{} touches {} bytes at byte {} of a buffer of {}",
                        describe_access(who), bytes, distance(buffer, address), buffer_bytes);
}

void Memory::visit_block(const Accessor& who, const std::byte* address) {
  const int host = block_at(address);
  if (host == gang_.block_of(who.thread)) return;
  const int threads = gang_.launch().threads;
  const auto has_heard_from = [&](int thread) {
    return clocks_.order({1, static_cast<uint16_t>(thread)}, who.thread) != Order::Unordered;
  };
  if (std::ranges::none_of(std::views::iota(host * threads, (host + 1) * threads), has_heard_from)) {
    throw reporter_
        .fault(Fault::MissingWait, who.site, "{} reaches into {}, which may not have begun", describe_access(who),
               reporter_.block(host))
        .note("a cluster barrier must come first");
  }
  hosts_[host].last_visits.insert_or_assign(who.thread, who);
}

void Memory::require_visitors_gone() const {
  for (size_t host = 0; host < hosts_.size(); ++host) {
    for (const auto& [thread, who] : hosts_[host].last_visits) {
      if (clocks_.order(who.stamp, hosts_[host].known_at_end.times) != Order::Unordered) continue;
      throw reporter_
          .fault(Fault::MissingWait, who.site, "{} reaches into {}, which may have ended", describe_access(who),
                 reporter_.block(host))
          .note("end the kernel with a cluster barrier");
    }
  }
}

void Memory::require_no_race_with_other_gangs(GridHistory& history, bool observes_atomics) const {
  const auto race = history.add(gang_.blocks().front(), global_chunks_, observes_atomics);
  if (!race) return;
  throw reporter_
      .fault(Fault::Race, race->later.site, "{} and {} in block ({}) both touch {}", describe(race->later.instruction),
             describe(race->earlier.instruction), join(race->earlier.block, ", "), describe_byte(race->address))
      .note("the other access is at {}", reporter_.place(race->earlier.site))
      .note("blocks run in no order: use atomics, or a second kernel");
}

void Memory::fail_alignment(const Accessor& who, const std::byte* address, int64_t alignment) const {
  throw reporter_.fault(Fault::Misaligned, who.site, "{} needs an address aligned to {} bytes, and {} is {} past one",
                        describe_access(who), alignment, describe_byte(address),
                        reinterpret_cast<uintptr_t>(address) % alignment);
}

void Memory::fail_order(const Accessor& who, const Record& earlier, const std::byte* address) const {
  const std::string other = describe_access({earlier.instruction, earlier.thread, earlier.site});
  if (order(who, earlier.stamp) == Order::Unordered) {
    throw reporter_
        .fault(Fault::Race, who.site, "{} and {} both touch {}", describe_access(who), other, describe_byte(address))
        .note("the other access is at {}", reporter_.place(earlier.site))
        .note("{}", way_to_order(earlier.stamp.timeline));
  }
  throw reporter_
      .fault(Fault::MissingProxyFence, who.site, "{} may overtake {} at {}", describe_access(who), other,
             describe_byte(address))
      .note("the other access is at {}", reporter_.place(earlier.site))
      .note("TMA and wgmma follow an ordinary read or write only if a fence.proxy.async comes between");
}

std::string Memory::describe_access(const Accessor& who) const {
  const std::string_view what = describe(who.instruction);
  if (who.instruction == Instruction::Wgmma) return format("{} by {}", what, reporter_.warp_group(who.thread));
  if (who.instruction > Instruction::Atomic) return format("{} by {}", what, reporter_.thread(who.thread));
  return format("{} {} '{}' by {}", what, who.instruction == Instruction::Load ? "from" : "to",
                reporter_.message(who.site), reporter_.thread(who.thread));
}

std::string Memory::describe_byte(const std::byte* address) const {
  if (const int host = block_at(address); host >= 0 || tensors_.empty()) {
    const std::string owner = host >= 0 && hosts_.size() > 1 ? " in " + reporter_.block(host) : "";
    return format("byte {} of shared memory{}", distance(gang_.shared(std::max(host, 0)), address), owner);
  }
  const Tensor& nearest = *std::ranges::min_element(tensors_, {}, [&](const Tensor& tensor) {
    return std::max(distance(address, tensor.begin), distance(tensor.begin + tensor.bytes, address + 1));
  });
  return format("byte {} of '{}'", distance(nearest.begin, address), nearest.name);
}

}  // namespace tilert::simulator
