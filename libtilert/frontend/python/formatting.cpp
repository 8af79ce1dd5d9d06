// Values as text, spelt as Python spells them.

#include <algorithm>
#include <cstring>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/interpreter.h"
#include "frontend/python/operations.h"
#include "ir/printer.h"

namespace tilert::frontend {
namespace {

std::string quoted(const std::string& text) {
  const char quote = text.find('\'') != std::string::npos && text.find('"') == std::string::npos ? '"' : '\'';
  std::string result(1, quote);
  for (const char c : text) {
    constexpr std::string_view kControls = "\n\r\t";
    if (c == quote || c == '\\') {
      result += {'\\', c};
    } else if (kControls.find(c) != std::string_view::npos) {
      result += {'\\', "nrt"[kControls.find(c)]};
    } else {
      result += c >= 0 && c < ' ' ? format("\\x{:02x}", int{c}) : std::string(1, c);
    }
  }
  return result + quote;
}

std::string spell_real(double value) {
  const std::string text = format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

/// fmt's specifications are modelled on Python's.
template <class Plain>
std::string formatted(const std::string& spec, const Plain& value) {
  try {
    return format_erased("{:" + spec + "}", fmt::make_format_args(value));
  } catch (const std::runtime_error&) {
    raise("ValueError", "the format '{}' does not suit this value", spec);
  }
}

}  // namespace

std::string repr(Interpreter& in, const Value& given) {
  const Interpreter::Step step(in);
  const Value value = given.untyped();
  if (value.is_none()) return "None";
  if (value.is_bool()) return value.integer() == 1 ? "True" : "False";
  if (value.is_number()) return value.is_int() ? format("{}", *value.integer()) : spell_real(*value.real());
  std::string text = value.text() != nullptr   ? quoted(*value.text())
                     : value.expr() != nullptr ? ir::print(*value.expr())
                                               : value.object()->repr(in);
  in.reserve_text(text.size());
  in.allocate(text.size());
  return text;
}

std::string str(Interpreter& in, const Value& value) {
  if (value.text() != nullptr) {
    in.allocate(value.text()->size());
    return *value.text();
  }
  if (const auto own = call_special(in, value, "__str__", {})) return to_text(*own, "the result of __str__");
  const auto* instance = value.as<Instance>();
  if (instance != nullptr && instance->type->kind == Class::Kind::Exception)
    return join(iterate(in, instance->attributes.at("args")), ", ", [&](const Value& each) {
      const Interpreter::Step step(in);
      return str(in, each);
    });
  return instance != nullptr && instance->type->prints_value ? str(in, underlying(value)) : repr(in, value);
}

std::string format_value(Interpreter& in, const Value& given, const std::string& spec) {
  if (spec.empty()) return str(in, given);
  const Value value = underlying(given).untyped();
  constexpr std::string_view kDigits = "0123456789";
  for (size_t at = spec.find_first_of(kDigits); at != std::string::npos; at = spec.find_first_of(kDigits, at + 1)) {
    if (std::strspn(&spec[at], std::string(kDigits).c_str()) > 4)
      raise("ValueError", "the format '{}' is too wide", spec);
  }
  if (value.is_int() && (spec == "," || spec == "_")) {
    std::string digits = format("{}", *value.integer());
    for (int64_t at = std::ssize(digits) - 3; at > (digits[0] == '-' ? 1 : 0); at -= 3) digits.insert(at, spec);
    return digits;
  }
  if (spec.find_first_of("{},_") != std::string::npos) throw unsupported("tilert lacks the format '{}'", spec);
  if (value.is_float() && spec.find_first_of(".eEfFgG") == std::string::npos)
    return formatted(spec.find_first_of("<>^") == std::string::npos ? ">" + spec : spec, repr(in, value));
  if (value.is_int() && spec.find_last_of("eEfFgG") != spec.size() - 1) return formatted(spec, *value.integer());
  return value.is_number() ? formatted(spec, *value.real()) : formatted(spec, str(in, value));
}

std::string format_percent(Interpreter& in, const std::string& pattern, const Value& values) {
  const Values arguments = values.type_name() == "tuple" ? iterate(in, values) : Values{values};
  std::string text;
  size_t used = 0;
  in.scan(pattern.size());
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escape = pattern[at] == '%';
    if (is_escape) ++at;
    if (!is_escape || pattern[at] == '%') {
      text += pattern[at];
      continue;
    }
    const size_t end = pattern.find_first_not_of("0123456789.+-", at);
    if (end == std::string::npos || used == arguments.size())
      raise("TypeError", "this pattern does not match its {} values", arguments.size());
    std::string spec = pattern.substr(at, end - at);
    const char letter = pattern[at = end];
    const Value& value = arguments[used++];
    if (spec.starts_with('-')) spec[0] = '<';
    if (letter == 's' || letter == 'r') {
      text +=
          format_value(in, letter == 's' ? str(in, value) : repr(in, value), spec.starts_with('<') ? spec : ">" + spec);
    } else {
      text += format_value(in, value, spec + (letter == 'i' ? 'd' : letter));
    }
    in.reserve_text(text.size());
  }
  if (used != arguments.size()) raise("TypeError", "this pattern does not match its {} values", arguments.size());
  return text;
}

Values characters(Interpreter& in, const std::string& text) {
  in.count_steps(std::ssize(text));
  Values result;
  for (size_t start = 0, end = 1; start < text.size(); start = end++) {
    while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
    result.emplace_back(text.substr(start, end - start));
  }
  return result;
}

}  // namespace tilert::frontend
