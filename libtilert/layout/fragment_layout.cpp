#include "layout/fragment_layout.h"

#include <algorithm>
#include <sstream>

#include "support/integer.h"
#include "support/text.h"

namespace tilert::layout {
namespace {

int64_t count_of(const std::vector<Digit>& digits) {
  int64_t count = 1;
  for (const Digit& digit : digits) count *= digit.extent;
  return count;
}

std::vector<Digit> merged(const std::vector<Digit>& digits) {
  std::vector<Digit> result;
  for (Digit digit : digits) {
    if (digit.extent == 1) continue;
    if (digit.replicates()) digit.dim = 0;
    if (!result.empty() && result.back().dim == digit.dim &&
        result.back().stride * result.back().extent == digit.stride) {
      result.back().extent *= digit.extent;
    } else {
      result.push_back(digit);
    }
  }
  return result;
}

/// How many of `available` threads to put along a dimension with `pieces` to share out. A divisor of `available`
/// leaves no thread idle; of those, the largest that wastes under a quarter of its registers on padding.
int64_t threads_along(int64_t pieces, int64_t available) {
  for (int64_t count = available; count > 1; --count) {
    if (available % count == 0 && 3 * round_up(pieces, count) <= 4 * pieces) return count;
  }
  return 1;
}

std::string spell(const std::vector<Digit>& digits) {
  return join(digits, ",",
              [](const Digit& digit) { return format("{}@{}*{}", digit.extent, digit.dim, digit.stride); });
}

bool take(std::istream& in, std::string_view expected) {
  return std::ranges::all_of(expected, [&](char letter) { return in.peek() == letter && in.get() == letter; });
}

bool read_digits(std::istream& in, size_t rank, std::vector<Digit>& digits) {
  while (!take(in, ")")) {
    Digit digit;
    if (!digits.empty() && !take(in, ",")) return false;
    if (!(in >> digit.extent && take(in, "@") && in >> digit.dim && take(in, "*") && in >> digit.stride)) return false;
    if (digit.extent < 1 || digit.stride < 0 || static_cast<size_t>(digit.dim) >= rank) return false;
    digits.push_back(digit);
  }
  return true;
}

/// Whether each thread holds a lot, and far more than its share.
bool is_wasteful(const FragmentLayout& layout) {
  constexpr int64_t kFewRegisters = 128;
  const int64_t share = ceil_div(product(layout.shape), layout.thread_count());
  return layout.register_count() > std::max(kFewRegisters, 4 * share);
}

/// For a count of threads with no useful factors: all go along one dimension, and those beyond its end hold nothing.
FragmentLayout along_one_dimension(FragmentLayout best, int64_t run) {
  const int last = static_cast<int>(best.shape.size()) - 1;
  const int64_t threads = best.thread_count();
  for (int chosen = 0; chosen <= last; ++chosen) {
    FragmentLayout layout{best.shape, {{threads, chosen, chosen == last ? run : 1}}, {{run, last, 1}}};
    for (int dim = last; dim >= 0; --dim) {
      const int64_t step = (dim == last ? run : 1) * (dim == chosen ? threads : 1);
      layout.registers.push_back({ceil_div(best.shape[dim], step), dim, step});
    }
    if (layout.register_count() < best.register_count()) best = layout.canonical();
  }
  return best;
}

}  // namespace

FragmentLayout FragmentLayout::blocked(std::span<const int64_t> shape, int64_t thread_count, int64_t run) {
  const int last = static_cast<int>(shape.size()) - 1;
  FragmentLayout layout{.shape = {shape.begin(), shape.end()}, .registers = {{run, last, 1}}};
  int outermost = 0;
  while (outermost < last && shape[outermost] == 1) ++outermost;

  int64_t available = thread_count;
  for (int dim = last; dim >= outermost; --dim) {
    const int64_t step = dim == last ? run : 1;
    const int64_t pieces = ceil_div(shape[dim], step);
    // The outermost dimension takes all the threads that are left, so that a prime extent is still shared out.
    const int64_t count = dim == outermost && pieces >= available ? available : threads_along(pieces, available);
    layout.threads.push_back({count, dim, step});
    layout.registers.push_back({ceil_div(pieces, count), dim, step * count});
    available /= count;
  }
  layout = layout.replicate(available).canonical();
  return is_wasteful(layout) ? along_one_dimension(layout, run) : layout;
}

FragmentLayout FragmentLayout::replicated(std::span<const int64_t> shape, int64_t thread_count) {
  return blocked(shape, 1, 1).replicate(thread_count).canonical();
}

int64_t FragmentLayout::thread_count() const { return count_of(threads); }

int64_t FragmentLayout::register_count() const { return count_of(registers); }

int64_t FragmentLayout::span(int dim) const {
  int64_t reach = 1;
  for (const auto* digits : {&threads, &registers}) {
    for (const Digit& digit : *digits) {
      if (digit.dim == dim) reach = std::max(reach, digit.extent * digit.stride);
    }
  }
  return reach;
}

int64_t FragmentLayout::run() const {
  const std::vector<Digit> digits = merged(registers);
  const bool consecutive = !digits.empty() && digits[0].dim == std::ssize(shape) - 1 && digits[0].stride == 1;
  return consecutive ? digits[0].extent : 1;
}

std::vector<int64_t> FragmentLayout::coordinate(int64_t thread, int64_t reg) const {
  std::vector<int64_t> result(shape.size());
  const auto add = [&](const std::vector<Digit>& digits, int64_t number) {
    for (const Digit& digit : digits) {
      result[digit.dim] += number % digit.extent * digit.stride;
      number /= digit.extent;
    }
  };
  add(threads, thread);
  add(registers, reg);
  return result;
}

FragmentLayout FragmentLayout::repeat_on_threads(int dim, int64_t count) const {
  FragmentLayout result = *this;
  result.threads.push_back({count, dim, span(dim)});
  result.shape[dim] = span(dim) * count;
  return result;
}

FragmentLayout FragmentLayout::repeat_on_registers(int dim, int64_t count) const {
  FragmentLayout result = *this;
  result.registers.push_back({count, dim, span(dim)});
  result.shape[dim] = span(dim) * count;
  return result;
}

FragmentLayout FragmentLayout::replicate(int64_t count) const {
  FragmentLayout result = *this;
  result.threads.push_back({count, 0, 0});
  return result;
}

FragmentLayout FragmentLayout::project(std::span<const int> dims) const {
  FragmentLayout result;
  for (const int dim : dims) result.shape.push_back(dim < 0 ? 1 : shape[dim]);
  const auto moved = [&](Digit digit) {
    const auto kept = std::ranges::find(dims, digit.dim);
    if (kept == dims.end() || digit.replicates()) return Digit{digit.extent, 0, 0};
    digit.dim = static_cast<int>(kept - dims.begin());
    return digit;
  };
  for (const Digit& digit : threads) result.threads.push_back(moved(digit));
  for (const Digit& digit : registers) {
    if (!moved(digit).replicates()) result.registers.push_back(moved(digit));
  }
  return result.canonical();
}

bool FragmentLayout::same_owners(const FragmentLayout& other) const {
  if (shape != other.shape || merged(threads) != merged(other.threads)) return false;
  // The registers count through whatever the threads leave, so only the padding can still differ.
  for (int dim = 0; dim < std::ssize(shape); ++dim) {
    if (span(dim) != other.span(dim)) return false;
  }
  return true;
}

bool FragmentLayout::covers(const FragmentLayout& other) const {
  const bool everywhere = std::ranges::all_of(merged(threads), &Digit::replicates);
  return same_owners(other) || (everywhere && shape == other.shape && thread_count() >= other.thread_count());
}

FragmentLayout FragmentLayout::canonical() const { return {shape, merged(threads), merged(registers)}; }

std::string FragmentLayout::to_string() const {
  return format("{}:t({}):r({})", join(shape, "x"), spell(threads), spell(registers));
}

std::optional<FragmentLayout> FragmentLayout::parse(std::string_view text) {
  std::istringstream in{std::string(text)};
  FragmentLayout layout;
  do {
    if (!(in >> layout.shape.emplace_back()) || layout.shape.back() < 1) return std::nullopt;
  } while (take(in, "x"));
  const size_t rank = layout.shape.size();
  const bool whole = take(in, ":t(") && read_digits(in, rank, layout.threads) && take(in, ":r(") &&
                     read_digits(in, rank, layout.registers) && in.peek() == EOF;
  return whole ? std::optional(layout) : std::nullopt;
}

}  // namespace tilert::layout
