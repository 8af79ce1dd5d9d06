#include "standard/standard.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "support/error.h"
#include "support/source_file.h"

namespace tilert::standard {
namespace {

constexpr std::string_view kPrefix = "std.";

/// Texts by module name.
const std::map<std::string, std::string>& modules() {
  static const auto kModules = [] {
    const std::map<std::string_view, std::string_view> files{
#include "kernel_table.inc"
    };
    std::map<std::string, std::string> texts;
    for (const auto& [file, text] : files) texts.emplace(file.substr(0, file.rfind('.')), text);
    return texts;
  }();
  return kModules;
}

/// Only these go with a kernel, so that a change to another leaves its tuning results good.
void add_imports(const std::string& text, std::map<std::string, std::string>& imported) {
  for (const auto& [name, module] : modules()) {
    const bool is_named =
        text.find(format("from {} ", name)) != std::string::npos || text.find("import " + name) != std::string::npos;
    if (is_named && imported.emplace(name, module).second) add_imports(module, imported);
  }
}

}  // namespace

const std::vector<std::string>& names() {
  static const auto kNames = [] {
    std::vector<std::string> all;
    for (const auto& [name, text] : modules()) {
      if (!name.starts_with('_')) all.push_back(format("{}{}", kPrefix, name));
    }
    return all;
  }();
  return kNames;
}

bool is_name(std::string_view path) {
  return path.starts_with(kPrefix) && !path.ends_with(".py") && path.find('/') == std::string_view::npos;
}

Source open(const std::string& path, std::vector<std::string> include_directories) {
  if (!is_name(path)) {
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    include_directories.push_back(folder.empty() ? "." : folder);
    return {read_source(path), std::move(include_directories)};
  }
  if (std::ranges::count(names(), path) == 0) {
    throw Error(ErrorCode::NotFound, format("there is no standard kernel '{}'{}", path, did_you_mean(path, names())))
        .note("the standard kernels are {}", names().empty() ? "none" : join(names(), ", "));
  }
  Source source{std::make_shared<SourceFile>(SourceFile{path, modules().at(default_entry(path))}),
                std::move(include_directories)};
  add_imports(source.main->text, source.modules);
  return source;
}

std::string default_entry(std::string_view path) {
  return std::string(is_name(path) ? path.substr(kPrefix.size()) : "");
}

}  // namespace tilert::standard
