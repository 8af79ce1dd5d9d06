#include "frontend/python/functions.h"

#include <algorithm>
#include <utility>

#include "frontend/python/containers.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {
namespace {

using ast::Passing;

void bind_keyword(const ast::Function& function, Environment& environment, const std::string& keyword, Value value) {
  if (!environment.names.emplace(keyword, Environment::Binding{std::move(value)}).second)
    raise("TypeError", "'{}' of {} is given twice", keyword, function.name);
}

}  // namespace

std::optional<Value> Function::attribute(Interpreter& in, const std::string& name) {
  const Interpreter::Step step(in);
  if (attributes_.contains(name)) return attributes_.at(name);
  if (!wrapped.is_none()) return name == "__wrapped__" ? wrapped : find_attribute(in, wrapped, name);
  if (name == "__doc__") return Value();
  return name == "__name__" || name == "__qualname__" ? std::optional<Value>(syntax.name) : std::nullopt;
}

Environment& Function::bind(Interpreter& in, Arguments arguments) const {
  Environment& environment = *in.make<Environment>(closure);
  in.allocate(syntax.parameters.size() * sizeof(Environment::Binding));
  auto next = arguments.positional.begin();
  const auto end = arguments.positional.end();
  std::vector<std::string> by_keyword;
  Dict* other_keywords = nullptr;
  for (const ast::Parameter& parameter : syntax.parameters) {
    if (parameter.passing == Passing::Rest) {
      environment.names[parameter.name] = {make_tuple(in, Values(std::exchange(next, end), end))};
    } else if (parameter.passing == Passing::KeywordRest) {
      environment.names[parameter.name] = {other_keywords = in.make<Dict>()};
    } else {
      if (parameter.passing != Passing::KeywordOnly && next != end) environment.names[parameter.name] = {*next++};
      if (parameter.passing != Passing::PositionOnly) by_keyword.push_back(parameter.name);
    }
  }
  if (next != end)
    raise("TypeError", "{} takes {} positional arguments, but was given {}", syntax.name,
          next - arguments.positional.begin(), arguments.positional.size());

  for (auto& [keyword, value] : arguments.keywords) {
    if (std::ranges::find(by_keyword, keyword) != by_keyword.end()) {
      bind_keyword(syntax, environment, keyword, std::move(value));
    } else if (other_keywords != nullptr) {
      other_keywords->set_item(in, keyword, value);
    } else {
      throw Exception("TypeError", with_spelling_hint(mistake("{} has no parameter '{}'", syntax.name, keyword),
                                                      keyword, by_keyword));
    }
  }
  for (const ast::Parameter& parameter : syntax.parameters) {
    if (environment.names.contains(parameter.name)) continue;
    if (!defaults.contains(parameter.name))
      raise("TypeError", "{} needs the argument '{}'", syntax.name, parameter.name);
    environment.names[parameter.name] = {defaults.at(parameter.name)};
  }
  return environment;
}

Value Function::call(Interpreter& in, Arguments arguments) {
  if (is_context_manager) return in.make<SuspendedCall>(*this, std::move(arguments));
  const auto run = [&] { return Evaluator(in, bind(in, std::move(arguments))).run_function(syntax); };
  if (results == nullptr) return run();
  Values parts{make_tuple(in, arguments.positional)};
  for (const auto& [keyword, value] : arguments.keywords) parts.insert(parts.end(), {keyword, value});
  const Value key = make_tuple(in, std::move(parts));
  std::optional<Value> result = results->find(in, key);
  if (!result) results->set_item(in, key, result.emplace(run()));
  return *result;
}

std::optional<Value> Partial::attribute(Interpreter& in, const std::string& name) {
  if (name == "func") return function;
  if (name == "args") return make_tuple(in, given.positional);
  if (name != "keywords") return std::nullopt;
  auto* keywords = in.make<Dict>();
  for (const auto& [keyword, value] : given.keywords) keywords->set_item(in, keyword, value);
  return keywords;
}

Value Partial::call(Interpreter& in, Arguments arguments) {
  const size_t comparisons = given.keywords.size() * (given.keywords.size() + arguments.keywords.size());
  in.scan(given.positional.size() * sizeof(Value) + comparisons);
  arguments.positional.insert(arguments.positional.begin(), given.positional.begin(), given.positional.end());
  for (const auto& keyword : given.keywords) {
    const auto is_same = [&](const auto& other) { return other.first == keyword.first; };
    if (std::ranges::none_of(arguments.keywords, is_same)) arguments.keywords.push_back(keyword);
  }
  return frontend::call(in, function, std::move(arguments));
}

void note_call(Error& error, const ast::Function& function, const Location& call) {
  constexpr size_t kMostNotes = 5;
  if (call && function.location && error.notes().size() < kMostNotes)
    error.note("in {}, called at {}", function.name, call.to_string());
}

}  // namespace tilert::frontend
