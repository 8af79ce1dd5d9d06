// The parts of TileLang's package that are themselves written in TileLang: the files of ../modules.

#include <array>

#include "frontend/python/interpreter.h"
#include "frontend/python/modules.h"
#include "frontend/syntax/parser.h"

namespace tilert::frontend {

Module& Modules::embedded(const std::string& name) {
  static const std::map<std::string, std::string_view> kTexts{
#include "module_table.inc"
  };
  const std::string path = "tilelang." + name;
  if (!loaded_.contains(path)) {
    const SourceFile file{kBuiltInPath, std::string(kTexts.at(name + ".py"))};
    loaded_[path] = in_.make<Module>(in_, path, "", std::make_shared<const SourceFile>(file));
  }
  return *loaded_[path];
}

std::optional<Value> Modules::embedded_member(const std::string& path, const std::string& name) {
  // They are parsed only for the paths that lead to them, since a star import asks after every unknown name.
  constexpr auto kPlaces = std::to_array<std::pair<std::string_view, const char*>>({
      {".rocm.intrinsics", "mfma_emitter"},
      {".intrinsics", "mma_layout"},
      {".intrinsics", "mma_emitter"},
      {".ldsm", "ldsm"},
      {".ptodsl", "simt"},
  });
  for (const auto& [part, module] : kPlaces) {
    if (path.find(part) == std::string::npos) continue;
    if (name == module) return &embedded(module);
    if (!embedded(module).mentions(name) || name == "T") continue;
    return embedded(module).find(in_, name);
  }
  return std::nullopt;
}

}  // namespace tilert::frontend
