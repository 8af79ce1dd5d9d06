#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "artifact/host_abi.h"
#include "support/dtype.h"
#include "support/warps.h"

namespace tilert::runtime {

// Threads are counted in ints here.
inline constexpr int kWarpThreads = tilert::kWarpThreads;
inline constexpr int kWarpGroupThreads = tilert::kWarpGroupThreads;

// An op's operands are read through a struct of these and of Words, in the order that host::Op gives.
using Word = uint64_t;

struct ElementOperand {
  std::byte* address;
  Word scalar;

  DType type() const { return {static_cast<Scalar>(scalar)}; }
};

struct BufferOperand {
  const std::byte* address;
  Word bytes;
};

/// One thread's request. Threads are numbered through all the blocks that run together.
/// The operands are on its stack, and last until it goes on.
struct Call {
  int thread = 0;
  host::Op op = host::Op::Fail;
  int32_t site = 0;
  const Word* words = nullptr;

  template <class Operands>
  const Operands& operands(size_t first_word = 0) const {
    return *reinterpret_cast<const Operands*>(words + first_word);
  }
};

/// The calls of the threads that run an op together, in the order of their indices.
using Calls = std::span<const Call>;

inline constexpr uint32_t kEveryLane = UINT32_MAX;

/// Some threads of one warp.
struct Lanes {
  int first = 0;  ///< The thread of lane 0.
  uint32_t mask = 0;

  bool has(size_t lane) const { return (mask >> lane & 1) != 0; }
  int lowest() const { return first + std::countr_zero(mask); }
  template <class Visit>
  void for_each_thread(Visit visit) const {
    for (uint32_t rest = mask; rest != 0; rest &= rest - 1) visit(first + std::countr_zero(rest));
  }
};

}  // namespace tilert::runtime
