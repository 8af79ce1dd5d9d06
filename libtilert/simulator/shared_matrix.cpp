#include "simulator/shared_matrix.h"

#include "runtime/host/matrix.h"
#include "simulator/tensor_map.h"

namespace tilert::simulator {
namespace {

int64_t field(Word descriptor, int first_bit) { return static_cast<int64_t>(descriptor >> first_bit & 0x3fff) * 16; }

}  // namespace

SharedMatrix::SharedMatrix(CheckedGang& gang, const Accessor& who, const std::byte* shared, DType type, Word descriptor,
                           bool mn_major)
    : memory_(gang.memory),
      shared_(shared),
      who_(who),
      type_(type),
      mn_major_(mn_major),
      start_(field(descriptor, 0)),
      leading_(field(descriptor, 16)),
      stride_(field(descriptor, 32)),
      swizzle_(std::array{0, 128, 64, 32}[descriptor >> 62]) {
  constexpr Word kKnownBits = 0xc000'3fff'3fff'3fff;
  const Word version = who.instruction == Instruction::Wgmma ? 0 : Word{1} << 46;
  if ((descriptor & ~kKnownBits) != version) {
    throw gang.reporter.fault(
        Fault::InvalidInstruction, who.site,
        "the matrix descriptor {:#018x} has a base offset or a reserved bit set, or is of another version", descriptor);
  }
}

void SharedMatrix::read(int first, int count, int depth, float* into, int mn_step, int k_step) const {
  const int packed = static_cast<int>(kChunkBytes) / type_.bytes();
  for (int mn = 0; mn < count; mn += mn_major_ ? packed : 1) {
    for (int k = 0; k < depth; k += mn_major_ ? 1 : packed) {
      const ChunkBytes chunk =
          mn_major_ ? mn_major_chunk((first + mn) / packed, k) : k_major_chunk(first + mn, k / packed);
      runtime::decode(type_, chunk.data(), packed, &into[mn * mn_step + k * k_step], mn_major_ ? mn_step : k_step);
    }
  }
}

ChunkBytes SharedMatrix::k_major_chunk(int64_t mn, int64_t k_chunk) const {
  if (swizzle_ == 0) return chunk_at(mn / 8 * stride_ + mn % 8 * kChunkBytes + k_chunk * leading_);
  return chunk_at(mn / 8 * stride_ + mn % 8 * swizzle_ + k_chunk * kChunkBytes);
}

ChunkBytes SharedMatrix::mn_major_chunk(int64_t mn_chunk, int64_t k) const {
  if (swizzle_ == 0) return chunk_at(k / 8 * leading_ + k % 8 * kChunkBytes + mn_chunk * stride_);
  const int64_t mn_byte = mn_chunk * kChunkBytes;
  return chunk_at(k / 8 * stride_ + k % 8 * swizzle_ + mn_byte / swizzle_ * leading_ + mn_byte % swizzle_);
}

ChunkBytes SharedMatrix::chunk_at(int64_t offset) const {
  const host::Space space = shared_ == memory_.shared_of(who_.thread) ? host::Space::Shared : host::Space::Cluster;
  ChunkBytes chunk;
  memory_.read(who_, space, shared_ + swizzle(start_ + offset, swizzle_), kChunkBytes, chunk.data());
  return chunk;
}

}  // namespace tilert::simulator
