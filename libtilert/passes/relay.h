#pragma once

#include "passes/build.h"

namespace tilert::passes {

/// A copy from a tensor to a shared tile, cut in two at the registers, so that its load can be made an iteration early.
///
/// The fragment in between holds each transfer as one vector of words. Were it of the tile's narrow elements, they
/// would be taken apart as soon as they were asked for, and the thread would wait for them there.
class Relay {
 public:
  /// Each transfer is `lanes` elements, and lies wholly inside or wholly outside the tensor.
  Relay(Context& context, Region to, int64_t lanes);

  /// How many of each thread's it would take.
  static int64_t registers_for(const Context& context, const Region& to);

  Block load(const Region& from) const;
  Block store() const;

 private:
  /// `body` is given an element of the fragment, and the indices of the first of the tile's elements in it.
  Block for_each_transfer(const std::function<Stmt(const Element& held, const Indices& first)>& body) const;

  Region to_;
  int64_t lanes_;
  BufferRef words_;
};

}  // namespace tilert::passes
