// A stream of random numbers for each thread, with the values that cuRAND gives.

#include <algorithm>
#include <numbers>

#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"

namespace tilert::frontend {
namespace {

using enum ir::ExprKind;

ir::Expr low_word(const ir::Expr& wide) { return ir::cast(wide, kUInt32); }
ir::Expr high_word(const ir::Expr& wide) { return low_word(ir::binary(Shr, wide, ir::constant(32, kUInt64))); }

/// Floats from the words of a generator.
class Stream : public Object {
 public:
  explicit Stream(Builder& builder) : builder_(builder) {
    for (const DType type : {kFloat32, kFloat64}) {
      spare(type) = {thread_variable(builder, "has_spare", ir::boolean(false)),
                     thread_variable(builder, "spare", ir::constant(0, type))};
    }
  }
  std::string type_name() const override { return "random stream"; }

  virtual ir::Expr next_word() = 0;
  /// Above 0, and at most 1.
  virtual ir::Expr uniform(DType type) { return fraction_of(1, type); }

  /// The Box-Muller transform makes two at a time.
  ir::Expr normal(DType type) {
    const auto& [is_ready, kept] = spare(type);
    const ir::Element result = thread_variable(builder_, "normal", load(kept));
    builder_.when(ir::logical_not(load(is_ready)), [&] {
      const ir::Expr fraction = fraction_of(1, type);
      const ir::Expr angle = fraction_of(2 * std::numbers::pi, type);
      const ir::Expr radius = ir::math(Sqrt, {ir::real_constant(-2, type) * ir::math(Log, {fraction})});
      builder_.emit(ir::Store{result, ir::math(Sin, {angle}) * radius});
      builder_.emit(ir::Store{kept, ir::math(Cos, {angle}) * radius});
    });
    builder_.emit(ir::Store{is_ready, ir::logical_not(load(is_ready))});
    return load(result);
  }

 protected:
  /// The middle of one of 2³² steps for a float32, and of 2⁵³ for a float64.
  virtual ir::Expr fraction_of(double whole, DType type) {
    ir::Expr steps = next_word();
    if (type == kFloat64)
      steps = ir::cast(steps, kUInt64) ^ ir::binary(Shl, ir::cast(next_word(), kUInt64), ir::constant(21, kUInt64));
    const double step = whole * (type == kFloat32 ? 0x1p-32 : 0x1p-53);
    return ir::math(Fma, {ir::cast(steps, type), ir::real_constant(step, type), ir::real_constant(step / 2, type)});
  }

  Builder& builder() const { return builder_; }

 private:
  struct Spare {
    ir::Element is_ready;
    ir::Element value;
  };

  Spare& spare(DType type) { return spares_[type == kFloat32 ? 0 : 1]; }

  Builder& builder_;
  std::array<Spare, 2> spares_;
};

/// Philox4x32-10 (Salmon et al., 2011). Word p of a stream is word p % 4 of the block that encrypts the counter
/// (p / 4, sequence) under the seed.
class Philox final : public Stream {
 public:
  Philox(Builder& builder, const ir::Expr& seed, const ir::Expr& sequence, const ir::Expr& position)
      : Stream(builder),
        seed_(thread_variable(builder, "seed", seed)),
        sequence_(thread_variable(builder, "sequence", sequence)),
        position_(thread_variable(builder, "position", position)) {
    for (ir::Element& word : words_) word = thread_variable(builder, "random", ir::constant(0, kUInt32));
    encrypt();
  }

  ir::Expr next_word() override {
    ir::Expr word = load(words_[3]);
    for (int index = 2; index >= 0; --index)
      word = ir::select(ir::equal(low_word(load(position_)) & 3, index), load(words_[index]), word);
    word = builder().snapshot(word, "random");
    builder().emit(ir::Store{position_, load(position_) + 1});
    builder().when(ir::equal(low_word(load(position_)) & 3, 0), [&] { encrypt(); });
    return word;
  }

  ir::Expr uniform(DType type) override {
    return type == kFloat32 ? Stream::uniform(type)
                            : (ir::cast(next_word(), type) + 1) * ir::real_constant(0x1p-32, type);
  }

 private:
  void assign(const std::array<ir::Expr, 4>& values) {
    std::array<ir::Expr, 4> held;
    std::ranges::transform(values, held.begin(), [&](const ir::Expr& value) { return builder().snapshot(value); });
    for (size_t index = 0; index < held.size(); ++index) builder().emit(ir::Store{words_[index], held[index]});
  }

