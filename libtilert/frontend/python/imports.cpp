// Where imports lead: to the user's modules, or to the library.

#include <algorithm>
#include <filesystem>

#include "frontend/python/library.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "support/hash.h"
#include "support/source_file.h"

namespace tilert::frontend {
namespace {

std::string root_of(const std::string& path) { return path.substr(0, path.find_first_of(".([")); }

std::string parent_of(const std::string& name) {
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(0, dot);
}

std::string absolute_name(const Module& importer, const std::string& name) {
  const size_t dots = std::min(name.find_first_not_of('.'), name.size());
  if (dots == 0) return name;
  std::string base = importer.package;
  for (size_t level = 1; level < dots && !base.empty(); ++level) base = parent_of(base);
  if (base.empty())
    throw Exception("ImportError", mistake("this relative import leads out of every package")
                                       .note("give the folder that holds the package as an include directory"));
  return dots == name.size() ? base : base + "." + name.substr(dots);
}

/// The dotted name of the folder of `file`, if that lies inside an include directory.
std::string package_of(const std::string& file, const std::vector<std::string>& include_directories) {
  std::error_code ignored;
  const auto normal = [&](const std::string& path) {
    return std::filesystem::absolute(path, ignored).lexically_normal();
  };
  for (const std::string& directory : include_directories) {
    std::string inside = normal(file).parent_path().lexically_relative(normal(directory));
    if (inside.empty() || inside.starts_with('.')) continue;
    std::ranges::replace(inside, '/', '.');
    return inside;
  }
  return "";
}

/// With `..` and symbolic links followed. Empty if they cannot be.
std::filesystem::path real_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::path(".") / path, ignored);
}

void require_inside(const std::string& path, const std::vector<std::string>& include_directories) {
  const std::filesystem::path real = real_path(path);
  for (const std::string& directory : include_directories) {
    const std::filesystem::path inside = real.lexically_relative(real_path(directory));
    if (!inside.empty() && *inside.begin() != "..") return;
  }
  throw mistake("{} leads out of the include directories", path)
      .note("to allow it, give {} as an include directory too", real.parent_path().string());
}

}  // namespace

std::optional<Value> External::member(Interpreter& in, const std::string& name) const {
  // TileLang and TVM export each name under many paths, which move between releases, so only the last part counts.
  const std::string root = root_of(path);
  if (!in.library.has_module(root)) return std::nullopt;
  if (auto embedded = root == "tilelang" ? in.modules->embedded_member(path, name) : std::nullopt) return embedded;
  const Value* found = in.library.find(path + "." + name);
  if (found == nullptr && path.find('(') == std::string::npos) {
    if (root == "tilelang" || root == "tvm") found = in.library.find(root + "." + name);
    if (found == nullptr && (path == "tvm.tirx" || path == "tvm.tir")) found = in.library.find("T." + name);
  }
  if (found == nullptr) return std::nullopt;
  auto* native = found->as<Native>();
  return native != nullptr && native->is_property ? native->call(in, {}) : *found;
}

std::optional<Value> External::attribute(Interpreter& in, const std::string& name) {
  if (std::optional<Value> found = member(in, name)) return found;
  const std::vector<std::string> known = in.library.names_in(path);
  if (path == "T")
    throw Exception("AttributeError", with_spelling_hint(mistake("unknown name 'T.{}'", name), name, known));
  const Value result = derive(in, "." + name);
  if (const auto nearest = nearest_word(name, known)) result.as<External>()->hint_ = path + "." + *nearest;
  return result;
}

Value External::call(Interpreter& in, Arguments /*arguments*/) {
  // It might have added to the kernel.
  if (in.tracing != nullptr) refuse();
  return derive(in, "(...)");
}

Value External::item(Interpreter& in, const Value& /*index*/) { return derive(in, "[...]"); }

Value External::derive(Interpreter& in, std::string_view suffix) const {
  in.allocate(path.size());
  auto* derived = in.make<External>(path + std::string(suffix));
  derived->hint_ = hint_;
  return derived;
}

