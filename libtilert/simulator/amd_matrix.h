#pragma once

// MFMA and WMMA, after AMD's instruction set manuals.

#include <cstdint>

#include "simulator/terms.h"
#include "support/dtype.h"

namespace tilert::simulator {

enum class AmdFamily : uint8_t { Cdna2, Cdna3, Cdna4, Rdna3, Rdna4 };

constexpr int wave_lanes(AmdFamily family) { return family <= AmdFamily::Cdna4 ? 64 : 32; }

/// c[side, side] += a[side, depth] · b[depth, side], over a wave. b lies as the transpose of a does.
struct AmdProduct {
  struct Place {
    int row;
    int column;
  };

  AmdFamily family;
  int side;
  int depth;
  DType input;

  int inputs_in_lane() const;
  int outputs_in_lane() const { return side * side / wave_lanes(family); }
  /// Where in a, or in c, an element of a lane's registers is.
  Place input_at(int lane, int element) const;
  Place output_at(int lane, int element) const;
};

/// Runs an Mma for a whole wave.
void amd_mma(const Reporter& reporter, AmdFamily family, Calls wave);

}  // namespace tilert::simulator
