#include "api/source.h"

#include "api/boundary.h"
#include "api/edition.h"
#include "api/lists.h"
#include "standard/standard.h"

using namespace tilert;
using namespace tilert::api;

namespace {

/// `open` makes the source, given the include directories.
Source with_imports(const tilert_source_options* options, auto open) {
  const tilert_source_options given = read_struct(options, "options");
  std::vector<std::string> folders;
  for (const char* folder :
       required_array(given.include_directories, given.include_directory_count, "include_directories"))
    folders.push_back(required_text(folder, "include_directories[]"));
  Source source = open(folders);
  source.modules.merge(read_named(given.modules, given.module_count, "modules",
                                  [](const tilert_module& module) { return required_text(module.text, module.name); }));
  return source;
}

/// Empty if there is no telling, and then the compiler says what there is to choose from.
std::string default_entry(const tilert_source& source) {
  return source.entries.size() == 1 ? source.entries.front().name : standard::default_entry(source.source.main->path);
}

}  // namespace

tilert_source::tilert_source(Source text) : source(std::move(text)), entries(edition::list_entries(source)) {
  for (const frontend::Entry& entry : entries) {
    std::vector<tilert_define>& list = defines.emplace_back();
    for (const auto& [name, value] : entry.parameters) list.push_back({name.c_str(), value ? value->c_str() : nullptr});
  }
}

Request api::read_request(const tilert_request* request) {
  constexpr uint64_t kKnownFlags = TILERT_REQUEST_UNTUNED | TILERT_REQUEST_NO_GENERAL_VARIANT | TILERT_REQUEST_PLAIN;
  const tilert_request given = read_struct(&required(request, "request"), "request");
  require_known_flags(given.flags, kKnownFlags, "the request");
  Request read{{.entry = given.entry ? given.entry : "",
                .parameters = read_defines(given.defines, given.define_count),
                .plain = (given.flags & TILERT_REQUEST_PLAIN) != 0,
                .general_variant = (given.flags & TILERT_REQUEST_NO_GENERAL_VARIANT) == 0},
               (given.flags & (TILERT_REQUEST_UNTUNED | TILERT_REQUEST_PLAIN)) == 0};
  if (given.source) read.source = given.source->source;
  if (read.entry.empty()) read.entry = default_entry(required(given.source, "request->source"));
  for (const tilert_configuration& pin : required_array(given.pinned, given.pinned_count, "pinned")) {
    read.pinned.push_back(
        {.sizes = read_sizes(pin.sizes, pin.size_count), .configuration = read_defines(pin.defines, pin.define_count)});
    for (const auto& [name, value] : read.pinned.back().configuration) {
      if (read.parameters.contains(name)) fail(ErrorCode::InvalidArgument, "'{}' is both defined and pinned", name);
    }
  }
  return read;
}

tilert_error* tilert_source_from_file(const char* path, const tilert_source_options* options,
                                      tilert_source** out_source) {
  return create(out_source, "out_source", [&] {
    return with_imports(
        options, [&](const auto& folders) { return edition::open_source(required_text(path, "path"), folders); });
  });
}

tilert_error* tilert_source_from_text(const char* name, const char* text, const tilert_source_options* options,
                                      tilert_source** out_source) {
  return create(out_source, "out_source", [&] {
    const SourceFile main{required_text(name, "name"), required_text(text, "text")};
    return with_imports(options,
                        [&](const auto& folders) { return Source{std::make_shared<SourceFile>(main), folders}; });
  });
}

const char* tilert_standard_kernel_name(size_t index) {
  const char* name = nullptr;
  tilert_error_free(guard([&] { name = item_at(standard::names(), index, "standard kernel").c_str(); }));
  return name;
}

void tilert_source_release(tilert_source* source) { delete source; }

size_t tilert_source_entry_count(const tilert_source* source) { return source ? source->entries.size() : 0; }

tilert_error* tilert_source_get_entry(const tilert_source* source, size_t index, tilert_entry_info* out_info) {
  return guard([&] {
    const frontend::Entry& entry = item_at(required(source, "source").entries, index, "entry");
    write_struct(out_info, {.name = entry.name.c_str(),
                            .line = entry.location.line,
                            .defines = source->defines[index].data(),
                            .define_count = entry.parameters.size()});
  });
}
