#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifact/artifact.h"
#include "artifact/limits.h"
#include "support/error.h"

namespace tilert::runtime {

/// Where a tensor's bytes are. The numbers are DLPack's device types.
enum class Memory : int32_t { Host = 1, Cuda = 2, CudaPinned = 3, Rocm = 10, RocmPinned = 11, CudaManaged = 13 };

/// A CUstream or a hipStream_t; 0 is the default stream. Devices that run on the host ignore it, and are done when a
/// call returns.
using Stream = uintptr_t;

struct DeviceProperties {
  std::string name;    ///< What opens it: "cpu", "cuda:0", "sim:sm_90a".
  std::string model;   ///< "NVIDIA H100 80GB HBM3". Tuning results are kept by it.
  std::string target;  ///< The best target to compile for.
  Memory memory = Memory::Host;
  int32_t ordinal = 0;
  int32_t multiprocessors = 1;
  int64_t memory_bytes = 0;
  std::array<int64_t, 3> max_grid = {INT32_MAX, 65535, 65535};
  /// Whether launches are to be given LaunchCall::memory.
  bool checks_bounds = false;
};

/// A TensorMapPlan with its formulas evaluated, innermost dimension first. Elements outside the extents read as zero.
struct TensorMapLayout {
  static constexpr size_t kMaxRank = kMaxTensorMapRank;

  void* address;
  DType type;
  uint32_t rank;
  std::array<uint64_t, kMaxRank> extents;
  std::array<uint64_t, kMaxRank - 1> byte_strides;  ///< For every dimension but the innermost.
  std::array<uint32_t, kMaxRank> box;
  int32_t swizzle_bytes;
};

/// A TMA descriptor, in the device's own encoding.
struct alignas(128) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// The bytes that a tensor argument or a piece of the workspace spans.
struct MemoryRange {
  std::string_view name;  ///< The parameter's, or "workspace".
  const std::byte* begin;
  size_t bytes;
};

struct LaunchCall {
  size_t index = 0;                ///< Into Variant::launches.
  std::array<uint32_t, 3> grid{};  ///< No extent is 0.
  /// A pointer to the value of each of Launch::arguments: an address, a scalar in its own type, or a TensorMap.
  void** arguments = nullptr;
  Stream stream = 0;
  std::span<const MemoryRange> memory;  ///< All that the kernel may touch; empty unless the device checks bounds.
  bool is_dependent = false;            ///< The caller allows a Launch that `may_start_early` to do so.
};

/// A Variant loaded on a device, with every function resolved.
class Module {
 public:
  virtual ~Module() = default;
  /// Safe to call from many threads. The caller holds a Device::Scope.
  virtual void launch(const LaunchCall& call) const = 0;
};

/// Somewhere that kernels run. Every method is safe to call from many threads, and throws an Error if it fails.
class Device {
 public:
  /// Makes the device current on this thread until the scope ends, then puts back what was.
  class Scope {
   public:
    explicit Scope(const Device& device) : device_(device), entered_(device.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (entered_) device_.leave();
    }

   private:
    const Device& device_;
    bool entered_;
  };

  virtual ~Device() = default;

  virtual const DeviceProperties& properties() const = 0;

  /// At least one byte, aligned to 256.
  virtual void* allocate(size_t bytes) = 0;
  virtual void deallocate(void* address) noexcept = 0;
  /// Either side may be host or device memory. Follows the work already on `stream`, and returns when done.
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;
  virtual void fill(void* to, uint8_t byte, size_t bytes, Stream stream) = 0;
  virtual void synchronize(Stream stream) = 0;

  /// Refuses an artifact made for a target or for instructions that this device cannot run. `variant` is one of the
  /// artifact's; both outlive every launch of the module, and so does the device.
  virtual std::shared_ptr<const Module> load(const Artifact& artifact, const Variant& variant) = 0;
  /// Unloads what the device has kept of modules that nobody holds any more.
  virtual void trim() {}

  /// The caller holds a Scope. By default the device has no TMA, and says so.
  virtual void encode_tensor_map(const TensorMapLayout& layout, TensorMap& map) const;

  /// The microseconds that each of `repeats` runs of `work` takes. `work` launches on `stream` and does not wait.
  /// A GPU times it with events and empties its L2 cache before each run; by default the host's clock is used.
  virtual std::vector<double> time(int repeats, Stream stream, const std::function<void()>& work);

  /// Turns PTX into a cubin for an architecture, or returns nothing if it cannot: compiler::Request::assemble.
  using Assembler = std::function<std::string(const std::string& ptx, const std::string& arch)>;
  /// Empty where the device has none.
  virtual Assembler assembler() const { return {}; }

 protected:
  /// What `load` throws for an artifact of a target that the device cannot run.
  Error wrong_target(const Artifact& artifact) const;

 private:
  /// Returns whether there is anything for `leave` to undo.
  virtual bool enter() const { return false; }
  virtual void leave() const noexcept {}
};

/// Device memory that frees itself.
using Allocation = std::shared_ptr<void>;
Allocation allocate(const std::shared_ptr<Device>& device, size_t bytes);

}  // namespace tilert::runtime
