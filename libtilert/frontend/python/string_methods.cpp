// The methods of `str`. Case and the classes of characters are those of ASCII.

#include <algorithm>

#include "frontend/python/containers.h"
#include "frontend/python/library.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {
namespace {

constexpr const char* kBlanks = " \t\n\r\f\v";
constexpr std::string_view kLower = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kUpper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr auto kNowhere = std::string::npos;

Value strip(Call& call) {
  std::string text = call.text("self");
  const std::string characters = call.text("chars", kBlanks);
  call.in.scan(text.size() * characters.size());
  if (call.name != "str.lstrip") text.erase(text.find_last_not_of(characters) + 1);
  if (call.name != "str.rstrip") text.erase(0, text.find_first_not_of(characters));
  return text;
}

std::vector<std::string> pieces(Interpreter& in, const std::string& text, const std::string& separator,
                                int64_t most_cuts) {
  if (separator.empty()) raise("ValueError", "a separator cannot be empty");
  in.scan(text.size() * separator.size());
  std::vector<std::string> parts;
  size_t start = 0;
  for (size_t at = 0; most_cuts-- != 0 && (at = text.find(separator, start)) != kNowhere;
       start = at + separator.size()) {
    in.count_steps(1);
    parts.push_back(text.substr(start, at - start));
  }
  parts.push_back(text.substr(start));
  return parts;
}

Value split(Call& call) {
  std::string text = call.text("self");
  if (!call.has("sep")) {
    if (call.has("maxsplit")) throw unsupported("tilert takes maxsplit only with a separator");
    call.in.count_steps(std::ssize(text) / 2);
    const std::vector<std::string> words = split_words(text, kBlanks);
    return make_list(call.in, {words.begin(), words.end()});
  }
  std::string separator = call.text("sep");
  const auto mirror = [&](auto& sequence) {
    if (call.name == "str.rsplit") std::ranges::reverse(sequence);
  };
  mirror(text);
  mirror(separator);
  std::vector<std::string> parts = pieces(call.in, text, separator, call.integer("maxsplit", -1));
  std::ranges::for_each(parts, mirror);
  mirror(parts);
  return make_list(call.in, {parts.begin(), parts.end()});
}

std::string joined(Interpreter& in, const std::vector<std::string>& parts, const std::string& separator) {
  in.reserve_text(Int{std::ssize(parts) - 1} * separator.size());
  return join(parts, separator);
}

Value has_affix(Call& call) {
  const std::string text = call.text("self");
  return std::ranges::any_of(call["affix"].as<Sequence>() != nullptr ? call.items("affix") : Values{call["affix"]},
                             [&](const Value& each) {
                               const std::string& affix = to_text(each, call.describe("affix"));
                               call.in.scan(affix.size());
                               return call.name == "str.startswith" ? text.starts_with(affix) : text.ends_with(affix);
                             });
}

Native::Body recase(std::string_view from, std::string_view to) {
  return [=](Call& call) {
    std::string text = call.text("self");
    for (char& letter : text) letter = from.find(letter) == kNowhere ? letter : to[from.find(letter)];
    return text;
  };
}

Native::Body consists_of(std::string characters) {
  return [characters = std::move(characters)](Call& call) {
    const std::string text = call.text("self");
    return !text.empty() && text.find_first_not_of(characters) == kNowhere;
  };
}

Value format_fields(Call& call) {
  const std::string pattern = call.text("self");
  std::string text;
  int64_t next = 0;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_brace = pattern[at] == '{' || pattern[at] == '}';
    if (!is_brace || pattern[at] == pattern[at + 1]) {
      text += pattern[at += is_brace ? 1 : 0];
      continue;
    }
    const size_t end = pattern.find('}', at);
    if (end == kNowhere || end == at) raise("ValueError", "the braces of this pattern do not match");
    const std::vector<std::string> field = pieces(call.in, pattern.substr(at + 1, end - at - 1), ":", 1);
    const auto named = std::ranges::find(call.rest.keywords, field[0], &std::pair<std::string, Value>::first);
    const std::optional<Int> index = field[0].empty() ? next++ : parse_integer(field[0], 10);
    if (!index && named == call.rest.keywords.end()) raise("KeyError", "no argument is named '{}'", field[0]);
    const Value& value = index ? call.rest.positional[position_in(*index, call.rest.positional.size())] : named->second;
    text += format_value(call.in, value, field.size() > 1 ? field[1] : "");
    call.in.reserve_text(text.size());
    at = end;
  }
  return text;
}

}  // namespace

void define_string_methods(Library& library) {
  library.function("str.strip str.lstrip str.rstrip", "self chars?", strip);
  library.function("str.split str.rsplit", "self sep? maxsplit?", split);
  library.function("str.startswith str.endswith", "self affix", has_affix);
  library.function("str.lower str.casefold", "self", recase(kUpper, kLower));
  library.function("str.upper", "self", recase(kLower, kUpper));
  library.function("str.isdigit str.isdecimal str.isnumeric", "self", consists_of("0123456789"));
  library.function("str.isalpha", "self", consists_of(format("{}{}", kLower, kUpper)));
  library.function("str.format", "self *values **named", format_fields);
  library.function("str.join", "self items", [](Call& call) {
    std::vector<std::string> parts;
    for (const Value& item : call.items("items")) parts.push_back(str(call.in, to_text(item, "what is joined")));
    return joined(call.in, parts, call.text("self"));
  });
  library.function("str.replace", "self old new count?", [](Call& call) {
    return joined(call.in, pieces(call.in, call.text("self"), call.text("old"), call.integer("count", -1)),
                  call.text("new"));
  });
  library.function("str.count", "self part", [](Call& call) {
    return std::ssize(pieces(call.in, call.text("self"), call.text("part"), -1)) - 1;
  });
  library.function("str.partition", "self sep", [](Call& call) {
    const std::vector<std::string> parts = pieces(call.in, call.text("self"), call.text("sep"), 1);
    return make_tuple(call.in, parts.size() == 1 ? Values{parts[0], "", ""} : Values{parts[0], call["sep"], parts[1]});
  });
  library.function("str.find str.index", "self part", [](Call& call) {
    const std::vector<std::string> parts = pieces(call.in, call.text("self"), call.text("part"), 1);
    if (parts.size() == 1 && call.name == "str.index") raise("ValueError", "the string has no '{}'", call.text("part"));
    return parts.size() == 1 ? -1 : std::ssize(characters(call.in, parts[0]));
  });
  library.function("str.removeprefix", "self prefix", [](Call& call) {
    const std::string text = call.text("self");
    return text.substr(text.starts_with(call.text("prefix")) ? call.text("prefix").size() : 0);
  });
  library.function("str.removesuffix", "self suffix", [](Call& call) {
    const std::string text = call.text("self");
    return text.substr(0, text.size() - (text.ends_with(call.text("suffix")) ? call.text("suffix").size() : 0));
  });
}

}  // namespace tilert::frontend
