#include "ir/text/expr_printer.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/text/syntax.h"
#include "support/numeric.h"
#include "support/text.h"

namespace tilert::ir::text {
namespace {

const Operator* operator_of(const Expr& value) {
  const auto found = std::ranges::find(operators(), value->kind, &Operator::kind);
  return found == operators().end() || value->rounding != Rounding::Default ? nullptr : &*found;
}

/// The fewest digits that read back as the same value of `type`.
std::string real_text(double value, DType type) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  if (value == std::trunc(value) && std::abs(value) < 1e7) return format("{:.1f}", value);
  for (int digits = 1;; ++digits) {
    std::string text = format("{:.{}g}", value, digits);
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (encode_float(read, type) != encode_float(value, type)) continue;
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }
}

std::string constant_text(const Expr& value, std::optional<DType> implied) {
  const DType type = value.type();
  if (type.is_bool()) return value->integer != 0 ? "true" : "false";
  std::string number = type.is_float() ? real_text(value->real, type) : std::to_string(value->integer);
  if (type == kUInt64 && (value->integer >> 32) != 0) number = format("{:#x}", static_cast<uint64_t>(value->integer));
  return type == implied.value_or(type.is_float() ? kFloat32 : kInt32) ? number : format("{}({})", type.name(), number);
}

std::string rounding_suffix(const Expr& value) {
  return value->rounding == Rounding::Default ? ""
                                              : format(".{}", kRoundingNames.at(static_cast<size_t>(value->rounding)));
}

bool is_bitwise(ExprKind kind) { return kind >= ExprKind::And && kind <= ExprKind::Shr; }

}  // namespace

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    if (character == '"' || character == '\\' || character == '\n') result += '\\';
    result += character == '\n' ? 'n' : character;
  }
  return result + '"';
}

std::string as_name(std::string name) {
  std::ranges::replace_if(name, [](char character) { return !is_name_character(character); }, '_');
  return name.empty() || (name[0] >= '0' && name[0] <= '9') ? "_" + name : name;
}

std::string ExprPrinter::name(const void* identity, const std::string& given) {
  const auto [entry, is_new] = names_.try_emplace(identity);
  std::string& chosen = entry->second;
  if (!is_new) return chosen;
  const std::string plain = as_name(given);
  int suffix = namesakes_[plain]++;
  do {
    chosen = suffix == 0 ? plain : format("{}.{}", plain, suffix);
    ++suffix;
  } while (is_reserved(chosen) || !taken_.insert(chosen).second);
  live_.emplace_back(plain, chosen);
  return chosen;
}

void ExprPrinter::release(size_t mark) {
  for (; live_.size() > mark; live_.pop_back()) {
    --namesakes_[live_.back().first];
    taken_.erase(live_.back().second);
  }
}

std::string ExprPrinter::name(const BufferRef& buffer) { return buffer ? name(buffer.get(), buffer->name) : "none"; }

std::string ExprPrinter::expr(const Expr& value, std::optional<DType> implied) {
  if (!value) return "none";
  switch (value->kind) {
    case ExprKind::Constant: return constant_text(value, implied);
    case ExprKind::Variable: return name(value.node(), value->name);
    case ExprKind::Load: return element({value->buffer, value->operands}, value.type().lanes);
    case ExprKind::SharedAddress: return "&" + element({value->buffer, value->operands});
    case ExprKind::Cast:
      return format("{}{}({})", value.type().name(), rounding_suffix(value), expr(value->operands[0]));
    case ExprKind::Bitcast: return format("bitcast({}, {})", expr(value->operands[0]), value.type().name());
    case ExprKind::Broadcast: return format("broadcast({}, {})", expr(value->operands[0]), value.type().lanes);
    case ExprKind::Lane:
    case ExprKind::Pack:
      return format("{}({})", name_of(value->kind),
                    join(value->operands, ", ", [&](const Expr& part) { return expr(part); }));
    default: return operator_of(value) != nullptr ? infix(value) : call(value);
  }
}

std::string ExprPrinter::infix(const Expr& value) {
  const Operator& outer = *operator_of(value);
  const auto side = [&](int index) {
    const Expr& operand = value->operands[index];
    const Expr& other = value->operands[1 - index];
    std::string text = expr(operand, other.is(ExprKind::Constant) ? std::nullopt : std::optional(other.type()));
    const Operator* inner = operator_of(operand);
    if (inner == nullptr) return text;
    // Few remember how bitwise operators bind, so they get brackets that the parser does not need.
    const bool obscure = inner != &outer && (is_bitwise(outer.kind) || is_bitwise(inner->kind));
    return obscure || inner->precedence < outer.precedence + index ? "(" + text + ")" : text;
  };
  const std::string left = side(0);
  return format("{} {} {}", left, outer.symbol, side(1));
}

std::string ExprPrinter::call(const Expr& value) {
  const auto values = std::span(value->operands).subspan(value.is(ExprKind::Select) ? 1 : 0);
  const bool untyped = std::ranges::all_of(values, [](const Expr& operand) { return operand.is(ExprKind::Constant); });
  const auto implied = untyped ? std::nullopt : std::optional(value.type());
  return format("{}{}({})", name_of(value->kind), rounding_suffix(value),
                join(value->operands, ", ", [&](const Expr& operand) { return expr(operand, implied); }));
}

std::string ExprPrinter::list(const std::vector<Expr>& values) {
  return "[" + join(values, ", ", [&](const Expr& value) { return expr(value); }) + "]";
}

std::string ExprPrinter::element(const Element& place, int64_t lanes) {
  std::string text = name(place.buffer);
  if (place.buffer) text += list(place.indices);
  const int64_t count = place.buffer ? lanes / place.buffer->type.lanes : lanes;
  return count <= 1 ? text : text.insert(text.size() - 1, format(":+{}", count));
}

std::string ExprPrinter::region(const Region& box) {
  std::string text = name(box.buffer);
  if (!box.buffer) return text;
  const Region whole = Region::whole(box.buffer);
  if (std::ranges::equal(box.origin, whole.origin, same) && std::ranges::equal(box.extents, whole.extents, same))
    return text;
  std::vector<std::string> dims;
  for (size_t dim = 0; dim < std::min(box.origin.size(), box.extents.size()); ++dim) {
    dims.push_back(expr(box.origin[dim]));
    if (!same(box.extents[dim], constant(1))) dims.back() += ":+" + expr(box.extents[dim]);
  }
  return format("{}[{}]", text, join(dims, ", "));
}

}  // namespace tilert::ir::text
