#include "support/source.h"

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "support/error.h"
#include "support/source_file.h"

namespace tilert {
namespace {

/// Stops at the end of the file, or soon after `enough` bytes.
std::string read_bytes(const std::string& path, size_t enough) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) fail(ErrorCode::Io, "cannot read {}: it is a directory", path);
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::array<char, 8192> piece{}; file && bytes.size() <= enough;)
    bytes.append(piece.data(), file.read(piece.data(), piece.size()).gcount());
  if (!file && !file.eof()) fail(ErrorCode::Io, "cannot read {}: {}", path, std::generic_category().message(errno));
  return bytes;
}

}  // namespace

std::string Location::to_string() const { return file ? format("{}:{}:{}", file->path, line, column) : "<unknown>"; }

KernelName KernelName::parse(const std::string& text) {
  // A colon that a folder or an extension follows belongs to the path.
  const size_t last = text.find_last_of(":/.");
  if (last == std::string::npos || text[last] != ':') return {text, ""};
  return {text.substr(0, last), text.substr(last + 1)};
}

std::string read_file(const std::string& path) { return read_bytes(path, SIZE_MAX); }

void check_source_size(std::string_view text, const Location& start) {
  if (std::ssize(text) > kMaxSourceBytes)
    throw compile_error(start, "this source is larger than the limit of {}", format_bytes(kMaxSourceBytes));
}

std::shared_ptr<const SourceFile> read_source(const std::string& path) {
  auto file = std::make_shared<const SourceFile>(SourceFile{path, read_bytes(path, kMaxSourceBytes)});
  check_source_size(file->text, {file, 1, 1});
  return file;
}

}  // namespace tilert
