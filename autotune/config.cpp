#include "autotune/config.h"

#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <variant>

#include "standard/standard.h"
#include "support/error.h"

namespace tilert::autotune {
namespace {

std::string_view kind_of(const toml::node& node) {
  switch (node.type()) {
    case toml::node_type::table: return "a table";
    case toml::node_type::array: return "a list";
    case toml::node_type::string: return "a string";
    case toml::node_type::integer: return "an integer";
    case toml::node_type::floating_point: return "a float";
    case toml::node_type::boolean: return "a boolean";
    default: return "a date or time";
  }
}

/// The items of a list; anything else is a list of one.
std::vector<const toml::node*> items_of(const toml::node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  return items;
}

std::string python_float(double value) {
  if (!std::isfinite(value)) return format("float('{}')", value);
  const std::string text = format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

/// A number that is not negative, times what its unit stands for.
std::optional<double> parse_quantity(std::string_view text, const std::map<std::string, double>& units) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc() || !(amount >= 0)) return std::nullopt;
  std::string unit(end, text.data() + text.size());
  std::erase(unit, ' ');
  return units.contains(unit) ? std::optional(amount * units.at(unit)) : std::nullopt;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : file_(std::make_shared<SourceFile>(SourceFile{path, read_file(path)})) {}

  Config read() const {
    const toml::table top = parse();
    allow_only(top, {"database", "device", "budget", "timeout", "memory_limit", "kernel"});
    Config config;
    if (const toml::node* node = top.get("database")) config.database = resolve(text(*node, "database"));
    if (const toml::node* node = top.get("device")) {
      config.devices = texts(*node, "device");
      config.devices_location = locate(node->source());
    }
    if (config.devices.empty()) throw error(top.get("device")->source(), "'device' lists no values");
    if (const toml::node* node = top.get("memory_limit")) config.memory_limit = bytes(*node, "memory_limit");
    Search common{.budget = std::chrono::seconds(60), .worker_memory = config.memory_limit};
    read_times(top, common);
    if (const toml::node* node = top.get("kernel")) {
      for (const toml::node* item : items_of(*node)) config.kernels.push_back(kernel(table(*item, "kernel"), common));
    }
    if (config.kernels.empty())
      throw error({.begin = {1, 1}}, "there is nothing to tune").note("add a [[kernel]] table with a source");
    return config;
  }

 private:
  Location locate(const toml::source_region& region) const {
    return {file_, static_cast<int>(region.begin.line), static_cast<int>(region.begin.column)};
  }

  Error error(const toml::source_region& region, std::string message) const {
    return {ErrorCode::InvalidArgument, std::move(message), locate(region)};
  }

  Error wrong_type(const toml::node& node, std::string_view key, std::string_view wanted) const {
    return error(node.source(), format("'{}' must be {}, not {}", key, wanted, kind_of(node)));
  }

  /// What `action` returns. An error of its that has no place gets that of `node`.
  template <class Action>
  auto at(const toml::node& node, Action action) const {
    try {
      return action();
    } catch (Error& failure) {
      failure.locate(locate(node.source()));
      throw;
    }
  }

  toml::table parse() const {
    if (file_->text.find('\0') != std::string::npos)
      throw error({.begin = {1, 1}}, "this is not UTF-8 text").note("if it was saved as UTF-16, save it as UTF-8");
    try {
      return toml::parse(file_->text);
    } catch (const toml::parse_error& failure) {
      throw error(failure.source(), std::string(failure.description()));
    }
  }

  void allow_only(const toml::table& table, const std::vector<std::string>& keys) const {
    for (const auto& [key, node] : table) {
      if (std::ranges::count(keys, key.str()) > 0) continue;
      throw error(key.source(), format("unknown key '{}'{}", key.str(), did_you_mean(key.str(), keys)))
          .note("the keys here are {}", join(keys, ", "));
    }
  }

  std::string resolve(const std::string& path) const { return std::filesystem::path(file_->path).parent_path() / path; }

  std::string text(const toml::node& node, std::string_view key) const {
    if (!node.is_string()) throw wrong_type(node, key, "a string");
    if (node.as_string()->get().empty()) throw error(node.source(), format("'{}' is empty", key));
    return node.as_string()->get();
  }

  const toml::table& table(const toml::node& node, std::string_view key) const {
    if (!node.is_table()) throw wrong_type(node, key, "a table");
    return *node.as_table();
  }

  std::vector<std::string> texts(const toml::node& node, std::string_view key) const {
    std::vector<std::string> all;
    for (const toml::node* item : items_of(node)) all.push_back(text(*item, key));
    return all;
  }