  void encrypt() {
    constexpr int kRounds = 10;
    const ir::Expr block = ir::binary(Shr, load(position_), ir::constant(2, kUInt64));
    assign({low_word(block), high_word(block), low_word(load(sequence_)), high_word(load(sequence_))});
    builder().for_each({ir::constant(kRounds)}, [&](const Indices& at) {
      const ir::Expr round = ir::cast(at[0], kUInt32);
      const ir::Expr first = ir::cast(load(words_[0]), kUInt64) * 0xD2511F53;
      const ir::Expr second = ir::cast(load(words_[2]), kUInt64) * 0xCD9E8D57;
      assign({high_word(second) ^ load(words_[1]) ^ (low_word(load(seed_)) + round * 0x9E3779B9), low_word(second),
              high_word(first) ^ load(words_[3]) ^ (high_word(load(seed_)) + round * 0xBB67AE85), low_word(first)});
    });
  }

  ir::Element seed_;
  ir::Element sequence_;
  ir::Element position_;
  std::array<ir::Element, 4> words_;
};

/// A generator of modules/generators.py.
class Recurrence : public Stream {
 public:
  Recurrence(Interpreter& in, const std::string& name, Values arguments)
      : Stream(in.builder()),
        in_(in),
        generator_(
            frontend::call(in, get_attribute(in, &in.modules->embedded("generators"), name), {std::move(arguments)})) {}

  ir::Expr next_word() override {
    const Value word = frontend::call(in_, get_attribute(in_, generator_, "next"), {});
    return builder().snapshot(to_expr(word, "a random word"), "random");
  }

 private:
  Interpreter& in_;
  Value generator_;
};

/// Its values stop short of 2³², so they are stretched.
class Mrg32k3a final : public Recurrence {
 public:
  Mrg32k3a(Interpreter& in, Values arguments) : Recurrence(in, "Mrg32k3a", std::move(arguments)) {}

  ir::Expr next_word() override { return ir::cast(next_times(1.000000048662), kUInt32); }

 private:
  ir::Expr fraction_of(double whole, DType type) override {
    return ir::cast(next_times(2.3283065498378288e-10), type) * ir::real_constant(whole, type);
  }

  ir::Expr next_times(double factor) {
    const ir::Expr value = ir::cast(Recurrence::next_word(), kFloat64);
    return ir::rounded(Mul, {value, ir::real_constant(factor, kFloat64)}, kFloat64, ir::Rounding::Nearest);
  }
};

Value init(Call& call) {
  Builder& builder = call.in.builder();
  const ir::Kernel& kernel = builder.kernel();
  const auto generator =
      call.choice("generator", {"curandStatePhilox4_32_10_t", "curandStateXORWOW_t", "curandStateMRG32k3a_t"});
  const int64_t width = builder.thread_extents[0];
  const ir::Expr own = ir::cast(kernel.block_index[0], kInt64) * width + ir::cast(kernel.thread_index % width, kInt64);
  const auto argument = [&](const char* name, const Value& fallback) {
    const Value value = call.value_or(name, fallback);
    return value.is_int() ? ir::constant(static_cast<int64_t>(*value.integer()), kUInt64)
                          : to_expr(value, kUInt64, call.describe(name));
  };
  const ir::Expr seed = argument("seed", 0);
  const ir::Expr sequence = argument("seq", own);
  const ir::Expr offset = argument("off", 0);
  if (generator == 0) builder.random_stream = call.in.make<Philox>(builder, seed, sequence, offset);
  if (generator == 1)
    builder.random_stream = call.in.make<Recurrence>(call.in, "Xorwow", Values{seed, sequence, offset});
  if (generator == 2) builder.random_stream = call.in.make<Mrg32k3a>(call.in, Values{seed, sequence, offset});
  return {};
}

Stream& stream_of(const Call& call) {
  auto* stream = call.in.builder().random_stream.as<Stream>();
  if (stream == nullptr) throw mistake("{} needs a T.rng_init before it in the same kernel", call.name);
  return *stream;
}

Value random_float(Call& call) {
  const int64_t bits = call.integer("bit", 32);
  if (bits != 32 && bits != 64) throw mistake("{} must be 32 or 64, not {}", call.describe("bit"), bits);
  const DType type = bits == 32 ? kFloat32 : kFloat64;
  Stream& stream = stream_of(call);
  return call.choice("dist", {"uniform", "normal"}) == 0 ? stream.uniform(type) : stream.normal(type);
}

}  // namespace

void define_random(Library& library) {
  library.function("T.rng_init", "seed seq? off? generator?", init);
  library.function("T.rng_rand", "", [](Call& call) { return stream_of(call).next_word(); });
  library.function("T.rng_rand_float", "bit? dist?", random_float);
}

}  // namespace tilert::frontend
