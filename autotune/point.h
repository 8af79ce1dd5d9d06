#pragma once

// From a kernel's signature and the sizes of one launch to the shapes of its tensors.

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "artifact/artifact.h"
#include "autotune/space.h"

namespace tilert::autotune {

/// The names of the values that the formulas use.
std::set<std::string> names_in(const Signature& signature, std::span<const Formula> formulas);

/// Throws an error if `point` names something that is neither a dynamic size nor a scalar parameter.
void check_names(const Signature& signature, const Point& point);

/// The part of `point` that the signature's formulas may use. Throws an error if it lacks a size that a shape needs.
Sizes sizes_at(const Signature& signature, const Point& point);

/// `point`, with a value for each size that it lacks and a shape needs: `size`, or less where a tensor has so many
/// dynamic extents that it would be huge.
Point with_default_sizes(const Signature& signature, Point point, int64_t size);

/// Adds the sizes that follow from tensor `parameter` having `shape`, unless `point` has them already.
void infer_sizes(const Signature& signature, size_t parameter, std::span<const int64_t> shape, Point& point);

/// Throws unless the kernel can run on tensors that tilert itself allocates and fills.
void require_no_addresses(const Signature& signature);

struct Geometry {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  ///< In elements.
  size_t bytes = 0;              ///< From the first element to the last.
};

/// By parameter; empty for a scalar. `sizes` gains the dynamic strides that it lacks, chosen to leave no gaps.
std::vector<Geometry> lay_out(const Signature& signature, Sizes& sizes);

/// Of all the tensors.
size_t bytes_at(const Signature& signature, const Point& point);

}  // namespace tilert::autotune