void External::refuse() const {
  Error error = unsupported("the value of {} is needed here, and tilert does not have it", path);
  const bool is_well_known = std::ranges::count(split_words("tilelang tvm torch numpy os sys math"), root_of(path)) > 0;
  if (hint_.empty() && is_well_known) {
    error.note("pass the value as a parameter, or compute it without {}", root_of(path));
  } else if (hint_.empty()) {
    error.note("pass the value as a parameter or, if '{}' is your own module, add its include directory",
               root_of(path));
  } else {
    error.note("did you mean '{}'?", hint_);
  }
  throw Exception("ImportError", error);
}

Module& Modules::main() {
  if (main_ == nullptr) {
    const std::string package = package_of(source_.main->path, source_.include_directories);
    main_ = in_.make<Module>(in_, "__kernel__", package, source_.main);
  }
  return *main_;
}

Value Modules::import(const Module& importer, const std::string& name) {
  const std::string absolute = absolute_name(importer, name);
  const std::vector<std::string> parts = split_words(absolute, ".");
  if (!in_.library.has_module(parts[0]) || parts[0] == "T") {
    if (Module* module = load(absolute)) return module;
    if (load(parts[0]) != nullptr) raise("ModuleNotFoundError", "there is no module '{}'", absolute);
    return in_.make<External>(absolute);
  }
  Value found = in_.make<External>(parts[0]);
  for (const std::string& part : std::span(parts).subspan(1)) {
    // Only a module counts here: `tilelang.jit` is both a module and a function.
    auto* outer = found.as<External>();
    const std::optional<Value> inner = outer->member(in_, part);
    if (inner && inner->as<External>() != nullptr) {
      found = *inner;
    } else if (outer->path != "T") {
      found = in_.make<External>(outer->path + "." + part);
    }
  }
  return found;
}

Value Modules::import_member(const Value& module, const std::string& name) {
  auto* user = module.as<Module>();
  if (user == nullptr) return get_attribute(in_, module, name);
  if (std::optional<Value> member = user->attribute(in_, name)) return *std::move(member);
  throw Exception("ImportError", with_spelling_hint(mistake("the module '{}' has no '{}'", user->name, name), name,
                                                    user->attribute_names()));
}

Module* Modules::load(const std::string& name) {
  if (!loaded_.contains(name)) loaded_[name] = search(name);
  return loaded_[name];
}

Module* Modules::search(const std::string& name) {
  const auto make = [&](const std::shared_ptr<const SourceFile>& file, bool is_package) {
    return in_.make<Module>(in_, name, is_package ? name : parent_of(name), file);
  };
  const auto in_memory = [&](const std::string& text) {
    return std::make_shared<const SourceFile>(SourceFile{format("<module {}>", name), text});
  };
  const auto inner = source_.modules.lower_bound(name + ".");
  bool has_members = inner != source_.modules.end() && inner->first.starts_with(name + ".");
  if (source_.modules.contains(name)) return make(in_memory(source_.modules.at(name)), has_members);

  std::string relative = name;
  std::ranges::replace(relative, '.', '/');
  for (const std::string& directory : source_.include_directories) {
    const std::filesystem::path base = std::filesystem::path(directory) / relative;
    if (const auto file = read(base / "__init__.py")) return make(file, true);
    if (const auto file = read(base.string() + ".py")) return make(file, false);
    std::error_code ignored;
    has_members = has_members || std::filesystem::is_directory(base, ignored);
  }
  return has_members ? make(in_memory(""), true) : nullptr;
}

std::shared_ptr<const SourceFile> Modules::find_file(const std::string& path) {
  const bool is_absolute = std::filesystem::path(path).is_absolute();
  for (const std::string& directory : is_absolute ? std::vector<std::string>{""} : source_.include_directories) {
    const std::string place = std::filesystem::path(directory) / path;
    // Even whether there is a file outside is not the source's to know.
    require_inside(place, source_.include_directories);
    if (auto file = read(place)) return file;
  }
  throw Error(ErrorCode::NotFound, format("there is no file '{}'", path))
      .note("a relative path starts from an include directory");
}

std::shared_ptr<const SourceFile> Modules::read(const std::string& path) {
  in_.allocate(path.size());
  in_.manifest.files[path] = "";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return nullptr;
  require_inside(path, source_.include_directories);
  auto file = read_source(path);
  in_.manifest.files[path] = digest(file->text);
  return file;
}

const ast::Expr& Modules::keep(ast::Expr expr) {
  in_.allocate(bytes_in(expr));
  return kept_.emplace_back(std::move(expr));
}

}  // namespace tilert::frontend
