#include "passes/relay.h"

namespace tilert::passes {

Relay::Relay(Context& context, Region to, int64_t lanes) : to_(std::move(to)), lanes_(lanes) {
  std::vector<int64_t> transfers = *as_integers(varying_extents(to_));
  transfers.back() /= lanes;
  const DType words = kUInt32.with_lanes(to_.buffer->type.bytes_of(lanes) / kUInt32.bytes());
  words_ = context.temporary(to_.buffer->name + "_ahead", words, Scope::Fragment, transfers);
  context.kernel.allocation(words_).layout = FragmentLayout::blocked(transfers, context.threads().count, 1);
}

int64_t Relay::registers_for(const Context& context, const Region& to) {
  return ceil_div(to.buffer->type.bytes_of(product(constant_extents(to))), kUInt32.bytes() * context.threads().count);
}

Block Relay::for_each_transfer(const std::function<Stmt(const Element& held, const Indices& first)>& body) const {
  return parallel(words_->shape, [&](const Indices& at) -> Block {
    Indices first = at;
    first.back() = first.back() * lanes_;
    return {body({words_, at}, first)};
  });
}

Block Relay::load(const Region& from) const {
  return for_each_transfer([&](const Element& held, const Indices& first) {
    return Store{held, bitcast(passes::load(element_at(from, first), lanes_), words_->type)};
  });
}

Block Relay::store() const {
  const DType vector = to_.buffer->type.with_lanes(lanes_ * to_.buffer->type.lanes);
  return for_each_transfer([&](const Element& held, const Indices& first) {
    return Store{element_at(to_, first), bitcast(passes::load(held), vector)};
  });
}

}  // namespace tilert::passes