  std::string folder(const toml::node& node, std::string_view key) const {
    std::string path = resolve(text(node, key));
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) return path;
    throw error(node.source(), format("there is no folder {}", path)).note("paths are relative to this file");
  }

  Seconds duration(const toml::node& node, std::string_view key) const {
    const std::optional<double> seconds = parse_quantity(node.value_or(std::string_view()),
                                                         {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
    if (seconds && *seconds > 0) return Seconds(*seconds);
    throw error(node.source(),
                format(R"('{}' must be a time with its unit, such as "500ms", "60s", "5m" or "1h")", key));
  }

  int64_t bytes(const toml::node& node, std::string_view key) const {
    if (const std::optional<int64_t> count = parse_bytes(node.value_or(std::string_view()))) return *count;
    throw error(node.source(), format(R"('{}' must be a size with its unit, such as "512MiB" or "8GB")", key));
  }

  void read_times(const toml::table& keys, Search& search) const {
    if (const toml::node* node = keys.get("budget")) search.budget = duration(*node, "budget");
    if (const toml::node* node = keys.get("timeout")) search.timeout = duration(*node, "timeout");
  }

  void read_flag(const toml::table& keys, std::string_view key, bool& flag) const {
    const toml::node* node = keys.get(key);
    if (node != nullptr && !node->is_boolean()) throw wrong_type(*node, key, "true or false");
    if (node != nullptr) flag = node->as_boolean()->get();
  }

  Array array(const toml::node& node, std::string_view key) const {
    if (!node.is_string()) throw wrong_type(node, key, "the path of a .npy file");
    return at(node, [&] { return read_npy(resolve(text(node, key))); });
  }

  std::variant<Array, Range> input(const toml::node& node, std::string_view key) const {
    if (node.is_string()) return array(node, key);
    if (!node.is_table())
      throw wrong_type(node, key, "the path of a .npy file, or a range such as { min = 0, max = 99 }");
    allow_only(*node.as_table(), {"min", "max"});
    const auto end = [&](std::string_view name) {
      const toml::node* number = node.as_table()->get(name);
      if (number == nullptr) throw error(node.source(), format("the range of '{}' has no '{}'", key, name));
      if (!number->is_number()) throw wrong_type(*number, name, "a number");
      return number->is_integer() ? static_cast<double>(number->as_integer()->get()) : number->value_or(0.0);
    };
    return Range{end("min"), end("max")};
  }

  /// The value as a Python expression. A string is one already, as after -D.
  std::string python(const toml::node& node, std::string_view key) const {
    if (node.is_string()) return text(node, key);
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (node.is_floating_point()) return python_float(node.as_floating_point()->get());
    if (node.is_boolean()) return node.as_boolean()->get() ? "True" : "False";
    throw wrong_type(node, key, "a number, a boolean or a string")
        .note("values to choose among go under 'space'; any other Python value goes in a string: \"(2, 4)\"");
  }

  Number size(const toml::node& node, std::string_view key) const {
    if (!node.is_integer()) throw wrong_type(node, key, "an integer");
    if (node.as_integer()->get() < 1) throw error(node.source(), format("the size '{}' must be 1 or more", key));
    return node.as_integer()->get();
  }

  Number scalar(const toml::node& node, std::string_view key) const {
    if (node.is_floating_point()) return node.as_floating_point()->get();
    if (node.is_integer() || node.is_boolean()) return node.value_or(int64_t{0});
    throw wrong_type(node, key, "a number or a boolean");
  }

  template <class Value>
  using ReadValue = Value (Reader::*)(const toml::node&, std::string_view) const;
  using Locations = std::map<std::string, Location>;

  /// The table called `name`, which has one value for each key; empty if there is none.
  template <class Value>
  std::map<std::string, Value> values(const toml::table& kernel, std::string_view name, ReadValue<Value> read,
                                      Locations& locations) const {
    std::map<std::string, Value> values;
    if (!kernel.contains(name)) return values;
    for (const auto& [key, node] : table(*kernel.get(name), name)) {
      values.emplace(key.str(), (this->*read)(node, key.str()));
      locations.emplace(key.str(), locate(key.source()));
    }
    return values;
  }

  /// The combinations of a table of lists, or of several such tables. `fixed` has names that they must not have.
  template <class Value>
  std::vector<std::map<std::string, Value>> choices(const toml::node& node, std::string_view name,
                                                    ReadValue<Value> read, const std::map<std::string, Value>& fixed,
                                                    Locations& locations) const {
    std::vector<std::map<std::string, Value>> all;
    SpaceSize size(locate(node.source()));
    for (const toml::node* item : items_of(node)) {
      Grid<Value> grid;
      for (const auto& [key, list] : table(*item, name)) {
        const std::string word(key.str());
        if (fixed.contains(word)) {
          throw error(key.source(), format("'{}' is also given on line {}", word, locations.at(word).line))
              .note("keep one of the two");
        }
        for (const toml::node* value : items_of(list)) grid[word].push_back((this->*read)(*value, word));
        if (!grid.contains(word)) throw error(list.source(), format("'{}' lists no values", word));
        locations.emplace(word, locate(key.source()));
      }
      std::ranges::move(combinations(grid, size), std::back_inserter(all));
    }
    if (all.empty()) throw error(node.source(), format("'{}' lists no values", name));
    drop_repeats(all);
    return all;
  }

  void read_source(const toml::table& keys, KernelConfig& kernel) const {
    const toml::node* source = keys.get("source");
    if (source == nullptr)
      throw error(keys.source(), "this kernel has no 'source'").note(R"(add source = "file.py:entry")");
    const KernelName name = KernelName::parse(text(*source, "source"));
    const std::string path = standard::is_name(name.path) ? name.path : resolve(name.path);
    compiler::Request& request = kernel.search.request;
    std::vector<std::string> folders;
    if (const toml::node* node = keys.get("include")) {
      for (const toml::node* item : items_of(*node)) folders.push_back(folder(*item, "include"));
    }
    request.source = at(*source, [&] { return standard::open(path, folders); });
    request.entry = name.entry.empty() ? standard::default_entry(path) : name.entry;
    kernel.location = locate(source->source());
  }

  Supplied supplied(const toml::table& keys, Locations& locations) const {
    Supplied supplied{.expected = values(keys, "expected", &Reader::array, locations)};
    for (auto& [name, given] : values(keys, "inputs", &Reader::input, locations)) {
      if (const Range* range = std::get_if<Range>(&given)) {
        supplied.ranges.emplace(name, *range);
      } else {
        supplied.inputs.emplace(name, std::get<Array>(std::move(given)));
      }
    }
    return supplied;
  }

  KernelConfig kernel(const toml::table& keys, const Search& common) const {
    allow_only(keys, {"source", "include", "params", "space", "constraints", "sizes", "args", "inputs", "expected",
                      "budget", "timeout", "tolerance", "allow_weak_reference", "check_other_sizes", "tune"});
    KernelConfig kernel{.search = common, .points = {Point()}};
    Search& search = kernel.search;
    read_source(keys, kernel);
    search.request.parameters = values(keys, "params", &Reader::python, kernel.name_locations);
    if (const toml::node* node = keys.get("space"))
      search.candidates = choices(*node, "space", &Reader::python, search.request.parameters, kernel.name_locations);
    if (const toml::node* node = keys.get("constraints")) {
      for (const toml::node* item : items_of(*node))
        search.constraints.push_back({text(*item, "constraints"), locate(item->source())});
    }

    const Point scalars = values(keys, "args", &Reader::scalar, kernel.name_locations);
    if (const toml::node* node = keys.get("sizes"))
      kernel.points = choices(*node, "sizes", &Reader::size, scalars, kernel.name_locations);
    for (Point& point : kernel.points) point.insert(scalars.begin(), scalars.end());

    if (const toml::node* node = keys.get("tolerance")) {
      search.tolerance = node->value_or(-1.0);
      if (!(search.tolerance >= 0 && search.tolerance < 1))
        throw error(node->source(), "'tolerance' must be a number from 0 to below 1, such as 0.01");
    }
    search.supplied = std::make_shared<Supplied>(supplied(keys, kernel.name_locations));
    read_times(keys, search);
    read_flag(keys, "allow_weak_reference", search.allow_weak_reference);
    read_flag(keys, "check_other_sizes", search.check_other_sizes);
    bool is_tuned = true;
    read_flag(keys, "tune", is_tuned);
    if (!is_tuned) kernel.points.clear();
    return kernel;
  }

  std::shared_ptr<const SourceFile> file_;
};

}  // namespace

Config read_config(const std::string& path) { return Reader(path).read(); }

std::optional<int64_t> parse_bytes(std::string_view text) {
  const std::optional<double> count = parse_quantity(text, {{"", 1},
                                                            {"B", 1},
                                                            {"kB", 1e3},
                                                            {"KB", 1e3},
                                                            {"MB", 1e6},
                                                            {"GB", 1e9},
                                                            {"KiB", 0x1p10},
                                                            {"MiB", 0x1p20},
                                                            {"GiB", 0x1p30}});
  return count && *count < 0x1p62 ? std::optional(static_cast<int64_t>(*count)) : std::nullopt;
}

}  // namespace tilert::autotune
