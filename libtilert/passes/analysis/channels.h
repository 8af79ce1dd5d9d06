#pragma once

#include "passes/analysis/divergence.h"

namespace tilert::passes {

/// What a thread cannot work out by itself, knowing only the launch's arguments and which block it is in.
struct Foresight {
  explicit Foresight(const Context& context);

  Divergence unknown;
  /// For each axis along which a cluster has several blocks: also what differs between those.
  std::map<int, Divergence> unshared;

 private:
  Foresight(const Context& context, const std::set<BufferRef>& changing);
};

/// Shared tiles that a thread of its own could fill by TMA, ahead of the threads that read them. Each is written only
/// by copies from tensors, and read only between such a fill and the end of the block that holds it.
struct Channel {
  std::vector<BufferRef> tiles;  ///< Those that are filled one after another, and read by the same statements.
  int64_t stages = 1;
  bool is_refilled = false;
  /// The blocks of the cluster fill it equally often, and some copy is the same in several of them.
  bool is_multicast = false;
  Location location;
};

std::vector<Channel> find_channels(const Context& context, const Foresight& foresight);

/// The part of a copy that this block makes for all those of its cluster that need the same.
struct Share {
  Copy copy;
  Expr receivers;  ///< A bit for each, by rank.
};
std::optional<Share> share_of(const Context& context, const Foresight& foresight, Copy copy);

/// The first and the last statement from `position` on that read what the tile holds there.
struct Readers {
  size_t first = 0;
  size_t last = 0;

  friend bool operator==(const Readers&, const Readers&) = default;
};
std::optional<Readers> readers_of(const Block& block, size_t position, const BufferRef& tile);

}  // namespace tilert::passes
