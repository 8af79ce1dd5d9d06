#include "frontend/python/library.h"

#include <algorithm>

#include "frontend/python/containers.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {
namespace {

/// TileLang's functions take a `span`, which means nothing here, and a leading `dtype` also after the other arguments.
/// Its instructions take one that means nothing.
void follow_tvm(std::string_view name, const std::vector<std::string>& parameters, Arguments& arguments) {
  if (arguments.keywords.empty() || !name.starts_with("T.")) return;
  std::erase_if(arguments.keywords, [](const auto& keyword) { return keyword.first == "span"; });
  const auto dtype = std::ranges::find(arguments.keywords, "dtype", &std::pair<std::string, Value>::first);
  if (dtype == arguments.keywords.end()) return;
  const bool leads = !parameters.empty() && parameters[0] == "dtype";
  if (leads) arguments.positional.insert(arguments.positional.begin(), dtype->second);
  if (leads || name.starts_with("T.ptx_")) arguments.keywords.erase(dtype);
}

}  // namespace

std::vector<std::string> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

Call::Call(Interpreter& in, const Native& callee, Arguments arguments)
    : in(in), name(callee.name), callee_(callee), bound_(callee.parameters_.size()) {
  const std::vector<std::string>& parameters = callee.parameters_;
  rest.result_name = std::move(arguments.result_name);
  follow_tvm(name, parameters, arguments);
  if (arguments.positional.size() > callee.positional_ && !callee.collects_positional_)
    raise("TypeError", "{} takes at most {} positional arguments ({}), but was given {}", name, callee.positional_,
          join(std::span(parameters).first(callee.positional_), ", "), arguments.positional.size());
  for (size_t index = 0; index < arguments.positional.size(); ++index) {
    if (index < callee.positional_) {
      bound_[index] = std::move(arguments.positional[index]);
    } else {
      rest.positional.push_back(std::move(arguments.positional[index]));
    }
  }
  for (auto& [keyword, value] : arguments.keywords) {
    const size_t index = std::ranges::find(parameters, keyword) - parameters.begin();
    if (index < parameters.size()) {
      if (bound_[index]) raise("TypeError", "{} is given twice", describe(keyword));
      bound_[index] = std::move(value);
    } else if (callee.collects_keywords_) {
      rest.keywords.emplace_back(keyword, std::move(value));
    } else {
      throw Exception("TypeError",
                      with_spelling_hint(mistake("{} has no parameter '{}'", name, keyword), keyword, parameters));
    }
  }
  for (size_t index = 0; index < callee.required_; ++index) {
    if (!bound_[index]) raise("TypeError", "{} needs the argument '{}'", name, parameters[index]);
  }
}

bool Call::is_given(std::string_view parameter) const {
  const size_t index = std::ranges::find(callee_.parameters_, parameter) - callee_.parameters_.begin();
  return index < bound_.size() && bound_[index];
}

const Value& Call::operator[](std::string_view parameter) const {
  static const Value kNone;
  if (!is_given(parameter)) return kNone;
  return *bound_[std::ranges::find(callee_.parameters_, parameter) - callee_.parameters_.begin()];
}

Value Call::value_or(std::string_view parameter, const Value& fallback) const {
  return has(parameter) ? (*this)[parameter] : fallback;
}

int64_t Call::integer(std::string_view parameter, std::optional<int64_t> fallback) const {
  return fallback && !has(parameter) ? *fallback : to_integer(underlying((*this)[parameter]), describe(parameter));
}

double Call::real(std::string_view parameter) const {
  return to_real(underlying((*this)[parameter]), describe(parameter));
}

bool Call::flag(std::string_view parameter, bool fallback) const {
  return is_given(parameter) ? truth(in, (*this)[parameter], describe(parameter)) : fallback;
}

std::string Call::text(std::string_view parameter, const char* fallback) const {
  if (fallback != nullptr && !has(parameter)) return fallback;
  std::string given = to_text(underlying((*this)[parameter]), describe(parameter));
  in.scan(given.size());
  return given;
}

Values Call::items(std::string_view parameter) const {
  return is_given(parameter) ? iterate(in, (*this)[parameter]) : Values();
}

size_t Call::choice(std::string_view parameter, const std::vector<std::string>& names) const {
  const std::string given = text(parameter, names[0].c_str());
  const auto found = std::ranges::find(names, given);
  if (found == names.end())
    raise("ValueError", "{} must be one of '{}', not '{}'", describe(parameter), join(names, "', '"), given);
  return found - names.begin();
}

std::string Call::describe(std::string_view parameter) const { return format("'{}' of {}", parameter, name); }

Native::Native(std::string name, std::string_view signature, Body body)
    : name(std::move(name)), body_(std::move(body)) {
  bool keyword_only = false;
  for (std::string& word : split_words(signature)) {
    if (word.starts_with("**")) {
      collects_keywords_ = true;
    } else if (word.starts_with('*')) {
      keyword_only = true;
      collects_positional_ = word.size() > 1;
    } else {
      required_ += word.ends_with('?') ? 0 : 1;
      positional_ += keyword_only ? 0 : 1;
      parameters_.push_back(word.substr(0, word.find('?')));
    }
  }
}

std::optional<Value> Native::attribute(Interpreter& in, const std::string& member) {
  if (member == "__name__") return name.substr(name.rfind('.') + 1);
  const Value* found = in.library.find(name + "." + member);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

Value Native::call(Interpreter& in, Arguments arguments) {
  const bool has_run_time_operand = std::ranges::any_of(arguments.positional, acts_as_run_time);
  Call bound(in, *this, std::move(arguments));
  Value result = in.account(body_(bound));
  result.simplified = result.simplified || has_run_time_operand;
  return result;
}

Value Native::item(Interpreter& in, const Value& index) {
  // Otherwise it is a type hint, such as `list[int]`.
  if (!takes_subscript) return in.make<External>(name + "[...]");
  return call(in, {index.type_name() == "tuple" ? iterate(in, index) : Values{index}});
}

Value forced(Interpreter& in, const Value& argument) {
  return argument.as<Native>() != nullptr ? call(in, argument, {}) : argument;
}

void Library::function(std::string_view names, std::string_view signature, const Native::Body& body,
                       bool Native::* trait) {
  for (const std::string& name : split_words(names)) {
    auto native = std::make_unique<Native>(name, signature, body);
    if (trait != nullptr) (*native).*trait = true;
    constant(name, objects_.emplace_back(std::move(native)).get());
  }
}

void Library::property(std::string_view names, const Native::Body& body) {
  function(names, "self?", body, &Native::is_property);
}

void Library::constant(std::string_view names, const Value& value) {
  for (const std::string& name : split_words(names)) {
    if (!values_.emplace(name, value).second) bug(format("{} is defined twice", name));
  }
}

void Library::alias(std::string_view names, const std::string& path) {
  constant(names, objects_.emplace_back(std::make_unique<External>(path)).get());
}

void Library::module(std::string_view names) {
  for (const std::string& name : split_words(names)) modules_.insert(name);
}

const Value* Library::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

std::vector<std::string> Library::names_in(const std::string& path) const {
  const std::string prefix = path.empty() ? "" : path + ".";
  std::vector<std::string> names;
  for (auto at = values_.lower_bound(prefix); at != values_.end() && at->first.starts_with(prefix); ++at) {
    if (at->first.find('.', prefix.size()) == std::string::npos) names.push_back(at->first.substr(prefix.size()));
  }
  return names;
}

}  // namespace tilert::frontend
