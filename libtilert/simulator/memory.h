#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/host/gang.h"
#include "simulator/banks.h"
#include "simulator/clocks.h"
#include "simulator/grid_history.h"
#include "simulator/shadow.h"
#include "simulator/terms.h"

namespace tilert::simulator {

/// Who makes an access, and when.
struct Accessor {
  Instruction instruction;
  int thread;
  int32_t site;
  Stamp stamp;
  /// For an instruction of many threads: each thing that one of them has heard. Otherwise `thread` alone counts.
  std::span<const Clocks::Vector* const> observers;
};

/// The shared and global memory of a running gang. Each method throws the fault that its access is, if any.
class Memory {
 public:
  Memory(const runtime::Gang& gang, const Clocks& clocks) : gang_(gang), clocks_(clocks), reporter_(gang.reporter) {}

  void reset(const Signature& signature, std::span<const runtime::MemoryRange> ranges,
             std::span<const runtime::MemoryRange> allocations);
  std::byte* shared_of(int thread) const { return gang_.shared(gang_.block_of(thread)); }
  /// The block whose shared memory holds an address, or -1.
  int block_at(const std::byte* address) const;

  /// For an access that the caller goes on to make. `settle` must be called after it, and before any other.
  void announce(const Accessor& who, host::Access access, host::Space space, const std::byte* address, int64_t bytes);
  void settle() {
    if (!unsettled_.empty()) settle_stores();
  }
  void read(const Accessor& who, host::Space space, const std::byte* address, int64_t bytes, void* into);
  void write(const Accessor& who, host::Space space, std::byte* address, int64_t bytes, const void* from);

  void require_aligned(const Accessor& who, const std::byte* address, int64_t alignment) const {
    if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0) fail_alignment(who, address, alignment);
  }
  /// `buffer_bytes` is 0 for a tensor, whose size the launch gives. One that is no argument is bounded by its
  /// allocation.
  void require_inside(const Accessor& who, const std::byte* address, int64_t bytes, const std::byte* buffer,
                      int64_t buffer_bytes);
  void require_order(const Accessor& who, const Record& earlier, const std::byte* address) const;

  /// For a thread's own access to a block of its cluster, which must have begun and may not yet have ended.
  void visit_block(const Accessor& who, const std::byte* address);
  /// Each thread of a cluster's block adds what it knows as it ends.
  Clocks::Release& known_at_end(int block) { return hosts_[block].known_at_end; }
  // Once the gang has finished.
  void require_visitors_gone() const;
  void require_no_race_with_other_gangs(GridHistory& history, bool observes_atomics) const;

  std::optional<BankCounter> banks;  ///< Is told of the accesses to shared memory, if it is there.

  std::string describe_byte(const std::byte* address) const;

 private:
  struct Tensor : runtime::MemoryRange {
    bool is_written;
    bool holds(const std::byte* address, int64_t size) const;
  };

  /// A store whose value is needed: to keep for other blocks, or because it is harmless if it changes nothing.
  struct UnsettledStore {
    const std::byte* chunk;
    ByteMask bytes;
    GlobalChunk* global;
    ByteMask contested;
    ChunkBytes before;
    Record rival;
  };

  /// A block as the others of its cluster see it.
  struct Host {
    std::map<int, Accessor> last_visits;  ///< By thread.
    Clocks::Release known_at_end;
  };

  void visit(const Accessor& who, host::Access access, Shadow& shadow, const std::byte* chunk, ByteMask bytes,
             GlobalChunk* global);
  void overwrite(const Accessor& who, Shadow& shadow, const std::byte* chunk, ByteMask bytes, GlobalChunk* global);
  void settle_stores();
  Order order(const Accessor& who, Stamp stamp) const;
  /// Whether any tensor that holds the bytes can change during the launch.
  bool require_in_tensor(const Accessor& who, const std::byte* address, int64_t bytes) const;

  [[noreturn]] void fail_alignment(const Accessor& who, const std::byte* address, int64_t alignment) const;
  [[noreturn]] void fail_order(const Accessor& who, const Record& earlier, const std::byte* address) const;
  std::string describe_access(const Accessor& who) const;

  const runtime::Gang& gang_;
  const Clocks& clocks_;
  const Reporter& reporter_;
  int64_t shared_bytes_ = 0;
  std::vector<Shadow> shared_chunks_;
  std::vector<Host> hosts_;  ///< By block.
  std::vector<Tensor> tensors_;
  std::span<const runtime::MemoryRange> allocations_;
  GlobalChunks global_chunks_;
  std::vector<UnsettledStore> unsettled_;
  Accessor last_storer_{};
};

}  // namespace tilert::simulator
